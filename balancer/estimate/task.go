package estimate

import (
	"cmp"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/balancer/tuning"
)

const (
	minSpread, maxSpread = 0.02, 1.5
	shortest, longest    = 0.1, 1e7 // seconds of a task that are believed
	// recentTasks is how many finished tasks of a job are read in one cycle.
	recentTasks = 64
	// taskMemory is how many of them its estimate rests on. Older ones fade.
	taskMemory = 100

	// A task is hung once it has run for hungSeconds, for hungFactor times as long
	// as the job's finished tasks, and for longer than their spread explains. Where
	// none has finished, it is hungStated times the farm's estimate.
	hungSeconds, hungFactor, hungSpreads, hungStated = 600, 4, 4, 10
)

// Basis says what an estimate rests on.
type Basis uint8

// The bases, from the weakest.
const (
	Guessed  Basis = iota // the group's other jobs
	Stated                // the farm's estimate
	Measured              // the job's finished tasks
)

// Task is what is known of the time of a job's tasks at speed 1.
type Task struct {
	Mean  float64
	Load  float64 // what a worker's first task of the job takes longer
	Basis Basis
	// Cautious is a time that a budget can rely on.
	Cautious float64
	// OfItsKind is the mean time of a task in the group's jobs that look like this one.
	OfItsKind float64

	// On the scale of logarithms: the mean, its standard error, the part of that
	// error which the group's guesses share, and the spread among tasks.
	Level, Doubt, Shared, Spread float64

	highest  float64 // the level that a job of its group is unlikely to pass
	mostLoad float64 // the same for its scene load, in seconds

	// Running describes its running tasks; nil if there are none.
	Running *Running
}

// Slow is the time of a task that is so many standard deviations above the usual.
func (t *Task) Slow(deviations float64) float64 {
	if t.Basis != Guessed {
		return min(math.Exp(t.Level+deviations*math.Hypot(t.Doubt, max(t.Spread, tuning.LastSpread))), longest)
	}
	spread := max(t.Spread, tuning.TaskSpread)
	slow := min(t.Level+deviations*math.Hypot(t.Doubt, spread), max(t.highest, t.Level+deviations*spread))
	return min(math.Exp(slow), longest)
}

// Exceeds is the chance that a task takes longer than so many seconds.
func (t *Task) Exceeds(seconds float64) float64 {
	return above((logTime(seconds) - t.Level) / math.Hypot(t.Doubt, max(t.Spread, tuning.TaskSpread)))
}

// Task estimates the job at this index of the snapshot.
func (e *Estimates) Task(job int) Task {
	j, links := &e.jobs[job], &e.Jobs[job]
	group, p := links.Group.summarise(), links.Group.prior(allLoads(j), links.Dependants > 0)
	t := Task{Level: p.level, Doubt: p.doubt, Shared: p.shared, Spread: group.spread, Load: group.load, highest: group.highest, mostLoad: group.mostLoad, OfItsKind: p.seconds}
	if earlier, ok := group.byName[j.Name]; ok && earlier.id != j.ID {
		t.update(earlier.Level, tuning.StatedSpread)
	}
	s := cmp.Or(e.view.State.Samples.Get(j.ID), &noSample)
	timed := e.measure(&t, job, s)
	if j.Running > 0 {
		e.readRunning(&t, job, s, timed)
	} else if t.Basis != Measured && s.Guess > 0 {
		t.outlast(math.Exp(s.Guess), 1) // a task was lost after running so long
	}
	t.Mean = min(max(math.Exp(t.Level+(t.Spread*t.Spread+t.Doubt*t.Doubt)/2), shortest), longest)
	switch t.Basis {
	case Measured:
		t.Cautious = max(t.Cautious, t.Mean*math.Exp(t.Spread/2))
		// So many of the measured tasks were a worker's first, and included the load.
		firsts := min(1, max(Count(j.Running), 1)/max(Count(j.Completed), 1))
		if s.Load == 0 {
			t.guessLoad(firsts, p)
		}
		t.Load = min(t.Load, 0.8*t.Mean/firsts)
		t.Mean -= firsts * t.Load
	case Stated:
		t.Mean = math.Exp(t.Level + t.Spread*t.Spread/2)
		t.Cautious = max(t.Cautious, j.TaskSeconds, t.Mean)
	default:
		if t.Level == p.level {
			t.Mean = min(p.seconds*math.Exp(t.Spread*t.Spread/2), longest)
		}
		t.Cautious = max(t.Cautious, group.caution)
	}
	if t.Running != nil {
		t.Running.predict(&t)
	}
	return t
}

var noSample state.Sample

// guessLoad revises the scene load of a job that has not shown it yet. Mean is still
// the measured time, of which a share, firsts, were a worker's first task. If that is
// longer than expected, either the load or the task is: each takes a part of the
// surprise by its doubt (a Kalman update).
//
// For example, a comp's first frames take 80 s where 20 s is usual. That is mostly
// the load. Had a lighting frame taken 80 min for 20, it would be the frame.
func (t *Task) guessLoad(firsts float64, p *prior) {
	surprise := t.Mean - firsts*t.Load - tuning.UsualTask*p.seconds
	ofLoad, ofTask := firsts*tuning.LoadDoubt*t.mostLoad, p.seconds*p.doubt
	gain := ofLoad * ofLoad / (ofLoad*ofLoad + ofTask*ofTask)
	t.Load = min(max(t.Load+gain*surprise/firsts, 0), t.mostLoad)
}

