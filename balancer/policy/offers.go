package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// pricedLot is a lot with what its work costs.
type pricedLot struct {
	allocate.Lot
	cost float64
}

// rank orders lots by their region's preference, then by cost. An unknown price
// goes last, and a region that has yet to answer must not hold up an equal one.
func rank(w *demand.Work, lots []pricedLot) []allocate.Lot {
	slices.SortStableFunc(lots, func(a, b pricedLot) int {
		if by := cmp.Compare(b.Region.Preference, a.Region.Preference); by != 0 {
			return by
		}
		return cmp.Or(trueFirst(a.Priced, b.Priced), cmp.Compare(a.cost, b.cost), trueFirst(w.Supply[b.Index].Awaited, w.Supply[a.Index].Awaited))
	})
	ranked := make([]allocate.Lot, len(lots))
	for n, lot := range lots {
		ranked[n] = lot.Lot
	}
	return ranked
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// firstOpen is the best source of which more than a few can be launched now, or else the best.
func firstOpen(w *demand.Work, lots []allocate.Lot) *demand.Source {
	return lots[max(0, slices.IndexFunc(lots, func(l allocate.Lot) bool { return isOpen(w, l) }))].Source
}

func isOpen(w *demand.Work, l allocate.Lot) bool {
	return l.Allowed > 0 && l.Most > explorers && w.HasRoom(l.Offer, nil)
}

// retryBoots is how many boot times lie between two tries at an offer that was refused.
const retryBoots = 6

// exchange moves a queue's dear machines into a size's Dear, and returns the others.
// A machine is dear if a new one would do the work that is left for less, although
// it must boot first. That is how a fleet returns to spot, and how a large
// machine goes once the jobs that needed it are done.
//
// Cost is what work costs on a source, and lasts is how long the work will last.
func (size *Size) exchange(w *demand.Work, q *demand.Queue, have []*demand.Machine, cost func(*demand.Source) float64, lasts float64, fixed func(*demand.Machine) bool) []*demand.Machine {
	if w.DrainMode != balancer.DrainAny || len(q.Offers) == 1 || q.Ready < float64(len(have)) || len(have) == 0 {
		return have
	}
	bar := func(s *demand.Source) float64 {
		return (cost(s) + s.Price*(s.Boot+q.Head.Time.Load+s.Billing.Std().Seconds()/2)/s.Power()/lasts) * tuning.Exchange
	}
	dearest := q.Source(slices.MaxFunc(have, func(a, b *demand.Machine) int { return cmp.Compare(cost(q.Source(a.Offer)), cost(q.Source(b.Offer))) }).Offer)
	// An offer that was refused of late is tried with one, and only if no other will do.
	var best *demand.Source
	most := 0
	for _, lot := range size.Offers {
		if lot.Allowed == 0 || !lot.Priced || lot.Most <= explorers || bar(lot.Source) >= cost(dearest) || lot.Max != nil && w.MachinesOf[lot.Index] >= *lot.Max {
			continue
		}
		if !w.Supply[lot.Index].Doubted() {
			best, most = lot.Source, len(have)
			break
		}
		best, most = cmp.Or(best, lot.Source), 1
	}
	// Such a try may cost a machine its place for nothing. The one that then replaces
	// it puts off the next try.
	if best == nil || w.Supply[best.Index].Doubted() && slices.ContainsFunc(have, func(m *demand.Machine) bool {
		return cost(q.Source(m.Offer)) > bar(best) && (m.Tracked == nil || w.Now.Since(m.Tracked.Launched).Seconds() < retryBoots*best.Boot)
	}) {
		return have
	}
	least, cheapest := bar(best), math.Inf(1)
	slices.Reverse(have) // those that are draining stay the ones to go
	defer func() { slices.Reverse(have) }()
	have = slices.DeleteFunc(have, func(m *demand.Machine) bool {
		s := q.Source(m.Offer)
		if len(size.Dear) == most || !s.Priced || cost(s) <= least || m.Activity == fleet.Booting || m.KeptFor != "" || w.Supply[s.Index].Paused ||
			s.Region.Preference > best.Region.Preference || fixed(m) || !w.HasRoom(best.Offer, m) {
			return false
		}
		lot := size.Offers[slices.IndexFunc(size.Offers, func(l allocate.Lot) bool { return l.Source == s })]
		size.Dear, cheapest = append(size.Dear, allocate.Fallback{Machine: m, Size: lot.Size}), min(cheapest, cost(s))
		return true
	})
	for n := 0; len(size.Dear) > 0 && n < len(size.Offers); n++ {
		if lot := size.Offers[n]; lot.Priced && bar(lot.Source) < cheapest {
			size.Cheaper = n + 1
		}
	}
	return have
}

// lasts is how long a queue's work keeps some machines busy.
func lasts(q *demand.Queue, machines []*demand.Machine) float64 {
	power := 1e-9
	for _, m := range machines {
		power += q.Source(m.Offer).Power()
	}
	return (q.Work + 1e-9) / (power + q.Head.StudioSpeed())
}
