package policy

import (
	"math"

	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// explorers is how many machines try hardware of unmeasured speed.
const explorers = 2

// cost is what a second of the queue's work at speed 1 costs on a source, licences
// included. A spot machine that is taken back loses its task's progress, and another
// must boot. The task then ends later, which may cost more than the machine does.
func (s *sizer) cost(src *demand.Source) float64 {
	cost, known := s.costs[src]
	if known {
		return cost
	}
	j, late := s.q.Head, tuning.Overdue*s.q.Head.UsualCost
	if cost = (src.Price + s.licence*src.Workers) / src.Power(); src.Loss > 0 {
		task := j.Seconds / src.Speed
		if j.Worth == 0 && j.Start > task+src.Boot && s.q.Loads > 0 {
			// The first job is in no hurry, and a machine will outlast it.
			task = s.q.Work / s.q.Loads / src.Speed
		}
		losses := min(src.Loss*task, 30)
		stretch := math.Expm1(losses) / losses * (1 + src.Loss*src.Boot)
		delay := j.Worth * (stretch - 1) * task
		if j.Start < task+src.Boot {
			// There is no time to run a lost task again.
			delay += tuning.LostLate * late * -math.Expm1(-losses)
		}
		// The job's tasks run side by side, and share its delay.
		cost = cost*stretch + delay/max(1, j.Loads+j.Later+j.Workers)/j.Seconds
	}
	if j.Start < 2*j.Seconds {
		// So near its due time, a task may be in time only on a fast machine.
		cost += tuning.SlowLate * late * j.Time.Exceeds((j.Need-src.Boot)*src.Speed) / max(1, j.Loads+j.Later) / j.Seconds
	}
	cost += s.place * s.q.Draw(src) / src.Power()
	s.costs[src] = cost
	return cost
}

// placePrice is what room under the tightest cap is worth (its shadow price): a machine's
// place under a max, or a dollar of a budget. It is 0 until due times need all that the
// cheapest machines can do there. Then it rises, which puts those first that do the most
// in that room.
func (s *sizer) placePrice(short shortfall) float64 {
	top := &s.q.Top
	first := &s.q.Sources()[0]
	if top.Fastest <= 1.01*top.Speed || s.q.Draw(first) == 0 {
		return 0
	}
	need := (short.speed/top.Speed - tuning.Full) / (tuning.Overfull - tuning.Full)
	return tuning.PlacePrice * first.Price / s.q.Draw(first) * min(max(need, 0), 1)
}

// rank orders the queue's offers by cost, for a fleet of some size. A spot pool is
// offered in parts, each a little dearer than the last, so that a large fleet
// spreads over pools of about the same price and is not taken back all at once.
func (s *sizer) rank(fleet int) []allocate.Lot {
	const parts = 3
	sources := s.q.Sources()
	if len(sources) == 1 {
		return []allocate.Lot{{Source: &sources[0], Most: catalog.Plenty, Size: sources[0].Power()}}
	}
	trying := map[string]bool{}
	for _, o := range s.q.Offers {
		trying[o.Hardware] = trying[o.Hardware] || s.MachinesOf[o.Index] > 0
	}
	part, lots := max(8, fleet/4), make([]pricedLot, 0, len(sources))
	for n := range sources {
		src := &sources[n]
		cost := s.cost(src)
		add := func(most int, cost float64) {
			lots = append(lots, pricedLot{allocate.Lot{Source: src, Most: most, Size: src.Power()}, cost})
		}
		open := src.Allowed > 0 && !s.Supply[src.Index].Doubted()
		if open && src.Doubt > tuning.SpeedSpread/2 && !trying[src.Hardware] && fleet >= 4*explorers {
			add(explorers, cost*math.Exp(-tuning.Explore*src.Doubt))
			trying[src.Hardware] = true
		}
		for taken := s.MachinesOf[src.Index] / part; src.Spot && taken < parts; taken++ {
			add(part, cost*(1+tuning.Concentration*float64(taken)))
		}
		if src.Spot {
			cost *= 1 + tuning.Concentration*parts
		}
		add(catalog.Plenty, cost)
	}
	return rank(s.Work, lots)
}
