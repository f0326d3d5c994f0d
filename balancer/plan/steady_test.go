package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// stream plans for a studio of 20 that was given twelve jobs, some time apart. The last
// four are still queued, with so many hours of work in all.
func stream(t *testing.T, apart time.Duration, hours int, due func(submitted, now time.Time) time.Time) result {
	s := newScene(t)
	s.own(20, balancer.WorkerIdle, "", "light")
	var jobs []balancer.Job
	for n := 11; n >= 0; n-- {
		j := job(fmt.Sprint("shot", n), 6*hours/4, 600)
		j.Submitted = s.now.Add(-time.Duration(n) * apart)
		j.Due = due(j.Submitted, s.now)
		jobs = append(jobs, j)
	}
	s.plan(jobs...)
	s.restart()
	return s.plan(jobs[8:]...)
}

func TestABacklogIsKeptShortWhereDueJobsComeRoundTheClock(t *testing.T) {
	inTwelveHours := func(submitted, _ time.Time) time.Time { return submitted.Add(12 * time.Hour) }
	together := func(_, now time.Time) time.Time { return now.Add(12 * time.Hour) }
	spread := func(submitted, now time.Time) time.Time { return now.Add(12*time.Hour - 3*now.Sub(submitted)) }

	// The studio alone would do 220 hours of work in 11.
	r := stream(t, 90*time.Minute, 220, inTwelveHours)
	between(t, "with a job every 90 minutes", r.launched, 8, 25)
	mentions(t, r.reason("due"), "round the clock", "dearer rush")

	between(t, "with a backlog that the studio has time to spare for", stream(t, 90*time.Minute, 160, inTwelveHours).launched, 0, 0)
	between(t, "with jobs that are due together", stream(t, 90*time.Minute, 220, together).launched, 0, 0)
	between(t, "with jobs that came in one afternoon", stream(t, 30*time.Minute, 220, spread).launched, 0, 0)
}
