package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// behindANight plans for 100 busy workers of the studio's, 600 hours of work at the head of the queue,
// and some jobs behind that. All are due in 12 hours.
func behindANight(t *testing.T, behind ...balancer.Job) result {
	s := newScene(t)
	s.own(100, balancer.WorkerBusy, "head", "light")
	jobs := append([]balancer.Job{job("head", 3600, 600)}, behind...)
	jobs[0].Running, jobs[0].Elapsed = 100, times(100, 300)
	for n := range jobs {
		jobs[n].Submitted = s.now
		jobs[n] = s.due(jobs[n], 12*time.Hour)
	}
	return s.plan(jobs...)
}

// narrow is a job that takes so many hours at its machine limit.
func narrow(id string, limit, hours int) balancer.Job {
	j := job(id, limit*hours*6, 600)
	j.MachineLimit = limit
	return j
}

func TestJobsWithMachineLimitsRunSideBySide(t *testing.T) {
	var five []balancer.Job
	for n := range 5 {
		five = append(five, narrow(fmt.Sprint("narrow", n), 10, 3))
	}
	between(t, "for five that take 3 hours each, after 6", behindANight(t, five...).launched, 0, 0)
}

func TestTheWorkAheadOfAJobWithAMachineLimitIsHurriedAndTheReasonSaysSo(t *testing.T) {
	r := behindANight(t, narrow("slim", 10, 8))
	between(t, "to start 600 hours of work in under 4", r.launched, 50, 160)
	mentions(t, r.reason("due"), "job slim", "a machine limit of 10", "higher priority")
	if r.Jobs[1].Late {
		t.Errorf("%+v", r.Jobs[1])
	}
}

func TestAGuessAboutAJobWithAMachineLimitStartsNoRush(t *testing.T) {
	unknown := balancer.Job{ID: "unknown", Group: "light", Priority: 50, Queued: 400, MachineLimit: 5}
	between(t, "for 400 frames on 5 machines, after 6 hours", behindANight(t, unknown).launched, 0, 15)
}

func TestAJobThatItsMachineLimitMakesLateAnywayStartsNoRush(t *testing.T) {
	r := behindANight(t, narrow("slim", 10, 15))
	between(t, "for a job that needs 15 hours, and has 12", r.launched, 0, 100)
	if cure := r.Jobs[1].Cure; !r.Jobs[1].Late || cure == nil || cure.Code != "machine_limit" {
		t.Errorf("%+v, cured by %+v", r.Jobs[1], cure)
	}
}
