package policy

import (
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// coming is the due work that is likely to be submitted yet, beyond what the studio
// has time for, and the time until it must start. Jobs are taken to go on coming for
// so many hours as they have in the last one.
func (s *sizer) coming(hours float64) (work, span float64) {
	const window = demand.Hour / 2
	var last *demand.Job
	var came [2]float64
	for _, j := range s.q.Group.Jobs {
		if j.Queue == nil || j.Start == playout.Never || j.Start < hours*demand.Hour {
			continue
		}
		if age := s.Now.Std().Sub(j.Submitted).Seconds(); age >= 0 && age < 2*window {
			came[int(age/window)] += j.Work()
			if j.Queue == s.q {
				last = j
			}
		}
	}
	// One large submission is no stream, so the quieter half hour counts.
	if work = min(came[0], came[1]) / window * hours * demand.Hour; last == nil || work == 0 {
		return 0, 0
	}
	return max(0, work-s.Unused(s.q, last.Start)), last.Start
}

// onSpareLicences is the change that uses owned licences while they are spare. By
// day the workstations are off, and a rented machine can have the licence of one; at
// night its licence costs extra. So it is worth renting now for the night's shortfall,
// and for that of the jobs which are likely to come yet.
func (s *sizer) onSpareLicences(short shortfall) int {
	now, until := s.studioAt(0)
	then, _ := s.studioAt(until)
	if !widest(s.q) || s.owned < 1 || s.owned == playout.Never || until == playout.Never || then <= now {
		return -len(s.have)
	}
	// What can be done on licences that stay spare at night is in no hurry.
	atNight := max(0, s.owned+now-then) * s.best.Speed * s.best.Slots
	machines := func(hours float64) int {
		work, span := s.coming(hours)
		if short.span > until {
			work += max(0, short.work-tuning.SparePatience*short.doubt)
		}
		work = max(0, work-atNight*max(0, max(span, short.span)-until))
		return int(min(s.owned/s.best.Workers, s.machinesFor(work, until))) - len(s.have)
	}
	// The gap between the two keeps a wavering guess from costing boots.
	keep := min(machines(2*tuning.Anticipate), 0)
	if until < tuning.SpareBoots*s.best.Boot {
		return keep
	}
	return max(keep, min(machines(tuning.Anticipate), s.most))
}

// studioAt is how many of the studio's workers can run the queue's jobs at some time,
// and when that next changes.
func (s *sizer) studioAt(at float64) (workers, until float64) {
	until = playout.Never
	for _, a := range s.q.Head.Studio() {
		if pool := &s.Pools[a.Pool]; pool.Shift && pool.Opens() > at {
			until = min(until, pool.Opens())
		} else if pool.Until > at && pool.Workers() > 0 {
			workers, until = workers+pool.Workers(), min(until, pool.Until)
		}
	}
	return workers, until
}

// spareShift is a time to come in which so many rented workers can have owned licences.
type spareShift struct {
	pool                 int // in the player
	from, until, workers float64
}

// addSpareShifts lets the player count on the licences that workstations will leave
// behind before some time. So a job that is due in two days rents by day, and at
// night only for what the days cannot do. A fleet that has enough licences now waits for none.
func (s *sizer) addSpareShifts(before float64) {
	if s.licence == 0 || !widest(s.q) {
		return
	}
	now, from := s.studioAt(0)
	for from+tuning.SpareBoots*s.best.Boot < before {
		then, until := s.studioAt(from)
		if workers := min(s.owned+now-then, s.q.Top.Workers); then < now && workers >= 1 {
			shift := spareShift{len(s.player.Pools), from, until, workers}
			s.spare, s.player.Pools = append(s.spare, shift), append(s.player.Pools, playout.Pool{})
			s.rented = append(s.rented, playout.Access{Pool: shift.pool, Speed: s.best.Speed, Slots: s.best.Slots})
		}
		from = until
	}
}
