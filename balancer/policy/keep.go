package policy

import (
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/fleet"
)

// keepOthers decides on the machines that no queue has taken.
func (b *bidder) keepOthers(p Policy) {
	ready := -1 // the policy has not been asked yet
	byCode := map[balancer.Code]int{}
	for _, m := range b.group.Machines {
		if m.Taken || m.Over != nil {
			continue
		}
		want := allocate.Want{Rank: allocate.Spare}
		switch stays := m.KeptFor != "" || b.Farm == nil || b.Supply[m.Offer.Index].Paused && !m.Draining; {
		case m.Working > 0 && (stays || !b.tempted(m)):
			want.Rank, want.Priority = allocate.Work, usualPriority
		case m.Working > 0 && b.nextTaskIsPaid(m):
			want.Code = explain.KeptPaid
		case m.Working > 0:
			continue
		case m.Activity == fleet.Booting && (m.Tracked != nil || b.Farm == nil):
			want.Code = explain.OnTheWay
		case m.Activity == fleet.Booting || m.Draining && b.Farm != nil && m.KeptFor == "":
			continue
		case stays || m.Activity == fleet.Unsure || b.withinIdleTimeout(m):
			want.Code = explain.KeptIdle
		case b.group.IdleTimeout != nil || b.group.Policy == balancer.PolicyTasks:
			continue
		case b.paidLeft(m) > time.Minute.Seconds():
			want.Code = explain.KeptPaid
		default:
			if ready < 0 {
				ready = p.Ready(b.Work, b.group)
			}
			if ready == 0 {
				continue
			}
			want.Code, ready = explain.KeptReady, ready-1
		}
		at, ok := byCode[want.Code]
		if !ok {
			at, byCode[want.Code], b.Wants = len(b.Wants), len(b.Wants), append(b.Wants, want)
		}
		b.Wants[at].Keep = append(b.Wants[at].Keep, m)
	}
}

// tempted reports whether a busy machine would go on to a task that nobody wants
// it for. It would never be seen idle, so it has to be drained while it works.
func (b *bidder) tempted(m *demand.Machine) bool {
	if m.Job != nil && m.Job.Group != b.group && m.Job.Queue == nil && m.Job.Loads > 0 {
		return true // a worker may serve other groups too
	}
	return b.group.Next(m.Offer) != nil
}

func (b *bidder) withinIdleTimeout(m *demand.Machine) bool {
	timeout := b.group.IdleTimeout
	return timeout != nil && b.Now.Since(m.Tracked.Idle) < timeout.Std()
}

// paidLeft is the time that its cloud bills a machine for anyway, from when it is free
// until it must be let go. That takes two cycles.
func (b *bidder) paidLeft(m *demand.Machine) float64 {
	lived := b.Now.Since(m.Tracked.Launched) + time.Duration(m.Free*float64(time.Second))
	return (balancer.BilledTime(lived, m.Offer.Billing.Std()) - lived).Seconds() - 2*b.Cycle
}

// nextTaskIsPaid reports whether a busy machine could run one more task in that time.
func (b *bidder) nextTaskIsPaid(m *demand.Machine) bool {
	j := b.group.Next(m.Offer)
	return j != nil && j.Queue != nil && !j.Capped() && j.Seconds/b.Source(m.Offer).Speed < b.paidLeft(m)
}
