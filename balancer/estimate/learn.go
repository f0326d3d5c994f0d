package estimate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/balancer/tuning"
)

const (
	// Of each group, so many jobs that have left are remembered, for so long.
	pastSamples = 96
	sampleLife  = 30 * 24 * time.Hour
	// So many open jobs are followed in a group, and in the whole farm. Jobs that
	// run may go twice as far. Any other job is judged by what the farm shows of it.
	openSamples, allOpenSamples = 24, 1000
	// The age of a job's first tasks is noted from so many seconds on, and again
	// whenever its logarithm has grown by so much. Less is not worth a write.
	leastGuess, guessStep = 150, 0.7
	// compareEvery is after how many tasks of a long job its hardware is compared.
	compareEvery = 200
	// longestClocked is the most seconds that a task is taken to need on the word
	// of counts and our own clock, which may have jumped.
	longestClocked = 24 * 3600
)

// Learn stores what this cycle has shown. Call it once a cycle, before any Task.
func (e *Estimates) Learn() {
	if e.learnOffers() {
		e.readOffers()
	}
	if e.view.Farm == nil {
		return
	}
	e.learnShifts()
	samples := &e.view.State.Samples
	open, all := map[*Group]int{}, 0
	here := make(map[*state.Sample]bool, min(samples.Len(), len(e.jobs)))
	unknown := make([]int, 0, len(e.jobs))
	for n := range e.jobs {
		if j := &e.jobs[n]; j.Queued <= 0 && j.Running <= 0 {
			continue
		} else if s := samples.Get(j.ID); s == nil {
			unknown = append(unknown, n)
		} else if !here[s] {
			here[s], s.Left, all = true, 0, all+1
			open[e.Jobs[n].Group]++
			e.follow(s, n)
		}
	}
	for _, n := range unknown {
		g, j, room := e.Jobs[n].Group, &e.jobs[n], 1
		if j.Running > 0 {
			room = 2
		}
		if all < room*allOpenSamples && open[g] < room*openSamples && samples.Get(j.ID) == nil {
			s := samples.Put(j.ID, e.newSample(n))
			g.samples, here[s], all = append(g.samples, sample{id: j.ID, Sample: s}), true, all+1
			open[g]++
			e.follow(s, n)
		}
	}
	for id, s := range samples.All() {
		if s.Left == 0 && !here[s] {
			e.close(s)
		} else if e.view.Now.Since(s.Left) > sampleLife {
			samples.Delete(id)
		}
	}
}

func (e *Estimates) newSample(job int) state.Sample {
	j, links, now := &e.jobs[job], &e.Jobs[job], e.view.Now
	s := state.Sample{
		Group: links.Group.Name, Name: j.Name, Arrived: min(state.At(j.Submitted), now), Seen: now,
		Loads: allLoads(j), Weight: float64(1 + links.Dependants), Dependent: len(j.After) > 0,
	}
	if j.Completed == 0 && len(j.Finished) == 0 && statesTime(j) {
		s.Stated = logTime(j.TaskSeconds)
	}
	// The jobs of the first look may have been there for days.
	if s.Arrived <= 0 && j.Completed == 0 && slices.ContainsFunc(links.Group.samples, func(s sample) bool { return s.Seen < now }) {
		s.Arrived = now
	}
	return s
}

// followed is an open job that has a sample.
type followed struct {
	*state.Sample
	job int
}

// NoteWorth marks the samples of the jobs that nobody waits for. It is given the
// worth of a job's delay, by the job's index. Call it after Learn.
func (e *Estimates) NoteWorth(worth func(job int) float64) {
	for _, f := range e.followed {
		f.Unhurried = worth(f.job) == 0
	}
}

