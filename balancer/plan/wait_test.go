package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

// queued is so many jobs of 60 ten-minute tasks, behind one that the studio's 20 workers are on.
func queued(s *scene, count int, waitCost float64) []balancer.Job {
	s.own(20, balancer.WorkerBusy, "shot0", "light")
	var jobs []balancer.Job
	for n := range count {
		j := job(fmt.Sprint("shot", n), 60, 600)
		j.WaitCostPerHour = &waitCost
		jobs = append(jobs, j)
	}
	jobs[0].Running, jobs[0].Elapsed = 20, times(20, 300)
	return jobs
}

func TestAWaitIsShortenedOnSpareLicencesWhereHourlyOnesCostTooMuch(t *testing.T) {
	launched := func(owned int) int {
		s := newScene(t)
		s.edit(func(g *balancer.Group) { g.Limits = []string{"renderer"} })
		s.rules.Limits = map[string]balancer.LimitRule{"renderer": {Owned: owned, CostPerHour: 20}}
		return s.plan(queued(s, 20, 10)...).launched
	}
	between(t, "with 6 licences to spare", launched(26), 4, 7)
	between(t, "with none", launched(20), 0, 0)
}

func TestMachinesAreRentedWhileManyJobsWaitAlthoughTheLastAreNotWorthThem(t *testing.T) {
	// An hour of a machine costs $1.50, and brings every job that waits 3 minutes nearer.
	launched := func(jobs int) int {
		s := newScene(t)
		return s.plan(queued(s, jobs, 2)...).launched
	}
	between(t, "for 26 jobs, which gain $2.60", launched(26), 20, 250)
	between(t, "for 12 jobs, which gain $1.20", launched(12), 0, 0)
}

func TestADearFleetDoesNotGrowInTheHopeOfCheaperMachines(t *testing.T) {
	launched := func(cheap float64) int {
		s := newScene(t, offer("dear", 3), offer("cheap", cheap))
		s.look()
		s.rentOf(s.market.Offers[0], 60, time.Hour, balancer.WorkerBusy, "shot0")
		s.state.Brakes.Put(s.market.Offers[1].Key, state.Brake{Refusal: balancer.RefusedCapacity, Cooling: state.At(s.now.Add(-time.Minute))})
		jobs := queued(s, 20, 2)
		jobs[0].Running, jobs[0].Elapsed = 80, times(80, 300)
		return s.plan(jobs...).launched
	}
	for _, cheap := range []float64{2.9, 2, 1} {
		between(t, fmt.Sprint("with a sold-out offer at $", cheap), launched(cheap), 0, 1)
	}
}

func TestWorkThatIsDueIsNotRushedForAWaitThatIsWorthLittle(t *testing.T) {
	launched := func(waitCost float64) int {
		s := newScene(t)
		jobs := queued(s, 20, waitCost)
		for n := range jobs {
			jobs[n] = s.due(jobs[n], 5*time.Hour)
			jobs[n].WaitCostPerHour = &waitCost
		}
		return s.plan(jobs...).launched
	}
	due := launched(0)
	between(t, "for 200 hours of work in 5, beside 20 workers", due, 20, 35)
	between(t, "where each job's wait is also worth $2.50 an hour", launched(2.5), due, due)
}

func TestTheLatestLikelyFinishAllowsForJobsThatKeepComing(t *testing.T) {
	// Each job is half an hour of the studio's work.
	margin := func(apart time.Duration) float64 {
		s := newScene(t)
		jobs := queued(s, 12, 0.1)
		for n := range jobs {
			jobs[n].Submitted = s.now.Add(-time.Duration(len(jobs)-n) * apart)
		}
		last := s.plan(jobs...).Jobs[len(jobs)-1]
		return last.LatestFinish.Sub(last.Finish).Hours()
	}
	between(t, "hours, where one comes each day", int(margin(24*time.Hour)), 1, 3)
	between(t, "where one comes every 20 minutes", int(margin(20*time.Minute)), 7, 14)
}

func TestAFarmThatCannotDrainRentsNothingThatWouldStayForALongCheapJob(t *testing.T) {
	launched := func(drains balancer.DrainMode, bulkTasks int) int {
		s := newScene(t)
		s.drains = drains
		bulk := s.due(job("bulk", bulkTasks, 600), 100*time.Hour)
		bulk.Priority = 10
		return s.plan(append(queued(s, 2, 100), bulk)...).launched
	}
	between(t, "where the farm drains", launched(balancer.DrainAny, 6000), 20, 120)
	between(t, "where it cannot", launched(balancer.DrainNone, 6000), 0, 5)
	between(t, "where it cannot, but little is behind", launched(balancer.DrainNone, 6), 20, 120)
}
