package demand

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/playout"
)

// assumedPrice, per hour, stands in for the prices of a group that has none.
// leastPrice stands in for 0, so that a free machine is still not launched for nothing.
const assumedPrice, leastPrice = 1.0, 1e-3

// Queue is the jobs of a group that may rent the same offers.
type Queue struct {
	Group  *Group
	Offers []*catalog.Offer // by preference, then price
	Jobs   []*Job           // in the farm's order
	// Head is the first of them that has tasks to start soon, or else the first.
	Head *Job
	Boot float64 // of its first offer

	// Workers: ours that are on its jobs, and those that its jobs could add now
	// and within a boot time.
	Rented, Ready, Room float64
	// Loads are those that could start now, and Work is their time at speed 1.
	Loads, Work float64
	// Wanted is how many of Room its policy wants, of free machines and new ones.
	Wanted float64
	// Top is the largest fleet that it could have with no rival.
	Top Fleet

	work    *Work
	fits    string // a byte for each offer of the group
	places  []int  // the same: its place among Offers
	sources []Source

	// The sums behind WorkPrice.
	price, power, workers float64
}

// Source is a kind of machine, as the jobs of one queue see it.
type Source struct {
	*catalog.Offer
	Speed   float64 // divides the time of a task
	Doubt   float64 // of the speed
	Slots   float64 // loads that one worker runs at once
	Workers float64
	Price   float64
	Boot    float64
	Loss    float64 // the chance in each second that it is taken back
	// Allowed is how many may be launched, caps aside.
	Allowed int
}

// Power is how many loads at speed 1 a machine gets through at once.
func (s *Source) Power() float64 { return s.Speed * s.Slots * s.Workers }

func (w *Work) queueOf(g *Group, fits func(*catalog.Offer) bool) *Queue {
	var buffer [64]byte
	key := buffer[:0]
	for _, o := range g.Offers {
		if key = append(key, 0); fits(o) {
			key[len(key)-1] = 1
		}
	}
	q := g.queues[string(key)]
	if q != nil {
		return q
	}
	q = &Queue{Group: g, work: w, fits: string(key)}
	for _, o := range g.Offers {
		if q.places = append(q.places, len(q.Offers)); q.Has(o) {
			q.Offers = append(q.Offers, o)
		}
	}
	if len(q.Offers) > 0 {
		q.Boot = w.Estimates.Offers[q.Offers[0].Index].Boot
	}
	if g.queues == nil {
		g.queues = map[string]*Queue{}
	}
	g.queues[q.fits] = q
	return q
}

// Has reports whether an offer is one of the queue's.
func (q *Queue) Has(o *catalog.Offer) bool {
	return o.Group == q.Group.Group && q.fits[q.work.position[o.Index]] == 1
}

// Within reports whether every machine that is rented for q would take the jobs of other too.
func (q *Queue) Within(other *Queue) bool {
	return q == other || !slices.ContainsFunc(q.Offers, func(o *catalog.Offer) bool { return !other.Has(o) })
}

// Soon reports whether a job has tasks for a machine that is launched now.
func (q *Queue) Soon(j *Job) bool { return j.Loads > 0 || j.Release <= q.Boot+q.work.Cycle/2 }

func (q *Queue) add(j *Job) {
	if len(q.Jobs) == 0 {
		q.Group.Queues = append(q.Group.Queues, q)
	}
	q.Jobs = append(q.Jobs, j)
}

func (q *Queue) remove(j *Job) {
	if q.Jobs = slices.DeleteFunc(q.Jobs, func(other *Job) bool { return other == j }); len(q.Jobs) == 0 {
		q.Group.Queues = slices.DeleteFunc(q.Group.Queues, func(other *Queue) bool { return other == q })
	}
}

// Sources describes each of its offers, in their order.
func (q *Queue) Sources() []Source {
	if q.sources == nil {
		q.sources = make([]Source, len(q.Offers))
		for n, o := range q.Offers {
			q.sources[n] = q.work.Source(o)
		}
	}
	return q.sources
}

// Source describes one of its offers.
func (q *Queue) Source(o *catalog.Offer) *Source {
	return &q.Sources()[q.places[q.work.position[o.Index]]]
}

// FreeLoads is how many of its loads a machine can take without finishing a task first.
func (q *Queue) FreeLoads(m *Machine) float64 {
	return (m.Workers - m.Working) * q.Source(m.Offer).Slots
}

// Pool puts some of its machines into a pool.
func (q *Queue) Pool(machines []*Machine) *Rented {
	r := &Rented{Pool: playout.Pool{Until: playout.Never}, Speed: 1, Slots: 1}
	for _, m := range machines {
		if s := q.Source(m.Offer); m.Working > 0 {
			r.Join(s, m.Free, m.Working)
			r.Join(s, 0, m.Workers-m.Working)
		} else {
			r.Join(s, m.Free, m.Workers)
		}
	}
	return r
}

