package estimate

import (
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/balancer/tuning"
)

const (
	// A speed that is guessed from cores is within this factor of 1.
	mostGuessed = 4
	// sceneSpread is how much two types of hardware differ from one job to the next.
	sceneSpread = 0.06
	// speedDrift keeps a speed open to new evidence, such as a new renderer.
	speedDrift = 0.005
)

// Hardware is a type of worker: that of an offer, or of some of the studio's machines.
type Hardware struct {
	Key  string
	Size balancer.Resources // of the whole machine

	stated float64 // its speed by the configuration, or 0
	doubt  float64 // of that, where it is more than usual
	cpus   float64 // of one worker
	// The latest answer of Group.Speed, which is asked for each worker in turn.
	group *Group
	speed float64
}

// Speed is how fast a worker renders the group's tasks.
func (g *Group) Speed(h *Hardware) float64 {
	if h.group != g {
		h.group = g
		h.speed, _ = g.lookUp(h)
	}
	return h.speed
}

func (g *Group) lookUp(h *Hardware) (speed, doubt float64) {
	if s := g.estimates.view.State.Speeds.Get(g.Name + "/" + h.Key); s != nil {
		return math.Exp(s.Log), math.Sqrt(s.Variance)
	}
	if h.stated > 0 {
		return h.stated, max(h.doubt, tuning.SpeedSpread)
	}
	// On a farm that packs tasks, more cores mean more tasks at once and not quicker ones.
	if g.Config != nil && h.cpus > 0 && !g.estimates.packs {
		for _, o := range g.Config.Offers {
			if known := &g.estimates.Offers[o.Index]; o.Size.CPUs > 0 {
				byCores := known.Hardware.stated * h.cpus * known.Workers / o.Size.CPUs
				return min(max(byCores, 1.0/mostGuessed), mostGuessed), tuning.SpeedSpread
			}
		}
	}
	return 1, tuning.SpeedSpread
}

// unstatedDoubt is the doubt about an offer that states no speed, and so is taken to have 1.
// It may be faster by as much as it is larger than the group's smallest, and that is
// the hope with which it is tried.
func (e *Estimates) unstatedDoubt(o *catalog.Offer) float64 {
	if o.Speed > 0 || e.packs { // on a farm that packs tasks, its size counts already
		return 0
	}
	larger := 1.0
	for _, other := range o.Group.Offers {
		its, least := o.Size.CPUs, other.Size.CPUs
		if other.Size.GPUs > 0 {
			its, least = o.Size.GPUs, other.Size.GPUs
		}
		if least > 0 {
			larger = max(larger, its/least*float64(max(other.Workers, 1))/float64(max(o.Workers, 1)))
		}
	}
	return math.Log(min(larger, mostGuessed)) / tuning.Explore
}

// firstDoubt is the doubt about a type of hardware that has not been measured.
func (g *Group) firstDoubt(key string) float64 {
	doubt := tuning.SpeedSpread
	for n := 0; g.Config != nil && n < len(g.Config.Offers); n++ {
		if h := g.estimates.Offers[g.Config.Offers[n].Index].Hardware; h.Key == key {
			doubt = max(doubt, h.doubt)
		}
	}
	return doubt
}

// hardwareOf finds a worker's hardware by its name, or returns nil.
func (e *Estimates) hardwareOf(worker string) *Hardware {
	if o := e.view.OfferOf(worker); o != nil {
		return e.Offers[o.Index].Hardware
	}
	if e.hardware == nil {
		e.hardware = make(map[string]*Hardware, len(e.view.Studio))
		for _, c := range e.Crews {
			for _, w := range c.Online {
				e.hardware[w.Name] = c.Hardware
			}
		}
	}
	return e.hardware[worker]
}

// speedOn is the speed of the worker that the ith of some tasks of a job ran on.
// Where the farm does not name it, it is the mean of the workers on the job.
func (e *Estimates) speedOn(job int, workers []string, i int) (float64, *Hardware) {
	l := &e.Jobs[job]
	if i < len(workers) {
		if h := e.hardwareOf(workers[i]); h != nil {
			return l.Group.Speed(h), h
		}
	}
	if l.Workers > 0 {
		return l.speeds / float64(l.Workers), nil
	}
	if g := l.Group.Config; g != nil && len(g.Offers) > 0 && len(e.Crews) == 0 {
		return e.Offers[g.Offers[0].Index].Speed, nil
	}
	return 1, nil
}

func noteTiming(s *state.Sample, h *Hardware, speed, logSeconds float64) {
	for i := range s.Timings {
		if t := &s.Timings[i]; t.Hardware == h.Key || t.Hardware == "" {
			t.Hardware, t.Speed, t.Tasks, t.Sum = h.Key, speed, t.Tasks+1, t.Sum+logSeconds
			return
		}
	}
}

// learnSpeeds compares the types of hardware that have run the same job, and
// clears its timings. Only such a comparison shows a speed: a job that ran on one
// type alone may simply have been light or heavy.
//
// Each type gives its own measure of the job's task time at speed 1. Where the
// speeds are right, these agree. Each speed moves toward the weighted mean by its
// share of the doubt (a Kalman update), so a well-known type corrects a new one.
func (g *Group) learnSpeeds(s *state.Sample) {
	timings := s.Timings[:]
	if n := slices.IndexFunc(timings, func(t state.TaskTimes) bool { return t.Tasks == 0 }); n >= 0 {
		timings = timings[:n]
	}
	defer clear(timings)
	if len(timings) < 2 {
		return
	}
	table, spread := &g.estimates.view.State.Speeds, max(s.Spread, tuning.TaskSpread/2)
	var speeds [len(s.Timings)]*state.Speed
	var levels, weights [len(s.Timings)]float64
	var mean, total float64
	for i, t := range timings {
		key := g.Name + "/" + t.Hardware
		if speeds[i] = table.Get(key); speeds[i] == nil {
			doubt := g.firstDoubt(t.Hardware)
			speeds[i] = table.Put(key, state.Speed{Log: math.Log(t.Speed), Variance: doubt * doubt})
		}
		levels[i] = t.Sum/t.Tasks + speeds[i].Log
		weights[i] = 1 / (speeds[i].Variance + spread*spread/t.Tasks + sceneSpread*sceneSpread)
		mean, total = mean+weights[i]*levels[i], total+weights[i]
	}
	for i, speed := range speeds[:len(timings)] {
		gain := speed.Variance * weights[i]
		speed.Log -= gain * (levels[i] - mean/total)
		speed.Variance = speed.Variance*(1-gain*(1-weights[i]/total)) + speedDrift*speedDrift
	}
}
