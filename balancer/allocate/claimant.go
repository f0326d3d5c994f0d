package allocate

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/fleet"
)

const epsilon = 1e-6

// claimant is a group's progress through its wants.
type claimant struct {
	*Allocation
	*demand.Group
	*Trace
	wants  []Want // the first is under way, and shrinks as it is granted
	weight float64
	shared bool // it competes with other groups for some cap

	spent  float64
	price  float64 // of the last machine granted, as a guess at the next
	active int     // wanted machines in service whose turn has not come

	lot, taken int  // the lot of the first want that is under way, and how many of it are launched
	contests   bool // no lot has free room, so it goes through them again for the room of others
}

func (a *Allocation) newClaimant(g *demand.Group, bid Bid) *claimant {
	c := &claimant{Allocation: a, Group: g, Trace: &a.Groups[g.Index], wants: slices.Clone(bid.Wants), price: 1}
	c.weight = max(bid.Weight, epsilon) // priority 0 gets what nobody else wants
	c.shared = slices.ContainsFunc(g.Offers, a.work.Caps.Shared)
	if len(g.Offers) > 0 {
		c.price = price(g.Offers[0].Usage())
	}
	c.Grants, c.Other.room = make([]Grant, len(g.Queues)), math.Inf(1)
	for n, q := range g.Queues {
		c.Grants[n].room = q.Room
	}
	for _, want := range c.wants {
		if c.Wanted += len(want.Keep); want.Amount > 0 {
			c.Wanted += machinesFor(want.Amount, want.Offers[0].Size)
		}
		for _, m := range want.Keep {
			if a.held.Take(m.Usage, 1); !m.Draining {
				c.active++
			}
		}
	}
	return c
}

// price is what a machine takes from a group's share; where nothing is known
// of money, shares are of the count.
func price(usage catalog.Usage) float64 { return cmp.Or(usage.Cost, 1) }

// machinesFor is how many machines of some size meet an amount.
func machinesFor(amount, size float64) int {
	return int(min(math.Ceil(amount/size-epsilon), catalog.Plenty))
}

func (c *claimant) grantOf(want *Want) *Grant {
	if want.Queue == nil {
		return &c.Other
	}
	return &c.Grants[slices.Index(c.Queues, want.Queue)]
}

// grant takes one step through the first want, of at most so many machines.
func (c *claimant) grant(most int) {
	want := &c.wants[0]
	grant := c.grantOf(want)
	lacks := want.Amount > epsilon && grant.room > epsilon
	switch {
	case len(want.Keep) > 0:
		m := want.Keep[0]
		want.Keep = want.Keep[1:]
		if c.held.Take(m.Usage, -1); !m.Draining {
			c.active--
		}
		// A boot cannot be called off, so a machine that loses its room is not replaced until it is up.
		if c.keep(want, m) || m.Activity == fleet.Booting {
			grant.room -= (m.Workers - m.Working) * slots(want.Queue, m)
		} else {
			grant.lost++
		}
	case len(want.Offers) > 0 && grant.lost > 0:
		want.Amount, grant.lost = want.Amount+grant.lost*want.Offers[0].Size, 0
	case want.Amount > epsilon && len(want.Instead) > 0 && (!lacks || c.lot >= want.Cheaper):
		if m := want.Instead[0]; c.keep(want, m.Machine) {
			want.Amount -= m.Size
		}
		want.Instead = want.Instead[1:]
	case len(want.Instead) > 0 && !lacks && len(grant.New) > 0:
		// The cloud may refuse the replacement. So where there is room for both, a
		// machine stays until the next cycle has seen that launch succeed.
		if n, _ := c.held.Fits(want.Instead[0].Usage, 1); n > 0 {
			c.keep(want, want.Instead[0].Machine)
		}
		want.Instead = want.Instead[1:]
	case lacks && c.lot < len(want.Offers):
		c.launch(want, most)
	case lacks && !c.contests:
		c.lot, c.taken, c.contests = 0, 0, true
	default:
		grant.Short = grant.Short || lacks
		c.wants, c.lot, c.taken, c.contests = c.wants[1:], 0, 0, false
	}
}

