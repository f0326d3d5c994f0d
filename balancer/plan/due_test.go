package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

func (s *scene) due(j balancer.Job, in time.Duration) balancer.Job {
	j.Due = s.now.Add(in)
	return j
}

func TestOnlyWhatTheStudioCannotDoInTimeIsRented(t *testing.T) {
	// 100 machines do about 950 hours of work in 10. The doubtful part of the rest waits.
	for hours, want := range map[int][2]int{500: {0, 0}, 1500: {40, 70}, 3000: {190, 250}} {
		s := newScene(t)
		s.own(100, balancer.WorkerIdle, "", "light")
		r := s.plan(s.due(job("a", 6*hours, 600), 10*time.Hour+600*time.Millisecond))
		between(t, fmt.Sprint("launched for ", hours, " hours"), r.launched, want[0], want[1])
		if f := r.Jobs[0]; f.Late || f.LatestFinish.After(f.Due) || f.LatestFinish.Before(f.Finish) || (f.Cost > 0) != (want[0] > 0) {
			t.Errorf("%d hours: %+v", hours, f)
		}
	}
}

func TestTheNightShiftIsCountedOnBeforeItComes(t *testing.T) {
	launches := func(start string, records bool) int {
		s := newScene(t)
		s.rules.Studio = []balancer.StudioClass{{Workers: "OWN-*", Start: start, Duration: balancer.Duration(10 * time.Hour)}}
		if !records { // the farm forgets workers that are off, so only yesterday's shift shows them
			s.now = s.now.Add(-20 * time.Hour)
			s.own(100, balancer.WorkerIdle, "", "light")
			s.plan()
			s.now, s.farm.Workers = s.now.Add(20*time.Hour), nil
			s.restart()
		} else {
			s.own(100, balancer.WorkerOffline, "", "light")
		}
		return s.plan(s.due(job("a", 3000, 600), 12*time.Hour)).launched
	}
	between(t, "with a shift from 21:00", launches("21:00", true), 0, 0)
	between(t, "with one that the farm does not list", launches("0 21 * * *", false), 0, 0)
	between(t, "with a shift that comes too late", launches("09:00", true), 40, 55)
}

func TestUrgencyPassesToInputsAndToTheJobsAhead(t *testing.T) {
	patient := func(id string) balancer.Job {
		j := job(id, 600, 600)
		j.WaitCostPerHour = new(0.0)
		return j
	}
	s := newScene(t)
	between(t, "for a job that nobody waits for", s.plan(patient("a")).launched, 1, 1)
	comp := balancer.Job{ID: "comp", Group: "light", Waiting: 10, TaskSeconds: 10, After: []string{"a"}}
	r := s.plan(patient("a"), s.due(comp, 5*time.Hour))
	between(t, "for the input of a job that is due", r.launched, 20, 28)
	if !r.Jobs[0].Due.Before(r.Jobs[1].Due) {
		t.Errorf("the input is due at %v, and its comp at %v", r.Jobs[0].Due, r.Jobs[1].Due)
	}
	between(t, "for a job ahead of one that is due", s.plan(patient("a"), s.due(job("b", 1, 60), 5*time.Hour)).launched, 20, 28)
	between(t, "for a job behind one that is due", s.plan(s.due(job("b", 1, 60), 5*time.Hour), patient("a")).launched, 1, 1)
}

func TestTheInputsOfADueJobAreNotHurriedByTheDefaultWaitCost(t *testing.T) {
	launched := func(due time.Duration, stated *float64) int {
		s := newScene(t)
		s.own(50, balancer.WorkerIdle, "", "light")
		sim := job("sim", 1500, 600)
		sim.WaitCostPerHour = stated
		light := balancer.Job{ID: "light", Group: "light", Priority: 50, Waiting: 60, TaskSeconds: 600, After: []string{"sim"}}
		comp := balancer.Job{ID: "comp", Group: "light", Priority: 50, Waiting: 60, TaskSeconds: 10, After: []string{"light"}}
		if s.rules.WaitCostPerHour = 200; due > 0 {
			comp = s.due(comp, due)
		}
		return s.plan(sim, light, comp).launched
	}
	between(t, "for 5 hours of the studio's, with 12 left", launched(12*time.Hour, nil), 0, 0)
	between(t, "with no due time", launched(0, nil), 50, 1000)
	between(t, "with a wait cost of its own", launched(12*time.Hour, new(600.0)), 50, 1000)
}

