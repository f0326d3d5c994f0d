package plan_test

import (
	"fmt"
	"math"
	"regexp"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/render-balancer/balancer/balancer"
)

// With W seconds of work, a boot that costs as much as 36 s of delay, and tasks
// that are short beside the job, the best number of machines is sqrt(W/36).
func TestTheFleetGrowsWithTheRootOfTheWork(t *testing.T) {
	for _, tasks := range []int{200, 2000, 20000} {
		best := math.Sqrt(float64(tasks) * 20 / 36)
		between(t, fmt.Sprint(tasks, " tasks of 20 s"), newScene(t).plan(job("a", tasks, 20)).launched, int(0.8*best), int(1.2*best))
	}
}

func TestLongTasksEachGetAMachine(t *testing.T) {
	between(t, "machines", newScene(t).plan(job("a", 30, 7200)).launched, 30, 30)
}

func TestAJobAtItsMachineLimitKeepsItsMachinesAndNeedsNoMore(t *testing.T) {
	full := job("full", 500, 600)
	full.MachineLimit, full.Running, full.Elapsed = 20, 20, times(20, 590)
	s := newScene(t)
	s.rent(20, time.Hour, balancer.WorkerBusy, "full")
	between(t, "launched for the job behind it", s.plan(full, job("behind", 10, 7200)).launched, 10, 10)

	s.rent(10, time.Hour, balancer.WorkerIdle, "")
	r := s.plan(full)
	between(t, "launched for it alone", r.launched, 0, 0)
	between(t, "idle machines released", r.released, 10, 10)
}

func TestAGroupsOwnWaitCostHolds(t *testing.T) {
	for cost, want := range map[float64][2]int{0: {1, 1}, 1000: {80, 200}} {
		s := newScene(t)
		s.edit(func(g *balancer.Group) { g.WaitCostPerHour = &cost })
		between(t, fmt.Sprint("at ", cost), s.plan(job("a", 200, 20)).launched, want[0], want[1])
	}
}

func TestNothingIsLaunchedThatWouldJoinAnEmptyQueue(t *testing.T) {
	s := newScene(t)
	s.edit(func(g *balancer.Group) { g.WaitCostPerHour = new(1e6) })
	s.rent(10, time.Hour, balancer.WorkerBusy, "a")
	j := job("a", 80, 20)
	j.Running, j.Elapsed = 10, times(10, 5)
	if r := s.plan(j); r.launched != 0 || r.released != 0 {
		t.Errorf("launched %d and released %d, with 160 s of work left", r.launched, r.released)
	}
}

func TestBootingMachinesAreNotLaunchedAgain(t *testing.T) {
	first := newScene(t).plan(job("a", 2000, 20)).launched
	s := newScene(t)
	s.rent(first, 20*time.Second, "", "")
	r := s.plan(job("a", 2000, 20))
	between(t, "more", r.launched, 0, first/10)
	between(t, "target", r.Groups[0].Target, first, first+first/10)
}

func TestOverdueMachinesGetNoCompanyBeyondTheTasks(t *testing.T) {
	s := newScene(t)
	s.edit(func(g *balancer.Group) { g.WaitCostPerHour = new(1e6) })
	s.rent(2, 14*time.Minute, "", "")
	r := s.plan(job("a", 3, 7200))
	between(t, "launched", r.launched, 0, 1)
	mentions(t, r.reason("cost"), fmt.Sprint(2+r.launched, " instances"))
}

func TestEverySourceOfTaskTimesIsUsed(t *testing.T) {
	fresh := balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 2000}
	guess := newScene(t).plan(fresh).launched
	estimated := fresh
	estimated.TaskSeconds = 5
	between(t, "by the farm's estimate", newScene(t).plan(estimated).launched, 10, 20)

	s := newScene(t)
	s.rent(2, 3*time.Hour, balancer.WorkerBusy, "a")
	slow := fresh
	slow.Running, slow.Elapsed = 2, times(2, 7200)
	between(t, "by tasks that have run for two hours", s.plan(slow).launched, 3*guess, 1000)

	s = newScene(t)
	for n := range 6 {
		s.now = s.now.Add(24 * time.Hour)
		s.plan(job(fmt.Sprint("past", n), 2000, 5))
		s.now = s.now.Add(time.Hour)
		s.plan()
	}
	s.restart()
	s.now = s.now.Add(24 * time.Hour)
	between(t, "by the group's history, after a restart", s.plan(fresh).launched, 10, guess/3)
}

