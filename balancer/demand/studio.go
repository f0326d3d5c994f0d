package demand

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
)

const (
	// So many shifts of a class are played one by one, within so long. After them
	// its workers count by the share of the time for which they work.
	exactShifts  = 3
	shiftHorizon = 10 * 24 * time.Hour
	// overtime is how long a worker is counted on that is online outside its hours.
	overtime = Hour
)

// studio sorts the studio's workers into pools.
type studio struct {
	crews   []crew
	byGroup map[string][]*crew // in lower case, and balancer.AnyGroup
	classes []*class
}

type crew struct {
	*estimate.Crew
	// takes names the classes of jobs that it can run, as a hash.
	takes   uint64
	classes int
	pool    *pool
}

// pool is the crews that take the same jobs and keep the same hours. However
// many kinds of machine a studio has, its jobs tell only a few apart.
type pool struct {
	crews   []*crew
	shifts  []int // indices in Work.Pools
	workers float64
	idle    float64 // workers that no job has been promised yet
	beside  bool    // tasks are queued that it should take
}

func (c *crew) size() balancer.Resources {
	s := c.Hardware.Size
	return balancer.Resources{CPUs: s.CPUs * c.Share, MemoryGB: s.MemoryGB * c.Share, GPUs: s.GPUs * c.Share, DiskGB: s.DiskGB * c.Share}
}

func (s *studio) index(crews []*estimate.Crew) {
	s.crews, s.byGroup = make([]crew, len(crews)), map[string][]*crew{}
	for n, c := range crews {
		s.crews[n].Crew = c
		groups := c.Groups
		if slices.Contains(groups, balancer.AnyGroup) {
			groups = []string{balancer.AnyGroup}
		}
		for _, g := range groups {
			s.byGroup[strings.ToLower(g)] = append(s.byGroup[strings.ToLower(g)], &s.crews[n])
		}
	}
}

// enlist finds the crews that can run a class of jobs.
func (s *studio) enlist(c *class) {
	s.classes = append(s.classes, c)
	for _, group := range []string{c.known.Name, balancer.AnyGroup} {
		for _, crew := range s.byGroup[group] {
			// A worker of which the farm gives no size at all may have a GPU too.
			size := crew.Hardware.Size
			if (size == balancer.Resources{} || size.Holds(c.example.Needs)) && (crew.Pools == nil || inPool(c.example, crew.Pools)) {
				c.crews = append(c.crews, crew)
				crew.takes, crew.classes = crew.takes*1099511628211+uint64(len(s.classes)), crew.classes+1
			}
		}
	}
}

// readStudio makes the pools, once every class is known.
func (w *Work) readStudio() {
	type key struct {
		takes uint64
		hours *catalog.StudioClass
	}
	byKey := map[key]*pool{}
	var pools []*pool
	for n := range w.studio.crews {
		c := &w.studio.crews[n]
		k := key{takes: c.takes}
		if c.Class != nil && c.Class.Hours != nil {
			k.hours = c.Class
		}
		if byKey[k] == nil {
			byKey[k] = &pool{}
			pools = append(pools, byKey[k])
		}
		c.pool = byKey[k]
		c.pool.crews = append(c.pool.crews, c)
	}
	for _, p := range pools {
		w.fill(p)
	}
	for _, c := range w.studio.classes {
		c.connect()
	}
	for _, g := range w.Groups {
		online := func(c *crew) bool { return c.pool.workers > 0 }
		g.HasStudio = slices.ContainsFunc(w.studio.byGroup[g.Known.Name], online) || slices.ContainsFunc(w.studio.byGroup[balancer.AnyGroup], online)
	}
}

