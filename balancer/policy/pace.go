package policy

import (
	"math"
	"sort"

	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// forDue returns the least change that starts a shortfall in time. The work is spread
// over the time that there is, since a small fleet gets the cheapest machines and pays few boots.
//
// It also returns a larger change, up to which machines that exist are kept, or so many
// of them replaced. The gap keeps a wavering estimate from ending machines only to start them again.
func (s *sizer) forDue(short shortfall, offers []allocate.Lot, replaced int) (need, keep int) {
	fewest := -len(s.have)
	if short.work == 0 {
		return fewest, fewest
	}
	s.addSpareShifts(short.span)
	cheap := s.cheapness(offers)
	runs := s.sureRuns(short, cheap)
	least := func(from, to int, share float64) int {
		// Where no fleet is enough, the least that comes close will do.
		best := s.late(runs, to, share)
		return from + sort.Search(to-from, func(n int) bool { return s.late(runs, from+n, share) <= 1.01*best+1e-3 })
	}
	need = least(fewest, s.most, 1)
	if need >= replaced {
		return need, need
	}
	return need, least(need, replaced, 1-cheap*tuning.KeepInHand)
}

// cheapness is 1 for a fleet of the cheapest offer, and falls toward 0 as its dearest
// machine costs more. Only cheap machines are worth running sooner than need be.
func (s *sizer) cheapness(offers []allocate.Lot) float64 {
	cheapest, dearest := playout.Never, s.cost(s.best)
	for _, lot := range offers {
		cheapest = min(cheapest, s.cost(lot.Source))
	}
	for _, m := range s.have {
		dearest = max(dearest, s.cost(s.q.Source(m.Offer)))
	}
	return math.Exp(-tuning.EarlyPrice * (dearest/cheapest - 1))
}

// sureRuns is the part of a shortfall that is rented for now, with the times by which
// rented machines aim to start it.
func (s *sizer) sureRuns(short shortfall, cheap float64) []playout.Run {
	runs := make([]playout.Run, 0, len(short.runs))
	var work, sure float64
	for _, run := range short.runs {
		// Each due time has its own doubt. That of a later job excuses no earlier one.
		work += run.Loads * run.Seconds
		more := max(work-s.patience(short, run, work), s.beyondRecovery(run, work)) - sure
		if more <= 0 {
			continue
		}
		run.Loads, sure = more/run.Seconds, sure+more
		if short.atRisk(run) {
			run.Stop -= slack(run.Run) * tuning.InHand
		}
		if s.q.Head.StudioSpeed() > 0 {
			// The last hours are best left to the studio. A slow job then finds the cheap
			// pools free, and a spot machine that is lost then would make its job late.
			run.Stop -= min(slack(run.Run)*tuning.Early*cheap, tuning.EarlyHours*demand.Hour)
		}
		runs = append(runs, run.Run)
	}
	return runs
}

// slack is the part of a run's time that more machines could save. A machine limit takes the rest.
func slack(run playout.Run) float64 {
	return max(0, run.Stop-max(0, run.Loads/run.Width-1)*run.Seconds)
}

// atRisk reports whether jobs that are yet to come may get ahead of a run, with too
// little time left to make up for it cheaply.
func (short *shortfall) atRisk(run dueRun) bool {
	return short.stream && run.Stop < tuning.NearHours*demand.Hour
}

// patience is the part of some work, which ends with a run, that is not rented for yet.
// Task times that are only guessed may prove shorter, and then the studio does that
// part for nothing.
//
// For example, the studio lacks 300 hours, give or take 300. To rent for all of it
// now would often be waste, while to rent more later costs only a little extra.
//
// Patience shrinks as the time runs out and as the doubt clears. It also
// shrinks where rented machines do most of the work, since a wrong guess is then put
// right by renting fewer later. It ends where new jobs would use the studio's spare time.
func (s *sizer) patience(short shortfall, run dueRun, work float64) float64 {
	studio := s.q.Head.StudioSpeed()
	if studio == 0 || short.atRisk(run) {
		return 0
	}
	share := 2 * studio / (studio + work/max(run.Stop, s.q.Boot))
	timeLeft := math.Pow(min(1, max(0, run.Stop-s.best.Boot)/demand.Hour/tuning.PatienceHours), tuning.PatienceFade)
	part := tuning.Patience * share * share * timeLeft * run.doubt / work
	// Errors are factors, so no doubt spares the whole of it. What is left is rounded to
	// the nearest machine, and not up, until the last hours.
	return work*-math.Expm1(-part) + s.best.Power()/2*max(0, run.Stop-tuning.EarlyHours*demand.Hour)
}

// beyondRecovery is the work to rent for now, so that the caps would still let the fleet
// make up for task times that prove longer. It is 0 where the caps are far off.
func (s *sizer) beyondRecovery(run dueRun, work float64) float64 {
	most := work + run.doubt
	return min(most, max(0, most-tuning.Recovery*s.q.Top.Fastest*run.Stop)/(1-tuning.Recovery))
}

// late is the work of some runs that a fleet would not start in time, if each had
// only a share of its time.
func (s *sizer) late(runs []playout.Run, change int, share float64) (work float64) {
	s.set(change)
	for _, run := range runs {
		run.Stop = max(run.Stop-slack(run)*(1-share), s.best.Boot)
		work += s.player.Play(run, s.rented).Left * run.Seconds
	}
	return work
}
