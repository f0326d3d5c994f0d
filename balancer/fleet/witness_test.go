package fleet

import (
	"testing"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

func TestUnexplainedTasks(t *testing.T) {
	busy := func(name, job string, groups ...string) balancer.Worker {
		return balancer.Worker{Name: name, Job: job, Groups: groups, State: balancer.WorkerBusy, Resources: balancer.Resources{CPUs: 8}}
	}
	is := func(state balancer.WorkerState, w balancer.Worker) balancer.Worker { w.State = state; return w }
	type jobs = []balancer.Job
	type workers = []balancer.Worker
	packed := func(id string, running int) balancer.Job {
		return balancer.Job{ID: id, Running: running, Packs: true, Needs: balancer.Resources{CPUs: 2}}
	}
	for name, c := range map[string]struct {
		jobs    jobs
		workers workers
		want    int
	}{
		"a worker holds one task":           {jobs{{ID: "j", Running: 3}}, workers{busy("1", "j")}, 2},
		"or as many as the job allows":      {jobs{{ID: "j", Running: 5, Concurrent: 4}}, workers{busy("1", "j")}, 1},
		"one without a job holds any":       {jobs{{ID: "j", Running: 1}, {ID: "k", Running: 1}}, workers{busy("1", "", "A")}, 1},
		"but only of its groups":            {jobs{{ID: "j", Running: 1}}, workers{busy("1", "", "b")}, 1},
		"and once, in however many":         {jobs{{ID: "j", Running: 2}}, workers{busy("1", "", "a", "*")}, 1},
		"one on another job holds none":     {jobs{{ID: "j", Running: 1}}, workers{busy("1", "gone", "a")}, 1},
		"nor does one that is offline":      {jobs{{ID: "j", Running: 1}}, workers{is(balancer.WorkerOffline, busy("1", "j"))}, 1},
		"packed jobs share a worker":        {jobs{packed("j", 3), packed("k", 3)}, workers{busy("1", "j", "a")}, 2},
		"named workers decide":              {jobs{{ID: "j", Running: 2, ElapsedOn: []string{"1", "hidden"}}}, workers{busy("1", "j"), busy("2", "j")}, 1},
		"clones under one name hold one":    {jobs{{ID: "j", Running: 3, ElapsedOn: []string{"1", "1", "1"}}}, workers{busy("1", "j")}, 2},
		"an idle namesake hides no holder":  {jobs{{ID: "j", Running: 1, ElapsedOn: []string{"1"}}}, workers{busy("1", "j"), is(balancer.WorkerIdle, busy("1", ""))}, 0},
		"a count below zero hides no other": {jobs{{ID: "j", Running: -4}, {ID: "k", Running: 1}}, nil, 1},
	} {
		for n := range c.jobs {
			c.jobs[n].Group = "a"
		}
		r := &reconciler{View: &View{Observation: Observation{Farm: &balancer.Snapshot{Jobs: c.jobs, Workers: c.workers}}}}
		r.State = new(state.State)
		r.readWorkers()
		if got := r.unexplainedTasks(); got["a"] != c.want || got[balancer.AnyGroup] != c.want {
			t.Errorf("%s: %v, want %d", name, got, c.want)
		}
	}
}
