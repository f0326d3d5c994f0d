package estimate

import (
	"math"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// trusted describes the errors of a farm's estimates before any has been checked.
var trusted = moments{variance: tuning.StatedSpread * tuning.StatedSpread, count: tuning.StatedJobs}

// statesTime reports whether the farm gives a usable estimate or average for a job's tasks.
func statesTime(j *balancer.Job) bool { return j.TaskSeconds > 0 && usable(j.TaskSeconds) }

// statedError is how far a job's mean task time lay above the farm's estimate, as a logarithm.
func statedError(s *sample) (value, weight float64) {
	if s.Stated == 0 {
		return 0, 0
	}
	return s.Level + s.Spread*s.Spread/2 - s.Stated, 1
}

// believe takes in the farm's estimate of the level, given the errors of its earlier ones.
// At first it holds as it stands. Later their mean error is added, and the more they have
// scattered, the more the result leans toward the group's usual job.
//
// For example, a submitter may state each frame's timeout, which is three times what it takes.
func (t *Task) believe(level float64, errors moments) {
	checked := 1 - trusted.count/errors.count
	gain := 1 - checked*errors.variance/(errors.variance+t.Doubt*t.Doubt)
	t.Level, t.Doubt = t.Level+gain*(level+errors.mean-t.Level), math.Sqrt(gain*errors.variance)
	t.Shared, t.Basis = t.Doubt/math.Sqrt(errors.count), Stated
}