func TestAJobFollowsTheFirstOfOrderFarmRuleAndDefault(t *testing.T) {
	s := newScene(t) // it is Monday, 20:00
	s.rules.Jobs = []balancer.JobRule{
		{PriorityBelow: new(20.0), Rent: new(false)},
		{Name: "*_TEST", Project: "he?st", Due: "+2h"},
		{Submitted: "16:00-04:00", Due: "09:30"},
	}
	at := func(clock string) time.Time {
		t, _ := time.Parse(time.DateTime, "2027-03-0"+clock+":00")
		return t
	}
	for name, c := range map[string]struct {
		change func(*balancer.Job)
		due    time.Time
		rents  bool
	}{
		"by day":            {func(j *balancer.Job) { j.Submitted = at("1 15:59") }, time.Time{}, true},
		"in the evening":    {func(j *balancer.Job) { j.Submitted = at("1 16:00") }, at("2 09:30"), true},
		"after midnight":    {func(j *balancer.Job) { j.Submitted = at("1 03:00") }, at("1 09:30"), true},
		"by name":           {func(j *balancer.Job) { j.Name, j.Project, j.Submitted = "sq/sh[1]_test", "Heist", at("1 19:00") }, at("1 21:00"), true},
		"a low priority":    {func(j *balancer.Job) { j.Priority = 19 }, time.Time{}, false},
		"the farm's word":   {func(j *balancer.Job) { j.Due = at("3 12:00") }, at("3 12:00"), true},
		"a person's orders": {func(j *balancer.Job) { j.Due, s.state.Jobs.Ensure(j.ID).Due = at("3 12:00"), state.At(at("2 06:00")) }, at("2 06:00"), true},
	} {
		j := job(name, 100, 600)
		c.change(&j)
		if r := s.plan(j); !r.Jobs[0].Due.Equal(c.due) || (r.launched > 0) != c.rents {
			t.Errorf("%s: due %v, %d launched", name, r.Jobs[0].Due, r.launched)
		}
	}
}

func TestAHigherPriorityIsWorthMore(t *testing.T) {
	launches := func(priority float64) int {
		j := job("a", 2000, 20)
		j.Priority = priority
		return newScene(t).plan(j).launched
	}
	if low, high := launches(10), launches(90); low >= high {
		t.Errorf("%d at priority 10, and %d at 90", low, high)
	}
}

func TestScarceMoneyGoesFirstToDueTimes(t *testing.T) {
	comp := offer("cpu", 1.5)
	comp.Group = "comp"
	s := newScene(t)
	s.rules.Groups = map[string]balancer.Group{"light": {}, "comp": {}}
	s.rules.Regions = map[string]balancer.Region{"cloud": {BudgetPerHour: new(45.0), Offers: []balancer.Offer{offer("cpu", 1.5), comp}}}
	loud := job("loud", 5000, 600)
	loud.Group, loud.Priority = "comp", 100
	r := s.plan(loud, s.due(job("a", 600, 600), 5*time.Hour))
	between(t, "for the due time", r.Launch[0], 20, 28)
	between(t, "in all", r.launched, 30, 30)
}