func TestTaskTimesAreLearntFromCountsAlone(t *testing.T) {
	launches := func(seconds int) int {
		s := newScene(t)
		s.rent(10, time.Hour, balancer.WorkerBusy, "")
		j := balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 5000, Running: 10}
		s.plan(j)
		s.restart()
		s.now = s.now.Add(20 * time.Minute)
		j.Completed = 10 * 1200 / seconds
		return 10 + s.plan(j).launched
	}
	for _, seconds := range []int{10, 200} {
		best := math.Sqrt(5000 * float64(seconds) / 36)
		between(t, fmt.Sprint("tasks of ", seconds, " s"), launches(seconds), int(0.75*best), int(1.25*best))
	}
}

func TestWhatIsLearntStaysSmall(t *testing.T) {
	s := newScene(t)
	for round := range 5 {
		var jobs []balancer.Job
		for n := range 1000 {
			jobs = append(jobs, job(fmt.Sprint(round, "-", n), 10, 60))
		}
		s.now = s.now.Add(time.Minute)
		s.plan(jobs...)
		s.plan(jobs...)
	}
	between(t, "samples", s.state.Samples.Len(), 48, 150)
	s.plan()
	s.now = s.now.Add(90 * 24 * time.Hour)
	s.plan()
	between(t, "samples after three months", s.state.Samples.Len(), 0, 0)
}

func TestAMeasuredBootTimeReplacesTheStatedOne(t *testing.T) {
	stated := newScene(t).plan(job("a", 2000, 20)).launched
	s := newScene(t)
	s.rent(1, 15*time.Second, "", "")
	s.join("i-0", "light", balancer.WorkerBusy, "")
	s.plan()
	s.restart()
	s.now = s.now.Add(time.Minute)
	between(t, "with a boot 16 times as quick", s.plan(job("a", 2000, 20)).launched, 3*stated, 5*stated)
}

func TestAHungTaskAlertsAndRentsNothing(t *testing.T) {
	launches := func(oldest float64) (int, string) {
		s := newScene(t)
		s.rent(20, 10*time.Hour, balancer.WorkerBusy, "a")
		j := job("a", 100, 60)
		j.Running, j.Elapsed = 20, append(times(19, 30), oldest)
		return s.plan(j).launched, s.problem("hung_task")
	}
	healthy, quiet := launches(40)
	hung, alert := launches(9 * 3600)
	if hung != healthy || quiet != "" {
		t.Errorf("%d launched beside a hung task and %d without; alert without one %q", hung, healthy, quiet)
	}
	mentions(t, alert, "job a", "1 task", "9.0 h", "60 s")
}

func TestTheStudiosBusyMachinesCountOnceAcrossItsGroups(t *testing.T) {
	launches := func(own int, withComp bool) int {
		s := newScene(t)
		s.own(own, balancer.WorkerBusy, "a", "light", "comp")
		j := job("a", 2000, 20)
		j.Running, j.Elapsed = own, times(own, 10)
		if !withComp {
			return s.plan(j).launched
		}
		comp := job("b", 20000, 20)
		comp.Group = "comp"
		return s.plan(comp, j).launched
	}
	alone := launches(0, false)
	between(t, "beside 60 of the studio's", launches(60, false), 0, 0)
	between(t, "beside 20 that comp needs too", launches(20, true), alone/2, alone+2)
	between(t, "beside 20 for light alone", launches(20, false), 0, launches(20, true)/2)
}

func TestBusyRentedMachinesGoWhenTheStudioCanDoTheRest(t *testing.T) {
	s := newScene(t)
	s.own(200, balancer.WorkerBusy, "a", "light")
	s.rent(8, time.Hour, balancer.WorkerBusy, "a")
	j := job("a", 20000, 60)
	j.Running, j.Elapsed = 208, times(208, 30)
	r := s.plan(j)
	between(t, "released", r.released, 8, 8)
	mentions(t, r.Release[0].Text, "studio")
}

