package policy

import (
	"math"
	"sort"

	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// Ready implements Policy. An idle machine is kept for a job whose inputs are nearly
// done, or while what it would save the next job, times the rate at which jobs come,
// is more than its price.
func (Cost) Ready(w *demand.Work, g *demand.Group) int {
	if g.HasStudio {
		return 0 // the studio's own machines take a new job, for nothing
	}
	// Machines that come free soon are there for the next job too.
	soon, idle, offer := playout.Pool{}, 0, g.Offers[0]
	for _, m := range g.Machines {
		if m.Working > 0 {
			soon.Add(m.Free, m.Working)
		} else if !m.Taken {
			offer, idle = m.Offer, idle+1
		}
	}
	source, expected := w.Source(offer), 0.0
	for _, j := range g.Jobs {
		if j.Queue != nil && j.Release <= tuning.HoldBoots*source.Boot && !j.Queue.Soon(j) {
			expected += min(j.Room, math.Sqrt(j.Worth*j.Work()/source.Price/source.Boot))
		}
	}
	return worthReady(w, g, &source, soon.FreeBy(tuning.SoonBoots*source.Boot), idle, tuning.Hold) + int(expected/source.Workers)
}

// worthReady is how many machines, of at most so many, pay their way by being there
// when the next job comes, beside some workers that are there anyway.
func worthReady(w *demand.Work, g *demand.Group, s *demand.Source, there float64, most int, weight float64) int {
	rate, examples := g.Known.Arrivals()
	worth := demand.UsualCost(w.Catalog, g.Group) / demand.Hour
	// Where several jobs come within a boot time, they share the machines.
	sharing := max(1, rate*s.Boot)
	enough := func(n int) bool {
		saves, ready := 0.0, (float64(n)*s.Workers+there)/sharing
		for _, e := range examples {
			loss := func(ready float64) float64 { return lossOf(e.Loads, e.Seconds/s.Speed, worth*e.Weight, ready, s) }
			saves += (loss(ready) - loss(ready+s.Workers/sharing)) / float64(len(examples))
		}
		return weight*rate*saves < s.Price
	}
	if most == 0 || enough(0) {
		return 0
	}
	return sort.Search(most, enough)
}

// standing is the launch that a stream of small jobs is worth. Each is over before
// a machine could boot for it, so only machines that are there already can help it.
func (s *sizer) standing() int {
	if s.most == 0 || s.q.Group.HasStudio || s.q.Group.IdleTimeout != nil {
		return 0
	}
	return worthReady(s.Work, s.q.Group, s.best, s.existing.FreeBy(tuning.StandBoots*s.best.Boot), s.most, tuning.Stand)
}

// lossOf is what a new job costs in boots, and in delay until its last load starts,
// if so many workers are ready for it and it may launch more.
func lossOf(loads, seconds, worth, ready float64, s *demand.Source) float64 {
	if ready >= loads {
		return 0
	}
	boot := s.Price * s.Boot / s.Workers
	fleet := min(loads, max(ready, 1, math.Sqrt(worth*loads*seconds/boot)))
	launching := boot*(fleet-ready) + worth*(s.Boot*min(1, loads-ready)+max(0, (loads-fleet)*seconds-ready*s.Boot)/fleet)
	return min(launching, worth*(loads-ready)*seconds/max(ready, 1e-9))
}
