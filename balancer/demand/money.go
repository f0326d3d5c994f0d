package demand

import (
	"math"
	"strings"

	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/playout"
)

// sampleWorkers is what a job gets that is expected to pass its ceiling: enough
// to measure it, while a person is asked.
const sampleWorkers = 5

// Stop is a bound on money that holds a job back.
type Stop struct {
	ledger.Balance
	Job      *Job
	Workers  float64 // the most rented ones that it may be on
	Expected float64 // what the rest of it would cost on rented machines
	// Needs is what it and the jobs ahead that draw on the same money are likely to be rented
	// for, and Has is the money that there will be for that.
	Needs, Has float64
	// Lasts says that the money will not do. Otherwise the job is only slowed, until
	// its tasks have shown their time, the jobs ahead of it are done or the budget starts again.
	Lasts  bool
	Blocks int // jobs behind it that rent nothing for its sake

	queued  float64 // Needs, if the studio did none of the work
	dry     bool    // what is left would not pay for a task on each machine
	avoided bool    // our workers stay out of its pool, so that others can rent
}

// purse is a balance that several jobs draw on, in the farm's order.
type purse struct {
	*Budget
	left   float64 // after the running tasks, and one more task on each worker so far
	wanted float64 // what the jobs so far would cost if the studio did none of them
	groups map[*Group]setAside
}

type setAside struct{ workers, money float64 }

type purses struct {
	*Work
	outlay
	projects map[string]*purse
	reserve  *purse
	running  map[*Job]float64 // what the tasks on our machines will still cost
	// kept is how many of the workers on a job each of its purses pays one more task for.
	kept     map[*Job][2]float64
	blockers map[*Group][]*Stop
}

func (w *Work) newPurses() *purses {
	p := &purses{Work: w, projects: map[string]*purse{}, running: map[*Job]float64{}, blockers: map[*Group][]*Stop{}}
	rules := w.Catalog.Rules
	for _, b := range w.money.Periods {
		if rules.Reserve != nil && (p.reserve == nil || b.Left()-rules.Reserve.Amount < p.reserve.left) {
			b.Code, b.Limit = explain.Reserve, max(0, b.Limit-rules.Reserve.Amount)
			p.reserve = &purse{Budget: w.budget(b), left: b.Left()}
		}
	}
	if rules.JobCeiling == nil && !p.anyShared() {
		return p
	}
	for _, g := range w.Groups {
		for _, m := range g.Machines {
			if m.Job == nil {
				continue
			}
			cost := m.Cost / Hour * m.Free
			p.running[m.Job] += cost
			for _, shared := range p.of(m.Job) {
				if shared != nil {
					shared.left -= cost
				}
			}
		}
	}
	if p.anyShared() {
		p.outlay = w.roughOutlay()
		p.keepWorkers()
	}
	return p
}

// anyShared reports whether there are purses that several jobs draw on.
func (p *purses) anyShared() bool { return len(p.Catalog.Rules.Projects) > 0 || p.reserve != nil }

// keepWorkers sets money aside for the workers that jobs have, before any is set aside
// for new ones. A job that has many tasks, but that nothing is rented for, would otherwise
// take all of its show's money and drain the machines on the jobs behind it.
func (p *purses) keepWorkers() {
	p.kept = map[*Job][2]float64{}
	for _, j := range p.Order {
		if j.Rented == 0 || j.Loads == 0 || j.Group == nil || len(j.class.queue.Offers) == 0 || j.onHold {
			continue
		}
		var kept [2]float64
		each := j.class.queue.WorkPrice(j) * j.Time.Cautious
		for n, s := range p.of(j) {
			if s != nil {
				kept[n] = min(j.Rented, j.Loads, math.Ceil(max(0, s.left)/each))
				s.setAside(j.Group, kept[n], each)
			}
		}
		p.kept[j] = kept
	}
}

