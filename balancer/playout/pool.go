package playout

import (
	"math"
	"slices"
	"sort"
)

// Never is the time of something that does not happen.
var Never = math.Inf(1)

// cohort is some workers that come free at about the same time.
type cohort struct{ at, workers float64 }

// Pool is workers that take the same jobs and keep the same hours.
type Pool struct {
	// Until is when they go home, or Never.
	Until float64
	// Shift says that its workers are yet to come.
	Shift bool
	// Overtime says that they are online outside their hours, so Until is a mere guess.
	Overtime bool
	// Used is the worker-seconds that played jobs have taken.
	Used float64

	free []cohort // a binary heap, the earliest first
}

// Add puts in workers that come free at some time. Those within about a fifth
// of each other's time are merged, so that a large pool is as quick as a small one.
func (p *Pool) Add(at, workers float64) {
	if workers <= 0 {
		return
	}
	// While a pool is being filled its cohorts are sorted, which is also a heap.
	i := sort.Search(len(p.free), func(i int) bool { return p.free[i].at >= 0.8*at-1 })
	if i == len(p.free) || p.free[i].at > 1.25*at+1 {
		p.free = slices.Insert(p.free, i, cohort{at, workers})
		return
	}
	c := &p.free[i]
	c.at, c.workers = (c.at*c.workers+at*workers)/(c.workers+workers), c.workers+workers
}

// Workers is how many it has.
func (p *Pool) Workers() (n float64) {
	for _, c := range p.free {
		n += c.workers
	}
	return n
}

// Opens is when its first worker comes free, or Never.
func (p *Pool) Opens() float64 {
	if len(p.free) == 0 {
		return Never
	}
	return p.free[0].at
}

// FreeBy is how many come free within some time, each counted by the share of
// that time for which it is free.
func (p *Pool) FreeBy(seconds float64) (n float64) {
	for _, c := range p.free {
		n += c.workers * max(0, 1-c.at/seconds)
	}
	return n
}

// Set makes the pool a copy of another, with its workers multiplied by share.
func (p *Pool) Set(other *Pool, share float64) {
	p.Until, p.Used, p.free = other.Until, 0, p.free[:0]
	for i := 0; share > 0 && i < len(other.free); i++ {
		p.free = append(p.free, cohort{other.free[i].at, other.free[i].workers * share})
	}
}

// push and pop are written out, since container/heap allocates for each cohort.
func (p *Pool) push(c cohort) {
	if c.workers < epsilon {
		return
	}
	p.free = append(p.free, c)
	for i := len(p.free) - 1; i > 0 && p.free[(i-1)/2].at > p.free[i].at; i = (i - 1) / 2 {
		p.free[i], p.free[(i-1)/2] = p.free[(i-1)/2], p.free[i]
	}
}

func (p *Pool) pop() {
	last := len(p.free) - 1
	p.free[0], p.free = p.free[last], p.free[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && p.free[child+1].at < p.free[child].at {
			child++
		}
		if p.free[i].at <= p.free[child].at {
			return
		}
		p.free[i], p.free[child] = p.free[child], p.free[i]
	}
}
