package policy

import (
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// shortfall is the work that the studio cannot start in time. A machine that is
// rented now takes the jobs at the head of the queue, but that frees the studio for this.
type shortfall struct {
	runs  []dueRun // in the order in which they are due
	work  float64
	doubt float64 // that of the last run
	span  float64 // the time until the last of it must start
	// stream says that due jobs are still coming.
	stream bool
	// pressing is the due job that needs the fastest fleet, and speed is that fleet's.
	pressing *demand.Job
	speed    float64
}

// dueRun is one job's part of a shortfall.
type dueRun struct {
	playout.Run
	// doubt is the standard error of the shortfall up to and including this run, as
	// far as that comes from guessed task times.
	doubt float64
}

func (s *sizer) shortfall() (short shortfall) {
	q, studio, behind := s.q, s.q.Head.StudioSpeed(), false
	later := s.laterQueues()
	var doubt demand.Doubt
	for _, j := range q.Group.Jobs {
		if j.Need < playout.Never && !short.stream {
			short.stream = s.Now.Std().Sub(j.Submitted).Hours() < tuning.StreamHours
		}
		if j.Queue == nil {
			continue
		}
		// Where more of the studio can run a job, only a part of its error falls on this queue's workers.
		share := 1.0
		if j.StudioSpeed() > studio {
			share = studio / j.StudioSpeed()
		}
		doubt.Add(j, share)
		if behind = behind || j.Queue == q && j.Loads > 0; j.Start == playout.Never || j.Alone.Short == 0 {
			continue
		}
		// Work that these machines cannot get to yet counts too, once the studio is
		// known to be full until then: each hour that they do now is one less for it later.
		follows := behind && (j.Queue == q || slices.Contains(later, j.Queue)) && (j.Loads > 0 || j.StudioSpeed() > 0)
		if !follows && (j.Queue != q || !q.Soon(j)) {
			continue
		}
		run := s.shortOf(j)
		if run.Loads > 0 {
			short.add(dueRun{run, doubt.Guessed()}, q.Boot)
		}
		if speed := short.work / max(run.Stop, q.Boot); speed >= short.speed && j.Need < playout.Never {
			short.speed, short.pressing = speed, j
		}
	}
	return short
}

// laterQueues are the queues for larger machines whose jobs wait behind this one's. It
// takes on their shortfall too, which keeps the fleet level: it does this queue's early,
// and is then free for theirs. But small jobs that the studio does in time anyway bring
// a large one hardly any nearer.
func (s *sizer) laterQueues() (later []*demand.Queue) {
	for _, other := range s.q.Group.Queues {
		if other != s.q && other.Within(s.q) && !atHead(other) {
			later = append(later, other)
		}
	}
	isShort := func(j *demand.Job) bool { return j.Start < playout.Never && j.Alone.Short > 0 }
	if len(later) > 0 && s.q.Head.StudioSpeed() > 0 && !slices.ContainsFunc(s.q.Jobs, isShort) {
		return nil
	}
	return later
}

// shortOf is the loads of a job that the studio cannot start in time.
func (s *sizer) shortOf(j *demand.Job) playout.Run {
	run := playout.Run{Loads: j.Alone.Short, Seconds: j.Seconds, Stop: j.Start, Width: j.Width}
	// A job's time is about to be measured while its first tasks run. Until most of
	// those have ended, a low estimate will do, if there is plenty of time.
	// A farm that counts no finished tasks does not show how far that wave has got.
	t := &j.Time
	firstWave := t.Basis == estimate.Guessed && j.Running > 0 || t.Basis == estimate.Measured && j.Completed > 0 && 3*j.Completed < j.Running
	if firstWave && j.StudioSpeed() > 0 && j.Need > tuning.SoonMeasured*(j.Seconds+s.q.Boot) {
		run.Loads = max(0, run.Loads+(j.Loads+j.Later)*math.Expm1(-tuning.LowGuess*max(t.Doubt, t.Spread*2/3)))
	}
	if j.Limited() && j.StudioSpeed() >= j.Width && t.Basis != estimate.Guessed {
		// In the end the studio gives it all the workers that it may have, so rented ones can
		// help only before that. A mere guess is not worth so much hurry.
		run.Stop -= (j.Loads + j.Later - j.Alone.Short) * j.Seconds / j.Width
	}
	if j.Capped() {
		run.Width = min(run.Width, j.Rented+j.Room)
	}
	return run
}

// fewRuns is how many jobs of a queue are played one by one. The rest are joined.
const fewRuns = 10

func (short *shortfall) add(run dueRun, boot float64) {
	short.work, short.doubt, short.span = short.work+run.Loads*run.Seconds, run.doubt, max(short.span, run.Stop, boot)
	if last := len(short.runs) - 1; last >= fewRuns && run.Stop < 1.02*max(short.runs[last].Stop, boot) {
		short.runs[last] = dueRun{join(short.runs[last].Run, run.Run), run.doubt}
	} else {
		short.runs = append(short.runs, run)
	}
}

func join(a, b playout.Run) playout.Run {
	a.Seconds = (a.Loads*a.Seconds + b.Loads*b.Seconds) / (a.Loads + b.Loads)
	a.Loads, a.Width = a.Loads+b.Loads, min(a.Width, a.Loads)+min(b.Width, b.Loads)
	if a.Width >= a.Loads {
		a.Width = playout.Never
	}
	return a
}