func TestALateJobsCureBringsItInOnTime(t *testing.T) {
	type farm struct {
		*scene
		jobs []balancer.Job
	}
	for code, c := range map[balancer.Code]struct {
		bound func(*farm)
		cure  func(*farm, float64)
	}{
		"group_max": {
			func(f *farm) { f.edit(func(g *balancer.Group) { g.Max = new(10) }) },
			func(f *farm, to float64) { f.edit(func(g *balancer.Group) { g.Max = new(int(to)) }) },
		},
		"budget_per_day": {func(f *farm) { f.rules.BudgetPerDay = new(40.0) }, func(f *farm, to float64) { f.rules.BudgetPerDay = &to }},
		"job_ceiling":    {func(f *farm) { f.rules.JobCeiling = new(40.0) }, func(f *farm, to float64) { f.state.Jobs.Ensure("a").ApprovedAmount = to }},
		"project_budget": {
			func(f *farm) { f.rules.Projects = map[string]balancer.Project{"heist": {Budget: new(0.0)}} },
			func(f *farm, to float64) { f.rules.Projects = map[string]balancer.Project{"heist": {Budget: &to}} },
		},
		"machine_limit": {func(f *farm) { f.jobs[0].MachineLimit = 5 }, func(f *farm, to float64) { f.jobs[0].MachineLimit = int(to) }},
		"priority": {
			func(f *farm) {
				f.edit(func(g *balancer.Group) { g.Max = new(60) })
				f.jobs = append(f.jobs, job("bulk", 6000, 600))
				f.jobs[1].Priority = 70
			},
			func(f *farm, to float64) { f.jobs[0].Priority = to },
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			f := &farm{scene: newScene(t)}
			f.jobs = []balancer.Job{f.due(job("a", 600, 600), 3*time.Hour)}
			f.jobs[0].Project = "heist"
			c.bound(f)
			late := f.plan(f.jobs...).Jobs[0]
			if !late.Late || late.Cure == nil || late.Cure.Code != code {
				t.Fatalf("%+v, cure %+v", late, late.Cure)
			}
			mentions(t, f.problem("job_late"), "job a is due at Mon 23:00 UTC")
			c.cure(f, late.Cure.Value)
			if cured := f.plan(f.jobs...).Jobs[0]; cured.Late || f.problem("job_late") != "" {
				t.Errorf("after %q: %+v, cure %+v", late.Cure.Text, cured, cured.Cure)
			}
		})
	}
}

func TestAJobThatCannotBeOnTimeDoesNotRentForAllThatIsAhead(t *testing.T) {
	s := newScene(t)
	s.own(200, balancer.WorkerIdle, "", "light")
	s.edit(func(g *balancer.Group) { g.Max = new(100) })
	bulk := job("bulk", 50_000, 600)
	bulk.WaitCostPerHour = new(0.0)
	r := s.plan(bulk, s.due(job("a", 1, 60), 30*time.Minute))
	if r.launched > 0 || !r.Jobs[1].Late || r.Jobs[1].Cure == nil || r.Jobs[1].Cure.Code != "priority" {
		t.Errorf("%d launched; %+v, cure %+v", r.launched, r.Jobs[1], r.Jobs[1].Cure)
	}
}

func TestTheOutlookAddsUpToTheForecasts(t *testing.T) {
	s := newScene(t)
	s.own(50, balancer.WorkerIdle, "", "light")
	r := s.plan(s.due(job("a", 3000, 600), 8*time.Hour), s.due(job("b", 3000, 600), 10*time.Hour))
	var dollars, hours float64
	for n, step := range r.Outlook[:len(r.Outlook)-1] {
		lasts := r.Outlook[n+1].Time.Sub(step.Time).Hours()
		dollars, hours = dollars+step.CostPerHour*lasts, hours+(step.Studio+step.Rented)*lasts
	}
	cost := int(r.Jobs[0].Cost + r.Jobs[1].Cost)
	between(t, "dollars", int(dollars), cost*95/100, cost*105/100)
	between(t, "machine-hours", int(hours), 930, 1070)
}

