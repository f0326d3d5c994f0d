package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/schedule"
	"github.com/render-balancer/balancer/internal/sim"
	"github.com/render-balancer/balancer/internal/sim/workload"
)

// scenario has the groups light and comp, each with one offer at $3.60 an hour that boots in 100 s.
func scenario(t testing.TB, policy balancer.Policy, jobs ...workload.Job) sim.Scenario {
	w, err := workload.New(jobs, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	s := sim.Scenario{World: sim.World{Workload: w, Seed: 1}, Rules: balancer.DefaultRules()}
	s.Rules.Name, s.Rules.Groups = "test", map[string]balancer.Group{}
	var offers []balancer.Offer
	for _, group := range []string{"light", "comp"} {
		s.Rules.Groups[group] = balancer.Group{Policy: policy, Max: new(400)}
		offers = append(offers, balancer.Offer{Group: group, Hardware: "cpu", Image: "render", CostPerHour: new(3.6), Boot: balancer.Duration(100 * time.Second)})
	}
	s.Rules.Regions = map[string]balancer.Region{"cloud": {Provider: "any", Offers: offers}}
	return s
}

func editGroups(s sim.Scenario, change func(*balancer.Group)) sim.Scenario {
	for name, g := range s.Rules.Groups {
		change(&g)
		s.Rules.Groups[name] = g
	}
	return s
}

func job(id string, tasks int, seconds float64) workload.Job {
	return workload.Job{ID: id, Group: "light", Priority: 50, Tasks: slices.Repeat([]float64{seconds}, tasks)}
}

// shots are lighting jobs at random times, each with a composite that waits for it.
func shots(count int, hours float64) []workload.Job {
	random := rand.New(rand.NewPCG(7, 7))
	var jobs []workload.Job
	for n := range count {
		at, frames := math.Round(random.Float64()*hours*3600), 20+random.IntN(160)
		for _, pass := range []struct {
			group   string
			seconds float64
			after   []string
		}{{"light", 300, nil}, {"comp", 20, []string{fmt.Sprint("light", n)}}} {
			j, level := workload.Job{ID: fmt.Sprint(pass.group, n), Group: pass.group, Submit: at, After: pass.after}, 0.7*random.NormFloat64()
			for range frames {
				j.Tasks = append(j.Tasks, math.Ceil(pass.seconds*math.Exp(level+0.2*random.NormFloat64())))
			}
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func play(t testing.TB, s sim.Scenario) (*sim.Result, []sim.Entry) {
	t.Helper()
	var ledger []sim.Entry
	s.Ledger = func(e sim.Entry) { ledger = append(ledger, e) }
	r, err := sim.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return r, ledger
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-6 {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestTheFiguresOfOneJobAreThoseWorkedOutByHand(t *testing.T) {
	// Two machines boot for 100 s and render for 290 s. The cycle at 400 s ends them.
	r, _ := play(t, scenario(t, balancer.PolicyTasks, job("a", 2, 290)))
	near(t, "the bill", r.Bill, 0.8)
	near(t, "booting", r.Boot, 0.2)
	near(t, "idle", r.Idle, 0.02)
	near(t, "utilisation", r.Utilisation, 290.0/400)
	near(t, "the delay", r.DelayMinutes, 100.0/60)
	near(t, "the loss", r.Loss, 0.22+10*100.0/3600)
	if r.Instances != 2 || r.Peak != 2 || len(r.Problems) > 0 {
		t.Errorf("got %+v", r)
	}
}

func rough(t *testing.T, seed uint64) sim.Scenario {
	s := scenario(t, balancer.PolicyCost, shots(5, 1)...)
	region := s.Rules.Regions["cloud"]
	for _, o := range region.Offers {
		o.Spot, o.CostPerHour = true, new(1.0)
		region.Offers = append(region.Offers, o)
	}
	s.Rules.Regions["cloud"] = region
	s.Seed, s.SpotLife, s.SoldOut, s.BootJitter = seed, time.Hour, 0.3, 0.3
	return s
}

func TestTheSeedAloneDecidesARoughWorld(t *testing.T) {
	_, first := play(t, rough(t, 1))
	if _, again := play(t, rough(t, 1)); !reflect.DeepEqual(first, again) {
		t.Error("the same seed gave another ledger")
	}
	if _, other := play(t, rough(t, 2)); reflect.DeepEqual(first, other) {
		t.Error("another seed gave the same ledger")
	}
}

func TestTheLedgerOfARoughWorldIsPossibleAndAddsUp(t *testing.T) {
	s := rough(t, 1)
	r, ledger := play(t, s)
	instances, bill, done, lost := map[string]sim.InstanceEntry{}, 0.0, map[string]int{}, 0
	for _, e := range ledger {
		if i, ok := e.(sim.InstanceEntry); ok {
			instances[i.ID], bill = i, bill+i.Cost
		}
	}
	free := map[string]float64{}
	for _, e := range ledger {
		task, ok := e.(sim.TaskEntry)
		if !ok {
			continue
		}
		on := instances[task.Instance]
		if task.Start <= on.Launched || task.Start < free[on.ID] || task.End > on.Ended || task.Kind == "lost" && !on.Reclaimed {
			t.Errorf("%+v on %+v", task, on)
		}
		if free[on.ID] = task.End; task.Kind == "lost" {
			lost++
		} else {
			done[task.Job]++
		}
	}
	for _, j := range s.Workload.Jobs {
		if done[j.ID] != len(j.Tasks) {
			t.Errorf("job %s finished %d of %d tasks", j.ID, done[j.ID], len(j.Tasks))
		}
	}
	near(t, "the bill", r.Bill, bill)
	if lost == 0 || r.Lost == 0 || r.Reclaimed < lost {
		t.Errorf("%d tasks were lost, for $%.2f, on %d instances", lost, r.Lost, r.Reclaimed)
	}
}

func TestARunWithoutALedgerDecidesAsOneWithIt(t *testing.T) {
	s := scenario(t, balancer.PolicyCost, shots(8, 1)...)
	without, _ := play(t, s)
	s.Rules.BudgetPerMonth = new(1e9)
	if with, _ := play(t, s); !reflect.DeepEqual(with.Totals, without.Totals) {
		t.Errorf("with a budget that is never reached %+v, with none %+v", with.Totals, without.Totals)
	}
	s.Rules.BudgetPerMonth, s.Rules.JobCeiling = nil, new(1.0)
	if bounded, _ := play(t, s); bounded.Machines > without.Machines/2 {
		t.Errorf("a ceiling of $1 a job let it spend $%.0f of $%.0f", bounded.Machines, without.Machines)
	}
}

func TestASoldOutOfferDelaysTheWork(t *testing.T) {
	s := scenario(t, balancer.PolicyTasks, job("a", 2, 290))
	s.Seed, s.SoldOut = 2, 0.9
	if r, _ := play(t, s); r.DelayMinutes < 30 || r.Unfinished > 0 {
		t.Errorf("got %+v", r.Totals)
	}
}

func TestCostLosesLessThanCountingTasks(t *testing.T) {
	jobs := shots(16, 3)
	cost, _ := play(t, scenario(t, balancer.PolicyCost, jobs...))
	for timeout, gain := range map[time.Duration]float64{0: 2, 10 * time.Minute: 6} {
		s := editGroups(scenario(t, balancer.PolicyTasks, jobs...), func(g *balancer.Group) { g.IdleTimeout = new(balancer.Duration(timeout)) })
		if tasks, _ := play(t, s); tasks.Loss < gain*cost.Loss {
			t.Errorf("cost loses $%.0f, and tasks with an idle_timeout of %s $%.0f", cost.Loss, timeout, tasks.Loss)
		}
	}
}

func TestMachineLimitsDoNotMakeCostWorseThanCountingTasks(t *testing.T) {
	jobs := shots(40, 2)
	for i := range jobs {
		jobs[i].MachineLimit = []int{3, 10, 20, 0, 5}[i%5]
	}
	cost, _ := play(t, scenario(t, balancer.PolicyCost, jobs...))
	tasks, _ := play(t, editGroups(scenario(t, balancer.PolicyTasks, jobs...), func(g *balancer.Group) { g.IdleTimeout = new(balancer.Duration(0)) }))
	if cost.Loss > tasks.Loss {
		t.Errorf("cost loses $%.0f, and tasks $%.0f", cost.Loss, tasks.Loss)
	}
}

func TestOnAHybridFarmOnlyWhatTheStudioCannotDoInTimeIsRented(t *testing.T) {
	bills := map[balancer.Policy]float64{}
	for _, policy := range []balancer.Policy{balancer.PolicyCost, balancer.PolicyTasks} {
		s := scenario(t, policy, shots(12, 3)...)
		s.Studio = []sim.Crew{{Groups: []string{"light", "comp"}, Size: 60}}
		r, _ := play(t, s)
		// Here the rendering itself is a cost too, since the studio would do it for nothing.
		bills[policy] = r.Bill + r.DelayCost
	}
	if bills[balancer.PolicyCost] > bills[balancer.PolicyTasks]/3 {
		t.Errorf("money and delay: %v", bills)
	}

	jobs := shots(40, 0)
	s := editGroups(scenario(t, balancer.PolicyCost, jobs...), func(g *balancer.Group) { g.WaitCostPerHour = new(50.0) })
	s.Studio = []sim.Crew{{Groups: []string{"light", "comp"}, Size: 10}}
	if r, _ := play(t, s); r.Peak < 100 {
		t.Errorf("only %d instances helped 10 machines with %d urgent jobs", r.Peak, len(jobs))
	}
}

func TestTheDelayOfADueJobsInputsCostsNothingByDefault(t *testing.T) {
	delayCost := func(due float64) float64 {
		jobs := []workload.Job{job("cache", 100, 300), job("light", 100, 300), job("comp", 10, 10)}
		jobs[1].After, jobs[2].After, jobs[2].Due = []string{"cache"}, []string{"light"}, due
		r, _ := play(t, scenario(t, balancer.PolicyCost, jobs...))
		return r.DelayCost
	}
	if with, without := delayCost(6*3600), delayCost(0); with != 0 || without <= 0 {
		t.Errorf("$%.2f with a due time, and $%.2f without", with, without)
	}
}

func lastEnd(ledger []sim.Entry) (hours float64) {
	for _, e := range ledger {
		if task, ok := e.(sim.TaskEntry); ok {
			hours = max(hours, task.End/3600)
		}
	}
	return hours
}

func TestFinishByIsMetWithFewerMachines(t *testing.T) {
	hurried, _ := play(t, scenario(t, balancer.PolicyCost, shots(12, 1)...))
	for _, studio := range [][]sim.Crew{nil, {{Groups: []string{"light", "comp"}, Size: 8}}} {
		s := editGroups(scenario(t, balancer.PolicyCost, shots(12, 1)...), func(g *balancer.Group) { g.FinishBy = "0 8 * * *" })
		s.Studio = studio
		r, ledger := play(t, s)
		if end := lastEnd(ledger); end > 8 || end < 5 || r.Waste > hurried.Waste/2.5 {
			t.Errorf("beside %v: done after %.1f h, wasting $%.2f; without finish_by $%.2f", studio, end, r.Waste, hurried.Waste)
		}
	}
}

func TestAnHourlyMachineServesTheNextJobWithinItsHour(t *testing.T) {
	second := job("b", 1, 60)
	second.Submit = 45 * 60
	s := scenario(t, balancer.PolicyCost, job("a", 1, 60), second)
	s.Rules.Regions["cloud"].Offers[0].Billing = balancer.Duration(time.Hour)
	r, _ := play(t, s)
	near(t, "the bill", r.Bill, 3.6)
}

func TestARunEndsThoughAMinKeepsMachines(t *testing.T) {
	r, _ := play(t, editGroups(scenario(t, balancer.PolicyCost, job("a", 2, 290)), func(g *balancer.Group) { g.Min = 2 }))
	if r.End.Sub(r.Start) > 10*time.Minute || r.Instances != 4 {
		t.Errorf("%d instances until %s", r.Instances, r.End)
	}
}

func TestAQuietWeekendDoesNotEndARun(t *testing.T) {
	const day = 24 * 3600
	friday, sunday, last := job("friday", 1, 60), job("sunday", 2, 60), job("last", 2, 60)
	friday.Submit, sunday.Submit, last.Submit = 4*day, 6*day, 40*day
	for name, c := range map[string]struct {
		cycle string
		jobs  []workload.Job
	}{
		"between jobs":   {"@every 20s", []workload.Job{friday, sunday, last}},
		"between cycles": {"* * * * 1-5", []workload.Job{friday, sunday}},
	} {
		s := scenario(t, balancer.PolicyCost, c.jobs...)
		var err error
		if s.Schedule, err = schedule.Parse(c.cycle); err != nil {
			t.Fatal(err)
		}
		if r, _ := play(t, s); r.Unfinished != 0 {
			t.Errorf("%s: %d jobs are left at %s", name, r.Unfinished, r.End)
		}
	}
}

func TestAJobThatCanNeverRunIsReportedWithTheReason(t *testing.T) {
	big := job("big", 1, 60)
	big.Needs.GPUs = 8
	r, _ := play(t, scenario(t, balancer.PolicyCost, job("a", 1, 60), big))
	if r.Unfinished != 1 || !strings.Contains(fmt.Sprint(r.Problems), "needs 8 GPUs") {
		t.Errorf("got %+v", r)
	}
}

func TestWhatCannotBePlayedIsRefused(t *testing.T) {
	stray := job("a", 1, 1)
	stray.Group = "fx"
	unpriced := scenario(t, balancer.PolicyCost, job("a", 1, 1))
	unpriced.Rules.Regions["cloud"].Offers[0].CostPerHour = nil
	for want, s := range map[string]sim.Scenario{`group "fx"`: scenario(t, balancer.PolicyCost, stray), `regions.cloud.offers[0]: its provider gave no price`: unpriced} {
		if _, err := sim.Run(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARunNeedsNoSecretRunsNoCommandAndCanBeStopped(t *testing.T) {
	s := scenario(t, balancer.PolicyCost, job("a", 1, 60))
	region := s.Rules.Regions["cloud"]
	region.Settings, region.Health = []byte(`{"key": "${NOT_SET_ANYWHERE}"}`), []string{"no-such-program"}
	s.Rules.Regions["cloud"] = region
	if r, _ := play(t, s); r.Unfinished > 0 || len(r.Problems) > 0 {
		t.Errorf("got %+v", r)
	}
	ctx, cancel := context.WithCancel(t.Context())
	s.Progress = func(float64) { cancel() }
	if _, err := sim.Run(ctx, s); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkWeek plays a week of 4,000 jobs with about 400,000 tasks.
func BenchmarkWeek(b *testing.B) {
	s := scenario(b, balancer.PolicyCost, shots(2000, 7*24)...)
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as the command does
	for b.Loop() {
		if _, err := sim.Run(b.Context(), s); err != nil {
			b.Fatal(err)
		}
	}
}
