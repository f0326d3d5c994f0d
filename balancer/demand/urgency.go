package demand

import (
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// link finds each job's inputs, and when those that only run will be done. A job
// that waits for nothing that the farm shows is no demand: nobody knows when it can run.
func (w *Work) link() {
	for _, j := range w.Order {
		for n := 0; j.waits && n < len(j.After); n++ {
			if i := w.Estimates.Index(j.After[n]); i >= 0 && i != j.Index && w.Jobs[i].HasTasks() {
				j.Inputs = append(j.Inputs, w.Jobs[i])
			}
		}
		if len(j.Inputs) > 0 {
			j.Later, j.Release = j.loads(estimate.Count(j.Waiting)), 0
		}
		for _, input := range j.Inputs {
			if input.Loads > 0 || input.waits {
				j.Release = playout.Never
				break
			}
			j.Release = max(j.Release, input.Time.End())
		}
		// A scene is loaded once on each worker that the job gets.
		workers := min(j.class.workers+j.Rented+math.Sqrt(j.Loads+j.Later), max(j.Loads+j.Later, 1))
		if j.Seconds = j.Time.Mean; j.Time.Basis == estimate.Measured { // an estimate includes it
			j.Seconds += j.Time.Load * max(0, workers-j.holds()) / max(j.Loads+j.Later, 1)
		}
	}
}

// passDueTimes finds the jobs that are due, by themselves or for a job that waits for them.
func (w *Work) passDueTimes() {
	for _, j := range w.Order {
		if !j.DueAt.IsZero() {
			j.Need = j.DueAt.Sub(w.Now.Std()).Seconds()
			j.due = j.Need
		}
	}
	w.upstream = w.dependantsFirst()
	for _, j := range w.upstream {
		for _, input := range j.Inputs {
			if input.due = min(input.due, j.due); j.due < playout.Never {
				input.FeedsDueJob()
			}
		}
	}
}

// schedule passes urgency up: from a job to its inputs, and to the jobs that the
// farm serves before it. Then it plays the farm with nothing more rented.
func (w *Work) schedule() {
	now, due := w.Now.Std(), false
	for _, j := range w.Order {
		j.Worth, due = j.WaitCost/Hour, due || j.due < playout.Never
	}
	for _, g := range w.Groups {
		g.measure()
	}
	if w.batches {
		w.shareBatches()
	}
	for _, j := range w.upstream {
		w.pace(j)
		for _, input := range j.Inputs {
			input.Worth += j.Worth / float64(len(j.Inputs))
			if j.Start < playout.Never {
				input.Need = min(input.Need, j.Start-j.lead())
			}
		}
		j.Start = min(j.Start, j.lastTurn())
	}
	for _, g := range w.Groups {
		g.passUp(now)
	}
	if due || len(w.Pools) > 0 {
		outcomes := w.Play(nil)
		for n, j := range w.Order {
			j.Alone = &outcomes[n]
		}
	}
}

// Doubt adds up the errors of several jobs' work. Those that rest on the same guess
// add up in full; the others partly cancel.
type Doubt struct{ own, shared, drift float64 }

// Add takes in a share of a job's work.
func (d *Doubt) Add(j *Job, share float64) {
	t, work := &j.Time, share*j.Work()
	d.own, d.shared = d.own+work*work*(t.Doubt*t.Doubt-t.Shared*t.Shared), d.shared+work*t.Shared
	// Frames change along a shot, so the rest of a measured job is not sure either.
	d.drift += work * work * tuning.TaskSpread * tuning.TaskSpread / 4
}

// Guessed is the standard error that running the jobs' first tasks will clear up.
func (d *Doubt) Guessed() float64 { return math.Sqrt(max(d.own, 0) + d.shared*d.shared) }

// All is the whole standard error.
func (d *Doubt) All() float64 { return math.Sqrt(max(d.own, 0) + d.shared*d.shared + d.drift) }

// measure adds up the work of a group's jobs, and its error, in the farm's order.
func (g *Group) measure() {
	var work float64
	var doubt Doubt
	for _, j := range g.Jobs {
		if j.Queue != nil {
			doubt.Add(j, 1)
			j.Ahead, work, g.StudioSpeed = work, work+j.Loads*j.Seconds, max(g.StudioSpeed, j.class.speed)
		}
		j.Doubt = doubt.All()
	}
}

// shareBatches gives a batch one delay. It lies on the last of the batch's final
// jobs in each group.
func (w *Work) shareBatches() {
	type part struct {
		batch string
		group *estimate.Group
	}
	last, parts, inner := map[part]*Job{}, map[string]float64{}, map[*Job]bool{}
	for _, j := range w.Order {
		for _, input := range j.Inputs {
			if j.Batch != "" && j.Batch == input.Batch {
				inner[input] = true
			}
		}
	}
	for _, j := range w.Order {
		if j.Batch == "" {
			continue
		}
		if p := (part{j.Batch, j.class.known}); !inner[j] && j.Loads+j.Later > 0 {
			if last[p] == nil {
				parts[j.Batch]++
			}
			last[p] = j
		}
		j.Worth = 0
	}
	for p, j := range last {
		j.Worth = j.WaitCost / Hour / parts[p.batch]
	}
}

// dependantsFirst orders the jobs so that each comes before its inputs. Jobs that
// wait for each other in a circle can never run, and are left out.
func (w *Work) dependantsFirst() []*Job {
	waiters := make([]int32, len(w.Jobs))
	for _, j := range w.Order {
		for _, input := range j.Inputs {
			waiters[input.Place]++
		}
	}
	order := slices.DeleteFunc(slices.Clone(w.Order), func(j *Job) bool { return waiters[j.Place] > 0 })
	for n := 0; n < len(order); n++ {
		for _, input := range order[n].Inputs {
			if waiters[input.Place]--; waiters[input.Place] == 0 {
				order = append(order, input)
			}
		}
	}
	return order
}

// pace finds when a job's last task must start. That leaves time for a slow task
// on a slow machine.
//
// A job that cannot be on time is not allowed to hurry all the jobs ahead of it.
// It goes by a wait cost instead, a high one unless the due time was only finish_by.
func (w *Work) pace(j *Job) {
	if j.Need == playout.Never {
		return
	}
	slowest, boot, care := playout.Never, 0.0, tuning.MostCare
	if q := j.Queue; q != nil {
		slowest, boot = q.Sources()[0].Speed, q.Boot
		if j.class.speed > 0 {
			slowest = q.workerSpeed(j)
		}
		// Time in hand costs what the studio could have done in it. The less that is,
		// beside the cost of being late, the more care is worth taking. A job that few of
		// the studio's workers can run may hurry the work of all the others too.
		inHand := math.Sqrt(j.class.speed*j.Group.StudioSpeed) * q.WorkPrice(j) * j.Time.Mean
		care = max(min(math.Log(tuning.Overdue*max(j.UsualCost, 1)/inHand)*tuning.Care, care), 0)
	}
	// A wild guess will be better long before it matters.
	start, task := j.Need, min(j.Time.Slow(tuning.SlowTask+care)+j.Time.Load, max(3*j.Time.Mean, j.Need/4))
	again := j.Time.Mean + j.Time.Load
	if j.Time.Basis == estimate.Guessed {
		// The guess itself swings while its first tasks run, and each swing would start a rush.
		again = min(task, j.Time.OfItsKind)
	}
	for _, a := range j.Studio() {
		if pool := &w.Pools[a.Pool]; pool.Until >= j.Need && pool.Opens() < j.Need {
			slowest = min(slowest, a.Speed)
		}
	}
	if slowest == playout.Never {
		slowest = 1
	}
	for _, a := range j.Studio() {
		pool := &w.Pools[a.Pool]
		// A task that is cut off at the end of a shift starts again elsewhere. Where that
		// would be too late, the last one must be done before the shift ends.
		if shiftEnds := !pool.Overtime && pool.Opens() < pool.Until; shiftEnds && pool.Until < j.Need && pool.Until+boot+again/slowest > j.Need {
			start = min(start, pool.Until-tuning.BeforeShift*again/a.Speed)
		}
	}
	j.Start = min(start, j.Need-task/slowest) - w.Cycle

	if j.Missed = j.soonest() > j.Need; !j.Missed {
		return
	}
	j.Start, j.Worth = playout.Never, max(j.Worth, j.UsualCost/Hour)
	if !j.FinishBy {
		j.Worth = max(j.Worth, tuning.Overdue*j.UsualCost/Hour)
	}
}

// soonest is when a job could be done at best, on the largest fleet. Most of its tasks have
// ended by the median time, so this errs toward trying.
func (j *Job) soonest() float64 {
	soonest, top := math.Exp(j.Time.Level-j.Time.Doubt)/2, j.class.speed
	if j.Queue != nil {
		top += j.Queue.Top.Fastest
	}
	if j.Loads+j.Later > 0 && top > 0 {
		soonest += max(0, j.Ahead-2*j.Doubt) / top
	}
	if !j.Limited() || j.Time.Basis == estimate.Guessed {
		return soonest
	}
	// At its machine limit, only faster machines would make it any quicker.
	fastest := 1.0
	if j.Queue != nil {
		fastest = max(fastest, j.Queue.workerSpeed(j))
	}
	return max(soonest, j.Work()/j.Width*math.Exp(-j.Time.Doubt)/fastest)
}

// lastTurn is when a job that none of the studio's workers is on must have had its turn, or
// Never. Until then new jobs may go ahead of it, and a cloud may refuse its machines. If its
// tasks are short, the time for a slow one would leave none to boot others.
func (j *Job) lastTurn() float64 {
	if j.Start == playout.Never || j.Queue == nil || j.ToIdle > 0 || j.Workers > j.Rented {
		return playout.Never
	}
	return j.Need - min(tuning.InLineBoots*j.Queue.Boot, j.Need/2)
}

// lead is how long before its last task a job's first must be able to start. Boots
// are allowed for even if the studio can run it, since the studio may be busy then.
func (j *Job) lead() float64 {
	lead := 0.0
	if pace := j.Pace(); pace > 0 {
		lead = j.firstToLast(pace)
	}
	if j.Queue != nil {
		lead += tuning.LeadBoots * j.Queue.Boot
	}
	return lead
}
