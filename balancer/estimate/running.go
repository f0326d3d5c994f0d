package estimate

import (
	"math"

	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/balancer/tuning"
)

const (
	cohorts = 5
	// logistic scales a logistic curve to pass for a normal one.
	logistic = 0.57
)

// Running is a job's running tasks. Times are at speed 1.
type Running struct {
	// Cohorts are tasks of about one age, the youngest first, without the hung ones.
	Cohorts []Cohort
	Speed   float64 // of their workers, on average
	Hung    int
	Oldest  float64 // by the clock

	few [cohorts]Cohort
}

// Cohort is running tasks of about one age.
type Cohort struct {
	Tasks float64
	Left  float64 // the mean time until one ends

	age, logAge float64
}

// readRunning takes in how long the job's tasks have run without ending
// (censored data).
func (e *Estimates) readRunning(t *Task, job int, s *state.Sample, timed float64) {
	j, r := &e.jobs[job], &Running{}
	t.Running, r.Cohorts = r, r.few[:0]
	r.Speed, _ = e.speedOn(job, nil, 0)
	running, limit := Count(j.Running), hungAfter(t, j)
	stalled := e.view.Now.Since(s.Progress).Seconds()
	switch {
	case len(j.Elapsed) > 0:
		r.gather(j.Elapsed, limit, func(i int) float64 {
			speed, _ := e.speedOn(job, namesOf(j.ElapsedOn, j.Elapsed), i)
			return speed
		})
	case stalled*r.Speed > limit:
		r.Hung, r.Oldest = j.Running, stalled
	case t.Basis == Measured:
		// Only counts are known, so the tasks are taken to be of all ages.
		parts := min(running, 3)
		for i := range int(parts) {
			r.add(running/parts, max(min(2*meanAge(s, e.view.Now)*r.Speed, math.Exp(t.Level))*(float64(i)+0.5)/parts, stalled*r.Speed))
		}
	default:
		r.Oldest = stalled
		r.add(running, meanAge(s, e.view.Now)*r.Speed)
	}
	if len(r.Cohorts) == 0 {
		return
	}
	oldest := r.Cohorts[len(r.Cohorts)-1]
	if t.Basis != Measured {
		t.outlast(max(oldest.age, math.Exp(s.Guess)), oldest.Tasks)
		if t.Basis == Guessed || oldest.age > j.TaskSeconds {
			t.Cautious = 2 * oldest.age // it may well run as long again
		}
	} else if t.Cautious = oldest.age; len(j.Elapsed) > 0 {
		t.censor(max(timed, 1) / max(Count(j.Completed), timed, 1))
	}
}

func (r *Running) add(tasks, age float64) {
	r.Cohorts = append(r.Cohorts, Cohort{Tasks: tasks, age: age, logAge: logTime(age)})
}

// gather sorts running tasks into cohorts, and sets the hung ones aside.
func (r *Running) gather(elapsed []float64, limit float64, speed func(int) float64) {
	var buffer [64]float64
	ages, youngest, oldest := buffer[:0], math.Inf(1), 0.0
	for i, seconds := range elapsed {
		if !usable(seconds) {
			continue
		}
		r.Oldest = max(r.Oldest, seconds)
		if age := seconds * speed(i); age > limit {
			r.Hung++
		} else {
			ages, youngest, oldest = append(ages, age), min(youngest, age), max(oldest, age)
		}
	}
	var tasks, sums [cohorts]float64
	for _, age := range ages {
		i := int((age - youngest) * cohorts / (1.1*oldest - youngest + 1))
		tasks[i], sums[i] = tasks[i]+1, sums[i]+age
	}
	for i, n := range tasks {
		if n > 0 {
			r.add(n, sums[i]/n)
		}
	}
}