// follow takes in what has happened to a job since the last look.
func (e *Estimates) follow(s *state.Sample, job int) {
	j, now := &e.jobs[job], e.view.Now
	e.followed = append(e.followed, followed{s, job})
	// A farm may leave either count out.
	open := int(Count(j.Queued) + Count(j.Running) + Count(j.Waiting))
	finished := max(0, j.Completed-s.Counted)
	if j.Completed == 0 && s.Running > 0 {
		finished = max(0, s.Open-open)
	}
	if s.Counted, s.Open = max(j.Completed, 0), open; finished > 0 {
		s.Progress = 0
	}
	s.Progress.Run(j.Running > 0, now)
	speed, _ := e.speedOn(job, nil, 0)
	switch {
	case len(j.Finished) == 0:
		e.clock(s, j.Running, float64(finished), speed)
	case finished > 0:
		e.addFinished(s, job, finished)
		s.Load, s.Running = cmp.Or(e.sceneLoad(job), s.Load), 0
		if (s.Counted-finished)/compareEvery < s.Counted/compareEvery && j.Completed > 2*j.Running {
			e.Jobs[job].Group.learnSpeeds(s)
		}
	}
	age := meanAge(s, now)
	if len(j.Elapsed) > 0 {
		age = slices.Max(j.Elapsed)
	}
	if s.Doubt > 0 {
		s.Guess = 0
	} else if usable(age) && age*speed > leastGuess && logTime(age*speed) > s.Guess+guessStep {
		s.Guess = logTime(age * speed)
	}
}

// clock times the tasks of a job by its counts alone. It keeps the sum of the ages
// of the running tasks. A task that ends is taken to be of their mean age, which is
// exact for tasks that started together, and right on average otherwise (Little's law).
func (e *Estimates) clock(s *state.Sample, running int, finished, speed float64) {
	if finished == 0 && running == s.Running {
		return
	}
	was, age := Count(s.Running), meanAge(s, e.view.Now)
	if finished > 0 && was > 0 {
		seconds := min(age*min(1, was/finished), longestClocked) * speed
		weight := min(finished, taskMemory)
		s.Tasks = min(s.Tasks+weight, taskMemory)
		s.Level = logTime(math.Exp(s.Level) + weight/s.Tasks*(seconds-math.Exp(s.Level)))
		s.Spread, s.Doubt = tuning.TaskSpread, tuning.TaskSpread/math.Sqrt(s.Tasks)
	}
	s.Busy, s.Since, s.Running = age*min(max(0, was-finished), Count(running)), e.view.Now, running
}

// meanAge is how long a job's running tasks have run, by our own clock.
func meanAge(s *state.Sample, now state.Time) float64 {
	if s.Running <= 0 {
		return 0
	}
	return s.Busy/Count(s.Running) + max(0, now.Since(s.Since).Seconds())
}

// close turns the sample of a job that has left into an example.
func (e *Estimates) close(s *state.Sample) {
	g, now := e.Group(s.Group), e.view.Now
	g.learnSpeeds(s)
	// Its tasks may all have ended between two looks. Guess shows how old they were at
	// the last one. If they would be far older now, nobody was looking, as when the
	// balancer was stopped overnight, and their time is unknown.
	cycle := e.view.Catalog.Rules.Interval.Seconds()
	ran, watched := meanAge(s, now)-cycle/2, max(leastGuess, math.Exp(s.Guess+guessStep))+cycle
	if s.Doubt == 0 && s.Running > 0 && ran < 2*watched {
		s.Level, s.Doubt = max(logTime(min(ran, longestClocked)), s.Guess), tuning.StatedSpread
	}
	s.Left, s.Guess, s.Progress, s.Busy, s.Since, s.Running = now, 0, 0, 0, 0, 0
	past := slices.DeleteFunc(slices.Clone(g.samples), func(s sample) bool { return s.Left == 0 })
	slices.SortStableFunc(past, func(a, b sample) int { return cmp.Compare(b.Left, a.Left) })
	for _, old := range past[min(len(past), pastSamples):] {
		e.view.State.Samples.Delete(old.id)
	}
}
