// Package demand turns a farm's jobs into queues of work that machines could be
// rented for: when each job is due, what its wait is worth, which machines can
// run it, and the limits and bounds on it. It takes values and changes nothing.
// Times are seconds from now, and money per time is dollars a second.
package demand

import (
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Hour is an hour in seconds.
const Hour = 3600.0

// Work is a farm's demand, beside what there is to meet it.
type Work struct {
	*fleet.View
	Estimates *estimate.Estimates
	// Caps are the view's, with the daily and monthly budgets.
	Caps  *catalog.Caps
	Cycle float64 // the time between two decisions
	// Budgets are the daily and then the monthly budget, as far as they are configured.
	Budgets []*Budget
	// Renews says that they will have more money while there is still work to do.
	Renews bool
	// Cover is the money that the first of them has yet to bring, as a multiple of
	// what due times need after it has started again. It is Never if they need nothing.
	Cover float64

	Jobs   []*Job // as in the snapshot
	Order  []*Job // those with tasks left, in the order in which the farm serves them
	Groups []*Group
	// Serving is how many Machines the groups have in all, and MachinesOf the same by offer.
	Serving    int
	MachinesOf []int
	// Pools are the studio's workers, with a pool for each shift.
	Pools []playout.Pool
	// Idlers are the studio's workers that idle beside tasks which they should take.
	Idlers []string

	money    *ledger.Balances
	upstream []*Job            // see dependantsFirst
	position []int             // by offer: its place among its group's offers
	taken    *catalog.Capacity // made on demand
	classes  map[classKey]*class
	studio   studio
	limits   limits
	batches  bool                // some job is in one
	onJob    map[*Job][]*Machine // made on demand
}

// Group is a configured group, with its work and its machines.
type Group struct {
	*catalog.Group
	Known *estimate.Group
	// Queues hold the jobs that may rent. Those that fewer offers can run come first.
	Queues []*Queue
	Jobs   []*Job // all with tasks left, in the farm's order
	// Machines count as its supply. Those that are on their way out do not.
	Machines []*Machine
	Tasks    int // runnable
	// HasStudio says that a worker of the studio is online for it.
	HasStudio bool
	// StudioSpeed is that of the job which the most workers can run.
	StudioSpeed float64

	queues map[string]*Queue // by Queue.fits
	next   []*Job            // for each set of offers, the first job that has a task for a free worker
	pooled []*Job            // those of Jobs that name pools
}

// Next is the job whose task a free worker of an offer would take, whether it may rent or not, or nil.
func (g *Group) Next(o *catalog.Offer) *Job {
	for _, j := range g.next {
		if j.Fits(o) {
			return j
		}
	}
	return nil
}

// Job is a farm's job as the planner sees it.
type Job struct {
	*balancer.Job
	Terms
	Index int // in Work.Jobs
	Place int // in Work.Order; beyond it for a job with no tasks left
	// Turn is its place in its group's Jobs, and TasksAhead the queued tasks before it there.
	Turn, TasksAhead int
	Group            *Group // nil if it is not configured
	Queue            *Queue // nil if nothing may be rented for it
	Time             estimate.Task

	// A load is the tasks that one worker runs at once.
	Each    float64 // tasks in a load
	Loads   float64 // that could start now
	Later   float64 // loads that wait for Inputs
	Seconds float64 // of one load at speed 1, with its share of scene loads
	Inputs  []*Job

	Width   float64 // the most workers that the farm lets it have at once
	Workers float64 // that are on it
	Rented  float64 // our workers that are on it
	// Room is how many more workers could be rented for it, and Bound is what
	// keeps that below its loads. For a job that waits, it holds once it can run.
	Room   float64
	Bound  Bound
	ToIdle float64 // loads that the studio's idle workers will take

	Release float64 // when its waiting tasks can start, if its inputs have no queued task; else Never
	Worth   float64 // of a second of its delay, with the jobs that wait for it
	due     float64 // the first due time among its own and those of the jobs that wait for it
	Need    float64 // when it must be done, for its own due time or that of a job that waits for it
	Start   float64 // when its last task must start, also for the jobs behind it
	Doubt   float64 // the standard error of its group's work, up to and including its own
	Missed  bool    // no fleet that the caps allow would have it done by Need

	// HurriedBy is the job behind it that must get machines before its own Start, if there is one.
	HurriedBy *Job
	// Alone is how it goes if nothing more is rented.
	Alone *Outcome

	class  *class
	limits []*Limit
	Ahead  float64 // the work of its group that can start before it
	held   float64 // the workers that the farm shows on it
	dealt  float64 // workers that have been given one of its running tasks
	doomed float64 // tasks that will be lost with a spot machine

	ceiling       float64 // what is left of it, or Never
	queued        int32
	waits, onHold bool // it has waiting tasks; the farm or a rule keeps it from renting
}

// Work is the time of all its loads that have yet to start, at speed 1.
func (j *Job) Work() float64 { return (j.Loads + j.Later) * j.Seconds }

// firstToLast is the time from the start of its first load to that of its last, on so many workers of speed 1.
func (j *Job) firstToLast(workers float64) float64 { return max(0, j.Work()/workers-j.Seconds) }

// Studio is the pools of the studio's workers that can run it.
func (j *Job) Studio() []playout.Access { return j.class.access }

// StudioSpeed is the speed of all the studio's workers that can run it. It is 0 only if none ever will.
func (j *Job) StudioSpeed() float64 { return j.class.speed }

// Fits reports whether a worker of an offer would take the job, whether it may rent or not.
func (j *Job) Fits(o *catalog.Offer) bool { return j.class.queue != nil && j.class.queue.Has(o) }

// Read works out the demand. While the farm is unknown there are machines and caps, but no jobs.
func Read(v *fleet.View, money *ledger.Balances, known *estimate.Estimates) *Work {
	w := &Work{
		View: v, Estimates: known, Caps: v.Caps.Clone(), Cycle: v.Catalog.Rules.Interval.Seconds(),
		money: money, position: make([]int, len(v.Catalog.Offers)), MachinesOf: make([]int, len(v.Catalog.Offers)), classes: map[classKey]*class{},
	}
	for _, g := range v.Catalog.Groups {
		w.Groups = append(w.Groups, &Group{Group: g, Known: known.Group(g.Name)})
		for n, o := range g.Offers {
			w.position[o.Index] = n
		}
	}
	if v.Farm != nil {
		w.readLimits()
		w.readJobs()
	}
	w.readMachines()
	if v.Farm != nil {
		w.readStudio()
		w.countLicences()
		w.link()
		w.passDueTimes()
		w.bound()
	}
	w.readBudgets()
	w.setAside()
	w.closeQueues()
	w.schedule()
	w.measureCover()
	return w
}

// highestPriority is the highest that a farm is believed.
const highestPriority = 1e9

// Priority is a job's priority as a number from 0 up, whatever the farm said.
func Priority(j *balancer.Job) float64 {
	if j.Priority > 0 {
		return min(j.Priority, highestPriority)
	}
	return 0 // NaN too
}

// inFarmOrder returns the places of the snapshot's jobs in the order in which the farm
// serves them, and how many have tasks left. Those that have none come last.
func inFarmOrder(jobs []balancer.Job) (places []int, unfinished int) {
	// A counting sort, since a farm has few priorities.
	rank := func(j *balancer.Job) float64 {
		if j.HasTasks() {
			return Priority(j)
		}
		return -1
	}
	var ranks []float64
	numbers, places := map[float64]int{}, make([]int, len(jobs))
	var next []int // by the number of a rank: first how many have it, then its next place
	for n := range jobs {
		r := rank(&jobs[n])
		number, known := numbers[r]
		if !known {
			number, numbers[r], ranks, next = len(ranks), len(ranks), append(ranks, r), append(next, 0)
		}
		places[n], next[number] = number, next[number]+1
	}
	slices.Sort(ranks)
	place := 0
	for _, r := range slices.Backward(ranks) {
		if next[numbers[r]], place = place, place+next[numbers[r]]; r >= 0 {
			unfinished = place
		}
	}
	for n, number := range places {
		places[n], next[number] = next[number], next[number]+1
	}
	return places, unfinished
}

// newJobs allocates in blocks. One block of many megabytes would rarely fit into
// the memory that the last cycle has left, and new memory is slow to get.
func newJobs(count int) []*Job {
	jobs := make([]*Job, 0, count)
	for len(jobs) < count {
		block := make([]Job, min(count-len(jobs), 1024))
		for n := range block {
			jobs = append(jobs, &block[n])
		}
	}
	return jobs
}

func (w *Work) readJobs() {
	// Most passes go in the farm's order, so the jobs lie in memory in that order. The
	// snapshot does not, and is slow to read in it, so this pass takes what they all need.
	places, unfinished := inFarmOrder(w.Farm.Jobs)
	jobs, terms := newJobs(len(places)), NewTermsReader(w.Catalog, w.State, w.Now.Std())
	w.Jobs, w.Order = make([]*Job, len(jobs)), jobs[:unfinished:unfinished]
	w.studio.index(w.Estimates.Crews)
	unplayed := &Outcome{}
	for n, place := range places {
		j := jobs[place]
		w.Jobs[n], j.Job, j.Index, j.Place = j, &w.Farm.Jobs[n], n, place
		j.Release, j.due, j.Need, j.Start, j.Alone = playout.Never, playout.Never, playout.Never, playout.Never, unplayed
		known := w.Estimates.Jobs[n].Group
		if known.Config != nil {
			j.Group = w.Groups[known.Config.Index]
		}
		j.Terms, j.Time, j.class = terms.Of(j.Job, known.Config), w.Estimates.Task(n), w.classOf(j, known)
		j.Each, j.Width, j.ceiling = j.class.each(j.Job), playout.Never, playout.Never
		j.waits, j.onHold, w.batches = j.Waiting > 0, j.Hold != "" || j.NeverRents, w.batches || j.Batch != ""
		if j.MachineLimit > 0 {
			j.Width = estimate.Count(j.MachineLimit)
		}
		if b, has := w.money.Job(j.Job); has {
			j.ceiling = b.Left()
		}
		if j.queued = int32(estimate.Count(j.Queued)); place < unfinished {
			j.limits = w.limits.of(j)
		}
		j.Loads = j.loads(estimate.Count(j.Queued))
		if j.held = math.Ceil(estimate.Count(j.Running) / max(1, estimate.Count(j.Concurrent))); j.Packs {
			j.held = min(j.held, 1)
		}
		j.held = max(j.held, float64(w.Estimates.Jobs[n].Workers))
	}
	for _, j := range w.Order {
		if j.Group != nil {
			j.Turn, j.TasksAhead = len(j.Group.Jobs), j.Group.Tasks
			j.Group.Jobs, j.Group.Tasks = append(j.Group.Jobs, j), j.Group.Tasks+int(j.queued)
			if len(j.class.example.Pools) > 0 {
				j.Group.pooled = append(j.Group.pooled, j)
			}
		}
	}
}
