package estimate

import (
	"cmp"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
)

// UsualBoot is the boot time of an offer that states none, until it is measured.
const UsualBoot = 3 * time.Minute

// bootMemory is how many launches a boot time is the mean of.
const bootMemory = 8

// Offer is what is known of the machines of an offer.
type Offer struct {
	Hardware *Hardware
	Speed    float64
	Doubt    float64 // of the speed, as a standard deviation of its logarithm
	Boot     float64
	Workers  float64 // on each machine
	Loss     float64 // the chance in each second that the cloud takes one back
}

// The keys of records leave the image out, so that they outlive a new one. A
// spot pool is shared by all groups.
func bootKey(o *catalog.Offer) string {
	return "boot/" + o.Region.Name + "/" + o.Group.Name + "/" + o.Hardware
}
func poolKey(o *catalog.Offer) string { return "spot/" + o.Region.Name + "/" + o.Hardware }

func (e *Estimates) readOffers() {
	offers, records := e.view.Catalog.Offers, &e.view.State.Records
	e.Offers = make([]Offer, len(offers))
	for _, o := range offers {
		known := &e.Offers[o.Index]
		known.Hardware = &Hardware{Key: o.Hardware, Size: o.Size, stated: cmp.Or(o.Speed, 1), doubt: e.unstatedDoubt(o)}
		known.Speed, known.Doubt = e.groupOf(o.Group).lookUp(known.Hardware)
		known.Boot, known.Workers = max(cmp.Or(o.Boot.Std(), UsualBoot).Seconds(), 1), float64(max(o.Workers, 1))
		if r := records.Get(bootKey(o)); r != nil {
			known.Boot, known.Workers = cmp.Or(r.Boot, known.Boot), cmp.Or(float64(r.Workers), known.Workers)
		}
	}
	e.readLosses()
}

// learnOffers takes in the machines that joined or went in this cycle, and
// reports whether there were any.
func (e *Estimates) learnOffers() (news bool) {
	news = e.rekeyRecords()
	v, records := e.view, &e.view.State.Records
	type seen struct {
		boots, seconds float64
		workers        int
	}
	offers := make([]seen, len(v.Catalog.Offers))
	for _, m := range v.Machines {
		if m.Usage.Offer == nil || m.Phase == state.Lookalike {
			continue
		}
		s, took := &offers[m.Usage.Offer.Index], m.Joined.Since(m.Launched)
		if m.Joined == v.Now && took > 0 && took < v.Catalog.Rules.Timeouts.Boot.Std() {
			s.boots, s.seconds = s.boots+1, s.seconds+took.Seconds()
		}
		// Workers join one after another, so a young machine shows only that there are more.
		online := 0
		for _, w := range m.FarmWorkers() {
			if w.State != balancer.WorkerOffline {
				online++
			}
		}
		if float64(online) > e.Offers[m.Usage.Offer.Index].Workers || v.Now.Since(m.Joined) > UsualBoot {
			s.workers = max(s.workers, online)
		}
	}
	for _, o := range v.Catalog.Offers {
		s := offers[o.Index]
		if s.workers > 0 && float64(s.workers) != e.Offers[o.Index].Workers {
			records.Ensure(bootKey(o)).Workers = s.workers
		}
		if s.boots > 0 {
			r, took := records.Ensure(bootKey(o)), s.seconds/s.boots
			if r.Boots > 0 {
				took = min(took, 2*r.Boot) // it may have joined while the balancer was stopped
			}
			news, r.Boots = true, min(r.Boots+1, bootMemory)
			r.Boot += (took - r.Boot) / r.Boots
		}
	}
	return e.learnLosses() || news
}

// rekeyRecords migrates the records of store format 1, which are by the offer's key.
func (e *Estimates) rekeyRecords() (found bool) {
	records := &e.view.State.Records
	for key, old := range records.All() {
		if o := e.view.Catalog.Offer(key); o != nil {
			records.Put(bootKey(o), state.Record{Boot: old.Boot, Boots: old.Boots})
			if o.Spot {
				pool := records.Ensure(poolKey(o))
				pool.Hours, pool.Reclaims = pool.Hours+old.Hours, pool.Reclaims+old.Reclaims
			}
			records.Delete(key)
			found = true
		}
	}
	return found
}
