package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// waited is a job that somebody waits for, or several that follow each other.
type waited struct {
	playout.Run
	worth   float64
	early   float64 // the share of the worth that lies at its first task, in a joined run
	ends    float64 // when its running tasks do
	foreign float64 // the studio's work for other queues that comes just before it
	studio  bool    // the studio's workers can run it
}

// forWait finds the change, from some least one up, for which money plus the worth
// of delay is least.
func (s *sizer) forWait(least int, next *Next) int {
	if least >= s.most {
		return least
	}
	w := weigher{sizer: s, runs: s.waitedFor(), mayEnd: s.DrainMode == balancer.DrainAny && s.q.Head.StudioSpeed() > 0 && len(s.have)+least == 0}
	if len(w.runs) == 0 {
		return least
	}
	w.rate, _ = s.q.Group.Known.Arrivals()
	w.load = min(s.q.Group.Known.ArrivingWork()/max(s.q.Top.Speed+s.q.Head.StudioSpeed(), 1), 0.9)
	best := w.try(max(least, 0))
	better := func(change int) {
		if t := w.try(change); t.loss() < best.loss()-1e-9 {
			best = t
		}
	}
	// It tries fleets far apart, and then ever closer round the best. No launch
	// is worth more than all the delay that there is.
	from := best.change
	most := int(min(float64(s.most), float64(from)+best.loss()/w.boot(playout.Never)))
	for step := max(1, (most-from)/64); from+step < most; step = 2*step + 1 {
		better(from + step)
	}
	if most > from {
		better(most)
	}
	// The price of work jumps where the owned licences run out.
	if s.owned < playout.Never {
		if spare := int((s.owned - s.existing.Count) / s.best.Workers); spare > least && spare < most {
			better(spare)
		}
	}
	for step := (best.change - from + 2) / 3; step > best.change/24; step /= 2 {
		centre := best.change
		if centre+step < most {
			better(centre + step)
		}
		if best.change == centre && centre-step > from {
			better(centre - step)
		}
	}
	for quarter := 1; best.change <= 0 && least < 0 && quarter <= 4; quarter++ {
		better((least*quarter - 3) / 4)
	}
	if most = min(s.most, int(s.q.Top.Machines)-len(s.have)); best.change < most {
		// The forecast keeps a fleet to the end, so the two that are compared for people do too.
		if w.mayEnd {
			best = w.play(best.change, playout.Never)
		}
		larger := w.play(min(most, best.change+max(len(s.have)+best.change, 1)), playout.Never)
		*next = Next{Machines: len(s.have) + larger.change, Saves: best.last - larger.last, Costs: larger.money - best.money}
	}
	return best.change
}

// waitedFor lists the queue up to its last job that is worth anything. Where the farm cannot
// drain, it lists the rest too, since a rented machine would go on to those jobs.
func (s *sizer) waitedFor() []waited {
	q := s.q
	jobs := make([]*demand.Job, 0, len(q.Jobs))
	worths := make([]float64, 0, len(q.Jobs)) // with those of the jobs behind each that only larger machines can run
	for _, j := range q.Group.Jobs {
		switch {
		case j.Queue == q && q.Soon(j):
			jobs, worths = append(jobs, j), append(worths, j.Worth)
		case j.Queue != nil && j.Loads > 0 && len(jobs) > 0 && j.Queue.Within(q):
			worths[len(worths)-1] += j.Worth
		}
	}
	last := len(jobs)
	for last > 0 && worths[last-1] == 0 {
		last--
	}
	if last == 0 || s.DrainMode == balancer.DrainAny {
		jobs = jobs[:last]
	}
	runs, foreign := make([]waited, 0, min(len(jobs), 2*fewRuns+1)), 0.0
	each := max(1, (len(jobs)-1)/fewRuns)
	for n, j := range jobs {
		r := waited{Run: runOf(j), worth: worths[n], studio: j.StudioSpeed() > 0}
		r.foreign, foreign = max(0, j.Alone.Foreign-foreign), max(foreign, j.Alone.Foreign)
		if n < fewRuns {
			r.ends = j.Time.End()
		}
		if n <= fewRuns || (n-fewRuns)%each == 0 {
			runs = append(runs, r)
			continue
		}
		last := &runs[len(runs)-1]
		last.Run, last.worth, last.foreign, last.early = join(last.Run, r.Run), last.worth+r.worth, last.foreign+r.foreign, 0.5-0.5/float64(each)
	}
	return runs
}

func runOf(j *demand.Job) playout.Run {
	r := playout.Run{Loads: j.Loads, Seconds: j.Seconds, Stop: playout.Never, Width: j.Width}
	if j.Loads == 0 {
		r.Loads, r.Release = j.Later, j.Release
	}
	if t := &j.Time; t.Basis == estimate.Guessed {
		r.Seconds *= math.Exp(-t.Doubt*t.Doubt/2 - tuning.FirstWave*t.Doubt)
	}
	if j.Bound.Kind != demand.ByNothing && j.Bound.Kind != demand.ByStudio {
		r.Width = min(r.Width, max(1, j.Workers+j.ToIdle+j.Room))
	}
	// A job that has all the workers that it may have starts a task when one of them ends.
	if running := j.Time.Running; j.Workers >= r.Width && running != nil && len(running.Cohorts) > 0 {
		r.Release = slices.MinFunc(running.Cohorts, func(a, b estimate.Cohort) int { return cmp.Compare(a.Left, b.Left) }).Left
	}
	return r
}
