package policy

import (
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/demand"
)

// usualPriority is that of a busy machine whose job the farm does not name.
const usualPriority = 50

// Bid is a group's bid, with what its reasons need.
type Bid struct {
	allocate.Bid
	Sizes  []Size  // by queue
	Queued float64 // the part of Weight that is for queued tasks
}

type bidder struct {
	*demand.Work
	Bid
	group *demand.Group
}

// Make asks a policy about each queue of a group, and adds the machines that are
// kept under any policy.
func Make(w *demand.Work, g *demand.Group, p Policy) Bid {
	b := &bidder{Work: w, group: g}
	for _, m := range g.Machines {
		m.Taken = false
	}
	for _, q := range g.Queues {
		have := slices.DeleteFunc(slices.Clone(g.Machines), func(m *demand.Machine) bool { return m.Taken || m.Over != nil || !q.Has(m.Offer) })
		size, loads := p.Size(w, q, have), 0.0
		for _, m := range size.Keep {
			m.Taken, loads = true, loads+q.FreeLoads(m)
		}
		for _, m := range size.Dear {
			m.Taken = true
		}
		if size.Launch > 0 {
			best := size.Offers[0]
			loads += math.Ceil(size.Launch/best.Size-1e-9) * best.Workers * best.Slots
		}
		q.Wanted, b.Sizes = min(q.Room, loads), append(b.Sizes, size)
	}
	for n, q := range g.Queues {
		b.want(q, &b.Sizes[n])
	}
	b.keepOthers(p)
	b.weigh()
	return b.Bid
}

// want turns a size into wants. Where a group is at a cap, busy machines make way
// only for tasks of a higher priority that they cannot run, and only for those
// that the queue's own machines cannot turn to.
func (b *bidder) want(q *demand.Queue, s *Size) {
	priority := b.urgency(q, s)
	add := func(want allocate.Want) {
		if want.Queue = q; len(want.Keep) > 0 || want.Amount > 0 || len(want.Offers) > 0 && want.Priority < 0 {
			b.Wants = append(b.Wants, want)
		}
	}
	add(allocate.Want{Rank: allocate.Due, Priority: priority, Keep: s.Keep[:s.DueKeep]})
	add(allocate.Want{Rank: allocate.Work, Priority: priority, Keep: s.Keep[s.DueKeep:]})
	if len(s.Offers) == 0 {
		return
	}
	due, rest := allocate.Want{Rank: allocate.Due, Priority: priority, Amount: s.DueLaunch, Offers: s.Offers}, s.Launch-s.DueLaunch
	first := min(rest, b.overtaking(q, s)*s.Offers[0].Size)
	// The last want also replaces the machines that a cap takes away. It comes after
	// all that keep machines, and among its like in the order of priority.
	last := allocate.Want{Rank: allocate.Work, Priority: -1 / (1 + priority), Amount: rest - first, Offers: s.Offers}
	if due.Amount > last.Amount {
		due.Instead, due.Cheaper = s.Dear, min(s.Cheaper, len(due.Offers))
	} else {
		last.Instead, last.Cheaper = s.Dear, s.Cheaper
	}
	add(due)
	add(allocate.Want{Rank: allocate.Work, Priority: priority, Amount: first, Offers: s.Offers})
	add(last)
}

// urgency is the highest priority among the work of a queue's machines.
func (b *bidder) urgency(q *demand.Queue, s *Size) float64 {
	priority := demand.Priority(q.Head.Job)
	for _, m := range s.Keep {
		if b.Supply[m.Offer.Index].Paused {
			return math.MaxFloat32 // a paused machine makes way for nothing
		} else if m.Working > 0 {
			priority = max(priority, priorityOf(m))
		}
	}
	return priority
}

func priorityOf(m *demand.Machine) float64 {
	if m.Job == nil {
		return usualPriority
	}
	return demand.Priority(m.Job.Job)
}

// overtaking is how many machines a queue lacks for tasks that are more urgent
// than the work of another queue.
func (b *bidder) overtaking(q *demand.Queue, s *Size) float64 {
	lowest := math.Inf(1)
	for n, other := range b.group.Queues {
		if other != q && len(b.Sizes[n].Keep) > 0 {
			lowest = min(lowest, b.urgency(other, &b.Sizes[n]))
		}
	}
	workers := 0.0
	for _, j := range q.Jobs {
		if demand.Priority(j.Job) <= lowest {
			break
		}
		if j.Loads > 0 {
			workers += j.Room
		}
	}
	for n := 0; workers > 0 && n < len(b.group.Machines); n++ {
		if m := b.group.Machines[n]; q.Has(m.Offer) {
			workers -= m.Workers
		}
	}
	return math.Ceil(max(0, workers) / s.Offers[0].Workers)
}

// weigh sums priority x machines, wanted or busy. Those that a policy finds not
// worth their money count too, so that thrift does not cost a group its share.
func (b *bidder) weigh() {
	for _, q := range b.group.Queues {
		for _, j := range q.Jobs {
			if j.Loads > 0 {
				b.Queued += demand.Priority(j.Job) * math.Ceil(j.Room)
			}
		}
	}
	b.Weight = b.Queued
	for _, m := range b.group.Machines {
		if m.Working > 0 {
			b.Weight += priorityOf(m)
		}
	}
}