func TestTimeIsKeptInHandWhileDueJobsStillCome(t *testing.T) {
	launches := func(age time.Duration) int {
		s := newScene(t)
		s.own(20, balancer.WorkerIdle, "", "light")
		j := s.due(job("a", 1200, 600), 4*time.Hour)
		j.Submitted = s.now.Add(-age)
		return s.plan(j).launched
	}
	quiet := launches(8 * time.Hour)
	between(t, "hours after the last job", quiet, 33, 44)
	between(t, "minutes after it", launches(10*time.Minute), quiet+4, quiet+10)
}

func TestWithNoStudioTheFleetShrinksToWhatADueTimeNeeds(t *testing.T) {
	s := newScene(t)
	s.rent(50, time.Hour, balancer.WorkerBusy, "a")
	j := s.due(job("a", 600, 600), 10*time.Hour)
	j.Running = 50
	between(t, "kept for 100 hours of work in 10", 50-s.plan(j).released, 11, 20)
}

func TestLargeMachinesStayOnASmallJobOnlyIfTheStudioIsShortOfTimeForIt(t *testing.T) {
	released := func(tasksAhead int) int {
		small, large := offer("small", 1), offer("large", 1.05)
		small.MemoryGB, large.MemoryGB = 64, 256
		s := newScene(t, small, large)
		s.own(50, balancer.WorkerBusy, "ahead", "light")
		for n := range s.farm.Workers {
			s.farm.Workers[n].Resources.MemoryGB = 64
		}
		s.look()
		s.rentOf(s.market.Offers[1], 30, time.Hour, balancer.WorkerBusy, "ahead")
		ahead, behind := s.due(job("ahead", tasksAhead, 600), 5*time.Hour), s.due(job("behind", 900, 600), 5*time.Hour)
		ahead.Running, behind.Needs.MemoryGB = 80, 128
		return s.plan(ahead, behind).released
	}
	// The studio cannot run the second job. Of the first it does 1,300 tasks in time.
	between(t, "where it needs no help with the first", released(600), 30, 30)
	between(t, "where it needs ten machines", released(1600), 0, 0)
}

func TestAJobThatWaitsTakesNoTimeFromTheStudioBeforeItsRelease(t *testing.T) {
	s := newScene(t)
	s.own(105, balancer.WorkerIdle, "", "light")
	for n := range s.farm.Workers {
		if s.farm.Workers[n].Resources.MemoryGB = 64; n < 5 {
			s.farm.Workers[n].Resources.MemoryGB = 256
		}
	}
	input := job("input", 1, 4*3600)
	comp := balancer.Job{ID: "comp", Group: "light", Priority: 50, Waiting: 200, TaskSeconds: 30, After: []string{"input"}}
	large, small := s.due(job("large", 6*25, 600), 10*time.Hour), s.due(job("small", 6*850, 600), 10*time.Hour)
	large.Needs.MemoryGB, input.WaitCostPerHour, comp.WaitCostPerHour = 128, new(0.0), new(0.0)
	// The comp comes while the five large machines are on their job. The other hundred work on until then.
	between(t, "launched", s.plan(input, comp, large, small).launched, 0, 0)
}

func TestLicencesThatAreSpareByDayAreUsedForALongJob(t *testing.T) {
	decide := func(owned int) result {
		s := newScene(t)
		s.now = s.now.Add(-10 * time.Hour)
		s.rules.Studio = []balancer.StudioClass{{Workers: "own-*", Start: "19:00", Duration: balancer.Duration(13 * time.Hour)}}
		s.rules.Limits = map[string]balancer.LimitRule{"renderer": {Owned: owned, CostPerHour: 0.66}}
		s.own(100, balancer.WorkerOffline, "", "light")
		j := s.due(job("a", 6*3100, 600), 47*time.Hour)
		j.Limits = []string{"renderer"}
		return s.plan(j)
	}
	// The two nights do 2,600 of the 3,100 hours.
	between(t, "with no licence to spare", decide(0).launched, 3, 15)
	between(t, "with more than the night needs too", decide(400).launched, 3, 15)
	r := decide(100)
	between(t, "with 100", r.launched, 35, 65)
	mentions(t, r.reason("due"), "owned licences are spare until a shift starts at Mon 19:00")
}

