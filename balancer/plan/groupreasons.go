package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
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
		p.tellSizes(g, say)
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
		{Code: explain.KeptPaid, Text: "kept to the end of the time that is paid for"},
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
