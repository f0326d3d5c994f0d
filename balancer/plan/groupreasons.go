package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/policy"
)

func reason(code balancer.Code, format string, args ...any) balancer.Reason {
	return balancer.Reason{Code: code, Text: fmt.Sprintf(format, args...)}
}

func span(seconds float64) string {
	return explain.FormatDuration(time.Duration(min(max(seconds, 0), 3e8) * float64(time.Second)))
}

func (p *planner) grantOf(q *demand.Queue) *allocate.Grant {
	return &p.given.Groups[q.Group.Index].Grants[slices.Index(q.Group.Queues, q)]
}

// tellGroups gives each group its figures and its reasons. The first reason is the
// bound whose removal would change its target.
func (p *planner) tellGroups() {
	p.plan.Groups = make([]Group, len(p.Groups))
	view := *p.View
	view.Caps = p.Caps
	taken := view.Taken()
	for _, g := range p.Groups {
		trace, out := &p.given.Groups[g.Index], &p.plan.Groups[g.Index]
		*out = Group{Name: g.Name, Tasks: g.Tasks, Weight: p.bids[g.Index].Queued, Target: trace.Count, Reasons: []balancer.Reason{}}
		if p.Farm == nil {
			out.Reasons = append(out.Reasons, reason(explain.FarmUnknown, "the farm cannot be read, so nothing starts"))
		}
		p.shareWanted(g, out)
		say := func(why balancer.Reason) {
			if !slices.Contains(out.Reasons, why) {
				out.Reasons = append(out.Reasons, why)
			}
		}
		for _, grant := range append(trace.Grants[:len(trace.Grants):len(trace.Grants)], trace.Other) {
			for n := 0; grant.Short && n < len(grant.Blocks); n++ {
				say(reason(grant.Blocks[n].Code, "%s wants %s and gets %d: %s", g.Name, explain.Count(max(trace.Wanted, trace.Count+1), "instance"), trace.Count, grant.Blocks[n].Text))
			}
		}
		p.tellBounds(g, say)
		for n, q := range g.Queues {
			if why, ok := p.whySized(q, n); ok {
				say(why)
			}
		}
		p.tellSpares(g, trace, say)
		p.tellWaits(g, taken, say)
		p.plan.Why[g.Index] = p.whyLaunched(g, trace)
	}
}

// shareWanted deals what a group's queues want to their jobs, in the farm's order.
func (p *planner) shareWanted(g *demand.Group, out *Group) {
	finish := 0.0
	for _, q := range g.Queues {
		left, workers := q.Wanted, q.Sources()[0].Workers
		out.Wanted += int(math.Ceil(left/workers - 1e-9))
		for _, j := range q.Jobs {
			if loads := min(left, j.Room); q.Soon(j) {
				p.plan.Jobs[j.Index].Wanted, left = int(math.Ceil(loads/workers-1e-9)), left-loads
			}
		}
	}
	for _, j := range g.Jobs {
		if f := &p.fates[j.Place]; (j.Loads > 0 || j.Time.Running != nil) && f.Finish < playout.Never {
			finish = max(finish, f.Finish)
		}
	}
	if finish > 0 {
		out.Finish = p.at(finish)
	}
}

