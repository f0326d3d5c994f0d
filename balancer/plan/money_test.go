package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
)

func TestAJobThatWouldPassItsCeilingGetsASampleAndBlocksThoseBehindIt(t *testing.T) {
	s := newScene(t)
	s.rules.JobCeiling = new(1500.0)
	ahead := job("ahead", 3, 7200)
	ahead.Priority = 60
	r := s.plan(ahead, job("runaway", 100_000, 2700), job("behind", 50, 600))
	between(t, "launched", r.launched, 8, 8)
	mentions(t, s.problem("job_ceiling"), "would cost about $11", "gets 5 machines", "nothing is rented for the 1 job behind it")
	mentions(t, r.Reasons(2)[0].Text, "the farm would give its machines to runaway")
}

func TestOnlyALargeStoppedJobThatOurWorkersWouldTakeBlocks(t *testing.T) {
	gpu := offer("gpu", 3)
	gpu.GPUs = 1
	for name, c := range map[string]struct {
		change func(*scene, *balancer.Job)
		blocks bool
	}{
		"large":                   {func(*scene, *balancer.Job) {}, true},
		"small":                   {func(_ *scene, j *balancer.Job) { j.Queued = 5 }, false},
		"held":                    {func(_ *scene, j *balancer.Job) { j.Hold = "it is filtered out" }, false},
		"too large for the offer": {func(_ *scene, j *balancer.Job) { j.Needs.GPUs = 1 }, false},
		"in a pool of its own":    {func(s *scene, j *balancer.Job) { s.enrols, j.Pools = true, []string{"heist"} }, false},
		"in the same pool":        {func(s *scene, j *balancer.Job) { s.enrols, j.Pools = true, []string{"ocean"} }, true},
	} {
		s := newScene(t, offer("cpu", 1.5), gpu)
		s.rules.Projects = map[string]balancer.Project{"heist": {Budget: new(0.0)}}
		stopped, behind := job("stopped", 5000, 600), job("behind", 4, 7200)
		stopped.Project = "Heist"
		if c.change(s, &stopped); s.enrols {
			behind.Pools = []string{"ocean"}
		}
		r := s.plan(stopped, behind)
		if (r.launched == 0) != c.blocks || r.launched > 4 || slices.Contains(r.Pools[0], "heist") {
			t.Errorf("%s: %d launched, in pools %v", name, r.launched, r.Pools)
		}
	}
}

func TestWorkersJoinThePoolsOfTheJobsThatMayRentWithinTheirOffers(t *testing.T) {
	narrow := offer("cheap", 1)
	narrow.Pools = []string{"a", "spare", "stopped"}
	s := newScene(t, narrow, offer("dear", 2))
	s.enrols = true
	in := func(id string, pools ...string) balancer.Job {
		j := job(id, 2, 7200)
		j.Pools = pools
		return j
	}
	held := in("held", "stopped")
	held.Hold = "it is filtered out"
	r := s.plan(in("b", "b"), in("a", "A", "shared"), held)
	if !slices.Equal(r.Launch, []int{2, 2}) || !slices.Equal(r.Pools[0], []string{"A", "spare"}) || !slices.Equal(r.Pools[1], []string{"b", "A"}) {
		t.Errorf("launches %v, in pools %v", r.Launch, r.Pools)
	}
}

func TestTheReserveIsKeptForUrgentJobs(t *testing.T) {
	launches := func(priority float64) int {
		s := newScene(t)
		s.rules.BudgetPerDay, s.rules.Reserve = new(100.0), &balancer.Reserve{Amount: 85, Priority: 80}
		j := job("a", 200, 3600)
		j.Priority = priority
		return s.plan(j).launched
	}
	between(t, "for bulk work", launches(50), 8, 10)
	between(t, "for a hero shot", launches(80), 50, 62)
}

func TestAFirstWaveKeepsToTheBudgetAndWidensWithWhatTheGroupHasLearnt(t *testing.T) {
	s := newScene(t)
	s.rules.BudgetPerDay = new(400.0)
	s.edit(func(g *balancer.Group) { g.Policy = balancer.PolicyTasks })
	unknown := balancer.Job{ID: "new", Group: "light", Queued: 1000}
	between(t, "in a new group", s.plan(unknown).launched, 15, 25)
	for _, id := range []string{"a", "b", "c", "d"} {
		s.now = s.now.Add(time.Minute)
		s.plan(job(id, 100, 600))
	}
	between(t, "after four jobs of ten-minute frames", s.plan(unknown).launched, 150, 266)
}

