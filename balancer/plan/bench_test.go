package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/plan"
)

// farmOf has so many jobs in so many groups, and a machine at work for every fifth job.
func farmOf(b *testing.B, jobs, groups int, change func(s *scene, n int, j *balancer.Job)) *scene {
	s := newScene(b)
	s.rules.Groups = map[string]balancer.Group{}
	var offers []balancer.Offer
	for g := range groups {
		small, large := offer("small", 1), offer("large", 2)
		small.Group, large.Group, small.MemoryGB = fmt.Sprint("group", g), fmt.Sprint("group", g), 64
		s.rules.Groups[small.Group], offers = balancer.Group{Max: new(jobs / groups)}, append(offers, small, large)
	}
	s.rules.Regions["cloud"] = balancer.Region{Provider: "fake", Offers: offers}
	m := catalog.New(&s.rules, nil)
	for n := range jobs {
		j := balancer.Job{ID: fmt.Sprint("job", n), Group: fmt.Sprint("group", n%groups), Priority: float64(40 + n/groups%3*10), Queued: 50}
		if n < jobs/50 {
			j.Running, j.Elapsed, j.Completed, j.Finished = 10, times(10, 100), 20, times(20, 300)
			s.rentOf(m.Group(j.Group).Offers[0], 10, time.Hour, balancer.WorkerBusy, j.ID)
		}
		change(s, n, &j)
		s.farm.Jobs = append(s.farm.Jobs, j)
	}
	return s
}

// BenchmarkMake plans 100,000 jobs on farms of unlike shapes, and gives the time
// over that for a tenth of the farm. Linear growth is 10.
func BenchmarkMake(b *testing.B) {
	for _, shape := range []struct {
		name   string
		groups int
		change func(s *scene, n int, j *balancer.Job)
	}{
		{"plain", 200, func(*scene, int, *balancer.Job) {}},
		{"due times, inputs and a studio", 10, func(s *scene, n int, j *balancer.Job) {
			if j.Due, j.Needs.MemoryGB = s.now.Add(time.Duration(1+n%40)*time.Hour), float64(16+n%7*9); n%10 == 9 && j.Running == 0 {
				j.Queued, j.Waiting, j.After = 0, 50, []string{fmt.Sprint("job", n-1)}
			}
			if n%20 == 0 {
				s.own(1, balancer.WorkerBusy, "job0", balancer.AnyGroup)
				s.farm.Workers[len(s.farm.Workers)-1].Resources = balancer.Resources{CPUs: float64(8 + n%9*8), MemoryGB: float64(32 + n%11*16)}
			}
		}},
		{"many groups on one studio", 2000, func(s *scene, n int, _ *balancer.Job) {
			if n%5 == 0 {
				s.own(1, balancer.WorkerIdle, "", balancer.AnyGroup)
			}
		}},
		{"a limit for each job", 10, func(s *scene, _ int, j *balancer.Job) {
			j.Limits, s.farm.Limits = []string{j.ID}, append(s.farm.Limits, balancer.Limit{Name: j.ID, Max: 20})
		}},
		{"needs and a batch for each job", 10, func(_ *scene, n int, j *balancer.Job) {
			j.Needs.MemoryGB, j.Batch = 1+float64(n)/1000, fmt.Sprint(n/2)
		}},
		{"due times under budgets and licences", 10, func(s *scene, n int, j *balancer.Job) {
			if n == 0 {
				s.rules.BudgetPerDay, s.rules.Reserve = new(1e5), &balancer.Reserve{Amount: 100, Priority: 80}
				s.rules.Projects = map[string]balancer.Project{"show1": {Budget: new(1e4), Per: "day"}}
				s.farm.Limits = []balancer.Limit{{Name: "arnold", Max: 30_000}}
			}
			j.Due, j.Project, j.Limits = s.now.Add(time.Duration(1+n%40)*time.Hour), fmt.Sprint("show", n%53), []string{"arnold"}
			if n%20 == 0 {
				s.own(1, balancer.WorkerBusy, "job0", balancer.AnyGroup)
			}
		}},
		{"pools, shows and ceilings", 10, func(s *scene, n int, j *balancer.Job) {
			s.enrols, s.rules.JobCeiling, s.rules.Projects = true, new(4.0), map[string]balancer.Project{"show1": {Budget: new(0.0)}}
			j.Pools, j.Project = []string{fmt.Sprint("pool", n%53)}, fmt.Sprint("show", n%53)
		}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			ready := func(part int) func() {
				s := farmOf(b, 100_000/part, shape.groups/part, shape.change)
				view := s.look()
				calendar, _ := ledger.NewCalendar(&s.rules)
				_, money := calendar.Apply(view)
				return func() { plan.Make(view, money) }
			}
			whole, tenth := ready(1), ready(10)
			for b.Loop() {
				whole()
			}
			began := time.Now()
			for range b.N {
				tenth()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(time.Since(began)), "x-of-a-tenth")
		})
	}
}