// outlast takes in that none of so many tasks has ended by some age: the level is
// above that. The belief becomes a normal curve with its lower part cut off. A job
// that is far beyond what was expected may be far longer still, so the curve is
// first moved up until a good part of it is left.
//
// A normal curve has a longer tail than a studio's jobs have. Where no frame has ever
// taken over 90 minutes, one that has run for an hour is nearly done, and the curve
// alone would give it two. So the level stays below the group's record, until the tasks
// have outlasted that too.
func (t *Task) outlast(age, tasks float64) {
	// These are their workers' first tasks, which may have spent their time on the scene.
	floor := logTime(age-t.mostLoad) + t.Spread*min(math.Log(max(tasks, 1))*logistic-0.5, 1)
	if floor < t.Level-3*t.Doubt {
		return
	}
	before, cut := t.Level, (floor-t.Level)/t.Doubt
	if cut > 1 {
		t.Doubt = max(t.Doubt, min(floor-t.Level, tuning.JobSpread))
		t.Level, cut = floor-t.Doubt, 1
	}
	hazard := math.Exp(-cut*cut/2) / math.Sqrt(2*math.Pi) / above(cut)
	t.Level += t.Doubt * hazard
	shrink := math.Sqrt(max(1+cut*hazard-hazard*hazard, 0.01))
	t.Doubt, t.Shared = t.Doubt*shrink, t.Shared*shrink

	gap := max(t.highest-floor, 2*(floor-t.highest), tuning.LeastHeadroom)
	if most := max(before, floor+tuning.Headroom*gap); t.Level > most {
		t.Level, t.Doubt = most, min(t.Doubt, max(tuning.LeastHeadroom, tuning.HeadroomDoubt*gap))
		t.Shared = min(t.Shared, t.Doubt)
	}
}

// censor raises a measured level by the running tasks, since those that have
// ended are the shorter ones. Each counts by the weight of a finished task. It
// finds the likeliest level by Newton's method.
func (t *Task) censor(weight float64) {
	cohorts := t.Running.Cohorts
	// Tasks that have outlasted all finished ones by far show that the spread is wider.
	if last := cohorts[len(cohorts)-1]; last.logAge > t.Level+3*t.Spread {
		share := weight * last.Tasks / (weight*last.Tasks + t.Spread*t.Spread/(t.Doubt*t.Doubt))
		wider := clampSpread(math.Sqrt(t.Spread*t.Spread + share*(1-share)*(last.logAge-t.Level)*(last.logAge-t.Level)))
		t.Doubt, t.Spread = t.Doubt*wider/t.Spread, wider
	}
	start, precision, scale := t.Level, 1/(t.Doubt*t.Doubt), logistic*t.Spread
	curve := precision
	for range 8 {
		slope := (start - t.Level) * precision
		curve = precision
		for _, c := range cohorts {
			ended := 1 / (1 + math.Exp((t.Level-c.logAge)/scale))
			slope += weight * c.Tasks * ended / scale
			curve += weight * c.Tasks * ended * (1 - ended) / (scale * scale)
		}
		step := min(max(slope/curve, -t.Spread), t.Spread)
		if t.Level += step; math.Abs(step) < 0.01 {
			break
		}
	}
	t.Doubt = 1 / math.Sqrt(curve)
}

// predict works out how long each cohort has left: the mean of a log-normal
// time, given that it is longer than the cohort's age.
func (r *Running) predict(t *Task) {
	spread := math.Hypot(t.Spread, t.Doubt)
	mean := math.Exp(t.Level + spread*spread/2)
	for i := range r.Cohorts {
		c := &r.Cohorts[i]
		if z := (c.logAge - t.Level) / spread; z < 5 {
			c.Left = max(0, mean*above(z-spread)/above(z)-c.age)
		} else {
			c.Left = c.age * spread / 5
		}
	}
}

// Left is the mean time by the clock until a running task ends.
func (r *Running) Left() float64 {
	tasks, seconds := float64(r.Hung), float64(r.Hung)*r.Oldest
	for _, c := range r.Cohorts {
		tasks, seconds = tasks+c.Tasks, seconds+c.Tasks*c.Left/r.Speed
	}
	return seconds / max(tasks, 1)
}

// End is the time by the clock at which the last running task is likely to end.
// That is later than any one of them is.
func (t *Task) End() float64 {
	r := t.Running
	if r == nil {
		return 0
	}
	end, older := 0.0, 0.0
	if r.Hung > 0 {
		end = r.Oldest * r.Speed // nothing says that it ends sooner
	}
	for _, c := range r.Cohorts {
		// Half the time, all of n tasks are done once each has only a chance of 0.7/n to go on.
		older += c.Tasks
		z := (c.logAge - t.Level) / t.Spread
		chance := max(above(z)*min(0.5, 0.7/older), 1e-12)
		end = max(end, c.Left, math.Exp(t.Level+t.Spread*math.Sqrt2*math.Erfcinv(2*chance))-c.age)
	}
	return end / r.Speed
}

// above is the chance that a standard normal value exceeds z.
func above(z float64) float64 { return math.Erfc(z/math.Sqrt2) / 2 }