// Rented is a pool of rented workers, with their means.
type Rented struct {
	playout.Pool
	Speed, Slots, Price float64
	// Spare is the speed that the caps would let it add.
	Spare float64
	Count float64
}

// Join adds workers that come free at some time.
func (r *Rented) Join(s *Source, at, workers float64) {
	if workers > 0 {
		r.Add(at, workers)
		r.Count += workers
		share := workers / r.Count
		r.Speed, r.Slots, r.Price = r.Speed+share*(s.Speed-r.Speed), r.Slots+share*(s.Slots-r.Slots), r.Price+share*(s.Price/s.Workers-r.Price)
	}
}

// Source describes an offer whatever the job.
func (w *Work) Source(o *catalog.Offer) Source {
	known := &w.Estimates.Offers[o.Index]
	s := Source{
		Offer: o, Speed: known.Speed, Doubt: known.Doubt, Slots: 1, Workers: known.Workers,
		Price: hourPrice(o) / Hour, Boot: known.Boot, Loss: known.Loss, Allowed: w.Supply[o.Index].Allowed,
	}
	if !o.Priced && w.Caps.NeedsPrice(o) && !w.Supply[o.Index].Awaited {
		s.Allowed = 0
	}
	return s
}

// hourPrice is an offer's price, or else a guess that errs high.
func hourPrice(o *catalog.Offer) float64 {
	if o.Priced {
		return max(o.Cost, leastPrice)
	}
	dearest := 0.0
	for _, other := range o.Group.Offers {
		if other.Priced {
			dearest = max(dearest, other.Cost)
		}
	}
	return cmp.Or(dearest, assumedPrice)
}

// WorkPrice is what a second of a job's work at speed 1 costs, licences included:
// on the machines that the group has for it, or else on the cheapest that can be had.
func (q *Queue) WorkPrice(j *Job) float64 {
	q.sumMachines(j)
	return q.price/q.power + q.LicencePrice(j)
}

// LicencePrice is the part of WorkPrice that is for licences.
func (q *Queue) LicencePrice(j *Job) float64 {
	licence, _ := j.Licence()
	return licence / q.workerSpeed(j)
}

// workerSpeed is the mean speed of a worker on those machines.
func (q *Queue) workerSpeed(j *Job) float64 {
	q.sumMachines(j)
	return q.power / q.workers
}

func (q *Queue) sumMachines(j *Job) {
	if q.price == 0 {
		for _, m := range q.Group.Machines {
			if q.Has(m.Offer) {
				s := q.work.Source(m.Offer)
				q.price, q.power, q.workers = q.price+s.Price, q.power+s.Power(), q.workers+s.Workers
			}
		}
	}
	if q.price == 0 {
		s := q.cheapest(j)
		q.price, q.power, q.workers = s.Price, s.Power(), s.Workers
	}
}

// cheapest is the source on which a job's work costs least, licences included, among
// the most preferred that can be had.
func (q *Queue) cheapest(j *Job) (best Source) {
	licence, _ := j.Licence()
	cost := func(s *Source) float64 { return (s.Price + licence*s.Workers) / s.Power() }
	for _, o := range q.Offers {
		s := q.work.Source(o)
		if best.Offer == nil || s.Allowed > 0 && (best.Allowed == 0 || s.Region.Preference == best.Region.Preference && s.Priced && cost(&s) < cost(&best)) {
			best = s
		}
	}
	return best
}

// closeQueues sums up each queue, once its jobs and the caps are known.
func (w *Work) closeQueues() {
	empty := w.topCaps().Capacity()
	for _, g := range w.Groups {
		slices.SortStableFunc(g.Queues, func(a, b *Queue) int { return len(a.Offers) - len(b.Offers) })
		for _, q := range g.Queues {
			for _, j := range q.Jobs {
				if q.Rented += j.Rented; !q.Soon(j) {
					continue
				}
				if q.Room, q.Head = q.Room+j.Room, cmp.Or(q.Head, j); j.Loads > 0 {
					q.Ready, q.Loads, q.Work = q.Ready+j.Room, q.Loads+j.Loads, q.Work+j.Loads*j.Seconds
				}
			}
			q.Head, q.sources = cmp.Or(q.Head, q.Jobs[0]), nil
			for n := range q.Sources() {
				q.sources[n].Slots = tasksOn(q.Head.Job, q.sources[n].Size) / q.Head.Each
			}
			q.findTop(empty)
		}
	}
}

// Pace is the speed at which a job would be done once it is first in line: on the
// studio's machines, and on as many rented ones as are worth their boots.
func (j *Job) Pace() float64 {
	speed := j.class.speed
	if q := j.Queue; q != nil {
		speed += min(q.Top.Speed, max(1, math.Sqrt(j.Work()/q.Boot)))
	}
	return min(speed, j.Width, max(j.Loads+j.Later, 1))
}