func TestABatchIsOneDelay(t *testing.T) {
	launches := func(batch string) int {
		var jobs []balancer.Job
		for n := range 17 {
			jobs = append(jobs, job(fmt.Sprint(n), 200, 20))
			jobs[n].Batch = batch
		}
		return newScene(t).plan(jobs...).launched
	}
	one := newScene(t).plan(job("a", 17*200, 20)).launched
	between(t, "as a batch", launches("shot"), one*8/10, one*12/10)
	between(t, "apart", launches(""), 2*one, 4*one)
}

func TestAJobWeighsWithThoseThatWaitForIt(t *testing.T) {
	jobs := []balancer.Job{job("a", 2000, 20)}
	alone := newScene(t).plan(jobs...).launched
	for n := range 3 {
		jobs = append(jobs, balancer.Job{ID: fmt.Sprint(n), Group: "elsewhere", Waiting: 10, After: []string{jobs[n].ID}})
	}
	between(t, "with a chain of three after it", newScene(t).plan(jobs...).launched, alone*15/10, alone*23/10)
}

func TestMachinesBootAheadForAJobWhoseInputIsNearlyDone(t *testing.T) {
	ahead := func(elapsed float64, change func(*balancer.Job)) result {
		input := job("cache", 0, 900)
		input.Group, input.Running, input.Elapsed = "fx", 1, []float64{elapsed}
		waiter := balancer.Job{ID: "a", Group: "light", Priority: 50, Waiting: 2000, TaskSeconds: 20, After: []string{"cache"}}
		change(&waiter)
		return newScene(t).plan(input, waiter)
	}
	same := func(*balancer.Job) {}
	between(t, "a quarter of an hour before", ahead(10, same).launched, 0, 0)
	r := ahead(900, same)
	between(t, "at the end", r.launched, 10, 45)
	mentions(t, r.reason("boot_ahead"), "for job a, whose inputs are nearly done")
	between(t, "with a machine limit", ahead(900, func(j *balancer.Job) { j.MachineLimit = 3 }).launched, 1, 3)
	between(t, "for a job that is held", ahead(900, func(j *balancer.Job) { j.Hold = "it is filtered out" }).launched, 0, 0)
	between(t, "for a job with an input that is not shown", ahead(900, func(j *balancer.Job) { j.After = []string{"other"} }).launched, 0, 0)
}

// arrive shows a scene 30 short jobs, one every gap on average.
func (s *scene) arrive(gap time.Duration) {
	for n := range 30 {
		s.now = s.now.Add(gap * time.Duration(n%4*2+1) / 4)
		j := job(fmt.Sprint("past", n), 100, 30)
		j.Submitted = s.now
		s.plan(j)
	}
	s.plan()
}

func TestIdleMachinesAreKeptOnlyWhileJobsComeOften(t *testing.T) {
	kept := func(gap, quiet time.Duration, timeout *balancer.Duration) (int, result) {
		s := newScene(t)
		s.edit(func(g *balancer.Group) { g.IdleTimeout = timeout })
		s.arrive(gap)
		s.now = s.now.Add(quiet)
		s.rent(100, time.Hour, balancer.WorkerIdle, "")
		r := s.plan()
		between(t, "launched with no job", r.launched, 0, 0)
		return 100 - r.released, r
	}
	n, r := kept(time.Minute, 0, nil)
	between(t, "with a job a minute", n, 10, 90)
	mentions(t, r.reason("kept_ready"), "instances kept idle")
	n, _ = kept(2*time.Hour, 0, nil)
	between(t, "with a job every two hours", n, 0, 0)
	n, _ = kept(time.Minute, 45*time.Minute, nil)
	between(t, "once the jobs have stopped", n, 0, 0)
	n, _ = kept(time.Minute, 0, new(balancer.Duration(0)))
	between(t, "with an idle_timeout of 0", n, 0, 0)
	n, _ = kept(2*time.Hour, 0, new(balancer.Duration(time.Minute)))
	between(t, "within an idle_timeout", n, 100, 100)
}

