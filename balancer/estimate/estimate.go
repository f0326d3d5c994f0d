// Package estimate is the only source of task times, boot times, speeds and
// rates of loss. New reads what is known; Learn, once a cycle, stores what the
// cycle has shown. Times are seconds.
package estimate

import (
	"strings"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/fleet"
)

// Estimates are what is known at one moment. They are not safe for concurrent use.
type Estimates struct {
	// Offers is by the offer's index in the catalog.
	Offers []Offer
	// Crews are the studio's workers.
	Crews []*Crew
	// Jobs is by the job's index in the snapshot.
	Jobs []Links

	view     *fleet.View
	jobs     []balancer.Job
	groups   map[string]*Group    // by name, as written and in lower case
	index    map[string]int       // of the jobs that a worker or another job names; -1 if there is no such job
	hardware map[string]*Hardware // of the studio's workers, by name; made on demand
	followed []followed           // by Learn
	packs    bool                 // some job is packed by its needs
}

// Links is what the rest of a snapshot says of one job.
type Links struct {
	Group      *Group
	Dependants int // jobs that wait for it
	Workers    int // that are on it, ours and the studio's

	speeds float64 // the sum of theirs
}

// New reads the state, and changes nothing.
func New(v *fleet.View) *Estimates {
	e := &Estimates{view: v, groups: map[string]*Group{}, index: map[string]int{}}
	if v.Farm != nil {
		e.jobs = v.Farm.Jobs
	}
	for id, s := range v.State.Samples.All() {
		g := e.Group(s.Group)
		if g.samples == nil {
			g.samples = make([]sample, 0, pastSamples+openSamples)
		}
		g.samples = append(g.samples, sample{id: id, Sample: s})
	}
	e.link()
	e.readOffers()
	e.readStudio()
	e.countWorkers()
	return e
}

// Index finds a job that a busy worker or a waiting job names, or returns -1.
func (e *Estimates) Index(id string) int {
	if n, ok := e.index[id]; ok {
		return n
	}
	return -1
}

// Group finds what is known of a group, configured or not.
func (e *Estimates) Group(name string) *Group {
	g := e.groups[name]
	if g != nil {
		return g
	}
	lower := strings.ToLower(name)
	if g = e.groups[lower]; g == nil {
		g = &Group{Name: lower, Config: e.view.Catalog.Group(name), estimates: e}
	}
	e.groups[name], e.groups[lower] = g, g
	return g
}

func (e *Estimates) groupOf(g *catalog.Group) *Group { return e.Group(g.Name) }

func (e *Estimates) link() {
	if e.view.Farm == nil {
		return
	}
	for n := range e.view.Farm.Workers {
		if w := &e.view.Farm.Workers[n]; w.Job != "" {
			e.index[w.Job] = -1
		}
	}
	for n := range e.jobs {
		for _, id := range waitsFor(&e.jobs[n]) {
			e.index[id] = -1
		}
	}
	e.Jobs = make([]Links, len(e.jobs))
	for n := range e.jobs {
		j := &e.jobs[n]
		if _, named := e.index[j.ID]; named {
			e.index[j.ID] = n
		}
		e.Jobs[n].Group, e.packs = e.Group(j.Group), e.packs || j.Packs
	}
	for n := range e.jobs {
		for _, id := range waitsFor(&e.jobs[n]) {
			if input := e.index[id]; input >= 0 {
				e.Jobs[input].Dependants++
			}
		}
	}
}

func waitsFor(j *balancer.Job) []string {
	if j.Waiting > 0 {
		return j.After
	}
	return nil
}

func (e *Estimates) countWorkers() {
	count := func(w *balancer.Worker, h *Hardware) {
		if w.State != balancer.WorkerBusy {
			return
		}
		if n := e.Index(w.Job); n >= 0 {
			l := &e.Jobs[n]
			l.Workers, l.speeds = l.Workers+1, l.speeds+l.Group.Speed(h)
		}
	}
	for _, m := range e.view.Machines {
		if o := m.Usage.Offer; o != nil {
			for _, w := range m.FarmWorkers() {
				count(w, e.Offers[o.Index].Hardware)
			}
		}
	}
	for _, c := range e.Crews {
		for _, w := range c.Online {
			count(w, c.Hardware)
		}
	}
}

// Count is a farm's count, as far as it is believed.
func Count(n int) float64 { return float64(min(max(n, 0), 100_000_000)) }
