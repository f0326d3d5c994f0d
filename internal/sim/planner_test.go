package sim_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/internal/sim"
	"github.com/render-balancer/balancer/internal/sim/workload"
)

// These tests hold decisions that a wrangler would make.

var (
	smallSpot = offer("small", true, 0.6, 64)
	largeSpot = offer("large", true, 0.75, 128)
	onDemand  = offer("small", false, 1.6, 64)
)

func offer(hardware string, spot bool, price, memory float64) balancer.Offer {
	return balancer.Offer{
		Group: "light", Hardware: hardware, Image: "render", Spot: spot, CostPerHour: &price,
		Boot: balancer.Duration(4 * time.Minute), Resources: balancer.Resources{MemoryGB: memory},
	}
}

// hybrid has so many nodes of 64 GB, and rents at most 60 machines of the offers.
func hybrid(t *testing.T, nodes int, offers []balancer.Offer, jobs ...workload.Job) sim.Scenario {
	t.Helper()
	s := editGroups(scenario(t, balancer.PolicyCost, jobs...), func(g *balancer.Group) { g.Max = new(60) })
	s.Rules.Regions["cloud"], s.Rules.Interval = balancer.Region{Provider: "any", Offers: offers}, time.Minute
	if nodes > 0 {
		s.Rules.Studio = []balancer.StudioClass{{Workers: "node*", Count: nodes, Resources: balancer.Resources{MemoryGB: 64}}}
	}
	return s
}

func with(j workload.Job, change func(*workload.Job)) workload.Job { change(&j); return j }

func TestOneTestFrameRentsNothingForTheBulkJob(t *testing.T) {
	bulk := with(job("bulk", 1200, 2700), func(j *workload.Job) { j.Submit, j.Priority = 9*hour, 10 })
	test := with(job("test", 1, 300), func(j *workload.Job) { j.Submit = 12 * hour })
	offers := []balancer.Offer{smallSpot, largeSpot}
	alone, _ := play(t, hybrid(t, 40, offers, bulk))
	if both, _ := play(t, hybrid(t, 40, offers, bulk, test)); both.Bill > alone.Bill+7 {
		t.Errorf("$%.0f alone, and $%.0f with one five-minute frame", alone.Bill, both.Bill)
	}
}

func TestANightThatTheWorkstationsCanDoCostsNothingAndOneThatTheyCannotIsOnTime(t *testing.T) {
	// By 08:00 the 10 nodes and 30 workstations can do 530 hours.
	for hours, most := range map[int]float64{300: 10, 900: 400} {
		var jobs []workload.Job
		for n := range hours / 30 {
			jobs = append(jobs, with(job(fmt.Sprint(n), 60, 1800), func(j *workload.Job) { j.Submit = 17*hour + float64(n) }))
		}
		s := hybrid(t, 10, []balancer.Offer{smallSpot}, jobs...)
		s.Rules.Studio, s.Rules.Jobs = append(s.Rules.Studio, nights(30)), []balancer.JobRule{{Submitted: "16:00-04:00", Due: "09:30"}}
		if r, _ := play(t, s); r.Bill > most || r.Late > 0 || r.Due != len(jobs) {
			t.Errorf("%d hours cost $%.0f, and %d of %d jobs are late", hours, r.Bill, r.Late, r.Due)
		}
	}
}

func TestTheStudiosSmallMachinesDoNotCountForALargeJob(t *testing.T) {
	hero := with(job("hero", 40, hour), func(j *workload.Job) { j.Priority, j.Needs.MemoryGB, j.Due = 95, 128, 4*hour })
	bulk := with(job("bulk", 400, 2700), func(j *workload.Job) { j.Priority, j.WaitCostPerHour = 10, new(0.0) })
	r, ledger := play(t, hybrid(t, 40, []balancer.Offer{smallSpot, largeSpot}, hero, bulk))
	for _, e := range ledger {
		if i, ok := e.(sim.InstanceEntry); ok && i.Hardware != "large" {
			t.Fatalf("it rented %+v", i)
		}
	}
	if r.Late+r.Unfinished > 0 {
		t.Errorf("got %+v", r.Totals)
	}
}

func TestTheFleetReturnsToSpot(t *testing.T) {
	s := hybrid(t, 0, []balancer.Offer{smallSpot, onDemand}, job("a", 900, 2700))
	calm, _ := play(t, s)
	for s.Seed, s.SoldOut = 1, 0.3; s.Seed <= 4; s.Seed++ {
		if r, _ := play(t, s); r.Bill > 1.35*calm.Bill {
			t.Errorf("seed %d: $%.0f when spot is sold out now and then, against $%.0f", s.Seed, r.Bill, calm.Bill)
		}
	}
}

func TestLongTasksLeaveASpotMarketThatKeepsLosingThem(t *testing.T) {
	var jobs []workload.Job
	for n := range 8 {
		jobs = append(jobs, with(job(fmt.Sprint(n), 1, 9*hour), func(j *workload.Job) { j.Submit = float64(600 * n) }))
	}
	s := hybrid(t, 0, []balancer.Offer{smallSpot, onDemand}, jobs...)
	s.SpotLife = 6 * time.Hour
	_, ledger := play(t, s)
	attempts := map[string]int{}
	for _, task := range tasksOf(ledger) {
		if attempts[task.Job]++; attempts[task.Job] > 4 {
			t.Fatalf("the task of job %s was lost more than 3 times", task.Job)
		}
	}
}