func TestTheOfferWithTheLeastCostPerTaskIsLaunched(t *testing.T) {
	with := func(o balancer.Offer, change func(*balancer.Offer)) balancer.Offer { change(&o); return o }
	spot := with(offer("spot", 1.2), func(o *balancer.Offer) { o.Spot = true })
	for _, c := range []struct {
		name    string
		other   balancer.Offer
		seconds float64
		wins    bool
	}{
		{"dearer and much faster", with(offer("fast", 2), func(o *balancer.Offer) { o.Speed = 2 }), 600, true},
		{"cheaper and much slower", with(offer("slow", 1), func(o *balancer.Offer) { o.Speed = 0.5 }), 600, false},
		{"spot, for short tasks", spot, 600, true},
		{"spot, for tasks of a day", spot, 86400, false},
		{"of unknown price", with(offer("unknown", 0), func(o *balancer.Offer) { o.CostPerHour = nil }), 600, false},
	} {
		r := newScene(t, c.other, offer("plain", 1.5)).plan(job("a", 10, c.seconds))
		if r.launched == 0 || (r.Launch[0] > 0) != c.wins || (r.Launch[1] > 0) == c.wins {
			t.Errorf("%s: launches %v", c.name, r.Launch)
		}
	}
}

func TestAnUnknownPriceIsNotTakenForFree(t *testing.T) {
	unknown := offer("unknown", 0)
	unknown.CostPerHour = nil
	r := newScene(t, unknown).plan(job("a", 200, 20))
	between(t, "machines", r.launched, 8, 16)
	mentions(t, r.reason("price_assumed"), "$1.00 an hour", "cost_per_hour")
	between(t, "machines that are free", newScene(t, offer("free", 0)).plan(job("a", 200, 20)).launched, 200, 200)
}

func TestAnHourThatIsPaidForIsUsedUp(t *testing.T) {
	hourly := offer("hourly", 1.5)
	hourly.Billing = balancer.Duration(time.Hour)
	for minutes, released := range map[time.Duration]int{10: 0, 57: 0, 59: 1, 70: 0, 119: 1} {
		s := newScene(t, hourly)
		s.rent(1, minutes*time.Minute, balancer.WorkerIdle, "")
		between(t, fmt.Sprintf("released after %d min", minutes), s.plan().released, released, released)
	}
	between(t, "launched for 4000 s of work", newScene(t, hourly).plan(job("a", 200, 20)).launched, 2, 4)
}

func TestABusyMachineIsNotDrainedWhileItsNextTaskIsPaidFor(t *testing.T) {
	hourly := offer("hourly", 1.5)
	hourly.Billing = balancer.Duration(time.Hour)
	released := func(o balancer.Offer, minutes time.Duration, hold string) int {
		s := newScene(t, o)
		s.own(50, balancer.WorkerBusy, "a", "light")
		s.rent(1, minutes*time.Minute, balancer.WorkerBusy, "a")
		j := s.due(job("a", 500, 600), 10*time.Hour)
		j.Running, j.Elapsed, j.Hold = 51, times(51, 300), hold
		return s.plan(j).released
	}
	for minutes, want := range map[time.Duration]int{10: 0, 40: 0, 48: 1, 58: 0, 108: 1} {
		between(t, fmt.Sprintf("released after %d min", minutes), released(hourly, minutes, ""), want, want)
	}
	between(t, "billed by the second", released(offer("cpu", 1.5), 10, ""), 1, 1)
	between(t, "on a job that may not rent", released(hourly, 10, "on hold"), 1, 1)
}

func TestLicencesThatCostLeavesGoToOtherJobs(t *testing.T) {
	comp := offer("cpu", 1.5)
	comp.Group = "comp"
	s := newScene(t, offer("cpu", 1.5), comp)
	s.rules.Groups["comp"] = balancer.Group{Max: new(100), Policy: balancer.PolicyTasks}
	s.farm.Limits = []balancer.Limit{{Name: "nuke", Max: 50}}
	first, second := job("a", 200, 20), job("b", 200, 20)
	second.Group, second.Priority = "comp", 10
	first.Limits, second.Limits = []string{"nuke"}, []string{"nuke"}
	r := s.plan(first, second)
	between(t, "light", r.Launch[0], 8, 14)
	between(t, "both", r.launched, 50, 50)
}

