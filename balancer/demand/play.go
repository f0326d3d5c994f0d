package demand

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/render-balancer/balancer/balancer/playout"
)

// Outcome is how a job goes when the whole farm is played forward.
type Outcome struct {
	Release     float64 // when it could start
	First, Last float64 // when its first and last loads start
	Finish      float64
	// Short is the loads that have not started by the job's latest start. The play
	// takes it that machines are rented for them in time.
	Short float64
	// Foreign is the work of other queues that the studio does ahead of it.
	Foreign float64
	// OnStudio and OnRented are the worker-seconds that it takes there.
	OnStudio, OnRented float64
	// Excess is the work, up to and including its own, that the caps leave no machines for in time.
	Excess float64
}

// play is one run through the whole farm.
type play struct {
	*Work
	playout.Player
	outcomes []Outcome
	rented   map[*Queue]playout.Access
	access   []playout.Access

	inputsLeft []int32
	dependants map[*Job][]*Job
	reached    []bool // by job: the farm's order has come to it
	// waiting holds the jobs that have been reached and are released later. They
	// are kept apart by what they compete for, so that each is quickly found again.
	waiting map[*pool]*releases
	lanes   []*releases
	ending  bool // every job has been reached
	given   map[*Queue]*Rented
	short   map[*Group]float64 // the work that is yet to be rented for
	own     map[*Queue]float64 // the studio's work on each queue
}

// Play plays every job in the farm's order, on the studio's workers and on the
// given rented ones. It returns the outcomes by Job.Place.
//
// A job that waits is played once its inputs have been, and interrupts whichever
// job holds its workers at that time.
func (w *Work) Play(rented map[*Queue]*Rented) []Outcome {
	p := &play{
		Work: w, outcomes: make([]Outcome, len(w.Jobs)), rented: map[*Queue]playout.Access{},
		inputsLeft: make([]int32, len(w.Jobs)), dependants: map[*Job][]*Job{}, reached: make([]bool, len(w.Jobs)),
		waiting: map[*pool]*releases{}, own: map[*Queue]float64{}, given: rented, short: map[*Group]float64{},
	}
	p.Player.Pools = make([]playout.Pool, len(w.Pools), len(w.Pools)+len(rented))
	for n := range w.Pools {
		p.Player.Pools[n].Set(&w.Pools[n], 1)
	}
	for q, r := range rented {
		p.rented[q] = playout.Access{Pool: len(p.Player.Pools), Speed: r.Speed, Slots: r.Slots}
		p.Player.Pools = append(p.Player.Pools, playout.Pool{})
		p.Player.Pools[len(p.Player.Pools)-1].Set(&r.Pool, 1)
	}
	for _, l := range w.limits.all {
		l.busyUntil = 0
	}
	for _, j := range w.Order {
		p.outcomes[j.Place] = Outcome{First: playout.Never, Last: playout.Never, Finish: playout.Never}
		p.inputsLeft[j.Place] = int32(len(j.Inputs))
		for _, input := range j.Inputs {
			p.dependants[input] = append(p.dependants[input], j)
		}
	}
	for _, j := range w.Order {
		if p.reached[j.Place] = true; j.Loads > 0 || len(j.Inputs) == 0 {
			p.run(j, true)
		} else if p.inputsLeft[j.Place] == 0 {
			p.wait(j)
		}
	}
	rest := p.queue(nil)
	for _, lane := range p.lanes {
		*rest = append(*rest, *lane...)
	}
	clear(p.waiting)
	p.waiting[nil], p.ending = rest, true
	for heap.Init(rest); len(*rest) > 0; {
		p.run(heap.Pop(rest).(release).job, false)
	}
	return p.outcomes
}

// lane is the pool that a job waits for: the largest of the studio's that can run it.
func (j *Job) lane() *pool {
	if len(j.class.pools) == 0 {
		return nil
	}
	return slices.MaxFunc(j.class.pools, func(a, b *pool) int { return cmp.Compare(a.workers, b.workers) })
}

