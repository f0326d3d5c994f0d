package demand

import (
	"slices"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Bound is what keeps a job from renting a worker for each of its loads.
type Bound struct {
	Kind  BoundKind
	Fewer float64 // workers
	Limit *Limit  // for ByLimit
	Money *Stop   // for ByMoney; for ByBlock, that of the job ahead
}

// BoundKind is a kind of Bound.
type BoundKind uint8

// The bounds on a single job.
const (
	ByNothing      BoundKind = iota
	ByMachineLimit           // its own limit on the farm
	ByStudio                 // the studio's idle workers will take its tasks
	ByNoGroup                // its group is not configured
	ByHold                   // the farm or a rule says that it must not rent
	ByFailure                // it fails; see fleet.View.Bounds
	ByFit                    // no offer can run it
	ByMoney                  // its ceiling, its project's budget or the reserve
	ByBlock                  // a job ahead of it is stopped by money, and would take its machines
	ByLimit                  // licences
)

// cut lowers a job's room. The last cut is the one that binds.
func (j *Job) cut(room float64, b Bound) {
	if room = max(room, 0); room < j.Room {
		b.Fewer = j.Room - room
		j.Room, j.Bound = room, b
	}
}

// Capped reports whether money or failure bounds the rented workers that it may be on, for good.
func (j *Job) Capped() bool {
	return j.Bound.Kind == ByMoney && j.Bound.Money.Lasts || j.Bound.Kind == ByFailure
}

// bound applies the bounds to the jobs of all groups, in the farm's order, and
// puts those that may rent into queues.
func (w *Work) bound() {
	money := w.newPurses()
	for _, j := range w.Order {
		w.share(j)
		if j.Group == nil {
			j.Room, j.Bound = 0, Bound{Kind: ByNoGroup}
			continue
		}
		alike := func(other *Job) bool { return other.class.queue == j.class.queue }
		if j.Loads > 0 && (j.Room > 0 || j.Rented > 0) && !slices.ContainsFunc(j.Group.next, alike) {
			j.Group.next = append(j.Group.next, j)
		}
		most := w.mayRent(j, money)
		if most < j.Rented {
			w.overBound(j, most)
		}
		if free, tightest := j.licensed(true); tightest != nil {
			if j.cut(free, Bound{Kind: ByLimit, Limit: tightest}); !tightest.Known && j.Rented == 0 {
				j.Queue = nil // it is not waiting for a licence, but for a person
			}
		}
		if j.Queue == nil {
			continue
		}
		if j.Queue.add(j); j.Queue.Soon(j) {
			j.claim(j.Room)
		}
	}
	money.avoid()
	w.Idlers = w.studio.idlers()
}

// share applies the bounds that hold for the studio's workers too.
func (w *Work) share(j *Job) {
	j.Workers = j.holds()
	if j.Room = j.Loads; j.Loads == 0 {
		j.Room = j.Later
	}
	j.cut(j.Width-j.Workers, Bound{Kind: ByMachineLimit})
	for _, l := range j.limits {
		if l.Known && l.free < playout.Never {
			j.Width = min(j.Width, max(1, l.usable()/l.per(j)))
		}
	}
	if j.Loads > 0 {
		free, _ := j.licensed(false)
		j.ToIdle = j.class.takeIdle(min(j.Room, free))
		j.draw(j.ToIdle, false)
		j.cut(j.Room-j.ToIdle, Bound{Kind: ByStudio})
	}
}

// usable is how many licences the farm's jobs can hold between them.
func (l *Limit) usable() float64 { return min(float64(l.Max), l.held+max(0, float64(l.Max-l.InUse))) }

// mayRent finds a job's queue, and returns the most rented workers that it may be on.
func (w *Work) mayRent(j *Job, money *purses) float64 {
	stop := func(kind BoundKind) float64 {
		j.Bound = Bound{Kind: kind, Fewer: j.Room}
		j.Room = 0
		return playout.Never
	}
	switch {
	case j.onHold:
		return stop(ByHold)
	case len(j.class.queue.Offers) == 0:
		return stop(ByFit)
	}
	most := playout.Never
	if b, failing := w.Bounds[j.ID]; failing {
		most = float64(b.Machines)
		j.cut(most-j.Workers, Bound{Kind: ByFailure})
	}
	q, ahead := money.unblocked(j)
	if len(q.Offers) == 0 {
		stop(ByBlock)
		if j.Bound.Money = ahead; !ahead.Lasts {
			j.Queue = j.class.queue // it can rent again once that job's budget starts again
		}
		return most
	}
	stopped := money.spend(j, q)
	if stopped != nil {
		most = min(most, stopped.Workers)
		j.cut(stopped.Workers-j.Rented, Bound{Kind: ByMoney, Money: stopped})
		if j.Bound.Kind != ByMoney && stopped.Workers <= j.Rented {
			j.Bound = Bound{Kind: ByMoney, Money: stopped}
		}
	}
	if most > 0 || stopped != nil && !stopped.Lasts {
		j.Queue = q
	}
	return most
}

// overBound marks the machines that a job is on beyond its bound. Such a machine
// would never be seen idle, so it has to be drained.
func (w *Work) overBound(j *Job, most float64) {
	if w.onJob == nil {
		w.onJob = map[*Job][]*Machine{}
		for _, g := range w.Groups {
			for _, m := range g.Machines {
				w.onJob[m.Job] = append(w.onJob[m.Job], m)
			}
		}
	}
	for _, m := range w.onJob[j] {
		if most <= 0 {
			m.Over = j
		}
		most -= m.Working
	}
}

// JobPools lists the pools that the workers of an offer should be in: for each job
// that may rent it, the most urgent first, the first of its pools that the offer
// allows. A pool that the offer names is left only for a job that may not rent.
func (w *Work) JobPools(o *catalog.Offer) []string {
	var wanted, unwanted []string
	kept := map[string]bool{} // held jobs that a machine of the offer stays for
	for _, m := range w.Groups[o.Group.Index].Machines {
		if m.KeptFor != "" && m.Offer == o {
			kept[m.KeptFor] = true
		}
	}
	for _, j := range w.Groups[o.Group.Index].pooled {
		for _, name := range j.Pools {
			if j.Queue == nil && !kept[j.ID] {
				unwanted = append(unwanted, name)
			} else if (kept[j.ID] || j.Queue.Has(o)) && (len(o.Pools) == 0 || hasName(o.Pools, name)) {
				if !hasName(wanted, name) {
					wanted = append(wanted, name)
				}
				break
			}
		}
	}
	for _, name := range o.Pools {
		if !hasName(wanted, name) && !hasName(unwanted, name) {
			wanted = append(wanted, name)
		}
	}
	return wanted
}
