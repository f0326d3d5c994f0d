package plan_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
)

// tried is how many machines of unmeasured hardware are launched to learn its speed.
const tried = 2

func TestALicenceMakesTheLargerMachineTheCheaper(t *testing.T) {
	large := offer("large", 2.4)
	large.Speed = 2
	for owned, wantsLarge := range map[int]bool{0: true, 1000: false} {
		s := newScene(t, offer("small", 1), large)
		s.rules.Limits = map[string]balancer.LimitRule{"arnold": {Owned: owned, CostPerHour: 1}}
		j := job("a", 100, 3600)
		j.Limits = []string{"Arnold"}
		r := s.plan(j)
		if (r.Launch[1] > tried) != wantsLarge || (r.Launch[0] > tried) == wantsLarge {
			t.Errorf("with %d owned: %v", owned, r.Launch)
		}
		between(t, fmt.Sprint("cost with ", owned, " owned"), int(r.Jobs[0].Cost), map[bool]int{true: 170, false: 100}[wantsLarge], map[bool]int{true: 190, false: 112}[wantsLarge])
	}
}

func TestSpeedsAreLearntAndOutliveANewImage(t *testing.T) {
	s := newScene(t, offer("stated", 1), offer("quick", 1.2))
	for _, o := range catalog.New(&s.rules, nil).Offers {
		s.rentOf(o, 1, time.Hour, balancer.WorkerBusy, "")
	}
	for n := range 6 {
		j := balancer.Job{ID: fmt.Sprint("past", n), Group: "light", Running: 2, Completed: 20}
		for range 10 {
			seconds := 600 * math.Exp(float64(n%3))
			j.Finished, j.FinishedOn = append(j.Finished, seconds, seconds/1.5), append(j.FinishedOn, "i-0", "i-1")
		}
		s.now = s.now.Add(time.Minute)
		s.plan(j)
	}
	s.restart()
	for n := range s.rules.Regions["cloud"].Offers {
		s.rules.Regions["cloud"].Offers[n].Image = "newer"
	}
	if r := s.plan(job("a", 100, 3600)); r.Launch[0] > 0 || r.Launch[1] == 0 {
		t.Errorf("launches %v", r.Launch)
	}
}

func TestSceneLoadIsPaidOnceOnEachWorker(t *testing.T) {
	launches := func(first float64) int {
		s := newScene(t)
		s.rent(4, time.Hour, balancer.WorkerBusy, "a")
		j := balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 4000, Running: 4, Completed: 24, Elapsed: times(4, 5)}
		j.Finished = append(times(4, first), times(20, 20)...)
		for n := range j.Finished {
			j.FinishedOn = append(j.FinishedOn, fmt.Sprint("i-", n%4))
		}
		return s.plan(j).launched
	}
	plain := launches(20)
	between(t, "where a load takes three boots", launches(740), plain/3, plain*3/4)
}

func TestALargeFleetSpreadsOverSpotPoolsOfLikePrice(t *testing.T) {
	var pools []balancer.Offer
	for name, price := range map[string]float64{"a": 1, "b": 1.01, "c": 1.5} {
		pools = append(pools, offer(name, price))
		pools[len(pools)-1].Spot = true
	}
	s := newScene(t, pools...)
	r := s.plan(job("a", 40, 3600))
	for _, o := range s.market.Offers {
		if n := r.Launch[o.Index]; (n >= 10) != (o.Hardware != "c") {
			t.Errorf("%d of %s", n, o)
		}
	}
}

func TestATaskThatMustNotBeLostGoesOnDemand(t *testing.T) {
	spot := offer("spot", 0.9)
	spot.Spot = true
	for in, onDemand := range map[time.Duration]bool{4 * time.Hour: true, 40 * time.Hour: false} {
		s := newScene(t, spot, offer("plain", 1.5))
		if r := s.plan(s.due(job("a", 1, 3*3600), in)); r.launched != 1 || (r.Launch[1] == 1) != onDemand {
			t.Errorf("due in %v: launches %v", in, r.Launch)
		}
	}
}

