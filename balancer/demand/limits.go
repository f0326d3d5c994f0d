package demand

import (
	"math"
	"slices"
	"strings"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Limit is a pool of licences.
type Limit struct {
	balancer.Limit
	Known   bool    // the farm or the configuration says how many there are
	Reserve float64 // still to be kept for the studio
	Owned   float64
	Price   float64 // of each one in use beyond those owned

	counted bool    // the farm says how many are in use
	ours    float64 // of those in use
	held    float64 // by the farm's running tasks
	free    float64
	// claimed is what the jobs of each group could use of the free ones.
	claimed map[*Group]float64
	// busyUntil is when the work that has been played lets go of it.
	busyUntil float64
}

// limits holds the pools by name, without regard to case.
type limits struct {
	byName map[string]*Limit
	all    []*Limit
	lists  []*Limit // the lists of all jobs, end to end
}

func (ls *limits) get(name string) *Limit {
	l := ls.byName[name]
	if l == nil {
		if l = ls.byName[strings.ToLower(name)]; l == nil {
			l = &Limit{Limit: balancer.Limit{Name: name}}
			ls.all = append(ls.all, l)
		}
		ls.byName[name], ls.byName[strings.ToLower(name)] = l, l
	}
	return l
}

// of returns the pools that a job draws on.
func (ls *limits) of(j *Job) []*Limit {
	from := len(ls.lists)
	add := func(names []string) {
		for _, name := range names {
			if l := ls.get(name); name != "" && !slices.Contains(ls.lists[from:], l) {
				ls.lists = append(ls.lists, l)
			}
		}
	}
	if add(j.Limits); j.Group != nil {
		add(j.Group.Limits)
	}
	return slices.Clip(ls.lists[from:])
}

// readLimits joins the farm's limits with the configuration's.
func (w *Work) readLimits() {
	ls := &w.limits
	ls.byName = make(map[string]*Limit, len(w.Farm.Limits))
	for _, said := range w.Farm.Limits {
		*ls.get(said.Name) = Limit{Limit: said, Known: true, counted: said.InUse > 0}
	}
	for name, rule := range w.Catalog.Rules.Limits {
		l := ls.get(name)
		l.PerTask, l.Reserve, l.Owned, l.Price = l.PerTask || rule.PerTask, float64(rule.Reserve), float64(rule.Owned), rule.CostPerHour/Hour
		if rule.Max != nil {
			l.Max, l.Known = *rule.Max, true
		} else if !l.Known && rule.CostPerHour > 0 {
			l.Max, l.Known = balancer.Unlimited, true // they can be had by the hour
		}
	}
}

// countLicences finds how many are free. Where the farm does not say how many are
// in use, the running tasks do.
func (w *Work) countLicences() {
	for _, j := range w.Order {
		for _, l := range j.limits {
			held := j.holds()
			ours := min(j.Rented, held)
			if l.PerTask && held > 0 {
				held, ours = estimate.Count(j.Running), estimate.Count(j.Running)*ours/held
			}
			l.held, l.ours = l.held+held, l.ours+ours
		}
	}
	for _, l := range w.limits.all {
		if !l.counted {
			l.InUse = int(l.held)
		}
		l.free, l.Reserve = max(0, float64(l.Max-max(l.InUse, 0))), max(0, l.Reserve-max(0, float64(l.InUse)-l.ours))
		if l.Max == balancer.Unlimited {
			l.free = playout.Never
		}
	}
}

// holds is how many workers a job is on, the studio's too.
func (j *Job) holds() float64 { return max(0, j.held-j.doomed) }

// per is how many licences one worker of a job holds.
func (l *Limit) per(j *Job) float64 {
	if l.PerTask {
		return j.Each
	}
	return 1
}

// licensed is how many more of its workers a job's limits allow, and the limit
// that allows the fewest. The reserve is not for rented machines.
func (j *Job) licensed(rented bool) (most float64, tightest *Limit) {
	most = playout.Never
	for _, l := range j.limits {
		free := l.free
		if rented {
			free -= l.Reserve + l.claimed[j.Group]
		}
		if n := math.Ceil(max(0, free)/l.per(j) - 1e-9); n < most {
			most, tightest = n, l
		}
	}
	return most, tightest
}

// claim notes that a group could use the licences of so many workers of a job.
func (j *Job) claim(workers float64) {
	for _, l := range j.limits {
		if workers > 0 && l.free < playout.Never {
			if l.claimed == nil {
				l.claimed = map[*Group]float64{}
			}
			l.claimed[j.Group] += workers * l.per(j)
		}
	}
}

// draw takes the licences of so many workers of a job.
func (j *Job) draw(workers float64, rented bool) {
	for _, l := range j.limits {
		if l.free = max(0, l.free-workers*l.per(j)); !rented {
			l.Reserve = max(0, l.Reserve-workers*l.per(j))
		}
	}
}

// Licence is the price of the licences that one more worker of a job would hold,
// and how many of our workers could have owned ones. That is below 0 where the studio
// alone uses more than it owns.
func (j *Job) Licence() (price, owned float64) {
	owned = playout.Never
	for _, l := range j.limits {
		if l.Price > 0 {
			price, owned = price+l.Price*l.per(j), min(owned, (l.Owned-float64(l.InUse)+l.ours)/l.per(j))
		}
	}
	return price, owned
}

// PaidShare is the share of some workers that pay for a licence, if so many can have owned ones.
func PaidShare(workers, owned float64) float64 { return max(0, 1-max(owned, 0)/max(workers, 1)) }

// ShareLicences lowers each queue's Wanted to the workers that get a licence.
// Until now each group has counted on all the free ones; here the jobs of all
// groups take them in one order of priority.
func (w *Work) ShareLicences() {
	shared := false
	for _, l := range w.limits.all {
		shared, l.claimed = shared || len(l.claimed) > 1, nil
	}
	if !shared {
		return
	}
	left := map[*Queue]float64{}
	for _, g := range w.Groups {
		for _, q := range g.Queues {
			// What a cap keeps a group from using is left for the others.
			left[q] = min(q.Wanted, max(0, q.Top.Workers-q.Rented))
		}
	}
	cut := map[*Queue]bool{}
	for _, j := range w.Order {
		if j.Queue == nil || !j.Queue.Soon(j) {
			continue
		}
		n := min(j.Room, left[j.Queue])
		if free, tightest := j.licensed(true); free < n {
			j.cut(free, Bound{Kind: ByLimit, Limit: tightest})
			n, cut[j.Queue] = free, true
		}
		j.draw(n, true)
		left[j.Queue] -= n
	}
	for q := range cut {
		if left[q] > 0 {
			q.Wanted = min(q.Wanted, max(0, q.Top.Workers-q.Rented)) - left[q]
			q.Room = q.Wanted
		}
	}
}