// nextReleases is the lane, among those that a job takes workers from, whose first job is
// released soonest, if that is before some time.
//
// Other lanes must wait for a job that moves their pool's clock on. A job for the few
// large machines may be hours ahead of the rest, and a job that interrupted it there
// would skip those hours on all the workers that it took.
func (p *play) nextReleases(j *Job, before float64) (soonest *releases) {
	for _, pool := range j.class.pools {
		if lane := p.waiting[pool]; lane != nil && len(*lane) > 0 && (*lane)[0].at < before {
			soonest, before = lane, (*lane)[0].at
		}
	}
	return soonest
}

func (p *play) queue(lane *pool) *releases {
	if p.waiting[lane] == nil {
		p.waiting[lane] = new(releases)
		if lane != nil {
			p.lanes = append(p.lanes, p.waiting[lane])
		}
	}
	return p.waiting[lane]
}

func (p *play) wait(j *Job) {
	lane := j.lane()
	if p.ending {
		lane = nil
	}
	heap.Push(p.queue(lane), release{p.outcomes[j.Place].Release, j})
}

// run plays one job, and the waiting jobs that are released while it starts its loads.
func (p *play) run(j *Job, yields bool) {
	out := &p.outcomes[j.Place]
	run := playout.Run{Loads: j.Loads + j.Later, Seconds: j.Seconds, Release: out.Release, Width: j.Width}
	if j.Loads > 0 {
		run.Release = 0
	}
	stop, speed := playout.Never, 1.0
	if q := j.Queue; q != nil {
		stop, speed = max(q.Boot, run.Release), q.Sources()[0].Speed
		if j.class.speed > 0 { // no launch pays for loads that the studio starts a moment later
			stop += min(q.Boot, 3*j.Seconds)
		}
		stop = max(stop, j.Start)
		work, _ := p.used(j.Studio())
		out.Foreign = max(0, work-p.own[q])
		if p.given != nil && j.Capped() {
			stop, run.Width = playout.Never, min(run.Width, max(1, j.class.workers+j.Rented+j.Room))
		}
	}
	for run.Loads > 0 && run.Release < playout.Never {
		var next *releases
		if yields {
			next = p.nextReleases(j, stop)
		}
		if run.Stop = stop; next != nil {
			run.Stop = (*next)[0].at
		}
		part := p.part(j, run, yields || p.ending)
		if run.Loads = part.Left; part.Workers > 0 {
			out.First, out.Last, speed = min(out.First, part.First), part.Last, part.Speed
		}
		if next == nil || run.Loads == 0 {
			break
		}
		p.run(heap.Pop(next).(release).job, false)
	}
	p.conclude(j, run.Loads, stop, speed)
}

// part plays a run on a job's pools. A job that interrupts another keeps to the
// studio: its rented pool is still at an earlier time, which it must not skip.
func (p *play) part(j *Job, run playout.Run, rents bool) playout.Outcome {
	p.access = append(p.access[:0], j.Studio()...)
	rented, has := p.rented[j.Queue]
	if has && rents {
		p.access = append(p.access, rented)
	}
	ours := p.access[len(j.Studio()):]
	workBefore, studioBefore := p.used(j.Studio())
	_, oursBefore := p.used(ours)
	played := p.Player.Play(run, p.access)
	work, studio := p.used(j.Studio())
	_, onOurs := p.used(ours)
	out := &p.outcomes[j.Place]
	if out.OnStudio, out.OnRented = out.OnStudio+studio-studioBefore, out.OnRented+onOurs-oursBefore; work > workBefore {
		p.own[j.Queue] += work - workBefore
	}
	return played
}

