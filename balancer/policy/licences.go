package policy

import (
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// coming is the due work that is likely to be submitted yet, beyond what the studio
// has time for, and the last job that is due. Jobs are taken to go on coming for
// so many hours as they have in the last one.
func (s *sizer) coming(hours float64) (work float64, last *demand.Job) {
	const window = demand.Hour / 2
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
		return 0, nil
	}
	return max(0, work-s.Unused(s.q, last.Start)), last
}

// onSpareLicences is the change that uses owned licences while they are spare. By
// day the workstations are off, and a rented machine can have the licence of one; at
// night its licence costs extra. So it is worth renting now for the night's shortfall,
// and for that of the jobs which are likely to come yet.
func (s *sizer) onSpareLicences(short shortfall, owned float64) int {
	none, until := -len(s.have), playout.Never
	for _, a := range s.q.Head.Studio() {
		if pool := &s.Pools[a.Pool]; pool.Shift && pool.Opens() > s.best.Boot {
			until = min(until, pool.Opens())
		}
	}
	if queues := s.q.Group.Queues; s.q != queues[len(queues)-1] || owned < 1 || owned == playout.Never || until == playout.Never {
		return none
	}
	machines := func(hours float64) int {
		work, _ := s.coming(hours)
		if short.span > until {
			work += max(0, short.work-tuning.SparePatience*short.doubt)
		}
		return int(min(owned/s.best.Workers, work/(s.best.Power()*max(until, demand.Hour)))) - len(s.have)
	}
	// The gap between the two keeps a wavering guess from costing boots.
	keep := min(machines(2*tuning.Anticipate), 0)
	if until < tuning.SpareBoots*s.best.Boot {
		return keep
	}
	return max(keep, min(machines(tuning.Anticipate), s.most))
}