func TestTheReasonGivesTimeMoneyAndTheAlternative(t *testing.T) {
	s := newScene(t)
	r := s.plan(job("a", 2000, 20))
	form := regexp.MustCompile(`^with \d+ instances the work is done in about 2\d min for \$\d\d\.\d\d; \d+ instances would save 1\d min and cost \$\d\.\d\d more \(2000 tasks of 20 s\)$`)
	if !form.MatchString(r.reason("cost")) {
		t.Errorf("got %q", r.reason("cost"))
	}
	want := 240 + 2000*20/r.launched
	between(t, "seconds to the finish", int(r.Groups[0].Finish.Sub(s.now).Seconds()), want*9/10, want*11/10)

	s = newScene(t)
	s.edit(func(g *balancer.Group) { g.Max = new(5) })
	r = s.plan(job("a", 2000, 20))
	mentions(t, r.reason("group_max"), "instances and gets 5: the max of light is 5")
	mentions(t, r.reason("cost"), "with 5 instances the work is done in about 2.3 h")
}

func TestFinishByRentsTheLeastThatIsInTime(t *testing.T) {
	// It is 20:00 UTC, so 08:00 in Tokyo is three hours away.
	due := func(most int, j balancer.Job) (*scene, result) {
		s := newScene(t)
		s.edit(func(g *balancer.Group) { g.FinishBy, g.Max = "CRON_TZ=Asia/Tokyo 0 8 * * *", &most })
		return s, s.plan(j)
	}
	s, r := due(1000, job("a", 3000, 60))
	between(t, "for 50 hours of work", r.launched, 17, 22)
	mentions(t, r.reason("due"), "due at Mon 23:00 UTC")
	if alert := s.problem("finish_by"); alert != "" {
		t.Errorf("an alert without cause: %s", alert)
	}

	s, r = due(10, job("a", 3000, 60))
	mentions(t, r.reason("group_max"), "gets 10")
	mentions(t, s.problem("finish_by"), "the work of light is due at Mon 23:00 UTC", "done at about Tue 01:")

	s, r = due(1000, job("a", 30, 4*3600))
	mentions(t, s.problem("finish_by"), "done at about Tue 0")
	between(t, "for tasks longer than the time left", r.launched, 30, 30)

	late := job("a", 3000, 60)
	late.Submitted = s.now.Add(-23 * time.Hour)
	s, r = due(1000, late)
	mentions(t, s.problem("finish_by"), "was due at Sun 28 Feb 2027 23:00 UTC")
	between(t, "for work that is overdue", r.launched, 55, 85)
}

func TestFinishByStartsAJobWithAMachineLimitInTime(t *testing.T) {
	// There are twelve hours. The last job takes eight on its 2 machines, and 600 hours of work are ahead of it.
	var jobs []balancer.Job
	for i := range 30 {
		jobs = append(jobs, job(fmt.Sprint("j", i), 120, 600))
	}
	narrow := job("narrow", 96, 600)
	narrow.MachineLimit = 2
	s := newScene(t)
	s.edit(func(g *balancer.Group) { g.FinishBy = "0 8 * * *" })
	between(t, "launched", s.plan(append(jobs, narrow)...).launched, 600/4, 600)
}

func TestFinishByIsInTheConfiguredTimeZone(t *testing.T) {
	s := newScene(t)
	s.rules.TimeZone = "America/New_York"
	s.edit(func(g *balancer.Group) { g.FinishBy = "0 18 * * *" })
	mentions(t, s.plan(job("a", 100, 60)).reason("due"), "due at Mon 18:00 EST")
}

