package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Cost meets every due time that can be met. Beyond that it wants the fleet for
// which money plus the worth of the jobs' delay is least.
type Cost struct{}

// sizer tries out fleets for one queue. A fleet is named by its change from the
// machines that there are: so many more of the best offer, or so many fewer.
type sizer struct {
	*demand.Work
	q       *demand.Queue
	best    *demand.Source
	licence float64                    // what cost counts for one worker's: hourly, or 0 if owned ones will do
	place   float64                    // see placePrice
	costs   map[*demand.Source]float64 // see cost
	most    int                        // the largest change that has a task for each machine

	hourly, owned float64 // the Licence of the queue's head

	have     []*demand.Machine // the cheapest first
	existing *demand.Rented

	player playout.Player
	access []playout.Access // to the existing machines, the new ones, and the studio's
	rented []playout.Access // to the first two, and to the spare shifts
	spare  []spareShift
}

// Size implements Policy.
func (Cost) Size(w *demand.Work, q *demand.Queue, have []*demand.Machine) Size {
	if q.Room == 0 && q.Rented == 0 || !atHead(q) {
		return Size{}
	}
	s := &sizer{Work: w, q: q, costs: map[*demand.Source]float64{}}
	have, short := usable(q, have), s.shortfall()
	s.hourly, s.owned = q.Head.Licence()
	guess := s.guess(short)
	if float64(len(have))+guess > max(s.owned, 0) {
		s.licence = s.hourly
	}
	s.place = s.placePrice(short)
	size := Size{Offers: s.rank(max(len(have), int(guess))), Fast: s.place > 0}
	s.best = firstOpen(w, size.Offers)
	until := lasts(q, have)
	if short.work > 0 && q.Head.StudioSpeed() > 0 {
		until = min(until, short.span)
	}
	have = size.exchange(w, q, have, s.cost, until, func(*demand.Machine) bool { return false })
	s.prepare(have)

	need, keep := s.forDue(short, size.Offers, s.toReplace(size.Dear))
	early, keepEarly := s.beforeRenewal(short)
	if len(s.spare) > 0 {
		size.SpareFrom = s.spare[0].from
	}
	for _, shift := range s.spare {
		size.SpareWork += shift.workers * s.best.Speed * s.best.Slots * (min(shift.until, short.span) - shift.from)
	}
	change := -len(have)
	ask := func(motive Motive, least int) {
		if least > change {
			change, size.For = least, motive
		}
	}
	ask(ForDue, max(need, keep))
	ask(ForRenewal, max(early, keepEarly))
	ask(ForSpareLicences, s.onSpareLicences(short))
	ask(ForSteadyWork, s.forSteadyWork())
	if q.Head.StudioSpeed() == 0 {
		// Nobody else will do this work, so it gets a machine. Unless it has a due time
		// to go by, a busy machine costs nothing that is not owed anyway.
		if ask(ForWait, min(1-len(have), s.most)); short.work == 0 {
			ask(ForWait, 0)
		}
	}
	ask(ForWait, s.forWait(change, &size.Next))
	if n := s.standing(); n > 0 {
		ask(ForWait, n)
	}
	need, size.Pressing = max(need, early), short.pressing
	_, size.SpareUntil = s.studioAt(0)
	size.Keep = s.have[:len(have)+min(change, 0)]
	size.DueKeep = min(len(size.Keep), len(have)+min(need, 0))
	size.Launch, size.DueLaunch = float64(max(change, 0))*s.best.Power(), float64(max(need, 0))*s.best.Power()
	return size
}

// machinesFor is how many of the best offer do some work by some time. Less than an hour
// counts as one, so that the fleet does not soar as that time comes near.
func (s *sizer) machinesFor(work, until float64) float64 {
	return work / (s.best.Power() * max(until, demand.Hour))
}

// toReplace is how many new machines would replace some dear ones. Those that are
// booting were launched for that already.
func (s *sizer) toReplace(dear []allocate.Fallback) int {
	power := 0.0
	for _, m := range dear {
		power += m.Size
	}
	for n := 0; power > 0 && n < len(s.have); n++ {
		if s.have[n].Activity == fleet.Booting {
			power -= s.q.Source(s.have[n].Offer).Power()
		}
	}
	return min(s.most, int(math.Ceil(max(power, 0)/s.best.Power())))
}