func slots(q *demand.Queue, m *demand.Machine) float64 {
	if q == nil {
		return 1
	}
	return q.Source(m.Offer).Slots
}

// keep grants a machine that exists, if the caps have room for it.
func (c *claimant) keep(want *Want, m *demand.Machine) bool {
	grant := c.grantOf(want)
	if n, full := c.kept.Fits(m.Usage, 1); n == 0 {
		if c.Refused == nil {
			c.Refused = make([]balancer.Reason, c.work.Serving)
		}
		c.Refused[m.Index] = c.capReason(c.work.Caps, full, m.Offer)
		if want.Rank != Spare {
			grant.block(c.Refused[m.Index])
			grant.Short, c.displaced = true, c.displaced || c.shared && !m.Draining
		}
		return false
	}
	if c.Kept[m.Index] = true; m.Tracked == nil {
		c.Awaits[m.Offer.Index]++
	}
	grant.Machines = append(grant.Machines, m)
	c.book(want, m.Usage, 1)
	return true
}

// launch grants new machines of the lot that is under way, or moves on to the next lot.
func (c *claimant) launch(want *Want, most int) {
	lot, grant, room := want.Offers[c.lot], c.grantOf(want), c.held
	allowed := lot.Allowed - c.Launch[lot.Index]
	if c.contests {
		room = c.all
	}
	wanted := min(machinesFor(want.Amount, lot.Size), machinesFor(grant.room, lot.Workers*lot.Slots))
	if c.work.Supply[lot.Index].Doubted() {
		allowed = min(allowed, c.mayTry(want, wanted)-c.Launch[lot.Index])
	}
	wanted = min(wanted, lot.Most-c.taken)
	got, full := room.Fits(lot.Usage(), max(0, min(most, wanted, allowed)))
	if got == 0 {
		if c.contests && wanted > 0 && len(grant.Blocks) < mostBlocks {
			grant.block(c.whyNot(lot.Offer, full))
		}
		c.lot, c.taken = c.lot+1, 0
		return
	}
	c.Launch[lot.Index], c.taken = c.Launch[lot.Index]+got, c.taken+got
	want.Amount, grant.room = want.Amount-float64(got)*lot.Size, grant.room-float64(got)*lot.Workers*lot.Slots
	if last := len(grant.New) - 1; last >= 0 && grant.New[last].Source == lot.Source {
		grant.New[last].Most += got
	} else {
		grant.New = append(grant.New, Lot{Source: lot.Source, Most: got})
	}
	c.book(want, lot.Usage(), got)
}

// mayTry is how many of the machines that a want still lacks may go to the lot that is under
// way, which was refused of late. It may well be refused again. So one machine tries it, and
// no working machine makes way for nothing. The rest go to a lot that was never refused, or
// else to that which was refused longest ago.
//
// So does the last machine. A few sold-out offers would otherwise take turns with it for ever.
func (c *claimant) mayTry(want *Want, lacks int) int {
	refused := c.work.Supply[want.Offers[c.lot].Index].Refused
	surer := func(l Lot) bool { return l.Allowed > 0 && c.work.Supply[l.Index].Refused < refused }
	switch {
	case c.contests || len(want.Instead) > 0:
		return 1
	case slices.ContainsFunc(want.Offers[c.lot:], surer):
		return min(1, lacks-1)
	}
	return catalog.Plenty
}

func (c *claimant) book(want *Want, usage catalog.Usage, n int) {
	c.kept.Take(usage, n)
	c.all.Take(usage, n)
	c.held.Take(usage, n)
	c.price = price(usage)
	c.spent += c.price * float64(n)
	c.count(want.Code, n)
}