// measure takes in the job's finished tasks, or else the farm's estimate. It
// returns how many timed tasks there were.
func (e *Estimates) measure(t *Task, job int, s *state.Sample) float64 {
	j := &e.jobs[job]
	timed := *s
	if timed.Tasks == 0 && len(j.Finished) > 0 {
		e.addFinished(&timed, job, recentTasks)
	}
	if s.Load > 0 {
		t.Load = s.Load
	}
	switch {
	case timed.Tasks > 0:
		done := max(Count(j.Completed), timed.Tasks)
		// The first tasks to end are the short ones, and hide the spread.
		seen := (timed.Tasks - 1) * done / (done + Count(j.Running))
		t.Spread = clampSpread(math.Sqrt((6*t.Spread*t.Spread + seen*timed.Spread*timed.Spread) / (6 + seen)))
		t.update(timed.Level, t.Spread/math.Sqrt(timed.Tasks))
		t.Basis = Measured
	case statesTime(j):
		if level := logTime(j.TaskSeconds) - t.Spread*t.Spread/2; j.Completed > 0 {
			t.Level, t.Doubt, t.Shared, t.Basis = level, t.Spread/math.Sqrt(Count(j.Completed)), 0, Measured
		} else if j.Quoted {
			t.believe(level, trusted)
		} else {
			t.believe(level, e.Jobs[job].Group.summarise().errors)
		}
	}
	return timed.Tasks
}

// update takes in a measurement of the level (a Kalman update). A measurement
// that the belief cannot explain shows that the belief was wrong, not the measurement.
func (t *Task) update(level, doubt float64) {
	variance := max(t.Doubt*t.Doubt, (level-t.Level)*(level-t.Level)/4)
	gain := variance / (variance + doubt*doubt)
	t.Level, t.Doubt, t.Shared = t.Level+gain*(level-t.Level), math.Sqrt(variance*(1-gain)), t.Shared*(1-gain)
}

// addFinished takes a job's latest finished tasks into a sample (Welford's method).
func (e *Estimates) addFinished(s *state.Sample, job, latest int) {
	j := &e.jobs[job]
	for i := max(0, len(j.Finished)-min(latest, recentTasks)); i < len(j.Finished); i++ {
		if !usable(j.Finished[i]) {
			continue
		}
		speed, h := e.speedOn(job, namesOf(j.FinishedOn, j.Finished), i)
		if h != nil {
			noteTiming(s, h, speed, logTime(j.Finished[i]))
		}
		s.Tasks = min(s.Tasks+1, taskMemory)
		off := logTime(j.Finished[i]*speed) - s.Level
		s.Level += off / s.Tasks
		s.Spread = math.Sqrt((1 - 1/s.Tasks) * (s.Spread*s.Spread + off*off/s.Tasks))
		s.Doubt = max(s.Spread, tuning.TaskSpread) / math.Sqrt(s.Tasks)
	}
}

// sceneLoad is how much longer the workers' first tasks of a job took than their
// later ones. It is 0 if that cannot be told, as once the farm no longer lists every
// finished task, and noLoad if they took no longer.
func (e *Estimates) sceneLoad(job int) float64 {
	const enough = 3 // tasks of each kind
	j := &e.jobs[job]
	if len(j.Finished) < j.Completed || len(j.Finished) > recentTasks || namesOf(j.FinishedOn, j.Finished) == nil {
		return 0
	}
	// Each worker is compared with itself, so its speed cannot pass for a load.
	var loads []float64
	for i, worker := range j.FinishedOn {
		if second := slices.Index(j.FinishedOn[i+1:], worker); second >= 0 && !slices.Contains(j.FinishedOn[:i], worker) {
			speed, _ := e.speedOn(job, j.FinishedOn, i)
			if first, later := j.Finished[i], j.Finished[i+1+second]; usable(first) && usable(later) {
				loads = append(loads, (first-later)*speed)
			}
		}
	}
	if len(loads) < enough {
		return 0
	}
	// A load shows on nearly every worker. Frames that merely differ do not.
	if slices.Sort(loads); loads[len(loads)/4] <= 0 {
		return noLoad
	}
	return loads[len(loads)/2]
}

const noLoad = 1e-3

// namesOf returns the workers of some tasks, if there is one for each.
func namesOf(workers []string, tasks []float64) []string {
	if len(workers) != len(tasks) {
		return nil
	}
	return workers
}

func hungAfter(t *Task, j *balancer.Job) float64 {
	switch {
	case t.Basis == Measured && j.Completed >= 3:
		return max(hungSeconds, math.Exp(t.Level)*max(hungFactor, math.Exp(hungSpreads*t.Spread)))
	case t.Basis != Guessed:
		return max(hungSeconds, math.Exp(t.Level)*hungStated)
	}
	return firstCaution
}

func usable(seconds float64) bool        { return seconds >= 0 && seconds <= longest }
func logTime(seconds float64) float64    { return math.Log(max(seconds, shortest)) }
func clampSpread(spread float64) float64 { return min(max(spread, minSpread), maxSpread) }