func TestACeilingNeedsAPrice(t *testing.T) {
	unknown := offer("unknown", 0)
	unknown.CostPerHour = nil
	s := newScene(t, unknown)
	s.rules.JobCeiling = new(100.0)
	r := s.plan(job("a", 5, 600))
	between(t, "launched", r.launched, 0, 0)
	mentions(t, r.reason("price_unknown"), "cost_per_hour")
}

func TestTheFirstReasonOfAJobIsTheCauseThatBinds(t *testing.T) {
	for code, bound := range map[balancer.Code]func(*scene){
		"wind_down":      func(s *scene) { s.order(state.Control{Kind: state.WindDown}) },
		"paused":         func(s *scene) { s.order(state.Control{Kind: state.Pause}) },
		"hold":           func(s *scene) { s.order(state.Control{Kind: state.Hold, Group: "light"}) },
		"group_max":      func(s *scene) { s.edit(func(g *balancer.Group) { g.Max = new(0) }) },
		"budget_per_day": func(s *scene) { s.rules.BudgetPerDay = new(0.0) },
		"refused_capacity": func(s *scene) {
			*s.state.Brakes.Ensure(catalog.New(&s.rules, nil).Offers[0].Key) = state.Brake{Cooling: state.At(s.now.Add(time.Minute)), Refusal: balancer.RefusedCapacity}
		},
	} {
		s := newScene(t)
		bound(s)
		r := s.plan(job("a", 200, 20), job("b", 200, 20), job("c", 200, 20))
		if r.Reasons(2)[0].Code != code || r.Groups[0].Reasons[0].Code != code {
			t.Errorf("under %s: %v; the group's: %v", code, r.Reasons(2), r.Groups[0].Reasons)
		}
	}
}

func (s *scene) order(c state.Control) { s.state.Controls.Put(c.Key(), c) }

// spend gives the show heist a budget, of which some is spent.
func (s *scene) spend(budget, spent float64) {
	const project = "heist"
	s.rules.Projects = map[string]balancer.Project{project: {Budget: &budget}}
	month := s.now.Format("2006-01")
	s.state.ProjectMonths.Put(month+"/"+project, state.ProjectMonth{Project: project, Month: month, Days: [31]float64{spent}})
}

func ofShow(j balancer.Job) balancer.Job {
	j.Project = "heist"
	return j
}

func TestJobsOfASpentShowCannotEachOverspendItAgain(t *testing.T) {
	for name, c := range map[string]struct {
		spent  float64
		tasks  int // of $0.25
		blocks bool
	}{
		"the first $100 over":   {1000, 400, false},
		"the third $100 over":   {1200, 400, true},
		"a small job, far over": {2000, 20, false},
	} {
		s := newScene(t)
		s.spend(1000, c.spent)
		if r := s.plan(ofShow(job("spent", c.tasks, 600)), job("other", 100, 600)); (r.launched == 0) != c.blocks {
			t.Errorf("%s: %d launched for the job behind it", name, r.launched)
		}
	}
}

func TestWorkThatTheStudioDoesInTimeIsNotHeldAgainstMoney(t *testing.T) {
	for name, bound := range map[string]func(*scene){
		"nothing":         func(*scene) {},
		"a show's budget": func(s *scene) { s.spend(700, 0) },
		"the reserve": func(s *scene) {
			s.rules.BudgetPerDay, s.rules.Reserve = new(800.0), &balancer.Reserve{Amount: 100, Priority: 80}
		},
	} {
		// The work would cost $2,100. The studio does about 1,100 of its 1,400 hours.
		s := newScene(t)
		s.own(100, balancer.WorkerIdle, "", "light")
		bound(s)
		var jobs []balancer.Job
		for n := range 14 {
			jobs = append(jobs, s.due(ofShow(job(fmt.Sprint("shot", n), 100, 3600)), 12*time.Hour))
		}
		between(t, "launched under "+name, s.plan(jobs...).launched, 20, 40)
		if len(s.problems) > 0 {
			t.Errorf("under %s: %v", name, s.problems)
		}
	}
}

func TestMachinesAtWorkHaveTheFirstClaimOnAShowsMoney(t *testing.T) {
	s := newScene(t)
	s.spend(100, 0)
	s.rent(10, time.Minute, balancer.WorkerBusy, "running")
	ahead, running := ofShow(balancer.Job{ID: "unmeasured", Group: "light", Priority: 50, Queued: 100}), ofShow(job("running", 100, 600))
	running.Running = 10
	between(t, "drained", s.plan(ahead, running).released, 0, 0)
}
