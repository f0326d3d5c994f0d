package demand

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Fleet is as many rented machines as the caps and licences allow, taking the offers in their order.
type Fleet struct {
	Machines, Workers, Speed float64
	// Fastest is Speed, or more if other machines would do more in the same room.
	Fastest float64
	// Full is the cap that allows no more of Offer, or else catalog.NoCap.
	Full  catalog.CapID
	Offer *catalog.Offer
	// Licences says that those run out before any cap does.
	Licences bool
}

// topCaps are the caps that bound the largest fleet.
func (w *Work) topCaps() *catalog.Caps {
	tightest, _ := w.money.Tightest()
	renewed := w.renewedLeft()
	if w.Renews = len(w.Budgets) > 0 && renewed > tightest.Left(); !w.Renews {
		return w.Caps
	}
	caps := w.Caps.Clone()
	caps.BudgetLeft().Limit = renewed
	return caps
}

// findTop is given the room of an empty fleet, and leaves it so.
func (q *Queue) findTop(room *catalog.Capacity) {
	licensed := q.licensedWorkers()
	q.Top = q.fill(room, q.sources, licensed)
	q.Top.Fastest = q.Top.Speed
	fastestFirst := func(a, b Source) int {
		return cmp.Or(cmp.Compare(b.Region.Preference, a.Region.Preference), cmp.Compare(q.Draw(&a)/a.Power(), q.Draw(&b)/b.Power()))
	}
	if !slices.IsSortedFunc(q.sources, fastestFirst) {
		q.Top.Fastest = max(q.Top.Speed, q.fill(room, slices.SortedFunc(slices.Values(q.sources), fastestFirst), licensed).Speed)
	}
}

// Draw is what a machine takes of the cap that bounds the largest fleet.
func (q *Queue) Draw(s *Source) float64 {
	if q.Top.Licences {
		return s.Workers
	}
	return q.work.Caps.Draw(q.Top.Full, s.Offer)
}

// licensedWorkers is how many rented workers could have licences, under the limits that all
// of the queue's jobs hold. The studio's workers for those jobs come first, as far as they
// have a licence or idle for want of one. Licences that its other workers hold will come free.
func (q *Queue) licensedWorkers() float64 {
	most, j, idle := playout.Never, q.Head, 0.0
	for _, p := range j.class.pools {
		idle += p.idle
	}
	for _, l := range j.limits {
		lacks := func(other *Job) bool { return !slices.Contains(other.limits, l) }
		if l.Known && l.free < playout.Never && !slices.ContainsFunc(q.Jobs, lacks) {
			studio := min((l.usable()-l.free-l.ours)/l.per(j)+idle, j.class.workers)
			most = min(most, (l.usable()-l.Reserve)/l.per(j)-studio)
		}
	}
	return max(most, 0)
}

// fill fills the room with some sources in turn, and empties it again. A cloud that is
// sold out counts as open, since that passes within minutes.
func (q *Queue) fill(room *catalog.Capacity, sources []Source, workers float64) Fleet {
	const plenty = 1e6
	top, taken := Fleet{Full: catalog.NoCap}, make([]int, len(sources))
	for n := range sources {
		s, most := &sources[n], int(plenty)
		if code := q.work.Supply[s.Index].Why.Code; code != explain.RefusedCapacity && code != explain.RefusedThrottled {
			most = min(most, s.Allowed+q.work.MachinesOf[s.Index])
		}
		licensed := math.Ceil(max(0, workers-top.Workers) / s.Workers)
		fit, full := room.Fits(s.Usage(), int(min(float64(most), licensed)))
		top.Licences = top.Licences || top.Full == catalog.NoCap && float64(fit) == licensed
		room.Take(s.Usage(), fit)
		taken[n] = fit
		top.Machines, top.Workers, top.Speed = top.Machines+float64(fit), top.Workers+float64(fit)*s.Workers, top.Speed+float64(fit)*s.Power()
		if top.Full == catalog.NoCap && (full != catalog.NoCap || top.Offer == nil) {
			top.Full, top.Offer = full, s.Offer
		}
	}
	for n := range sources {
		room.Take(sources[n].Usage(), -taken[n])
	}
	return top
}
