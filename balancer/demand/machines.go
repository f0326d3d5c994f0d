package demand

import (
	"cmp"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/state"
)

// notice is how long a cloud warns before it takes a spot machine back.
const notice = 120

// Machine is a rented machine that can take tasks, or will.
type Machine struct {
	// Tracked is nil for an instance of a launch that has not been seen yet.
	Tracked *fleet.Machine
	Index   int // among all the Machines of the groups
	catalog.Usage
	Activity fleet.Activity // Booting for any that has no worker
	Draining bool

	Workers, Working float64 // all its workers, and the busy ones
	Free             float64 // when the busy or booting ones can take a task
	Job              *Job    // that a busy worker is on, if the farm says
	// Over is the job that may not have this machine, if it is on one.
	Over *Job
	// KeptFor is the id of a job that may run only on this machine, or a few others.
	KeptFor string
	// Taken says that a queue has claimed it. A policy sets it.
	Taken bool
}

func (w *Work) readMachines() {
	all, n := make([]Machine, len(w.Machines)), 0
	for _, m := range w.Machines {
		if m.Usage.Offer == nil {
			continue
		}
		its, serves := &all[n], m.Serves()
		its.Tracked, its.Usage, its.Activity, its.Draining = m, m.Usage, m.Activity, m.Phase == state.Draining
		if w.readWorkers(its, serves); serves {
			g := w.Groups[m.Usage.Group.Index]
			g.Machines = append(g.Machines, its)
		} else {
			w.noteDoomed(its)
		}
		n++
	}
	for _, p := range w.Pending {
		for n := 0; p.Usage.Offer != nil && n < p.Outstanding(); n++ {
			m, g := &Machine{Usage: p.Usage}, w.Groups[p.Usage.Group.Index]
			w.boots(m, p.Launched)
			g.Machines = append(g.Machines, m)
		}
	}
	for _, g := range w.Groups {
		slices.SortStableFunc(g.Machines, keptFirst)
		for _, m := range g.Machines {
			m.Index, w.Serving = w.Serving, w.Serving+1
			w.MachinesOf[m.Offer.Index]++
		}
	}
}

// keptFirst orders like machines by how much is lost if one is let go. A boot
// cannot be called off, and a machine that is draining should go on doing so.
// Of two idle ones, that which has waited longer goes.
func keptFirst(a, b *Machine) int {
	rank := func(m *Machine) int {
		switch {
		case m.Draining:
			return 3
		case m.Activity == fleet.Booting:
			return 0
		case m.Activity == fleet.Busy:
			return 1
		}
		return 2
	}
	if by := rank(a) - rank(b); by != 0 || rank(a) != 2 {
		return by
	}
	return cmp.Compare(b.Tracked.Idle, a.Tracked.Idle)
}

// HasRoom reports whether the caps of an offer and of its region leave room for one
// more machine, if another, which may be nil, makes way.
func (w *Work) HasRoom(o *catalog.Offer, instead *Machine) bool {
	if w.taken == nil {
		w.taken = w.Taken()
	}
	if instead != nil {
		w.taken.Take(instead.Usage, -1)
		defer w.taken.Take(instead.Usage, 1)
	}
	usage := o.Usage()
	usage.Group = nil
	n, _ := w.taken.Fits(usage, 1)
	return n == 1
}

func (w *Work) boots(m *Machine, launched state.Time) {
	known := &w.Estimates.Offers[m.Offer.Index]
	m.Activity, m.Workers = fleet.Booting, known.Workers
	m.Free = max(known.Boot-w.Now.Since(launched).Seconds(), known.Boot/10)
}

func (w *Work) readWorkers(m *Machine, serves bool) {
	if m.Activity == fleet.Booting || m.Activity == fleet.Silent {
		w.boots(m, m.Tracked.Launched)
		return
	}
	known := &w.Estimates.Offers[m.Offer.Index]
	for _, worker := range m.Tracked.FarmWorkers() {
		// A worker that idles this long beside the job will never take it.
		if worker.KeptFor != "" && (m.Activity != fleet.Idle || w.Now.Since(m.Tracked.Idle) < w.Catalog.Rules.Timeouts.Boot.Std()) {
			m.KeptFor = cmp.Or(m.KeptFor, worker.KeptFor)
		}
		if worker.State != balancer.WorkerOffline {
			m.Workers++
		}
		if worker.State != balancer.WorkerBusy || w.Farm == nil {
			continue
		}
		j, free := w.taskOf(worker, known.Hardware)
		m.Working, m.Free, m.Job = m.Working+1, m.Free+free, cmp.Or(m.Job, j)
		if j != nil && serves {
			j.Rented++
		}
	}
	m.Workers, m.Free = max(m.Workers, 1), m.Free/max(m.Working, 1)
}

// noteDoomed counts as queued the tasks that will be lost with a machine which
// the cloud is taking back, so that its replacement starts at once.
func (w *Work) noteDoomed(m *Machine) {
	if j := m.Job; j != nil && m.Tracked.Reclaimed && (m.Free > notice || j.Time.Basis == estimate.Guessed) {
		j.Loads, j.doomed = j.Loads+m.Working, j.doomed+m.Working
	}
}