func TestWorkersThatShareAMachineCountAsWhatTheyAre(t *testing.T) {
	four := offer("gpu", 4)
	four.Workers, four.CPUs = 4, 32
	s := newScene(t, four)
	s.edit(func(g *balancer.Group) { g.Policy = balancer.PolicyTasks })
	between(t, "machines for 10 tasks", s.plan(job("a", 10, 3600)).launched, 3, 3)

	launches := func(host func(n int) string) int {
		s := newScene(t, four)
		for n := range 40 {
			s.farm.Workers = append(s.farm.Workers, balancer.Worker{
				Name: fmt.Sprint("own", n), Hostname: host(n), Groups: []string{"light"}, State: balancer.WorkerIdle, Resources: balancer.Resources{CPUs: 32},
			})
		}
		return s.plan(s.due(job("a", 6000, 600), 10*time.Hour)).launched
	}
	between(t, "beside 40 machines with a worker each", launches(func(n int) string { return fmt.Sprint("host", n) }), 0, 0)
	between(t, "beside 10 machines with four each", launches(func(n int) string { return fmt.Sprint("host", n/4) }), 13, 20)
}

func TestTheStudiosSmallMachinesDoNotCountForALargeJob(t *testing.T) {
	s := newScene(t)
	s.own(100, balancer.WorkerIdle, "", "light")
	for n := range s.farm.Workers {
		s.farm.Workers[n].Resources.MemoryGB = 64
	}
	j := job("a", 10, 7200)
	between(t, "for a job that fits them", s.plan(j).launched, 0, 0)
	j.Needs.MemoryGB = 128
	between(t, "for one that does not", s.plan(j).launched, 10, 10)
}

func TestAJobWhoseEveryFrameHangsIsReportedUnderBothPolicies(t *testing.T) {
	for _, policy := range []balancer.Policy{balancer.PolicyTasks, balancer.PolicyCost} {
		for name, c := range map[string]struct {
			said    float64
			elapsed bool
			after   time.Duration
		}{"the farm has an estimate": {120, true, time.Hour}, "it has none": {0, true, 13 * time.Hour}, "it gives only counts": {120, false, time.Hour}} {
			s := newScene(t)
			s.edit(func(g *balancer.Group) { g.Policy = policy })
			s.rent(5, time.Hour, balancer.WorkerBusy, "a")
			j := balancer.Job{ID: "a", Group: "light", Running: 5, TaskSeconds: c.said}
			if s.plan(j); s.problem("hung_task") != "" {
				t.Errorf("%s, %s: an alarm at once", policy, name)
			}
			if s.now = s.now.Add(c.after); c.elapsed {
				j.Elapsed = times(5, c.after.Seconds())
			}
			s.plan(j)
			mentions(t, s.problem("hung_task"), "job a has 5 tasks running")
		}
	}
}

func TestASpotOfferLosesItsPlaceByManyOutagesAndNotByOneLargeOne(t *testing.T) {
	spot := offer("spot", 1.0)
	spot.Spot = true
	s := newScene(t, spot, offer("plain", 1.5))
	afterAnOutage := func() []int {
		s.rent(30, 30*time.Minute, balancer.WorkerBusy, "a")
		s.plan(job("a", 500, 3600))
		for _, listed := range s.listed {
			for i := range listed {
				listed[i].State, listed[i].Reclaimed = balancer.StateTerminated, true
			}
		}
		s.now, s.farm.Workers = s.now.Add(time.Minute), nil
		s.restart()
		return s.plan(job("a", 500, 3600)).Launch
	}
	if launch := afterAnOutage(); launch[0] == 0 || launch[1] > 2 {
		t.Errorf("after one outage of 30 machines: %v", launch)
	}
	afterAnOutage()
	if launch := afterAnOutage(); launch[0] > 2 || launch[1] == 0 {
		t.Errorf("after three, each within half an hour: %v", launch)
	}
}

func TestADearMachineIsLetGoOnlyOnceItsReplacementExists(t *testing.T) {
	s := newScene(t, offer("cheap", 0.5), offer("dear", 1.5))
	s.look()
	s.rentOf(s.market.Offers[1], 20, time.Hour, balancer.WorkerBusy, "a")
	j := s.due(job("a", 1100, 600), 10*time.Hour)
	j.Running = 20
	first := s.plan(j)
	if first.Launch[0] < 15 || first.released > 0 {
		t.Fatalf("at first: launched %v, released %d", first.Launch, first.released)
	}
	s.rent(first.Launch[0], 0, "", "")
	if r := s.plan(j); r.launched > 0 || r.released != 20 {
		t.Errorf("then: launched %v, released %d", r.Launch, r.released)
	}
}

