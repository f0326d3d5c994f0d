package policy

import (
	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// trial is how a fleet would do.
type trial struct {
	change      int
	delay       float64 // its worth
	money, last float64
}

func (t trial) loss() float64 { return t.delay + t.money }

// weigher plays a queue on one fleet after another.
type weigher struct {
	*sizer
	runs []waited
	// mayEnd says that the studio could take over from the whole fleet: no due time needs it.
	mayEnd bool
	rate   float64 // of arrivals
	load   float64 // the share of the largest fleet that they keep busy
}

const (
	// foreignTask is the size of the pieces in which the work of other queues is played.
	foreignTask = 60
	// undone stands for the start of work that a fleet would never get to.
	undone = 1e7
)

// try weighs a fleet. Beside a studio it may be best kept only for a while: a machine
// saves the most while many jobs wait, and the studio can do the last ones alone.
func (w *weigher) try(change int) trial {
	t, until := w.play(change, playout.Never), w.best.Boot+w.q.Head.Seconds+tuning.BriefHours*demand.Hour
	if w.mayEnd && t.last > until && len(w.have)+change > 0 {
		if brief := w.play(change, until); brief.loss() < t.loss() {
			return brief
		}
	}
	return t
}

// play plays the queue on a fleet that works until some time.
func (w *weigher) play(change int, until float64) trial {
	w.set(change)
	pools, studio := w.player.Pools, w.access[2:]
	pools[0].Until, pools[1].Until = until, until
	for n, a := range w.q.Head.Studio() {
		pools[2+n].Set(&w.Pools[a.Pool], 1)
	}
	t, worth, cleared := trial{change: change}, 0.0, 0.0
	for _, r := range w.runs {
		access := w.access
		if !r.studio {
			access = access[:2]
		}
		if r.foreign > 0 {
			w.player.Play(playout.Run{Loads: r.foreign / foreignTask, Seconds: foreignTask, Stop: playout.Never, Width: playout.Never}, studio)
		}
		out := w.player.Play(r.Run, access)
		if out.Left > 0 || out.Workers == 0 {
			out.First, out.Last, out.Speed = undone, undone, 1
		}
		finish := max(out.Last+r.Seconds/out.Speed, r.ends)
		t.delay += r.worth * (finish - r.early*(out.Last-out.First))
		t.last, worth, cleared = max(t.last, finish), r.worth, out.Last
	}
	t.delay += w.crowding(worth, cleared)

	if len(studio) > 0 {
		t.money = w.rent(change)
	}
	if change > 0 {
		t.money += float64(change) * w.boot(t.last)
	} else {
		t.money -= float64(change) * w.boot(playout.Never) // it may have to boot again
	}
	return t
}

// rent is the price of the work that rented machines did in the last play. It counts
// only beside a studio, which could have done that work for nothing.
func (w *weigher) rent(change int) float64 {
	licence := w.hourly * demand.PaidShare(w.existing.Count+float64(change)*w.best.Workers, w.owned)

	oldPower, newPower := w.access[0].Speed*w.access[0].Slots, w.access[1].Speed*w.access[1].Slots
	oldWork, newWork := w.player.Pools[0].Used*oldPower, w.player.Pools[1].Used*newPower
	oldPrice, newPrice := (w.existing.Price+licence)/oldPower, (w.best.Price/w.best.Workers+licence)/newPower
	if w.existing.Count == 0 {
		return newWork * newPrice
	}
	// A new machine is never taken to be cheaper than the fleet. If the fleet is dear, that
	// is usually because the best offer sells out. To count on it would launch more dear
	// machines, and each would make the next look better still.
	return oldWork*oldPrice + newWork*max(oldPrice, newPrice)
}

// boot is what a launch wastes, if the machine works until some time. Where jobs
// come often, a part of it is saved again by the next one.
func (w *weigher) boot(until float64) float64 {
	idle, unit := w.best.Boot+w.q.Head.Time.Load, w.best.Billing.Std()
	if least := balancer.BilledTime(0, unit).Seconds(); until < least {
		idle += max(0, least-max(until, w.best.Boot))
	} else {
		idle += unit.Seconds() / 2
	}
	return tuning.BootWeight * w.best.Price * idle / (1 + tuning.Reuse*min(w.rate*w.best.Boot, tuning.ReuseMost))
}

// crowding is the delay that the queue passes on to the jobs that arrive before it
// has cleared. They can boot machines of their own, unless the group is near its
// largest fleet.
func (w *weigher) crowding(worth, cleared float64) float64 {
	return worth * w.rate * (tuning.Crowding*w.load*w.load/(1-w.load)*w.best.Boot + tuning.Behind*min(cleared, w.best.Boot*tuning.BehindBoots)) * cleared
}