// used is what some pools have done so far, as work and as worker-seconds.
func (p *play) used(access []playout.Access) (work, seconds float64) {
	for _, a := range access {
		used := p.Player.Pools[a.Pool].Used
		work, seconds = work+used*a.Speed*a.Slots, seconds+used
	}
	return work, seconds
}

// conclude works out when a job ends, and lets those that wait for it go on.
func (p *play) conclude(j *Job, left, stop, speed float64) {
	out := &p.outcomes[j.Place]
	switch pace := j.Pace(); {
	case left > 0 && j.Queue != nil && out.Release < playout.Never && (p.given == nil || p.given[j.Queue].Spare > 0 || stop < playout.Never):
		// Machines will be rented: in time for its due time, and no later than is worth their boots.
		if out.Short, out.Last = left, stop; j.class.speed == 0 && (stop == playout.Never || j.Loads == 0) {
			out.Last = min(stop, max(out.Release, j.Queue.Boot)+max(0, left*j.Seconds/pace-j.Seconds))
		}
		if r := p.given[j.Queue]; r != nil && stop < playout.Never {
			// Beyond what the caps leave, it goes on at the pace of the largest fleet.
			p.short[j.Group] += left * j.Seconds
			out.Excess = max(0, p.short[j.Group]-r.Spare*(stop-j.Queue.Boot+j.Seconds/2))
			if out.Excess > 0 {
				out.Last = stop + out.Excess/(r.Spare+r.Count*r.Speed*r.Slots+j.class.speed)
			}
		}
		if out.First = min(out.First, out.Last); j.Width < playout.Never {
			out.First = min(out.First, max(out.Release, j.Queue.Boot)) // so few machines are rented early
		}
	case left > 0 || j.waits && len(j.Inputs) == 0:
		out.Short, out.Last = left, playout.Never
	}
	if j.Loads+j.Later > 0 || j.waits {
		if j.Width < playout.Never {
			out.Last = max(out.Last, min(out.First, out.Last)+j.firstToLast(j.Width)/speed)
		}
		// Jobs that share licences take turns with them, whatever machines there are.
		for _, l := range j.limits {
			if l.Known && l.free < playout.Never && out.Last < playout.Never {
				l.busyUntil += j.Work() / speed * l.per(j) / max(l.usable(), 1)
				out.Last = max(out.Last, l.busyUntil-j.Seconds/speed)
			}
		}
		// The last of several tasks to end is a slow one.
		out.Finish = max(out.Last, out.Release) + j.Seconds*(1+j.Time.Spread*min(1.5, (j.Loads+j.Later-1)/4))/speed
	} else {
		out.Finish = 0
	}
	out.Finish = max(out.Finish, j.Time.End())
	for _, next := range p.dependants[j] {
		its := &p.outcomes[next.Place]
		its.Release = max(its.Release, out.Finish)
		if p.inputsLeft[next.Place]--; p.inputsLeft[next.Place] == 0 && p.reached[next.Place] && next.Loads == 0 {
			p.wait(next)
		}
	}
}

type release struct {
	at  float64
	job *Job
}

// releases is a heap of jobs, the first to be released on top.
type releases []release

func (r releases) Len() int      { return len(r) }
func (r releases) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r releases) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(r[i].at, r[j].at), r[i].job.Index-r[j].job.Index) < 0
}
func (r *releases) Push(x any) { *r = append(*r, x.(release)) }

func (r *releases) Pop() any {
	last := (*r)[len(*r)-1]
	*r = slices.Delete(*r, len(*r)-1, len(*r))
	return last
}

// Unused is the work that the studio could do for a queue until some time, beyond
// that of the jobs which are due by then.
func (w *Work) Unused(q *Queue, until float64) (work float64) {
	work = w.studioWork(q.Head, until)
	for _, j := range w.Order {
		if j.Start < until+12*Hour && len(j.class.pools) > 0 {
			work -= (j.Loads + j.Later - j.Alone.Short) * j.Seconds
		}
	}
	return max(work, 0)
}