// of returns the purses that a job shares with others. Either may be nil.
func (p *purses) of(j *Job) [2]*purse {
	if !p.anyShared() {
		return [2]*purse{}
	}
	project, known := p.projects[j.Project]
	if !known {
		lower := strings.ToLower(j.Project)
		if project, known = p.projects[lower]; !known {
			if b, ok := p.money.Project(j.Project); ok {
				project = &purse{Budget: p.budget(b), left: b.Left()}
			}
		}
		p.projects[j.Project], p.projects[lower] = project, project
	}
	if p.reserve != nil && Priority(j.Job) < p.Catalog.Rules.Reserve.Priority {
		return [2]*purse{project, p.reserve}
	}
	return [2]*purse{project}
}

// spend bounds a job to the workers for which its money pays one more task each.
// A drained machine finishes its task, so that is the least that stopping costs.
func (p *purses) spend(j *Job, q *Queue) (stop *Stop) {
	shared := p.of(j)
	loads, hasCeiling := j.Loads+j.Later, j.ceiling < playout.Never
	if loads == 0 || !hasCeiling && shared == [2]*purse{} {
		return nil
	}
	price := q.WorkPrice(j)
	each, expected := price*j.Time.Cautious, price*j.Work()
	least := expected // a guess must raise no false alarm
	if j.Time.Basis != estimate.Measured {
		least *= math.Exp(-j.Time.Doubt * (1 + j.Time.Doubt/2))
	}
	most := p.Caps.Group(j.Group.Group).Limit * q.Sources()[0].Workers
	bound := func(s Stop) {
		s.Job, s.Expected, s.Lasts = j, expected, s.Needs > s.Has
		if s.Workers < loads && (s.Lasts || s.Workers < most) && (stop == nil || s.Workers < stop.Workers) {
			stop = new(s)
		}
	}
	if hasCeiling {
		left := j.ceiling
		if j.Rented > 0 {
			left = max(0, left-p.running[j])
		}
		workers := math.Ceil(left / each)
		if least > j.ceiling {
			// The studio does its share of the work for nothing, so with so few rented workers it still fits.
			workers = min(workers, max(sampleWorkers, math.Floor(left*j.class.speed/(expected-left))))
		}
		if workers < loads {
			ceiling, _ := p.money.Job(j.Job)
			bound(Stop{Balance: ceiling, Workers: workers, Needs: least, Has: ceiling.Left(), queued: least})
		}
	}
	kept := p.kept[j]
	for n, s := range shared {
		if s == nil {
			continue
		}
		s.wanted += least
		its := Stop{Balance: s.Balance, Needs: s.wanted, Has: s.Left(), queued: s.wanted}
		its.Workers = kept[n] + math.Ceil(max(0, s.left+s.passed(j.Group, most))/each)
		// Machines that are rented for other shows take this one's tasks too. So it counts
		// on the studio only while it could pay for a task on each, or will have new money.
		its.dry = s != p.reserve && s.Left() < price*j.Seconds*max(1, min(p.fleet[j.Group], most))
		if j.due < playout.Never && (!its.dry || s.Renews < j.due) {
			its.Needs, its.Has = s.wanted*p.rented[j.Place], s.By(j.due, playout.Never)
		}
		bound(its)
	}
	if q.Soon(j) {
		workers := min(loads, j.Rented+j.Room)
		if stop != nil {
			workers = min(workers, stop.Workers)
		}
		for n, s := range shared {
			if s != nil {
				s.setAside(j.Group, max(0, min(workers-kept[n], most-s.groups[j.Group].workers)), each)
			}
		}
	}
	if stop != nil && j.Loads > 0 && j.Width > stop.Workers && stop.farOver() {
		p.block(stop)
	}
	return stop
}

func (s *purse) setAside(g *Group, workers, each float64) {
	if s.groups == nil {
		s.groups = map[*Group]setAside{}
	}
	s.left, s.groups[g] = s.left-workers*each, setAside{s.groups[g].workers + workers, s.groups[g].money + workers*each}
}

// passed is the money that a group passes on to its next job. Once the jobs ahead
// fill its largest fleet, a later job gets the same machines, not further ones.
func (s *purse) passed(g *Group, most float64) float64 {
	if s.groups[g].workers < most {
		return 0
	}
	return s.groups[g].money
}
