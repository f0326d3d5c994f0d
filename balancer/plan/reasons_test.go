package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// frames is a job whose tasks the farm expects to take so many minutes.
func frames(id string, queued int, minutes float64) balancer.Job {
	return balancer.Job{ID: id, Group: "light", Priority: 50, Queued: queued, TaskSeconds: 60 * minutes}
}

// 120 frames of 20 minutes on 24 machines are a boot and five rounds, 104
// minutes. They cost 40 hours and 24 boots of 4 minutes, at $1.50.
func TestAReasonOffersNothingThatCannotBeHad(t *testing.T) {
	const want = "with 24 instances the work is done in about 2.0 h for $62.40 (120 tasks of 20 min)"
	for name, bound := range map[string]func(*scene, *balancer.Job){
		"a licence limit": func(s *scene, j *balancer.Job) {
			s.farm.Limits, j.Limits = []balancer.Limit{{Name: "arnold", Max: 30, InUse: 6}}, []string{"arnold"}
		},
		"a machine limit": func(_ *scene, j *balancer.Job) { j.MachineLimit = 24 },
		"a group's max":   func(s *scene, _ *balancer.Job) { s.edit(func(g *balancer.Group) { g.Max = new(24) }) },
		"an offer's max":  func(s *scene, _ *balancer.Job) { s.rules.Regions["cloud"].Offers[0].Max = new(24) },
		"a region's budget": func(s *scene, _ *balancer.Job) {
			region := s.rules.Regions["cloud"]
			region.BudgetPerHour = new(36.0)
			s.rules.Regions["cloud"] = region
		},
	} {
		for _, policy := range []balancer.Policy{balancer.PolicyCost, balancer.PolicyTasks} {
			s, j := newScene(t), frames("a", 120, 20)
			s.edit(func(g *balancer.Group) { g.Policy = policy })
			bound(s, &j)
			r := s.plan(j)
			if got := r.reason("cost"); policy == balancer.PolicyCost && got != want {
				t.Errorf("under %s: %q", name, got)
			}
			between(t, fmt.Sprint("seconds to the finish under ", name, ", policy ", policy), int(r.Groups[0].Finish.Sub(s.now).Seconds()), 104*60, 124*60)
		}
	}
}

func TestTheAlternativeStopsAtWhatCanBeHad(t *testing.T) {
	for name, bound := range map[string]func(*scene, *balancer.Job, *balancer.Job){
		"a licence limit that two jobs share": func(s *scene, a, b *balancer.Job) {
			s.farm.Limits, a.Limits, b.Limits = []balancer.Limit{{Name: "nuke", Max: 20}}, []string{"nuke"}, []string{"nuke"}
		},
		"machine limits": func(_ *scene, a, b *balancer.Job) { a.MachineLimit, b.MachineLimit = 10, 10 },
		"a group's max":  func(s *scene, _, _ *balancer.Job) { s.edit(func(g *balancer.Group) { g.Max = new(20) }) },
	} {
		s, a, b := newScene(t), frames("a", 200, 0.25), frames("b", 200, 0.25)
		bound(s, &a, &b)
		if r := s.plan(a, b); r.launched >= 20 || !strings.Contains(r.reason("cost"), "; 20 instances would save") {
			t.Errorf("under %s: %q", name, r.reason("cost"))
		}
	}
}

func TestJobsThatShareALimitFinishNoSoonerThanItAllows(t *testing.T) {
	s, a, b := newScene(t), frames("a", 50, 10), frames("b", 50, 10)
	s.farm.Limits, a.Limits, b.Limits = []balancer.Limit{{Name: "nuke", Max: 10}}, []string{"nuke"}, []string{"nuke"}
	s.rent(40, time.Hour, balancer.WorkerIdle, "")
	s.edit(func(g *balancer.Group) { g.IdleTimeout = new(balancer.Duration(time.Hour)) })
	mentions(t, s.plan(a, b).reason("cost"), "done in about 10")
}

func TestMachinesThatACapTakesAwayAreNotCountedOn(t *testing.T) {
	s, j := newScene(t), frames("a", 100, 10)
	s.rent(20, time.Hour, balancer.WorkerBusy, "a")
	s.edit(func(g *balancer.Group) { g.Max = new(10) })
	j.Running, j.Elapsed = 20, times(20, 1)
	r := s.plan(j)
	mentions(t, r.reason("cost"), "with 10 instances")
	between(t, "minutes to the finish", int(r.Groups[0].Finish.Sub(s.now).Minutes()), 107, 122)
}

func TestADeepQueueIsReckonedByItsMeanTimes(t *testing.T) {
	s := newScene(t)
	s.edit(func(g *balancer.Group) { g.Max = new(10) })
	var jobs []balancer.Job
	for n := range 100 {
		jobs = append(jobs, frames(fmt.Sprint(n), 10, float64(1+n%2*18)))
	}
	mentions(t, s.plan(jobs...).reason("cost"), "with 10 instances the work is done in about 16.", "for $251.00 (1000 tasks of 10 min)")
}

func TestAGuessIsCalledOne(t *testing.T) {
	mentions(t, newScene(t).plan(frames("a", 100, 0)).reason("cost"), "100 tasks of 12 min, by a guess")
}

func TestPolicyTasksTellsAFinishToo(t *testing.T) {
	s := newScene(t)
	s.edit(func(g *balancer.Group) { g.Policy = balancer.PolicyTasks })
	s.rent(2, time.Hour, balancer.WorkerBusy, "a")
	j := job("a", 0, 600)
	j.Running, j.Elapsed = 2, []float64{100, 500}
	between(t, "seconds to the end of the running tasks", int(s.plan(j).Groups[0].Finish.Sub(s.now).Seconds()), 490, 520)
}

func TestMachinesForAWaitAreExplainedByTheJobsThatAreWaitedFor(t *testing.T) {
	s := newScene(t)
	s.own(5, balancer.WorkerBusy, "bulk", "light")
	bulk, test := s.due(job("bulk", 600, 600), 48*time.Hour), job("test", 20, 600)
	bulk.Priority, bulk.Running, test.WaitCostPerHour = 10, 5, new(100.0)
	mentions(t, s.plan(bulk, test).reason("cost"), "the work that somebody waits for", "20 tasks of 10 min")
}

func TestTheJobsThatGetMachinesAreExplainedFirst(t *testing.T) {
	small, large := offer("small", 1), offer("large", 3)
	small.MemoryGB, large.MemoryGB = 64, 256
	s := newScene(t, small, large)
	s.own(5, balancer.WorkerIdle, "", "light")
	heavy := s.due(job("heavy", 30, 600), 10*time.Hour)
	heavy.Needs.MemoryGB = 100
	r := s.plan(heavy, s.due(job("long", 1200, 600), 10*time.Hour))
	mentions(t, r.reason("due"), "instances job long is done")
	mentions(t, r.Groups[0].Reasons[len(r.Groups[0].Reasons)-1].Text, "nothing is rented for job heavy")
}

func TestAFleetIsNotPutDownToAJobThatWaitsWhileOthersAreQueued(t *testing.T) {
	s := newScene(t)
	input := job("input", 0, 60)
	input.Running, input.Elapsed = 1, times(1, 50)
	s.rent(1, time.Hour, balancer.WorkerBusy, "input")
	next := balancer.Job{ID: "next", Group: "light", Priority: 60, Waiting: 2, TaskSeconds: 60, After: []string{"input"}}
	mentions(t, s.plan(input, next, job("queued", 200, 600)).reason("cost"), "202 tasks")
}
