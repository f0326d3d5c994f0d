package demand

import (
	"math"
	"slices"
	"strings"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/playout"
)

const (
	// sampleWorkers is what a job gets that is expected to pass its ceiling: enough
	// to measure it, while a person is asked.
	sampleWorkers = 5
	// Stopped jobs block those behind them once their work would pass the bound by
	// this share of it, and by so many dollars.
	blockShare, blockDollars = 0.25, 10
)

// Stop is a bound on money that holds a job back.
type Stop struct {
	ledger.Balance
	Job      *Job
	Workers  float64 // the most rented ones that it may be on
	Expected float64 // what the rest of it would cost on rented machines
	Needs    float64 // the same, with the jobs ahead that draw on the same money
	// Lasts says that the money will not do. Otherwise the job is only slowed, until
	// its tasks have shown their time or the jobs ahead of it are done.
	Lasts  bool
	Blocks int // jobs behind it that rent nothing for its sake

	avoided bool // our workers stay out of its pool, so that others can rent
}

// purse is a balance that several jobs draw on, in the farm's order.
type purse struct {
	ledger.Balance
	left   float64 // after the running tasks, and one more task on each worker so far
	wanted float64 // what the jobs so far would cost
	groups map[*Group]setAside
}

type setAside struct{ workers, money float64 }

type purses struct {
	*Work
	projects map[string]*purse
	reserve  *purse
	running  map[*Job]float64 // what the tasks on our machines will still cost
	blockers map[*Group][]*Stop
}

func (w *Work) newPurses() *purses {
	p := &purses{Work: w, projects: map[string]*purse{}, running: map[*Job]float64{}, blockers: map[*Group][]*Stop{}}
	rules := w.Catalog.Rules
	for _, b := range w.money.Periods {
		if rules.Reserve != nil && (p.reserve == nil || b.Left()-rules.Reserve.Amount < p.reserve.left) {
			b.Code, b.Limit = explain.Reserve, max(0, b.Limit-rules.Reserve.Amount)
			p.reserve = &purse{Balance: b, left: b.Left()}
		}
	}
	if rules.JobCeiling == nil && len(rules.Projects) == 0 && p.reserve == nil {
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
	return p
}

// of returns the purses that a job shares with others. Either may be nil.
func (p *purses) of(j *Job) [2]*purse {
	if len(p.Catalog.Rules.Projects) == 0 && p.reserve == nil {
		return [2]*purse{}
	}
	project, known := p.projects[j.Project]
	if !known {
		lower := strings.ToLower(j.Project)
		if project, known = p.projects[lower]; !known {
			if b, ok := p.money.Project(j.Project); ok {
				project = &purse{Balance: b, left: b.Left()}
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
	bound := func(b ledger.Balance, workers, needs float64) {
		lasts := needs > b.Left()
		if workers < loads && (lasts || workers < most) && (stop == nil || workers < stop.Workers) {
			stop = &Stop{Balance: b, Job: j, Workers: workers, Expected: expected, Needs: needs, Lasts: lasts}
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
			bound(ceiling, workers, least)
		}
	}
	for _, s := range shared {
		if s != nil {
			s.wanted += least
			bound(s.Balance, math.Ceil(max(0, s.left+s.passed(j.Group, most))/each), s.wanted)
		}
	}
	if q.Soon(j) {
		workers := min(loads, j.Rented+j.Room)
		if stop != nil {
			workers = min(workers, stop.Workers)
		}
		for _, s := range shared {
			if s != nil {
				s.setAside(j.Group, min(workers, most-s.groups[j.Group].workers), each)
			}
		}
	}
	if stop != nil && j.Loads > 0 && stop.Needs-stop.Left() > max(blockShare*stop.Limit, blockDollars) && j.Width > stop.Workers {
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

// block remembers the first stopped job of each class. Any later one adds nothing.
func (p *purses) block(stop *Stop) {
	j := stop.Job
	if !slices.ContainsFunc(p.blockers[j.Group], func(s *Stop) bool { return s.Job.class.queue == j.class.queue && slices.Equal(s.Job.Pools, j.Pools) }) {
		p.blockers[j.Group] = append(p.blockers[j.Group], stop)
	}
}

// unblocked returns a job's offers without those whose workers would take a
// stopped job ahead of it, and the last such job. The farm hands out tasks, so
// only the size of a machine or its pools can keep it off that job.
func (p *purses) unblocked(j *Job) (q *Queue, ahead *Stop) {
	q = j.class.queue
	for _, stop := range p.blockers[j.Group] {
		other := stop.Job
		if p.Enrols && len(other.Pools) > 0 && (len(j.Pools) == 0 || !hasName(other.Pools, j.Pools[0])) {
			stop.avoided = true
			continue
		}
		open := q
		if q = p.queueOf(j.Group, func(o *catalog.Offer) bool { return open.Has(o) && !other.Fits(o) }); len(q.Offers) == 0 {
			stop.Blocks++
			return q, stop
		}
	}
	return q, nil
}

// avoid takes their last machines from the stopped jobs whose pools our workers
// must leave. All workers of an offer are in the same pools.
func (p *purses) avoid() {
	for _, g := range p.Groups {
		for _, stop := range p.blockers[g] {
			if j := stop.Job; stop.avoided && j.Queue != nil {
				j.Queue.remove(j)
				j.cut(0, Bound{Kind: ByMoney, Money: stop})
				j.Queue, stop.Workers = nil, 0
			}
		}
	}
}