// whySized says what policy cost made of a queue that has tasks to start.
func (p *planner) whySized(q *demand.Queue, n int) (balancer.Reason, bool) {
	if q.Group.Policy == balancer.PolicyTasks || !q.Soon(q.Head) {
		return balancer.Reason{}, false
	}
	var finish, cost, tasks, work float64
	var due *demand.Job
	guessed := false
	for _, j := range q.Jobs {
		if f := &p.fates[j.Place]; q.Soon(j) {
			finish, cost, tasks, work = max(finish, f.Finish), cost+f.cost, tasks+(j.Loads+j.Later)*j.Each, work+j.Work()*j.Each
			if guessed = guessed || j.Time.Basis == estimate.Guessed; j.Need < playout.Never && !j.Missed {
				due = j
			}
		}
	}
	size, count := &p.bids[q.Group.Index].Sizes[n], p.grantOf(q).Count()
	machines, about := explain.Count(count, "instance"), fmt.Sprintf("%s of %s", explain.Count(int(tasks), "task"), span(work/max(tasks, 1)))
	if guessed {
		about += ", by a guess"
	}
	switch {
	case finish == playout.Never:
		return balancer.Reason{}, false
	case q.Head.Loads == 0:
		return reason(explain.BootAhead, "%s for job %s, whose inputs are nearly done", machines, explain.JobName(q.Head.Job)), count > 0
	case len(size.Offers) == 0 && count == 0 && q.Room > 0:
		return reason(explain.Behind, "job %s needs a larger machine, which would first take the smaller jobs ahead of it", explain.JobName(q.Head.Job)), true
	case due != nil && count == 0 && due.Alone.Short == 0:
		return reason(explain.Due, "the studio's own machines finish by %s, in time for %s, so nothing is rented (%s)", p.clock(finish), p.clock(due.Need), about), true
	case due != nil && count == 0 && size.SpareFrom > 0:
		return reason(explain.Due, "nothing is rented yet: at %s a shift ends and leaves its licences free, which is in time for %s (%s)", p.clock(size.SpareFrom), p.clock(due.Need), about), true
	case due != nil && count == 0:
		return reason(explain.Due, "nothing is rented yet, since the studio's own machines may well be in time for %s (%s)", p.clock(due.Need), about), true
	case size.Early && count > 0:
		b := p.Budgets[0]
		return reason(explain.Due, "it rents early, since %s of %s starts again at %s and could not pay for the rest: with %s the work is done by %s for about %s (%s)",
			b.Name, explain.Dollars(b.Limit), p.clock(b.Renews), machines, p.clock(finish), explain.Dollars(cost), about), true
	case size.Steady && count > 0:
		return reason(explain.Due, "due jobs come round the clock, so the backlog is kept short to avoid a dearer rush: with %s the work is done by %s for about %s (%s)", machines, p.clock(finish), explain.Dollars(cost), about), true
	case due != nil && (size.DueKeep > 0 || size.DueLaunch > 0):
		if due = cmp.Or(size.Pressing, due); size.Fast {
			about += "; the caps leave room for too few of the cheapest machines, so those that get the most done go first"
		}
		return reason(explain.Due, "with %s job %s is done by %s; it is due at %s, and all the work costs about %s (%s)",
			machines, explain.JobName(due.Job), p.clock(p.fates[due.Place].Finish), p.clock(due.Need), explain.Dollars(cost), about), true
	}
	why := reason(explain.Cost, "with %s the work is done in about %s for %s", machines, span(finish), explain.Dollars(cost))
	if count == 0 {
		why.Text = "the studio's own machines are done in about " + span(finish)
	}
	if next := size.Next; next.Machines > count && !p.grantOf(q).Short && next.Saves < 1e6 {
		why.Text += fmt.Sprintf("; %s would save %s and cost %s more", explain.Count(next.Machines, "instance"), span(next.Saves), explain.Dollars(max(next.Costs, 0)))
	}
	why.Text += " (" + about + ")"
	return why, true
}

func (p *planner) clock(seconds float64) string { return explain.FormatTime(p.at(seconds), p.now) }

// tellSpares gives the reasons for machines that no task needs.
func (p *planner) tellSpares(g *demand.Group, trace *allocate.Trace, say func(balancer.Reason)) {
	if n := trace.For[explain.Min]; n > 0 {
		why := p.whyMin(g)
		say(reason(why.Code, "%d more than the tasks need: %s", n, why.Text))
	}
	for _, spare := range []balancer.Reason{
		{Code: explain.OnTheWay, Text: "still booting, for work that has gone to others"},
		{Code: explain.KeptIdle, Text: "kept without work: idle for less than idle_timeout, paused, or not known to be idle"},
		{Code: explain.KeptPaid, Text: "kept idle to the end of the time that is paid for"},
		{Code: explain.KeptReady, Text: "kept idle, since the next job is likely to come sooner than a new one would boot"},
	} {
		if n := trace.For[spare.Code]; n > 0 && p.Farm != nil {
			say(reason(spare.Code, "%s %s", explain.Count(n, "instance"), spare.Text))
		}
	}
	for _, o := range g.Offers {
		if !o.Priced && p.plan.Launch[o.Index] > 0 && g.Policy != balancer.PolicyTasks {
			say(reason(explain.PriceAssumed, "the price of %s is unknown, so it is taken to cost %s an hour; give the offer a cost_per_hour", o, explain.Dollars(p.Source(o).Price*demand.Hour)))
		}
	}
}