func TestAJobEndsBeforeAShiftDoesIfALostTaskCouldNotRunAgain(t *testing.T) {
	launches := func(shift time.Duration) int {
		s := newScene(t)
		s.rules.Studio = []balancer.StudioClass{{Workers: "own-?", Start: "20:00", Duration: balancer.Duration(shift), Speed: 0.5}}
		s.own(50, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(job("a", 400, 3600), 8*time.Hour)).launched
	}
	if early, justBefore := launches(5*time.Hour), launches(7*time.Hour); justBefore < early*3/2 {
		t.Errorf("%d launched if ten workers leave three hours before the due time, and %d if one hour", early, justBefore)
	}
}

func TestALostTaskMustHaveTimeToRunAgainOnASlowMachine(t *testing.T) {
	launches := func(nodeSpeed float64) int {
		s := newScene(t)
		s.rules.Studio = []balancer.StudioClass{
			{Workers: "own-?", Start: "20:00", Duration: balancer.Duration(390 * time.Minute), Speed: 0.3},
			{Workers: "own-??", Speed: nodeSpeed},
		}
		s.own(12, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(job("a", 400, 3600), 8*time.Hour)).launched
	}
	if fast, slow := launches(1), launches(0.65); slow < fast*3/2 {
		t.Errorf("%d launched if an hour's task can run again in the 90 minutes after a shift, and %d if it cannot", fast, slow)
	}
}

func TestAShiftThatNobodyWorksHurriesNoJob(t *testing.T) {
	launches := func(night []balancer.StudioClass, state balancer.WorkerState) int {
		s := newScene(t) // it is 20:00
		s.rules.Studio = night
		s.own(1, state, "", "light")
		s.own(20, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(job("a", 100, 1500), 85*time.Minute)).launched
	}
	night := func(start string) []balancer.StudioClass {
		return []balancer.StudioClass{{Workers: "own-0", Start: start, Duration: balancer.Duration(6 * time.Hour), Speed: 0.5}}
	}
	plain := launches(nil, balancer.WorkerOffline)
	between(t, "while a workstation is off, outside its hours", launches(night("23:00"), balancer.WorkerOffline), plain, plain)
	between(t, "while it is on, outside its hours", launches(night("23:00"), balancer.WorkerIdle), plain-2, plain)
	between(t, "when it has not come for its shift", launches(night("15:00"), balancer.WorkerOffline), plain, plain)
}

func TestAJobThatHasNotRunEndsBeforeAShiftDoesIfItsKindIsSlow(t *testing.T) {
	launches := func(shift time.Duration) int {
		s := newScene(t)
		s.rules.Studio = []balancer.StudioClass{{Workers: "own-?", Start: "20:00", Duration: balancer.Duration(shift), Speed: 0.25}}
		for n := range 20 {
			s.plan(job(fmt.Sprint("past", n), 400, 3600))
		}
		s.own(50, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(balancer.Job{ID: "new", Group: "light", Priority: 50, Queued: 400}, 8*time.Hour)).launched
	}
	if early, justBefore := launches(5*time.Hour), launches(7*time.Hour+30*time.Minute); justBefore < early*2 {
		t.Errorf("%d launched if ten workers leave three hours before the due time, and %d if half an hour", early, justBefore)
	}
}

func TestAFarmThatCountsNoFinishedTasksGetsNoFewerMachines(t *testing.T) {
	launches := func(completed int) int {
		s := newScene(t)
		s.own(20, balancer.WorkerBusy, "a", "light")
		j := s.due(job("a", 6000, 600), 10*time.Hour)
		j.Running, j.Completed = 20, completed
		return s.plan(j).launched
	}
	counted := launches(20)
	between(t, "with no count", launches(0), counted-3, counted+3)
}
