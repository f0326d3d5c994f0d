package demand

import "github.com/render-balancer/balancer/balancer/playout"

// outlay is roughly how much of a group's work will be rented for. The bounds on money
// need that before anything is planned: a show with $700 left is in no trouble over
// $3,000 of work, if the studio does nine tenths of it.
type outlay struct {
	rented []float64          // by Job.Place: the rented part of the work up to and including its own
	fleet  map[*Group]float64 // the workers that this takes, or those that exist if they are more
}

func (w *Work) roughOutlay() outlay {
	o := outlay{make([]float64, len(w.Jobs)), map[*Group]float64{}}
	for _, g := range w.Groups {
		var widest *Job // the job so far that the most of the studio can run
		var work, lacking, paced, rushed, have float64
		for _, j := range g.Jobs {
			if widest == nil || j.class.speed > widest.class.speed {
				widest = j
			}
			if work += j.Work(); j.due < playout.Never && j.due > 0 && j.WaitCost == 0 && j.class.speed > 0 {
				lacking = max(lacking, work-w.studioWork(widest, j.due))
				o.rented[j.Place], paced = lacking/max(work, 1), max(paced, min(lacking/j.due, work/j.Seconds))
			} else if o.rented[j.Place] = 1; j.WaitCost > 0 || j.due < playout.Never {
				// Somebody waits for it, so each of its tasks may get a machine.
				lacking, rushed = lacking+j.Work(), rushed+j.Loads
			}
		}
		for _, m := range g.Machines {
			have += m.Workers
		}
		o.fleet[g] = max(have, paced+rushed)
	}
	return o
}

// studioWork is the work that the studio's workers for a job can do until some time.
func (w *Work) studioWork(j *Job, until float64) (work float64) {
	for _, a := range j.Studio() {
		pool := &w.Pools[a.Pool]
		work += pool.FreeBy(min(until, pool.Until)) * min(until, pool.Until) * a.Speed * a.Slots
	}
	return work
}
