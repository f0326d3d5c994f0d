package demand

import (
	"math"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// turn is when the jobs of a queue that have been looked at must get their machines.
type turn struct {
	start float64 // the latest start for the jobs ahead of them
	lead  float64 // the same for the jobs of other queues
	by    *Job    // the job that sets start
}

// passUp makes each job as urgent as those behind it whose machines would take it first.
//
// Jobs for large machines need more than that. Their machines take the smaller jobs
// ahead of them first, so those must have started early enough to leave time for
// all the large work that follows.
//
// A narrow job must get its workers early. But once it has them it holds up nothing, so it
// need only have begun when the jobs behind it must. For example, five jobs with a machine
// limit of 10 run side by side on 100 workers, and none has to end before the next begins.
func (g *Group) passUp(now time.Time) {
	turns := slices.Repeat([]turn{{start: playout.Never, lead: playout.Never}}, len(g.Queues))
	for _, j := range slices.Backward(g.Jobs) {
		if j.Queue == nil || j.Loads+j.Later == 0 {
			continue
		}
		first, by, lasts := j.Start, j, 0.0
		if j.narrow() {
			lasts = j.firstToLast(j.Width)
			first -= j.headStart(lasts, now)
		}
		for n, q := range g.Queues {
			start, behind := turns[n].start, turns[n].by
			if lead := turns[n].lead - q.Boot; q != j.Queue && lead < start {
				start, behind = lead, q.Head
			}
			if start < j.Start && q.Within(j.Queue) && (j.Loads > 0 || j.Release == playout.Never || j.Release < start) {
				j.Start, j.HurriedBy = min(j.Start, start+lasts), behind
				if start < first {
					first, by = start, behind
				}
			}
		}
		own := &turns[slices.Index(g.Queues, j.Queue)]
		if !j.narrow() && j.Start < playout.Never {
			own.lead = min(own.lead, j.Start) - j.Work()/max(j.class.speed+j.Queue.Top.Speed*tuning.LeadTop, 1)
		}
		if first < own.start {
			own.start, own.by = first, by
		}
	}
}

// narrow reports whether a machine limit or licences let it have fewer workers than it has loads.
func (j *Job) narrow() bool { return j.Width < j.Loads+j.Later }

// Limited reports whether its own machine limit is what does that.
func (j *Job) Limited() bool { return j.narrow() && j.Width == float64(j.MachineLimit) }

// headStart is how long before its last load a narrow job must get its workers, if it
// is expected to take so long. All the work ahead of it is hurried by that much, which
// is too dear to do for the doubt in a mere guess. Any other doubt may take half of the time to spare.
func (j *Job) headStart(lasts float64, now time.Time) float64 {
	if j.Time.Basis != estimate.Guessed {
		return lasts + min((lasts+j.Seconds)*math.Expm1(j.Time.Doubt), max(0, j.Start-lasts)/2)
	}
	return min(lasts, tuning.NarrowShare*max(0, j.Start+now.Sub(j.Submitted).Seconds()))
}
