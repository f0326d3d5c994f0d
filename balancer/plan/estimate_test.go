package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// teach shows the group some past jobs, with task times that go round a list.
func (s *scene) teach(jobs int, seconds ...float64) {
	for n := range jobs {
		s.now = s.now.Add(3 * time.Hour)
		s.plan(job(fmt.Sprint("past", n), 200, seconds[n%len(seconds)]))
	}
	s.now = s.now.Add(24 * time.Hour)
	s.plan()
}

func TestAScenesLoadIsNotTakenForLongTasks(t *testing.T) {
	launches := func(change func(*balancer.Job)) int {
		s := newScene(t)
		s.teach(20, 10, 20, 40)
		s.rent(12, time.Hour, balancer.WorkerBusy, "a")
		j := balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 200, Running: 12}
		change(&j)
		return s.plan(j).launched
	}
	between(t, "while the first frames have run for 2 minutes", launches(func(j *balancer.Job) { j.Elapsed = times(12, 120) }), 0, 0)
	between(t, "once they have taken 2 minutes", launches(func(j *balancer.Job) {
		j.Completed, j.Finished, j.Elapsed = 12, times(12, 120), times(12, 5)
	}), 0, 0)
	between(t, "when they have run for 15", launches(func(j *balancer.Job) { j.Elapsed = times(12, 900) }), 30, 200)
	between(t, "when the later ones take 2 minutes too", launches(func(j *balancer.Job) {
		j.Completed, j.Finished, j.Elapsed = 120, times(60, 120), times(12, 60)
	}), 5, 30)
}
