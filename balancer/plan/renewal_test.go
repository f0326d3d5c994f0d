package plan_test

import (
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

// night plans at 20:00 for 540 hours of work, which cost $810 and are due at 08:00.
func night(t *testing.T, budget, spent float64) (*scene, result) {
	s := newScene(t)
	s.rules.BudgetPerDay = &budget
	s.state.Days.Put(s.now.Format(time.DateOnly), state.Day{Total: spent})
	return s, s.plan(s.due(job("a", 6*540, 600), 12*time.Hour))
}

func TestTodaysBudgetIsSpentOnWhatTomorrowsCannotPayFor(t *testing.T) {
	_, rich := night(t, 5000, 0)
	between(t, "at an even pace", rich.launched, 45, 52)

	s, tight := night(t, 500, 0)
	between(t, "to spend most of today's $500 in four hours", tight.launched, 70, 84)
	mentions(t, tight.reason("due"), "rents early", "the daily budget of $500", "Tue 00:00")
	if text := s.problem("job_late"); text != "" {
		t.Errorf("two days' budgets are enough, but: %s", text)
	}
}

func TestABudgetThatIsSpentByEveningMakesNoJobLateThatTomorrowsPaysFor(t *testing.T) {
	s, r := night(t, 1000, 1000)
	between(t, "with nothing left today", r.launched, 0, 0)
	if f := r.Jobs[0]; f.Late || f.Finish.IsZero() || s.problem("job_late") != "" {
		t.Errorf("%+v: %s", f, s.problem("job_late"))
	}
}

func TestANightThatTwoDaysBudgetsCannotPayForIsAProblemInTheEvening(t *testing.T) {
	_, r := night(t, 500, 400)
	late := r.Jobs[0]
	if !late.Late || late.Cure == nil || late.Cure.Code != "budget_per_day" {
		t.Fatalf("%+v, cure %+v", late, late.Cure)
	}
	between(t, "the dollars that $100 and $500 lack", int(late.Cure.Price), 200, 260)
	between(t, "the hours until the day after pays for the rest", int(late.Finish.Sub(newScene(t).now).Hours()), 28, 30)
	if _, cured := night(t, late.Cure.Value, 400); cured.Jobs[0].Late {
		t.Errorf("still late with $%g a day: %+v", late.Cure.Value, cured.Jobs[0])
	}
}

func TestASpentMonthIsNotRenewedWithTheDay(t *testing.T) {
	s := newScene(t)
	s.rules.BudgetPerDay, s.rules.BudgetPerMonth = new(1000.0), new(1200.0)
	s.state.Days.Put(s.now.Format(time.DateOnly), state.Day{Total: 1000})
	late := s.plan(s.due(job("a", 6*540, 600), 12*time.Hour)).Jobs[0]
	if !late.Late || late.Cure == nil || late.Cure.Code != "budget_per_month" {
		t.Errorf("%+v, cure %+v", late, late.Cure)
	}
}

func TestWorkThatNoBudgetPaysForYetIsForecastAfterMidnight(t *testing.T) {
	s := newScene(t)
	s.rules.BudgetPerDay = new(100.0)
	s.state.Days.Put(s.now.Format(time.DateOnly), state.Day{Total: 100})
	between(t, "the minutes until ten hours of work are done", int(s.plan(job("a", 60, 600)).Jobs[0].Finish.Sub(s.now).Minutes()), 245, 300)
}

func TestACheapJobBehindDearOnesIsNotLateForWhatItsOwnGroupCouldSpend(t *testing.T) {
	comps := offer("cpu", 0.5)
	comps.Group = "comp"
	s := newScene(t, offer("cpu", 1.5), comps)
	s.rules.Groups["comp"], s.rules.BudgetPerDay = balancer.Group{Max: new(4)}, new(1000.0)
	s.state.Days.Put(s.now.Format(time.DateOnly), state.Day{Total: 1000})
	comp := balancer.Job{ID: "comp", Group: "comp", Waiting: 20, TaskSeconds: 20, After: []string{"a"}}
	if f := s.plan(job("a", 6*540, 600), s.due(comp, 12*time.Hour)).Jobs[1]; f.Late {
		t.Errorf("%+v, cure %+v", f, f.Cure)
	}
}

func TestAShowsSpentDayHoldsBackTheJobsBehindItButMakesNoneLate(t *testing.T) {
	s := newScene(t)
	s.spend(500, 500)
	s.rules.Projects["heist"] = balancer.Project{Budget: new(500.0), Per: "day"}
	r := s.plan(s.due(ofShow(job("spent", 1200, 600)), 12*time.Hour), s.due(job("other", 1200, 600), 12*time.Hour))
	between(t, "launched, which the spent show would take", r.launched, 0, 0)
	mentions(t, r.reason("project_budget"), "$500.00 of heist's daily budget")
	if text := s.problem("job_late"); text != "" {
		t.Error(text)
	}
}
