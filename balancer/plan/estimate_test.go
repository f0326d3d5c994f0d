package plan_test

import (
	"fmt"
	"regexp"
	"strings"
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

// taskTime is what a plan says of the task time of the one job that it rents for.
func (r result) taskTime(t *testing.T) time.Duration {
	t.Helper()
	m := regexp.MustCompile(`tasks of ([^,)]+)`).FindStringSubmatch(r.reason("cost"))
	if m == nil {
		t.Fatalf("no task time in %+v", r.Groups)
	}
	d, err := time.ParseDuration(strings.NewReplacer("min", "m", " ", "").Replace(m[1]))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestARunningJobIsNotTakenToBreakItsGroupsRecordUntilItHas(t *testing.T) {
	minutes := func(age float64) int {
		s := newScene(t)
		s.teach(60, 10*60, 20*60, 30*60, 30*60, 45*60, 80*60)
		s.rent(40, 5*time.Hour, balancer.WorkerBusy, "a")
		return int(s.plan(balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 200, Running: 40, Elapsed: times(40, age*60)}).taskTime(t).Minutes())
	}
	between(t, "after 75 minutes, where the record is 80", minutes(75), 76, 95)
	between(t, "after four hours", minutes(240), 360, 720)
}

func TestAJobThatEndedWhileNobodyLookedIsNoExample(t *testing.T) {
	next := func(gap time.Duration) time.Duration {
		s := newScene(t)
		s.own(5, balancer.WorkerIdle, "", "other")
		for n := range 10 {
			s.plan(balancer.Job{ID: fmt.Sprint("past", n), Group: "light", Running: 20})
			s.restart()
			s.now = s.now.Add(gap)
		}
		return s.plan(balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 20}).taskTime(t)
	}
	if got := next(time.Minute); got > 2*time.Minute {
		t.Errorf("after jobs that ended within a minute, a task is taken to need %v", got)
	}
	unknown := newScene(t).plan(frames("a", 20, 0)).taskTime(t)
	if got := next(12 * time.Hour); got > unknown {
		t.Errorf("after jobs that ended while the balancer was stopped, a task is taken to need %v", got)
	}
}

func TestTheFarmsEstimatesAreCorrectedByHowTheyHaveTurnedOut(t *testing.T) {
	// minutes is what an estimate of an hour is taken for, after jobs whose estimates were so many times the truth.
	minutes := func(quoted bool, factors ...float64) int {
		s := newScene(t)
		for n := range 6 * len(factors) {
			id, seconds := fmt.Sprint("past", n), []float64{900, 1200, 1800}[n%3]
			s.now = s.now.Add(time.Hour)
			s.plan(balancer.Job{ID: id, Group: "light", Queued: 220, TaskSeconds: seconds * factors[n%len(factors)]})
			s.plan(job(id, 200, seconds))
		}
		s.plan()
		s.restart()
		return int(s.plan(balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 220, TaskSeconds: 3600, Quoted: quoted}).taskTime(t).Minutes())
	}
	between(t, "with no history", minutes(false), 60, 60)
	between(t, "after right estimates", minutes(false, 1, 1, 1, 1), 50, 62)
	between(t, "after ones that were three times too long", minutes(false, 3, 3, 3, 3), 19, 23)
	between(t, "after ones that said nothing", minutes(false, 0.2, 0.5, 2, 5), 20, 28)
	between(t, "in a quote", minutes(true, 3, 3, 3, 3), 60, 60)
}
