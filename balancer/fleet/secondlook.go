package fleet

import (
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/identity"
	"github.com/render-balancer/balancer/balancer/state"
)

// JustDrained returns the machines that a second look at the farm may end: those
// that were idle beyond doubt, and whose workers this decision bars.
func (v *View) JustDrained() (machines []*Machine) {
	if v.DrainMode == balancer.DrainNone {
		return nil
	}
	for _, m := range v.Machines {
		if m.Phase == state.Draining && m.shown == Idle && !m.Barred && len(m.unclear) == 0 && !m.mayHideTasks {
			machines = append(machines, m)
		}
	}
	return machines
}

// SecondLook ends those of the machines that a snapshot from after their drain
// shows barred and idle. Where anything else has changed for one, as when work
// has returned, it leaves the matter to the next decision.
func SecondLook(v *View, machines []*Machine, farm *balancer.Snapshot, now state.Time) Actions {
	second := *v
	second.Notes, second.Farm, second.Now = Notes{}, farm, max(now, v.Now)
	e := &equalizer{View: &second, ending: map[string][]string{}}

	more := make([]int, len(v.Catalog.Groups))
	for sign, jobs := range map[int][]balancer.Job{-1: v.Farm.Jobs, 1: farm.Jobs} {
		for n := range jobs {
			if g := v.Catalog.Group(jobs[n].Group); g != nil {
				more[g.Index] += sign * jobs[n].Queued
			}
		}
	}
	for n, workers := range workersMaybeOn(machines, farm) {
		m := *machines[n]
		wanted := m.Usage.Group != nil && more[m.Usage.Group.Index] > 0 && m.Leaving() == ""
		before := slices.DeleteFunc(slices.Clone(m.workers), func(w *balancer.Worker) bool { return !online(w) })
		changed := len(workers) != len(before) || slices.ContainsFunc(workers, func(w *balancer.Worker) bool {
			return !barredAndIdle(w) || w.Pinned != ""
		})
		if m.Phase != state.Draining || wanted || changed {
			continue
		}
		m.workers, m.Barred, m.doubt = workers, true, balancer.Reason{}
		if e.finishDrain(&m); m.Phase == state.Ending {
			e.terminate(&m)
		}
	}
	actions := e.finish()
	actions.Events = append(actions.Events, second.Events...)
	return actions
}

// workersMaybeOn returns, for each machine, the online workers that fit it.
func workersMaybeOn(machines []*Machine, farm *balancer.Snapshot) [][]*balancer.Worker {
	f, texts := identity.Fleet{Machines: make([]identity.Machine, len(machines))}, textLists{}
	for n, m := range machines {
		texts.describe(&f.Machines[n], m, identity.Running)
	}
	found := make([][]*balancer.Worker, len(machines))
	for n, match := range identity.Resolve(f, farm.Workers) {
		if at, known := match.Machine(); known && online(&farm.Workers[n]) {
			found[at] = append(found[at], &farm.Workers[n])
		}
	}
	return found
}