func TestNothingIsRentedWhileTheStudioHoldsEveryLicence(t *testing.T) {
	s := editGroups(hybrid(t, 40, []balancer.Offer{smallSpot}, job("a", 300, 1800)), func(g *balancer.Group) { g.Limits = []string{"arnold"} })
	s.Rules.Limits = map[string]balancer.LimitRule{"arnold": {Max: new(30)}}
	r, ledger := play(t, s)
	if near(t, "the hours of 300 tasks on 30 licences", lastEnd(ledger), 5); r.Instances > 0 {
		t.Errorf("it rented %d machines", r.Instances)
	}
}

func TestTheHardwareThatIsReallyFasterGetsTheWork(t *testing.T) {
	var jobs []workload.Job
	for n := range 12 {
		jobs = append(jobs, with(job(fmt.Sprint(n), 100, 900), func(j *workload.Job) { j.Submit = float64(n) * hour }))
	}
	s := hybrid(t, 0, []balancer.Offer{offer("slow", false, 1, 64), offer("fast", false, 1.1, 64)}, jobs...)
	s.TrueSpeeds = map[string]float64{"slow": 0.5, "fast": 1.2}
	// All on slow would cost $600, and all on fast $275.
	if r, _ := play(t, s); r.Bill > 450 {
		t.Errorf("the bill is $%.0f", r.Bill)
	}
}

func TestALateJobIsForeseenAndGetsACure(t *testing.T) {
	j := with(job("a", 600, 1800), func(j *workload.Job) { j.Due = 3 * hour })
	r, _ := play(t, hybrid(t, 0, []balancer.Offer{onDemand}, j))
	if late := r.LateJobs; len(late) != 1 || late[0].Warned.IsZero() || late[0].Warned.Sub(r.Start) > time.Hour || late[0].Cure == "" {
		t.Errorf("got %+v", late)
	}
}

func TestAJobThatMayNotRentIsLeftUndone(t *testing.T) {
	s := hybrid(t, 0, []balancer.Offer{onDemand}, job("a", 1, 60))
	s.Rules.Jobs = []balancer.JobRule{{Rent: new(false)}}
	if r, _ := play(t, s); r.Unfinished != 1 || r.Instances > 0 {
		t.Errorf("got %+v", r.Totals)
	}
}

// studioDays are artists' tests by day, and shots in the evening that are due at 09:30.
func studioDays(days int) (jobs []workload.Job) {
	random := rand.New(rand.NewPCG(3, 3))
	add := func(submit, priority float64, frames int, seconds float64) *workload.Job {
		j := workload.Job{ID: fmt.Sprint(len(jobs)), Group: "light", Submit: math.Round(submit), Priority: priority, Load: 60}
		seconds *= math.Exp(0.5 * random.NormFloat64())
		for range frames {
			j.Tasks = append(j.Tasks, math.Ceil(seconds*(0.85+0.3*random.Float64())))
		}
		jobs = append(jobs, j)
		return &jobs[len(jobs)-1]
	}
	for n := range days {
		midnight := float64(n) * day
		for range 15 {
			add(midnight+(10+8*random.Float64())*hour, 80, 3+random.IntN(20), 360).WaitCostPerHour = new(30.0)
			add(midnight+(16+4*random.Float64())*hour, float64(40+10*random.IntN(3)), 40+random.IntN(80), 1500).Due = midnight + day + 9.5*hour
		}
	}
	return jobs
}

func TestNineJobsOfTenEndByTheFirstLatestFinishThatTheyWereGiven(t *testing.T) {
	for name, change := range map[string]func(*sim.Scenario){
		"cloud only":  func(s *sim.Scenario) { s.Rules.Studio = nil },
		"counts only": func(s *sim.Scenario) { s.CountsOnly = true },
		"rough": func(s *sim.Scenario) {
			s.Rules.Studio = append(s.Rules.Studio, nights(10))
			s.SpotLife, s.SoldOut, s.BootJitter, s.TrueSpeeds = 20*time.Hour, 0.1, 0.2, map[string]float64{"small": 0.8, "ws*": 0.7}
		},
	} {
		s := hybrid(t, 15, []balancer.Offer{smallSpot, onDemand}, studioDays(3)...)
		s = editGroups(s, func(g *balancer.Group) { g.Max = new(200) })
		change(&s)
		// One late-night job has frames of 72 minutes, which nothing foretells. The end of the night shift cuts them off.
		// Another has frames of 50 minutes, and is late if spot machines then lose them a second time.
		late := map[string]int{"rough": 2}[name]
		if r, _ := play(t, s); 10*r.Forecasts < 9*r.Jobs || 10*r.ForecastsMet < 9*r.Forecasts || r.Late > late {
			t.Errorf("%s: of %d jobs %d had a latest finish, %d met it, and %d were late", name, r.Jobs, r.Forecasts, r.ForecastsMet, r.Late)
		}
	}
}
