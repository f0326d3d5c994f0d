package farmtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// toy is a farm and its world, with at most one worker and one unfinished job.
type toy struct {
	flaw    string
	job     balancer.Job
	workers []balancer.Worker
}

func (f *toy) Open(*testing.T) balancer.Farm {
	if f.flaw == "forgets" && len(f.workers) > 0 {
		f.workers[0].Draining = false
	}
	return f
}

func (f *toy) Submit(_ *testing.T, group string, tasks int) string {
	f.job = balancer.Job{ID: fmt.Sprint("job", tasks), Group: group, Queued: tasks}
	return f.job.ID
}

func (f *toy) StartWorker(*testing.T, string) string {
	f.workers = []balancer.Worker{{Name: "w", Hostname: "h", State: balancer.WorkerIdle}}
	return "w"
}

func (f *toy) Finish(*testing.T, string)     { f.workers[0].State, f.job.Running = balancer.WorkerIdle, 0 }
func (f *toy) StopWorker(*testing.T, string) { f.workers[0].State = balancer.WorkerOffline }
func (f *toy) DrainMode() balancer.DrainMode { return balancer.DrainAny }

func (f *toy) Snapshot(ctx context.Context) (balancer.Snapshot, error) {
	for i, w := range f.workers {
		if w.State == balancer.WorkerIdle && len(w.Groups) > 0 && (!w.Draining || f.flaw == "keeps dispatching") && f.job.Queued > 0 {
			f.workers[i].State, f.job.Queued, f.job.Running = balancer.WorkerBusy, f.job.Queued-1, 1
		}
	}
	return balancer.Snapshot{Jobs: []balancer.Job{f.job}, Workers: slices.Clone(f.workers)}, cancelled(ctx)
}

// cancelled overlooks deadlines, which a slow machine could pass.
func cancelled(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return nil
}

func (f *toy) each(names []string, change func(*balancer.Worker)) (balancer.Failed, error) {
	failed := balancer.Failed{}
	for _, name := range names {
		if len(f.workers) > 0 && name == f.workers[0].Name {
			change(&f.workers[0])
		} else if f.flaw == "minds strangers" {
			failed[name] = "not found"
		}
	}
	return failed, nil
}

func (f *toy) Enrol(_ context.Context, all []balancer.Enrolment) (balancer.Failed, error) {
	f.workers[0].Groups = []string{all[0].Group}
	return nil, nil
}

func (f *toy) Drain(_ context.Context, names []string) (balancer.Failed, error) {
	return f.each(names, func(w *balancer.Worker) {
		if w.Draining = true; w.State == balancer.WorkerBusy && f.flaw == "evicts" {
			w.State, f.job.Queued, f.job.Running = balancer.WorkerIdle, f.job.Queued+1, 0
		}
	})
}

func (f *toy) Resume(_ context.Context, names []string) (balancer.Failed, error) {
	return f.each(names, func(w *balancer.Worker) { w.Draining = false })
}

func (f *toy) Remove(_ context.Context, names []string) (balancer.Failed, error) {
	return f.each(names, func(*balancer.Worker) {
		if f.flaw != "keeps records" {
			f.workers = nil
		}
	})
}

// The toy answers at once, so that only a flaw can use up the patience.
func TestAToyFarm(t *testing.T) {
	Run(t, &toy{flaw: os.Getenv("FARMTEST_FLAW")}, Options{Patience: time.Second})
}

func TestTheSuiteCatchesEachFlawAtItsStep(t *testing.T) {
	for flaw, step := range map[string]string{
		"minds strangers":   "a_worker_that_cannot_be_found",
		"evicts":            "a_drained_worker_finishes",
		"forgets":           "a_drained_worker_finishes",
		"keeps dispatching": "a_drained_worker_finishes",
		"keeps records":     "a_stopped_worker",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAToyFarm$")
			cmd.Env = append(os.Environ(), "FARMTEST_FLAW="+flaw)
			if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "--- FAIL: TestAToyFarm/"+step) {
				t.Errorf("got %s", out)
			}
		})
	}
}
