package estimate

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/balancer/tuning"
)

const (
	// For a budget, a task of which nothing is known lasts firstCaution in a new
	// group. The group's finished jobs bring that down, as far as leastCaution.
	firstCaution = 12 * 3600.0
	leastCaution = 3600.0

	sizeClasses = 16
	// recentArrivals is how many jobs the rate of arrival is taken from.
	recentArrivals = 24
)

// Group is what a group's recent jobs say of its next ones.
type Group struct {
	Name   string         // in lower case
	Config *catalog.Group // nil if it is not configured

	estimates *Estimates
	samples   []sample
	rate      float64
	arriving  float64
	examples  []Example
	summary   *summary
	priors    [sizeClasses][2]*prior
}

type sample struct {
	id string
	*state.Sample
	seconds float64 // its Level as a time, once the group is summarised
}

type summary struct {
	levels          moments
	errors          moments // by how much jobs were above the farm's estimates
	spread, caution float64
	load, mostLoad  float64           // the usual scene load, and the longest that is likely
	highest         float64           // the level that a new job is unlikely to pass
	byName          map[string]sample // the latest job of each name
}

// moments describe the levels of some jobs. Seconds is the plain mean of their task
// times: what a queue of such jobs adds up to, whatever the shape of their spread.
type moments struct{ mean, variance, seconds, count float64 }

// prior is the task time of a job that has not run.
type prior struct{ level, doubt, shared, seconds float64 }

func (g *Group) summarise() *summary {
	if g.summary != nil {
		return g.summary
	}
	s := &summary{byName: map[string]sample{}}
	var loads []float64
	spreads, squares := 0.5, 0.5*tuning.TaskSpread*tuning.TaskSpread
	var measured float64
	var record, running float64 // the highest levels of measured jobs, and of first tasks that still run
	for n, past := range g.samples {
		g.samples[n].seconds = math.Exp(past.Level)
		if running = max(running, past.Guess); past.Doubt == 0 {
			continue
		}
		measured, record = measured+1, max(record, past.Level)
		if known, ok := s.byName[past.Name]; past.Name != "" && (!ok || known.Seen <= past.Seen) {
			s.byName[past.Name] = past
		}
		if past.Tasks >= 8 {
			spreads, squares = spreads+1, squares+past.Spread*past.Spread
		}
		if past.Load > 0 {
			loads = append(loads, past.Load)
		}
	}
	s.spread = math.Sqrt(squares / spreads)
	if slices.Sort(loads); len(loads) > 1 {
		s.load = loads[(len(loads)-1)/2]
	}
	s.mostLoad = cmp.Or(tuning.MostLoads*s.load, tuning.MostLoad)
	// The next job is longer than all of n past ones only once in n+1 times.
	s.highest = math.Inf(1)
	if measured >= 8 {
		s.highest = record + tuning.Record/measured
	}
	s.caution = max(leastCaution, 2*math.Exp(max(record, running)), firstCaution/(1+measured)/(1+measured))
	variance := tuning.JobSpread * tuning.JobSpread
	weight := variance / (tuning.UnknownSpread*tuning.UnknownSpread - variance) / 2
	unknown := moments{tuning.UnknownLevel, variance, math.Exp(tuning.UnknownLevel + variance), weight}
	s.levels = g.describe(unknown, func(s *sample) (float64, float64) { return s.Level, 1 })
	s.errors = g.describe(trusted, statedError)
	g.summary = s
	return s
}

// describe sums up a value of the measured samples, each with its weight, together with as
// many imagined ones as an earlier description counts.
func (g *Group) describe(before moments, of func(*sample) (value, weight float64)) moments {
	var n, sum, squares, seconds float64
	for i := range g.samples {
		if s := &g.samples[i]; s.Doubt > 0 {
			value, w := of(s)
			n, sum, squares, seconds = n+w, sum+w*value, squares+w*value*value, seconds+w*s.seconds
		}
	}
	if n == 0 {
		return before
	}
	return moments{
		mean:     (sum + before.count*before.mean) / (n + before.count),
		variance: (max(0, squares-sum*sum/n) + 2*before.variance) / (max(0, n-1) + 2),
		seconds:  (seconds + before.count*before.seconds) / (n + before.count),
		count:    n + before.count,
	}
}

// prior goes by the jobs that look like this one before they run: a few frames
// for a quick look take less time each than those of a whole shot.
func (g *Group) prior(loads float64, feeds bool) *prior {
	size := sizeClass(loads)
	known := &g.priors[size][0]
	if feeds {
		known = &g.priors[size][1]
	}
	if *known == nil {
		all := g.summarise().levels
		m := g.describe(moments{all.mean, all.variance, all.seconds, min(all.count, tuning.AllJobs)}, func(s *sample) (float64, float64) {
			apart := float64(sizeClass(s.Loads)-size) / 2
			likeness := 1 / (1 + apart*apart*apart*apart)
			if (s.Weight > 1) != feeds {
				likeness *= tuning.UnlikeJobs
			}
			return s.Level, likeness
		})
		shared := m.variance / (m.count + 0.5)
		*known = &prior{m.mean, math.Sqrt(m.variance + shared), math.Sqrt(shared), m.seconds}
	}
	return *known
}

func sizeClass(loads float64) int { return min(bits.Len(uint(max(0, loads))), sizeClasses-1) }

// allLoads is a job's size: all its tasks, over those that a worker runs at once.
func allLoads(j *balancer.Job) float64 {
	return math.Ceil((Count(j.Queued) + Count(j.Running) + Count(j.Waiting) + Count(j.Completed)) / max(1, Count(j.Concurrent)))
}

// Example is a recent job that came unannounced.
type Example struct{ Loads, Seconds, Weight float64 }

// Arrivals says how many jobs that somebody waits for come unannounced in a second,
// and gives some of them. The rate is the lowest that any recent stretch of time makes likely, so a
// group that has gone quiet is soon taken to be quiet.
func (g *Group) Arrivals() (rate float64, examples []Example) {
	if g.examples == nil {
		g.rate, g.examples = g.arrivals()
		for _, e := range g.examples {
			g.arriving += g.rate * e.Loads * e.Seconds / float64(len(g.examples))
		}
	}
	return g.rate, g.examples
}

// ArrivingWork is the seconds of work that those jobs bring in each second.
func (g *Group) ArrivingWork() float64 {
	g.Arrivals()
	return g.arriving
}

func (g *Group) arrivals() (rate float64, examples []Example) {
	g.summarise()
	ages, examples := make([]float64, 0, len(g.samples)), make([]Example, 0, len(g.samples))
	for _, s := range g.samples {
		if s.Dependent || s.Unhurried || s.Arrived <= 0 {
			continue
		}
		ages = append(ages, max(1, g.estimates.view.Now.Since(s.Arrived).Seconds()))
		if s.Doubt == 0 {
			s.seconds = math.Exp(max(s.Guess, g.prior(s.Loads, s.Weight > 1).level))
		}
		examples = append(examples, Example{max(s.Loads, 1), s.seconds, max(s.Weight, 1)})
	}
	if len(ages) < 3 {
		return 0, []Example{}
	}
	slices.Sort(ages)
	ages = ages[:min(len(ages), recentArrivals)]
	// Jobs that came in one moment are no stream, so that span counts as a minute at least.
	rate = float64(len(ages)-2) / max(ages[len(ages)-1], 60)
	for n, age := range ages {
		rate = min(rate, (float64(n)+1.5*math.Sqrt(float64(n+1)))/age)
	}
	return rate, examples
}