func (p *planner) whyMin(g *demand.Group) balancer.Reason {
	floor := p.Caps.Min[g.Index]
	if floor.Why != nil {
		return *floor.Why
	}
	return reason(explain.Min, "the min of %s is %.0f", g.Name, floor.Limit)
}

// tellWaits gives the reasons why planned launches do not start in this cycle.
func (p *planner) tellWaits(g *demand.Group, taken *catalog.Capacity, say func(balancer.Reason)) {
	for _, o := range g.Offers {
		n := p.plan.Launch[o.Index]
		if n == 0 {
			continue
		}
		now, full := taken.Fits(o.Usage(), n)
		taken.Take(o.Usage(), now)
		switch listing := p.Sites[o.Region.SiteKey]; {
		case p.Supply[o.Index].Awaited:
			say(reason(explain.RegionAwaited, "%d start once %s has been listed", n, o.Region.Name))
		case now < n:
			say(reason(explain.WaitingForRoom, "%d start once others have ended: %s", n-now, p.Caps.Explain(full, o).Text))
		case listing.Room != nil && *listing.Room < n:
			say(reason(explain.RateLimit, "%d start as the rate limits of %s allow", n-max(*listing.Room, 0), o.Region.Name))
		}
	}
}

// whyLaunched names the jobs that a group's launches are for.
func (p *planner) whyLaunched(g *demand.Group, trace *allocate.Trace) string {
	var names []string
	for n, q := range g.Queues {
		for i := 0; len(trace.Grants[n].New) > 0 && i < len(q.Jobs); i++ {
			if j := q.Jobs[i]; p.plan.Jobs[j.Index].Wanted > 0 {
				names = append(names, explain.JobName(j.Job))
			}
		}
	}
	if len(names) > 0 {
		return fmt.Sprintf("for %s; %s has %s queued", explain.Abbreviate(names), g.Name, explain.Count(g.Tasks, "task"))
	} else if len(trace.Other.New) > 0 {
		return p.whyMin(g).Text
	}
	return ""
}

// whyReleased says why a machine that could serve was not granted.
func (p *planner) whyReleased(g *demand.Group, m *demand.Machine) balancer.Reason {
	switch {
	case p.given.Refused != nil && p.given.Refused[m.Index].Code != "":
		why := p.given.Refused[m.Index]
		for n, q := range g.Queues {
			if !q.Has(m.Offer) && len(p.given.Groups[g.Index].Grants[n].New) > 0 {
				why.Text = fmt.Sprintf("it cannot run job %s, which is more urgent, and %s", explain.JobName(q.Head.Job), why.Text)
				break
			}
		}
		return why
	case m.Over != nil && m.Over.Bound.Kind != demand.ByNothing:
		return p.whyBound(m.Over)
	case m.Taken && slices.ContainsFunc(p.bids[g.Index].Sizes, func(s policy.Size) bool { return s.Fast }):
		return reason(explain.Exchanged, "a machine that gets more done under the cap takes its place")
	case m.Taken:
		return reason(explain.Exchanged, "a cheaper machine takes its place")
	case m.Job != nil && m.Job.Queue == nil && m.Job.Bound.Kind != demand.ByNothing:
		return p.whyBound(m.Job)
	case m.Working > 0 && g.HasStudio:
		return reason(explain.NotNeeded, "the studio's own machines can do the rest in time")
	}
	return reason(explain.NotNeeded, "no queued task needs it")
}
