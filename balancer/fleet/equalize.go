package fleet

import (
	"cmp"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// Actions are the calls to make, once the State that Equalize leaves is stored.
type Actions struct {
	Creates    []Create
	Terminates []Terminate
	Drain      []string // workers
	Resume     []string
	Remove     []string
	Enrol      []balancer.Enrolment
	// Events say the same for people.
	Events []state.Event
	// Problems say what keeps the fleet from its targets.
	Problems []balancer.Problem
}

// equalizer holds the working values of one Equalize.
type equalizer struct {
	*View
	Notes   // its own: it adds nothing to those of the View
	actions Actions
	ending  map[string][]string // ids by site

	// These are filled on demand.
	kept    *catalog.Capacity
	timings map[string]state.Timing
}

// Equalize records the intents that bring the fleet to its targets, and returns
// the calls. The nonce must differ from that of every other decision.
func Equalize(v *View, t Targets, nonce string) Actions {
	e := &equalizer{View: v, ending: map[string][]string{}}
	for _, m := range v.Machines {
		if why, stop := t.Stop[m.Index]; stop && m.Owned() && !m.Forced && m.Pinned == "" {
			endByForce(m.Instance, v.Now, why)
		}
		e.endTrial(m, t)
		e.applyDeadline(m, t.Release[m.Index])
		if m.InService() && v.Farm != nil {
			m.Wanted.Run(m.shown == Idle && t.Expected[m.Index], v.Now)
			e.applyTarget(m, cmp.Or(m.LeavingReason(), t.Release[m.Index]), t.Pools)
		}
		if m.Phase == state.Ending {
			e.terminate(m)
		}
	}
	if v.Farm != nil {
		for _, m := range v.Gone {
			e.removeWorkers(m)
		}
		e.replay(t)
	}
	e.launch(t, nonce)
	return e.finish()
}

// finish batches the terminates.
func (e *equalizer) finish() Actions {
	for site := range e.State.Sites.All() {
		for ids := range slices.Chunk(e.ending[site], balancer.MaxLaunch) {
			e.actions.Terminates = append(e.actions.Terminates, Terminate{site, ids, !e.Sites[site].Usable()})
		}
	}
	e.actions.Events, e.actions.Problems = e.Events, e.Problems()
	return e.actions
}

// applyTarget moves a machine toward its end, or back to work. It is kept if release has no code.
func (e *equalizer) applyTarget(m *Machine, release balancer.Reason, pools [][]string) {
	switch {
	case !m.hasWorker():
		if m.overdue && m.Pinned == "" {
			e.barUnclear(m)
		}
	case release.Code == "":
		e.keep(m)
		e.enrol(m, pools[m.Usage.Offer.Index])
	case m.Pinned != "":
		e.reportPinned(m, "it is not needed")
		e.keep(m)
	case m.Phase == state.Draining:
		e.finishDrain(m)
	case m.Phase == state.Resuming && e.Now.Since(m.Resumed) < e.Catalog.Rules.Timeouts.Call.Std():
		// The resume may still land, after a drain that would be sent now.
	default:
		move(m.Instance, stepDrain, e.Now, release)
		m.LastRead = state.At(e.Farm.Time)
		e.event(e.Now, "drain", m.Instance, release.Text)
		e.bar(m)
	}
}

// keep undoes a drain. It resumes only the workers that we barred, never one that a person disabled.
func (e *equalizer) keep(m *Machine) {
	if m.Phase == state.Draining {
		move(m.Instance, stepResume, e.Now, balancer.Reason{Text: "it is needed again"})
		e.event(e.Now, "resume", m.Instance, m.Why)
	} else if m.Phase != state.Resuming || !m.awaitsResume() {
		return
	}
	m.Resumed = e.Now
	for _, w := range m.workers {
		if m.DrainedWorkers.Has(w.Name) {
			e.actions.Resume = append(e.actions.Resume, w.Name)
		}
	}
	if m.DrainedWorkers == "" {
		move(m.Instance, stepResumed, e.Now, balancer.Reason{})
	}
}

// awaitsResume reports whether a worker that we barred still shows as draining.
func (m *Machine) awaitsResume() bool {
	return slices.ContainsFunc(m.workers, func(w *balancer.Worker) bool { return online(w) && w.Draining && m.DrainedWorkers.Has(w.Name) })
}

// bar drains those of a machine's workers that can still take a task.
func (e *equalizer) bar(m *Machine) {
	m.DrainedWorkers = m.DrainedWorkers.With(e.drain(m.workers))
}

// barUnclear drains the workers that may be on an overdue machine, if they are on
// one of ours in any case. That is how clones which share a worker record end:
// they finish their tasks, take no others, and then nothing is unexplained.
func (e *equalizer) barUnclear(m *Machine) {
	for _, u := range m.unclear {
		if u.Owned && !u.barred {
			if u.barred = true; len(e.drain(u.workers)) > 0 {
				e.event(e.Now, "drain", m.Instance, "its worker cannot be told from that of another instance")
			}
		}
	}
}

// drain bars workers, if the farm can do that, and returns their names.
func (e *equalizer) drain(workers []*balancer.Worker) []string {
	before := len(e.actions.Drain)
	for _, w := range workers {
		if e.DrainMode == balancer.DrainAny && online(w) && !w.Draining {
			e.actions.Drain = append(e.actions.Drain, w.Name)
		}
	}
	return e.actions.Drain[before:]
}

// finishDrain ends a machine once a reading from after its drain shows it barred and idle.
func (e *equalizer) finishDrain(m *Machine) {
	read := state.At(e.Farm.Time)
	var drained bool
	if e.DrainMode == balancer.DrainNone {
		if m.shown != Idle {
			m.IdleReads, m.LastRead = 0, read
		} else if read > m.LastRead {
			m.IdleReads, m.LastRead = min(m.IdleReads+1, 2), read
		}
		drained = m.IdleReads == 2
		if m.shown == Busy && e.Now.Since(m.Drained) >= e.Catalog.Rules.Timeouts.Listing.Std() {
			e.Trouble(explain.CannotDrain, m, "it should go ("+m.Why+"), but this farm cannot bar its worker from new tasks",
				"disable the worker on the farm, or suspend jobs")
		}
	} else {
		// Farms date their snapshots to the second.
		drained = m.shown == Idle && m.Barred && read >= m.Drained/1000*1000
		e.bar(m)
	}
	if !drained || m.doubt.Code != "" {
		return
	}
	if !m.Judged && m.Cause == explain.WorkerDisabled && m.Worked == 0 {
		m.Judged = true
		e.strike(&m.Origin, 1, state.JoinedDisabled)
	} else if !m.Judged {
		e.prove(m)
	}
	move(m.Instance, stepEnd, e.Now, balancer.Reason{Code: m.Cause, Text: m.Why})
}
