package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/explain"
)

// tellBounds sums up what the bounds on single jobs take from a group's demand.
func (p *planner) tellBounds(g *demand.Group, say func(balancer.Reason)) {
	const mostLimits = 5 // that are named
	type key struct {
		kind  demand.BoundKind
		limit *demand.Limit
	}
	type sum struct {
		key
		first *demand.Job
		jobs  int
		fewer float64
	}
	var sums []sum
	for _, j := range g.Jobs {
		if !slows(j) || j.Loads == 0 {
			continue
		}
		k := key{j.Bound.Kind, j.Bound.Limit}
		at := slices.IndexFunc(sums, func(s sum) bool { return s.key == k })
		if at < 0 && (k.limit == nil || len(sums) < mostLimits) {
			at, sums = len(sums), append(sums, sum{key: k, first: j})
		}
		if at >= 0 {
			sums[at].jobs, sums[at].fewer = sums[at].jobs+1, sums[at].fewer+j.Bound.Fewer
		}
	}
	for _, s := range sums {
		why := p.whyBound(s.first)
		switch {
		case s.kind == demand.ByStudio:
			why.Text = fmt.Sprintf("the studio's idle workers take %s first", explain.Count(int(math.Ceil(s.fewer*s.first.Each)), "task"))
		case s.kind == demand.ByLimit:
			why.Text += fmt.Sprintf("; %s must wait for a licence", explain.Count(int(math.Ceil(s.fewer*s.first.Each)), "task"))
		case s.jobs > 1 && why.Code != explain.NoOffer:
			why.Text += fmt.Sprintf(" (the same holds for %s)", explain.Count(s.jobs-1, "other job"))
		}
		say(why)
	}
}

// whyBound words the bound on a job.
func (p *planner) whyBound(j *demand.Job) balancer.Reason {
	name := explain.JobName(j.Job)
	switch b := j.Bound; b.Kind {
	case demand.ByMachineLimit:
		return reason(explain.MachineLimit, "job %s has a machine limit of %d", name, j.MachineLimit)
	case demand.ByStudio:
		return reason(explain.StudioIdle, "the studio's idle workers come first")
	case demand.ByNoGroup:
		return reason(explain.NoGroup, "group %q is not in the configuration, so it rents nothing", j.Job.Group)
	case demand.ByHold:
		if j.Hold == "" {
			return reason(explain.JobHeld, "job %s rents nothing: a rule under jobs says rent: false", name)
		}
		return reason(explain.JobHeld, "job %s rents nothing: %s", name, j.Hold)
	case demand.ByFailure:
		return p.Bounds[j.ID].Why
	case demand.ByFit:
		return misfit(j)
	case demand.ByMoney:
		return whyStopped(b.Money)
	case demand.ByBlock:
		ahead := explain.JobName(b.Money.Job.Job)
		return reason(explain.Blocked, "job %s rents nothing, since the farm would give its machines to %s, which is ahead of it and is stopped by %s", name, ahead, b.Money.Name)
	}
	l := j.Bound.Limit
	if !l.Known {
		return reason(explain.LimitUnknown, "limit %s cannot be read, and is not taken for unlimited", l.Name)
	}
	why := reason(explain.Limit, "limit %s has %d, of which %d are in use", l.Name, l.Max, l.InUse)
	if l.Reserve > 0 {
		why.Text += fmt.Sprintf(" and %.0f kept for the studio", l.Reserve)
	}
	return why
}

func whyStopped(s *demand.Stop) balancer.Reason {
	name, gets := explain.JobName(s.Job.Job), "rents nothing more"
	if s.Workers > 0 {
		gets = "gets " + explain.Count(int(s.Workers), "machine")
	}
	limit, cost := explain.Dollars(s.Limit), explain.Dollars(s.Expected)
	switch {
	case s.Code == explain.Reserve:
		return reason(s.Code, "job %s %s, since the rest of %s is kept for urgent jobs", name, gets, s.Name)
	case !s.Lasts && s.Left() > 0:
		return reason(s.Code, "job %s %s for now, since %s of %s must cover one more task on every machine, even a slow one", name, strings.TrimSuffix(gets, " more"), s.Name, limit)
	case s.Code == explain.JobCeiling && s.Workers > 0:
		return reason(s.Code, "job %s would cost about %s, and its ceiling is %s. It %s until someone approves it", name, explain.Dollars(s.Spent+s.Expected), limit, gets)
	case s.Code == explain.JobCeiling:
		return reason(s.Code, "job %s has cost %s of its ceiling of %s. It %s until someone approves it", name, explain.Dollars(s.Spent), limit, gets)
	case s.Left() == 0:
		return reason(s.Code, "job %s %s: %s", name, gets, s.Balance)
	}
	return reason(s.Code, "job %s would cost about %s, and %s has %s left for it and the jobs ahead of it. It %s", name, cost, s.Name, explain.Dollars(s.Left()), gets)
}

// slows reports whether the bound on a job makes a difference. One that leaves more
// room than the policy wants does not.
func slows(j *demand.Job) bool {
	if j.Bound.Kind == demand.ByMoney && !j.Capped() && j.Queue != nil {
		return j.Queue.Wanted >= j.Queue.Room
	}
	return j.Bound.Kind != demand.ByNothing
}

// misfit says why no offer of its group serves a job.
func misfit(j *demand.Job) balancer.Reason {
	offers, name := j.Group.Offers, explain.JobName(j.Job)
	large := slices.DeleteFunc(slices.Clone(offers), func(o *catalog.Offer) bool { return !o.Size.Holds(j.Needs) })
	switch {
	case len(offers) == 0:
		return reason(explain.NoOffer, "no region has an offer for %s", j.Group.Name)
	case slices.ContainsFunc(large, func(o *catalog.Offer) bool { return !slices.Contains(j.NotIn, o.Region.Name) }):
		return reason(explain.NoFit, "job %s is in pool %s, and no offer's pools have that", name, strings.Join(j.Pools, " or "))
	case len(large) > 0:
		return reason(explain.Assets, "the assets of job %s are not ready in %s", name, strings.Join(j.NotIn, ", "))
	}
	var needs []string
	for _, d := range demand.Dimensions {
		need, largest, unstated := d.Of(j.Needs), 0.0, false
		for _, o := range offers {
			largest, unstated = max(largest, d.Of(o.Size)), unstated || (d.Of(o.Size) == 0 && d.Unit != "GPUs")
		}
		if need > largest && !unstated {
			return reason(explain.NoFit, "job %s needs %g %s; the largest offer has %g", name, need, d.Unit, largest)
		}
		if need > 0 {
			needs = append(needs, fmt.Sprintf("%g %s", need, d.Unit))
		}
	}
	return reason(explain.NoFit, "job %s needs %s; no offer has all of that", name, strings.Join(needs, " and "))
}
