package policy

import (
	"math"
	"slices"
	"sort"

	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// shortfall is the work that the studio cannot start in time. A machine that is
// rented now takes the jobs at the head of the queue, but that frees the studio for this.
type shortfall struct {
	runs  []playout.Run // in the order in which they are due
	work  float64
	doubt float64 // its standard error, as far as that comes from guesses
	span  float64 // the time until the last of it must start
	// stream says that due jobs are still coming.
	stream bool
}

func (s *sizer) shortfall() (short shortfall) {
	q, behind := s.q, false
	var later []*demand.Queue
	for _, other := range q.Group.Queues {
		if other != q && other.Within(q) && !atHead(other) {
			later = append(later, other)
		}
	}
	for _, j := range q.Group.Jobs {
		if j.Need < playout.Never && !short.stream {
			short.stream = s.Now.Std().Sub(j.Submitted).Hours() < tuning.StreamHours
		}
		behind = behind || j.Queue == q && j.Loads > 0
		if j.Queue == nil || j.Start == playout.Never || j.Alone.Short == 0 {
			continue
		}
		// Work that these machines cannot get to yet counts too, once the studio is
		// known to be full until then: each hour that they do now is one less for it later.
		follows := behind && (j.Queue == q || slices.Contains(later, j.Queue)) && (j.Loads > 0 || j.StudioSpeed() > 0)
		if !follows && (j.Queue != q || !q.Soon(j)) {
			continue
		}
		run := playout.Run{Loads: j.Alone.Short, Seconds: j.Seconds, Stop: j.Start, Width: j.Width}
		// A job's time is about to be measured while its first tasks run. Until most of
		// those have ended, a low estimate will do.
		// A farm that counts no finished tasks does not show how far that wave has got.
		t := &j.Time
		firstWave := t.Basis == estimate.Guessed && j.Running > 0 || t.Basis == estimate.Measured && j.Completed > 0 && 3*j.Completed < j.Running
		if firstWave && j.Need > tuning.SoonMeasured*(j.Seconds+q.Boot) {
			if run.Loads += (j.Loads + j.Later) * math.Expm1(-tuning.LowGuess*max(t.Doubt, t.Spread*2/3)); run.Loads <= 0 {
				continue
			}
		}
		if j.Capped() {
			run.Width = min(run.Width, j.Rented+j.Room)
		}
		short.work, short.doubt, short.span = short.work+run.Loads*run.Seconds, j.Unmeasured, max(short.span, j.Start, q.Boot)
		if last := len(short.runs) - 1; last >= fewRuns && run.Stop < 1.02*max(short.runs[last].Stop, q.Boot) {
			short.runs[last] = join(short.runs[last], run)
		} else {
			short.runs = append(short.runs, run)
		}
	}
	return short
}

// fewRuns is how many jobs of a queue are played one by one. The rest are joined.
const fewRuns = 10

func join(a, b playout.Run) playout.Run {
	a.Seconds = (a.Loads*a.Seconds + b.Loads*b.Seconds) / (a.Loads + b.Loads)
	a.Loads, a.Width = a.Loads+b.Loads, min(a.Width, a.Loads)+min(b.Width, b.Loads)
	if a.Width >= a.Loads {
		a.Width = playout.Never
	}
	return a
}

// forDue returns the least change that starts the shortfall in time, and a larger
// one up to which machines that exist are kept, or so many of them replaced. The work is spread over all the time
// that there is, since a small fleet gets the cheapest machines and pays few boots.
func (s *sizer) forDue(short shortfall, replaced int) (need, keep int) {
	fewest := -len(s.have)
	if short.work == 0 {
		return fewest, fewest
	}
	patience := s.patience(short)
	least := func(from, to int, inHand, spared float64) int {
		// Where no fleet is enough, the least that comes close will do.
		best := s.late(short, to, inHand, spared)
		return from + sort.Search(to-from, func(n int) bool { return s.late(short, from+n, inHand, spared) <= 1.01*best+1e-3 })
	}
	if need = least(fewest, s.most, 0, patience); need >= replaced {
		return need, need
	}
	return need, least(need, replaced, tuning.KeepInHand, patience*tuning.KeepPatience)
}

// atRisk reports whether jobs that are yet to come may get ahead of a run, with too
// little time left to make up for it cheaply.
func (short *shortfall) atRisk(run playout.Run) bool {
	return short.stream && run.Stop < tuning.NearHours*demand.Hour
}

// patience is the part of a shortfall that is not rented for yet. Task times that are
// only guessed may prove shorter, and then the studio does that part for nothing.
//
// For example, the studio lacks 300 hours, give or take 300. To rent for all of it
// now would often be waste, while to rent more later costs only a little extra.
//
// Patience shrinks as the time runs out and as the shortfall becomes sure. It also
// shrinks where rented machines do most of the work, since a wrong guess is then put
// right by renting fewer later. It ends where new jobs would use the studio's spare time.
func (s *sizer) patience(short shortfall) float64 {
	studio, first := s.q.Head.StudioSpeed(), short.runs[0]
	if studio == 0 || short.atRisk(first) {
		return 0
	}
	share := 2 * studio / (studio + short.work/short.span)
	timeLeft := min(1, max(0, first.Stop-s.best.Boot)/demand.Hour/tuning.PatienceHours)
	part := tuning.Patience * share * share * timeLeft * max(0, short.doubt/short.work-1/tuning.Sure)
	// Errors are factors, so no doubt spares the whole of it.
	return short.work * -math.Expm1(-part)
}

// late is the work of a shortfall that a fleet would not start in time, if so much
// of it is spared.
func (s *sizer) late(short shortfall, change int, inHand, spared float64) (work float64) {
	s.set(change)
	for _, run := range short.runs {
		skipped := min(run.Loads, spared/run.Seconds)
		run.Loads, spared = run.Loads-skipped, spared-skipped*run.Seconds
		if short.atRisk(run) {
			run.Stop *= 1 - tuning.InHand
		}
		run.Stop = max(run.Stop*(1-inHand), s.best.Boot)
		work += s.player.Play(run, s.access[:2]).Left * run.Seconds
	}
	return work
}