// atHead reports whether a machine that is rented for a queue would get to its
// jobs. The farm gives a large machine the small jobs ahead of them first.
func atHead(q *demand.Queue) bool {
	var ahead, speed float64
	for _, j := range q.Group.Jobs {
		if j == q.Head {
			break
		}
		if j.Queue != nil && j.Queue != q && j.Loads > 0 && j.Room > 0 && q.Within(j.Queue) {
			ahead, speed = ahead+j.Loads*j.Seconds, max(speed, j.StudioSpeed())
		}
	}
	for n := 0; ahead > 0 && n < len(q.Group.Machines); n++ {
		speed += q.Group.Machines[n].Workers
	}
	return ahead <= speed*q.Boot
}

// widest reports whether a queue is its group's last: the one that the most offers can serve.
func widest(q *demand.Queue) bool { return q == q.Group.Queues[len(q.Group.Queues)-1] }

// usable drops the machines that a queue has no load for. Busy ones are left to the
// group's widest queue, unless they are on this one.
func usable(q *demand.Queue, have []*demand.Machine) []*demand.Machine {
	room, last := q.Room, widest(q)
	return slices.DeleteFunc(have, func(m *demand.Machine) bool {
		if m.Working > 0 && (last || m.Job != nil && m.Job.Queue == q && q.Room > 0) {
			room -= q.FreeLoads(m)
			return false
		}
		if room <= 1e-9 {
			return true
		}
		room -= m.Workers * q.Source(m.Offer).Slots
		return false
	})
}

// guess is roughly how many machines the queue will get.
func (s *sizer) guess(short shortfall) float64 {
	if short.work > 0 {
		return min(s.q.Room, short.work/short.span/s.q.Sources()[0].Power())
	}
	return min(s.q.Room, math.Sqrt(s.q.Work/s.q.Boot))
}

// prepare readies the player, given the machines that stay.
func (s *sizer) prepare(have []*demand.Machine) {
	room := s.q.Room
	for _, m := range have {
		room -= s.q.FreeLoads(m)
	}
	if len(s.q.Offers) > 1 && s.q.Head.StudioSpeed() > 0 {
		slices.SortStableFunc(have, func(a, b *demand.Machine) int {
			return cmp.Or(trueFirst(a.Activity == fleet.Booting, b.Activity == fleet.Booting), cmp.Compare(s.cost(s.q.Source(a.Offer)), s.cost(s.q.Source(b.Offer))))
		})
	}
	s.have, s.existing = have, s.q.Pool(have)
	s.most = int(min(math.Ceil(max(room, 0)/(s.best.Workers*s.best.Slots)-1e-9), catalog.Plenty))
	s.player.Pools = make([]playout.Pool, 2+len(s.q.Head.Studio()))
	s.access = []playout.Access{{Pool: 0, Speed: s.existing.Speed, Slots: s.existing.Slots}, {Pool: 1, Speed: s.best.Speed, Slots: s.best.Slots}}
	s.rented = slices.Clone(s.access)
	for _, a := range s.q.Head.Studio() {
		a.Pool = len(s.access)
		s.access = append(s.access, a)
	}
}

// set gives the player's rented pools a fleet.
func (s *sizer) set(change int) {
	kept := 1.0
	if change < 0 {
		kept = float64(len(s.have)+change) / float64(len(s.have))
	}
	s.player.Pools[0].Set(&s.existing.Pool, kept)
	s.player.Pools[1].Set(&s.existing.Pool, 0)
	s.player.Pools[1].Add(s.best.Boot, float64(change)*s.best.Workers)
	for _, shift := range s.spare {
		pool := &s.player.Pools[shift.pool]
		pool.Set(&playout.Pool{Until: shift.until}, 0)
		pool.Add(shift.from+s.best.Boot, shift.workers-float64(len(s.have)+change)*s.best.Workers)
	}
}