func TestFasterMachinesGoFirstWhereACapLeavesRoomForTooFewCheapOnes(t *testing.T) {
	scene := func() *scene {
		fast := offer("fast", 3)
		fast.Speed = 2
		s := newScene(t, offer("cheap", 1), fast)
		s.edit(func(g *balancer.Group) { g.Max = new(40) })
		return s
	}
	s := scene()
	r := s.plan(s.due(job("a", 6*300, 600), 10*time.Hour))
	between(t, "fast ones, for 300 hours of work in 10", r.Launch[1], 0, tried)

	s = scene()
	r = s.plan(s.due(job("a", 6*600, 600), 10*time.Hour))
	between(t, "fast ones, for 600", r.Launch[1], 30, 36)
	mentions(t, r.reason("due"), "get the most done go first")
	if r.Jobs[0].Late {
		t.Errorf("%+v", r.Jobs[0])
	}

	s = scene()
	s.rent(40, time.Hour, balancer.WorkerBusy, "a")
	j := s.due(job("a", 6*600, 600), 10*time.Hour)
	j.Running = 40
	r = s.plan(j)
	between(t, "cheap ones that make way", r.released, 20, 40)
	if r.Jobs[0].Late {
		t.Errorf("while they do: %+v", r.Jobs[0])
	}
	mentions(t, r.Release[slices.IndexFunc(r.Release, func(why balancer.Reason) bool { return why.Text != "" })].Text, "gets more done")

	// A budget has room for the most work on the cheapest.
	s = scene()
	s.edit(func(g *balancer.Group) { g.Max = new(1000) })
	region := s.rules.Regions["cloud"]
	region.BudgetPerHour = new(40.0)
	s.rules.Regions["cloud"] = region
	between(t, "fast ones, under a budget", s.plan(s.due(job("a", 6*600, 600), 10*time.Hour)).Launch[1], 0, tried)
}

func TestALargerMachineThatStatesNoSpeedIsTriedWhereItMayBeCheaper(t *testing.T) {
	for name, c := range map[string]struct {
		price, speed float64
		want         int
	}{
		"cheaper by the core":      {3, 0, tried},
		"dearer by the core":       {4.5, 0, 0},
		"said to be hardly faster": {3, 1.1, 0},
	} {
		small, large := offer("small", 1), offer("large", c.price)
		small.CPUs, large.CPUs, large.Speed = 16, 64, c.speed
		between(t, "large machines that are "+name, newScene(t, small, large).plan(job("a", 100, 3600)).Launch[1], c.want, c.want)
	}
}

func TestAFullBudgetIsNotSpentOnFastDearMachinesWhileTheBestAreSoldOut(t *testing.T) {
	spot, onDemand := offer("fast", 1.5), offer("fast", 4)
	spot.Spot, spot.Speed, onDemand.Speed = true, 2, 2
	s := newScene(t, offer("cheap", 1), spot, onDemand)
	region := s.rules.Regions["cloud"]
	region.BudgetPerHour = new(40.0)
	s.rules.Regions["cloud"] = region
	s.look()
	s.state.Brakes.Put(s.market.Offers[1].Key, state.Brake{Refusal: balancer.RefusedCapacity, Cooling: state.At(s.now.Add(time.Minute))})
	r := s.plan(s.due(job("a", 6*500, 600), 10*time.Hour))
	between(t, "cheap ones, which do twice as much for $40", r.Launch[0], 32, 40)
}

func TestFasterMachinesGoFirstWhereLicencesAreTooFewForCheapOnes(t *testing.T) {
	launches := func(hours int, others ...balancer.Job) []int {
		fast := offer("fast", 3)
		fast.Speed = 2
		s := newScene(t, offer("cheap", 1), fast)
		s.farm.Limits = []balancer.Limit{{Name: "arnold", Max: 40}}
		j := s.due(job("a", 6*hours, 600), 10*time.Hour)
		j.Limits = []string{"arnold"}
		return s.plan(append([]balancer.Job{j}, others...)...).Launch
	}
	between(t, "fast ones, for 300 hours of work in 10", launches(300)[1], 0, tried)
	between(t, "fast ones, for 600", launches(600)[1], 30, 40)

	unlicensed := newScene(t).due(job("b", 6*600, 600), 10*time.Hour)
	between(t, "cheap ones, beside a job that needs no licence", launches(6, unlicensed)[0], 60, 70)
}

func TestLicencesThatOtherWorkersHoldForNowMakeNoJobLate(t *testing.T) {
	s := newScene(t)
	s.own(10, balancer.WorkerBusy, "comp", "comp")
	s.farm.Limits = []balancer.Limit{{Name: "arnold", Max: 10, InUse: 10}}
	comp, light := job("comp", 0, 600), s.due(job("light", 60, 600), 10*time.Hour)
	comp.Group, comp.Running, comp.Limits, light.Limits = "comp", 10, []string{"arnold"}, []string{"arnold"}
	if f := s.plan(comp, light).Jobs[1]; f.Late || f.Finish.IsZero() {
		t.Errorf("%+v", f)
	}
}
