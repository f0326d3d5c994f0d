package sim_test

import (
	"fmt"
	"testing"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/internal/sim"
	"github.com/render-balancer/balancer/internal/sim/workload"
)

// besideStudio plays some jobs with so many of the studio's machines.
func besideStudio(t *testing.T, machines int, jobs ...workload.Job) *sim.Result {
	s := scenario(t, balancer.PolicyCost, jobs...)
	s.Studio = []sim.Crew{{Groups: []string{"light"}, Size: machines}}
	r, _ := play(t, s)
	return r
}

func TestAJobBehindALongOneRentsOnlyIfThatOnesMachineLimitFillsTheStudio(t *testing.T) {
	for limit, rents := range map[int]bool{10: false, 60: true} {
		long, soon := job("long", 3000, 600), job("soon", 30, 600)
		long.MachineLimit, long.Priority, long.Due, soon.Due = limit, 70, 100*3600, 3*3600
		long.TaskSeconds, soon.TaskSeconds = 600, 600
		if r := besideStudio(t, 50, long, soon); r.Late > 0 || (r.Peak > 0) != rents {
			t.Errorf("with a limit of %d: %d late, and %d instances", limit, r.Late, r.Peak)
		}
	}
}

func TestAJobWithATightMachineLimitIsOnTimeBehindOthersWithoutARush(t *testing.T) {
	var jobs []workload.Job
	for n, limit := range []int{0, 0, 0, 0, 0, 0, 0, 0, 10, 10, 10, 10, 10, 3} {
		j := job(fmt.Sprint("shot", n), 120, 900)
		j.MachineLimit, j.TaskSeconds, j.Due = limit, 900, 15*3600
		jobs = append(jobs, j)
	}
	// The last one takes 10 hours, so 390 hours of work must have begun within 5.
	if r := besideStudio(t, 18, jobs...); r.Late > 0 || r.Peak > 160 {
		t.Errorf("%d late, and %d instances", r.Late, r.Peak)
	}
}

func TestAJobThatHoldsAllLicencesEndsInTimeForTheOneBehindIt(t *testing.T) {
	long, soon := job("long", 1200, 600), job("soon", 30, 600)
	long.Priority, long.Due, soon.Due = 70, 100*3600, 7*3600
	long.TaskSeconds, soon.TaskSeconds, long.Limits, soon.Limits = 600, 600, []string{"renderer"}, []string{"renderer"}
	s := scenario(t, balancer.PolicyCost, long, soon)
	s.Studio = []sim.Crew{{Groups: []string{"light"}, Size: 5}}
	s.Rules.Limits = map[string]balancer.LimitRule{"renderer": {Max: new(40)}}
	if r, _ := play(t, s); r.Late > 0 {
		t.Errorf("%+v", r.LateJobs)
	}
}
