package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/policy"
)

// tellSizes says why policy cost wants no more and no fewer machines for each of a
// group's queues. The queue with the most machines comes first.
func (p *planner) tellSizes(g *demand.Group, say func(balancer.Reason)) {
	for _, q := range slices.SortedStableFunc(slices.Values(g.Queues), func(a, b *demand.Queue) int { return p.grantOf(b).Count() - p.grantOf(a).Count() }) {
		if why := p.whySized(q); why.Text != "" {
			say(why)
		}
	}
}

// digest sums up the jobs of a queue that have tasks for a new machine.
type digest struct {
	finish, cost float64
	due          *demand.Job // the last that can be done by its due time, or nil
	about        string      // such as "30 tasks of 5 min"
}

func (p *planner) digest(q *demand.Queue, jobs []*demand.Job) (d digest) {
	var tasks, work float64
	guessed := false
	for _, j := range jobs {
		if f := &p.fates[j.Place]; q.Soon(j) {
			d.finish, d.cost, tasks, work = max(d.finish, f.Finish), d.cost+f.cost, tasks+(j.Loads+j.Later)*j.Each, work+j.Work()*j.Each
			if guessed = guessed || j.Time.Basis == estimate.Guessed; j.Need < playout.Never && !j.Missed {
				d.due = j
			}
		}
	}
	if d.about = fmt.Sprintf("%s of %s", explain.Count(int(tasks), "task"), span(work/max(tasks, 1))); guessed {
		d.about += ", by a guess"
	}
	return d
}

// whySized is the reason for one queue's size. It has no text if there is nothing to say.
func (p *planner) whySized(q *demand.Queue) balancer.Reason {
	if q.Group.Policy == balancer.PolicyTasks || !q.Soon(q.Head) {
		return balancer.Reason{}
	}
	size, count := &p.bids[q.Group.Index].Sizes[slices.Index(q.Group.Queues, q)], p.grantOf(q).Count()
	d, machines := p.digest(q, q.Jobs), explain.Count(count, "instance")
	done := fmt.Sprintf("with %s the work is done by %s for about %s (%s)", machines, p.clock(d.finish), explain.Dollars(d.cost), d.about)
	switch {
	case d.finish == playout.Never || q.Loads == 0 && count == 0:
		return balancer.Reason{}
	case q.Loads == 0:
		return reason(explain.BootAhead, "%s for job %s, whose inputs are nearly done", machines, explain.JobName(q.Head.Job))
	case count == 0:
		return p.whyNone(q, size, d)
	case size.For == policy.ForRenewal:
		b := p.Budgets[0]
		return reason(explain.Due, "it rents early, since %s of %s starts again at %s and could not pay for the rest: %s", b.Name, explain.Dollars(b.Limit), p.clock(b.Renews), done)
	case size.For == policy.ForSpareLicences:
		return reason(explain.Due, "it rents early, since owned licences are spare until a shift starts at %s: %s", p.clock(size.SpareUntil), done)
	case size.For == policy.ForSteadyWork:
		return reason(explain.Due, "due jobs come round the clock, so the backlog is kept short to avoid a dearer rush: %s", done)
	case size.For == policy.ForWait || d.due == nil:
		return p.whyWorth(q, size, count)
	}
	due := cmp.Or(size.Pressing, d.due)
	if by := cmp.Or(due.HurriedBy, due); by.Limited() && by != q.Head {
		return reason(explain.Due, "it rents early for job %s, which is due at %s and has a machine limit of %d; a higher priority for that job would cost less: %s",
			explain.JobName(by.Job), p.clock(by.Need), by.MachineLimit, done)
	}
	if size.Fast {
		d.about += "; the caps leave room for too few of the cheapest machines, so those that get the most done go first"
	}
	return reason(explain.Due, "with %s job %s is done by %s; it is due at %s, and all the work costs about %s (%s)",
		machines, explain.JobName(due.Job), p.clock(p.fates[due.Place].Finish), p.clock(due.Need), explain.Dollars(d.cost), d.about)
}

// whyNone is the reason for a queue that gets no machine.
func (p *planner) whyNone(q *demand.Queue, size *policy.Size, d digest) balancer.Reason {
	nothing := "nothing is rented"
	if len(q.Group.Queues) > 1 {
		nothing += " for job " + explain.JobName(q.Head.Job) + " and others that need the same machines"
	}
	switch {
	case len(size.Offers) == 0 && q.Room > 0:
		return reason(explain.Behind, "job %s needs a larger machine, which would first take the smaller jobs ahead of it", explain.JobName(q.Head.Job))
	case d.due == nil:
		return reason(explain.Cost, "the studio's own machines are done in about %s%s (%s)", span(d.finish), p.larger(q, size, 0), d.about)
	case d.due.Alone.Short == 0:
		return reason(explain.Due, "the studio's own machines finish by %s, in time for %s, so %s (%s)", p.clock(d.finish), p.clock(d.due.Need), nothing, d.about)
	case size.SpareFrom > 0:
		return reason(explain.Due, "%s yet: at %s a shift ends and leaves its licences free, which is in time for %s (%s)", nothing, p.clock(size.SpareFrom), p.clock(d.due.Need), d.about)
	}
	return reason(explain.Due, "%s yet, since the studio's own machines may well be in time for %s (%s)", nothing, p.clock(d.due.Need), d.about)
}

// whyWorth is the reason for machines that are rented because somebody waits. They are
// for the jobs up to the last such one.
func (p *planner) whyWorth(q *demand.Queue, size *policy.Size, count int) balancer.Reason {
	jobs, what := q.Jobs, "the work"
	for last, j := range slices.Backward(q.Jobs) {
		if j.Worth > 0 && q.Soon(j) {
			if slices.ContainsFunc(q.Jobs[last+1:], q.Soon) {
				jobs, what = q.Jobs[:last+1], "the work that somebody waits for"
			}
			break
		}
	}
	d := p.digest(q, jobs)
	return reason(explain.Cost, "with %s %s is done in about %s for %s%s (%s)", explain.Count(count, "instance"), what, span(d.finish), explain.Dollars(d.cost), p.larger(q, size, count), d.about)
}

// larger words what a larger fleet would bring, or is empty.
func (p *planner) larger(q *demand.Queue, size *policy.Size, count int) string {
	next := size.Next
	switch {
	case next.Machines <= count || p.grantOf(q).Short || next.Saves >= 1e6:
		return ""
	case next.Saves < 1:
		return "; more would save no time"
	}
	return fmt.Sprintf("; %s would save %s and cost %s more", explain.Count(next.Machines, "instance"), span(next.Saves), explain.Dollars(max(next.Costs, 0)))
}
