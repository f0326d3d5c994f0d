package estimate

import (
	"math"
	"time"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// spotMemory is the instance-hours over which a spot pool's record fades.
const spotMemory = 2000.0

// exposure is how long some spot machines have run, and how many were taken back.
type exposure struct{ hours, reclaims float64 }

// readLosses works out how often each spot pool takes a machine back.
//
// A cloud often takes many machines of a pool at once. That is one event, and says
// little about the next: 40 machines that go after an hour do not show that the pool
// lasts an hour. So all records are divided by the usual size of such an event. A
// pool with few events goes mostly by the other pools of its region.
func (e *Estimates) readLosses() {
	type pool struct {
		region   *catalog.Region
		hardware string
	}
	pools, regions := map[pool]exposure{}, map[*catalog.Region]exposure{}
	add := func(o *catalog.Offer, hours, reclaims float64) {
		p, r := pools[pool{o.Region, o.Hardware}], regions[o.Region]
		pools[pool{o.Region, o.Hardware}], regions[o.Region] = exposure{p.hours + hours, p.reclaims + reclaims}, exposure{r.hours + hours, r.reclaims + reclaims}
	}
	lived := make([]float64, len(e.Offers))
	for _, m := range e.view.Machines {
		if o := m.Usage.Offer; o != nil && o.Spot && m.Joined != 0 {
			lived[o.Index] += e.view.Now.Since(m.Joined).Hours()
		}
	}
	var reclaims, together float64
	for _, o := range e.view.Catalog.Offers {
		if !o.Spot {
			continue
		}
		if _, counted := pools[pool{o.Region, o.Hardware}]; !counted {
			if r := e.view.State.Records.Get(poolKey(o)); r != nil {
				add(o, r.Hours, r.Reclaims)
				reclaims, together = reclaims+r.Reclaims, together+r.Together
			}
		}
		add(o, lived[o.Index], 0)
	}
	event := 1 + together/max(reclaims, 1)
	for _, o := range e.view.Catalog.Offers {
		if o.Spot {
			p, r := pools[pool{o.Region, o.Hardware}], regions[o.Region]
			usualLife := (tuning.RegionLosses*tuning.SpotLife + r.hours/event) / (tuning.RegionLosses + r.reclaims/event)
			e.Offers[o.Index].Loss = (tuning.PoolLosses + p.reclaims/event) / (tuning.PoolLosses*usualLife + p.hours/event) / time.Hour.Seconds()
		}
	}
}

// learnLosses takes in the spot machines that went in this cycle, and reports
// whether there were any.
func (e *Estimates) learnLosses() (news bool) {
	v, lost := e.view, map[*state.Record]float64{}
	for _, m := range v.Gone {
		if m.Gone != v.Now || !m.Spot || m.Usage.Offer == nil || m.Joined == 0 {
			continue
		}
		r, hours := v.State.Records.Ensure(poolKey(m.Usage.Offer)), m.Gone.Since(m.Launched).Hours()
		fade := math.Exp(-hours / spotMemory)
		r.Hours, r.Reclaims, r.Together, news = r.Hours*fade+hours, r.Reclaims*fade, r.Together*fade, true
		if m.Reclaimed || m.Ended == 0 {
			r.Reclaims, r.Together = r.Reclaims+1, r.Together+2*lost[r]
			lost[r]++
		}
	}
	return news
}
