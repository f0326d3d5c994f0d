package trial

import (
	"fmt"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/fleet"
)

// The steps from the first task until the worker is drained and idle.

// render is the task that the machine was given, as far as a farm shows it.
type render struct {
	busy bool
	job  balancer.Job // as it was when the drain began; empty if the farm names none
}

func (t *Trial) judgeTask() Outcome {
	m := t.machine
	if m.Activity == fleet.Busy {
		t.render.busy = true
		if j := t.view.RunningJob(m.Job); j != nil {
			t.render.job = *j
			return pass("its worker took a task of %s", explain.JobName(j))
		}
		return pass("its worker took a task")
	}
	queued := queuedFor(t.view, t.offer.Group)
	at := slices.IndexFunc(queued, func(j *balancer.Job) bool { return whyNot(t.offer, j) == "" })
	switch {
	case at < 0 && m.Worked != 0:
		return pass("its worker took a task, and has finished it")
	case len(queued) == 0:
		return skip("no task is queued for %s", t.offer.Group.Name)
	case at < 0:
		j := queued[0]
		cause := fmt.Sprintf("it can take none of the queued jobs, such as %s: %s", explain.JobName(j), whyNot(t.offer, j))
		if slices.ContainsFunc(t.offer.Group.Offers, func(o *catalog.Offer) bool { return whyNot(o, j) == "" }) {
			return skip("%s", cause)
		}
		return fail("%s", cause).cure("mend the offer or the job; no offer of %s can serve that job", t.offer.Group.Name)
	case t.late():
		return fail("its worker was not seen at work for %s, while %s had %s queued", t.waited(), explain.JobName(queued[at]), explain.Count(queued[at].Queued, "task")).
			cure("compare the job's pool, group, licences and requirements with the worker's, and read the worker's log")
	}
	return wait("waiting for its worker to take a task, for up to %s", explain.FormatDuration(t.timeouts().Listing.Std()))
}

func (t *Trial) judgeDrain() Outcome {
	m := t.machine
	if p, refused := t.problem(1, explain.DrainFailed); refused {
		t.watch.refusal = &p
	}
	busy, barred := m.Activity == fleet.Busy, m.Barred || m.Ended != 0 && !m.Forced
	_, lasting := t.problem(tries, explain.DrainFailed)
	switch {
	case t.view.DrainMode == balancer.DrainNone:
		return skip("this farm cannot bar a worker from new tasks, so the machine is ended once it is seen idle")
	case barred && busy:
		return pass("its worker is barred from new tasks, and renders on")
	case t.watch.refusal != nil && (lasting || barred && t.render.busy || m.Forced):
		return fail("%s", t.watch.refusal.Text).cure("do what that says, or give the balancer the right to change workers on the farm")
	case barred && t.render.busy:
		return skip("its worker is barred, but it was not seen barred while busy; try a longer task")
	case barred:
		return pass("its idle worker is barred from new tasks")
	case t.late() || m.Forced:
		return fail("the farm took the drain, but does not show the worker as draining").cure("check that the farm's drain works, and that its snapshots show it")
	}
	return wait("waiting for the farm to bar its worker")
}

func (t *Trial) judgeFinish() Outcome {
	m, before := t.machine, t.render.job
	switch {
	case !t.render.busy:
		return skip("it held no task")
	case m.Ended == 0 && m.Activity != fleet.Idle:
		return wait("waiting for its task to finish; this costs %s an hour", explain.Dollars(m.Usage.Cost))
	}
	// A farm shows only counts. Another worker's task could hide a failure here, but cannot cause one.
	for _, j := range t.view.Farm.Jobs {
		if j.ID == before.ID && j.Completed == before.Completed && j.Errors > before.Errors {
			return fail("its task is over, and %s has a new error and no new finished task", explain.JobName(&j)).
				cure("read the job's error report; the image may lack the renderer, a licence or a network share")
		}
	}
	return pass("its task is over, and its worker is idle")
}