// fill gives a pool its workers, now and in the shifts to come.
func (w *Work) fill(p *pool) {
	present, expected := playout.Pool{Until: playout.Never}, 0.0
	for _, c := range p.crews {
		expected += c.Expected
		for _, worker := range c.Online {
			if !w.Estimates.Takes(worker) {
				continue
			}
			if p.workers++; worker.State == balancer.WorkerIdle {
				p.idle++
			} else {
				_, free := w.taskOf(worker, c.Hardware)
				present.Add(free, 1)
			}
		}
	}
	present.Add(0, p.idle)
	add := func(pool playout.Pool) { p.shifts, w.Pools = append(p.shifts, len(w.Pools)), append(w.Pools, pool) }
	class := p.crews[0].Class
	if class == nil || class.Hours == nil {
		add(present)
		return
	}
	now := w.Now.Std()
	spans := class.Hours.Spans(now, now.Add(shiftHorizon))
	present.Until, present.Overtime = overtime, len(spans) == 0 || spans[0].From.After(now)
	if !present.Overtime {
		present.Until, spans = spans[0].To.Sub(now).Seconds(), spans[1:]
	} else if len(spans) > 0 {
		present.Until = min(overtime, spans[0].From.Sub(now).Seconds())
	}
	add(present)
	var rest time.Duration
	for n, span := range spans {
		if n < exactShifts {
			shift := playout.Pool{Until: span.To.Sub(now).Seconds(), Shift: true}
			shift.Add(span.From.Sub(now).Seconds(), expected)
			add(shift)
		} else {
			rest += span.To.Sub(span.From)
		}
	}
	if rest > 0 {
		from, later := spans[exactShifts-1].To, playout.Pool{Until: playout.Never}
		later.Add(spans[exactShifts].From.Sub(now).Seconds(), expected*rest.Seconds()/spans[len(spans)-1].To.Sub(from).Seconds())
		add(later)
	}
}

// connect gives a class its access to the pools of its crews.
func (c *class) connect() {
	for _, crew := range c.crews {
		if !slices.Contains(c.pools, crew.pool) {
			c.pools = append(c.pools, crew.pool)
		}
	}
	// Specialists first, so that the others are left for other jobs.
	slices.SortStableFunc(c.pools, func(a, b *pool) int { return cmp.Compare(a.crews[0].classes, b.crews[0].classes) })
	later := 0.0
	for _, p := range c.pools {
		var workers, speed, slots float64
		for _, crew := range p.crews {
			n := max(crew.Expected, 1e-9)
			workers, speed = workers+n, speed+n*c.known.Speed(crew.Hardware)
			slots += n * tasksOn(c.example, crew.size().Or(c.size)) / c.each(c.example)
		}
		for _, shift := range p.shifts {
			c.access = append(c.access, playout.Access{Pool: shift, Speed: speed / workers, Slots: slots / workers})
		}
		c.workers, c.speed = c.workers+p.workers, c.speed+p.workers*speed*slots/workers/workers
		if len(p.shifts) > 1 && workers > 0.5 {
			later += speed * slots / workers
		}
	}
	if c.speed == 0 {
		c.speed = later / 2 // it has only shifts that are yet to come
	}
}

// takeIdle promises up to so many idle workers of the studio to a class's loads.
func (c *class) takeIdle(loads float64) (taken float64) {
	for _, p := range c.pools {
		n := min(p.idle, loads-taken)
		p.idle, taken, p.beside = p.idle-n, taken+n, p.beside || loads > 0
	}
	return taken
}

func (s *studio) idlers() (names []string) {
	for _, c := range s.crews {
		for n := 0; c.pool.beside && n < len(c.Online); n++ {
			if w := c.Online[n]; w.State == balancer.WorkerIdle && !w.Draining {
				names = append(names, w.Name)
			}
		}
	}
	return names
}

// unknownTask is how long a worker is taken to stay on a job that the farm does not name.
const unknownTask = 600

// taskOf returns a busy worker's job, or nil, and when it comes free. It does not
// ask which of the job's tasks is this worker's: over all the job's workers, the
// answers are spread as the tasks are.
func (w *Work) taskOf(worker *balancer.Worker, h *estimate.Hardware) (*Job, float64) {
	n := w.Estimates.Index(worker.Job)
	if n < 0 {
		return nil, unknownTask
	}
	j := w.Jobs[n]
	running, speed := j.Time.Running, w.Estimates.Jobs[n].Group.Speed(h)
	if running == nil {
		return j, j.Time.Mean / speed / 2
	}
	// Multiples of the golden ratio spread evenly, however few of them are taken.
	_, share := math.Modf(0.5 + j.dealt*math.Phi)
	j.dealt++
	all := float64(running.Hung)
	for _, c := range running.Cohorts {
		all += c.Tasks
	}
	share *= all
	for _, c := range running.Cohorts {
		if share -= c.Tasks; share < 0 {
			return j, c.Left / speed
		}
	}
	return j, running.Oldest // it hangs, and nothing says that it ends sooner
}