func TestAnyFarmGetsASanePlan(t *testing.T) {
	seconds := rapid.OneOf(rapid.Float64Range(0, 1e5), rapid.SampledFrom([]float64{0, -1, 1e-300, 1e300, math.NaN(), math.Inf(1)}))
	count := rapid.OneOf(rapid.IntRange(0, 30), rapid.SampledFrom([]int{0, 0, -1, 1e6, math.MaxInt}))
	id := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	jobs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) balancer.Job {
		return balancer.Job{
			ID: id.Draw(t, "id"), Group: "light", Batch: rapid.SampledFrom([]string{"", "x"}).Draw(t, "batch"),
			Queued: count.Draw(t, "queued"), Running: count.Draw(t, "running"), Waiting: count.Draw(t, "waiting"), Completed: count.Draw(t, "completed"),
			Concurrent: count.Draw(t, "concurrent"), After: rapid.SliceOfN(id, 0, 2).Draw(t, "after"), TaskSeconds: seconds.Draw(t, "estimate"),
			Finished: rapid.SliceOfN(seconds, 0, 9).Draw(t, "finished"), Elapsed: rapid.SliceOfN(seconds, 0, 5).Draw(t, "elapsed"),
		}
	}), 0, 14)
	rapid.Check(t, func(rt *rapid.T) {
		s := newScene(t)
		if rapid.Bool().Draw(rt, "finish_by") {
			s.edit(func(g *balancer.Group) { g.FinishBy = "0 8 * * *" })
		}
		for _, worker := range []balancer.WorkerState{"", balancer.WorkerIdle, balancer.WorkerBusy} {
			s.rent(rapid.IntRange(0, 3).Draw(rt, "rented"), 5*time.Minute, worker, id.Draw(rt, "job"))
		}
		s.own(rapid.IntRange(0, 2).Draw(rt, "own"), balancer.WorkerBusy, "", balancer.AnyGroup)
		for range 3 {
			s.now = s.now.Add(20 * time.Second)
			r := s.plan(jobs.Draw(rt, "jobs")...)
			if g := r.Groups[0]; r.launched < 0 || g.Target > 1000 || g.Tasks > 0 && g.Target+len(s.farm.Workers) == 0 {
				rt.Fatalf("launches %d for %+v", r.launched, g)
			} else if text := fmt.Sprint(g.Reasons); regexp.MustCompile(`NaN|Inf|-\d`).MatchString(text) {
				rt.Fatal(text)
			}
			if _, err := s.state.Changes(); err != nil {
				rt.Fatal(err)
			}
		}
	})
}

func TestAColdQueueGetsASmallerFirstWaveThanATimedOne(t *testing.T) {
	launches := func(seconds float64) int {
		var jobs []balancer.Job
		for n := range 50 {
			jobs = append(jobs, balancer.Job{ID: fmt.Sprint(n), Group: "light", Priority: 50, Queued: 60, TaskSeconds: seconds})
		}
		return newScene(t).plan(jobs...).launched
	}
	// The mean of what a job of unknown time may take is about 8 minutes.
	timed := launches(495)
	between(t, "the first wave", launches(0), timed/4, timed*2/3)
}

func TestGuessesFollowASuddenChangeOfTaskTimes(t *testing.T) {
	s := newScene(t)
	for n := range 40 {
		seconds := 900.0
		if n >= 32 {
			seconds = 10
		}
		s.now = s.now.Add(time.Duration(5+n%4*3) * time.Hour)
		s.plan(job(fmt.Sprint("past", n), 200, seconds))
	}
	s.restart()
	s.now = s.now.Add(24 * time.Hour)
	between(t, "after 8 quick jobs", s.plan(balancer.Job{ID: "a", Group: "light", Queued: 200}).launched, 5, 25)
}

func TestTasksThatOutlastTheFinishedOnesRaiseTheEstimate(t *testing.T) {
	s := newScene(t)
	s.rent(30, time.Hour, balancer.WorkerBusy, "a")
	j := job("a", 600, 30)
	j.Completed, j.Finished, j.Running, j.Elapsed = 40, times(40, 30), 30, times(30, 500)
	// The 70 tasks that have begun take 231 s on average, or more.
	r := s.plan(j)
	if form := regexp.MustCompile(`600 tasks of [3-9] min`); !form.MatchString(r.reason("cost")) {
		t.Errorf("got %q", r.reason("cost"))
	}
}
