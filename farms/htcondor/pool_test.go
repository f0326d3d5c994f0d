package htcondor_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/farms"
	"github.com/render-balancer/balancer/farms/farmtest"
	"github.com/render-balancer/balancer/farms/htcondor"
	"github.com/render-balancer/balancer/farms/internal/resttest"
	"github.com/render-balancer/balancer/internal/testenv"
	"github.com/render-balancer/balancer/internal/testenv/condor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a real pool whose tasks each run until the file of their own is deleted.
type world struct {
	*condor.Pool
	lines   []string // of each worker's configuration
	workers map[string]*testenv.Process
}

func newWorld(t *testing.T, lines ...string) *world {
	w := &world{Pool: condor.Start(t, lines...), workers: map[string]*testenv.Process{}}
	must(t, os.WriteFile(filepath.Join(w.Dir, "task.sh"),
		[]byte("#!/bin/sh\n: >\"$1\"\nwhile [ -e \"$1\" ]; do sleep 0.2; done\n"), 0o755))
	return w
}

func (w *world) farm(t *testing.T, change func(*htcondor.Settings)) *htcondor.Farm {
	s := htcondor.Defaults()
	s.Bin, s.Config = w.Bin, "config"
	change(&s)
	farm, err := htcondor.New(s, farms.Env{Dir: w.Dir})
	must(t, err)
	return farm
}

func (w *world) Open(t *testing.T) balancer.Farm { return w.farm(t, func(*htcondor.Settings) {}) }

const task = "executable = task.sh\narguments = $INITIALDIR/running.$(Cluster).$(Process)\n"

func (w *world) submit(t *testing.T, group, rest string, args ...string) string {
	return w.Pool.Submit(t, group, strings.ReplaceAll(task, "$INITIALDIR", w.Dir)+rest, args...)
}

func (w *world) Submit(t *testing.T, group string, tasks int) string {
	// A job's own retirement time of 0 overrules whatever the worker grants.
	cluster := w.submit(t, group, fmt.Sprint("max_job_retirement_time = 0\nqueue ", tasks))
	return w.Run(t, "condor_status", "-schedd", "-af", "Name") + "#" + cluster + "/" + group
}

func (w *world) StartWorker(t *testing.T, group string) string {
	name := fmt.Sprint("w", len(w.workers))
	w.workers[name+".farm.test"] = w.Pool.StartWorker(t, name, group, w.lines...)
	return name + ".farm.test"
}

// begun returns the file of a task that is running, if there is one.
func (w *world) begun() string {
	if running, _ := filepath.Glob(filepath.Join(w.Dir, "running.*")); len(running) > 0 {
		return running[0]
	}
	return ""
}

// awaitBegun waits for a task's process. The queue shows a task as running before its
// worker has accepted it.
func (w *world) awaitBegun(t *testing.T) {
	testenv.Eventually(t, "a task has begun", func() error {
		_, err := os.Stat(w.begun())
		return err
	})
}

func (w *world) Finish(t *testing.T, _ string) {
	w.awaitBegun(t)
	file := w.begun()
	id := strings.TrimPrefix(filepath.Base(file), "running.")
	if got := w.Run(t, "condor_q", "-allusers", id, "-af", "JobStatus", "NumJobStarts > 1"); got != "2 false" {
		t.Fatalf("task %s was interrupted: %q", id, got)
	}
	must(t, os.Remove(file))
	testenv.Eventually(t, "the task has left the queue", func() error {
		if w.Run(t, "condor_q", "-allusers", id, "-af", "JobStatus") != "" {
			return errors.New("it has not")
		}
		return nil
	})
}

// StopWorker gives the startd no chance to withdraw its ads.
func (w *world) StopWorker(t *testing.T, worker string) {
	pid, err := strconv.Atoi(w.Run(t, "condor_config_val", "-address", w.Run(t, "condor_status", "-limit", "1", "-af", "MyAddress"), "PID"))
	must(t, err)
	startd, err := os.FindProcess(pid)
	must(t, err)
	w.workers[worker].Signal(syscall.SIGSTOP)
	must(t, startd.Kill())
	w.workers[worker].Kill()
}

func await(t *testing.T, farm balancer.Farm, what string, holds func(balancer.Snapshot) bool) (s balancer.Snapshot) {
	t.Helper()
	testenv.Eventually(t, what, func() (err error) {
		if s, err = farm.Snapshot(t.Context()); err == nil && !holds(s) {
			return fmt.Errorf("the snapshot is %+v", s)
		}
		return err
	})
	return s
}

func TestPassesTheSuite(t *testing.T) {
	for name, lines := range map[string][]string{
		"partitionable slot": {condor.Barrable},
		"static slot":        {"NUM_SLOTS_TYPE_1 = 1", "SLOT_TYPE_1 = 100%", "SLOT_TYPE_1_PARTITIONABLE = false", "START = TARGET.JobPrio >= 0", condor.Barrable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.lines = lines
			farmtest.Run(t, w, farmtest.Options{Settle: 5 * time.Second, Patience: testenv.Patience, Stranger: `x" || true || "`})
		})
	}
}

func TestReadsAllThatTheQueuesHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "NUKE_SEATS = 7", "NUKE_LIMIT = $(NUKE_SEATS)", "CONCURRENCY_LIMIT_DEFAULT_SIM = 2")
	farm := w.Open(t)
	if s := await(t, farm, "the pool answers", func(balancer.Snapshot) bool { return true }); len(s.Jobs)+len(s.Workers)+len(s.Problems) > 0 {
		t.Fatalf("an empty pool gave %+v", s)
	}
	w.submit(t, "light", "request_cpus = 4\nrequest_gpus = 1\nrequest_memory = Base * 2\n+Base = Unit * 4\n+Unit = 1024\nrequest_disk = 3GB\n"+
		"priority = -50\nconcurrency_limits = Nuke:2, sim.fluid, free\n+JobBatchName = \"é\t\\\"50%d\\\" -x\"\nqueue 2\n+RenderGroup = \"Comp\"\nqueue 1")
	w.submit(t, "light", "max_idle = 2\nqueue 500")
	w.submit(t, "light", "max_materialize = 3\nqueue 10")
	w.submit(t, "light", "hold = true\n+RenderGroup = undefined\nqueue 4")
	w.submit(t, "light", "deferral_time = time() + 86400\nqueue 1")
	w.submit(t, "light", "universe = local\nhold = true\nqueue 1")
	w.submit(t, "light", "max_idle = 2\nqueue 9")
	w.Run(t, "condor_hold", "7")
	w.Run(t, "condor_rm", "4.0")
	second := w.StartSchedd(t, "second")
	w.submit(t, "light", "priority = 30\nqueue 5", "-name", "second.farm.test")

	small, large := balancer.Resources{CPUs: 1, MemoryGB: 0.25}, balancer.Resources{CPUs: 4, GPUs: 1, MemoryGB: 8, DiskGB: 3}
	name, limits := "é\t\"50%d\" -x", []string{"free", "nuke", "sim.fluid"}
	want := []balancer.Job{
		{Group: "light", Name: name, Priority: 25, Queued: 2, Needs: large, Limits: limits},
		{Group: "Comp", Name: name, Priority: 25, Queued: 1, Needs: large, Limits: limits},
		{Group: "light", Priority: 50, Queued: 500, Needs: small},
		{Group: "light", Priority: 50, Queued: 3, Waiting: 7, Needs: small},
		{Group: "default", Priority: 50, Waiting: 3, Completed: 1},
		{Group: "light", Priority: 50, Waiting: 1},
		{Group: "light", Priority: 50, Waiting: 9, Needs: small},
		{Group: "light", Priority: 80, Queued: 5, Needs: small},
	}
	s := await(t, farm, fmt.Sprintf("there is no problem, and the jobs are %+v", want), func(s balancer.Snapshot) bool {
		return len(s.Problems) == 0 && cmp.Equal(want, s.Jobs, cmpopts.EquateApprox(0, 0.01),
			cmpopts.IgnoreFields(balancer.Job{}, "ID", "User", "Batch", "Submitted", "Packs"))
	})
	if diff := cmp.Diff([]balancer.Limit{
		{Name: "free", Max: balancer.Unlimited, PerTask: true}, {Name: "nuke", Max: 3, PerTask: true}, {Name: "sim.fluid", Max: 2, PerTask: true},
	}, s.Limits); diff != "" {
		t.Errorf("limits (-want +got):\n%s", diff)
	}

	named := w.farm(t, func(s *htcondor.Settings) {
		s.Schedds, s.Pool = []string{"second.farm.test"}, w.Run(t, "condor_config_val", "COLLECTOR_HOST")
	})
	await(t, named, "only the named schedd's job shows", func(s balancer.Snapshot) bool {
		return len(s.Jobs) == 1 && s.Jobs[0].ID == "second.farm.test#1/light"
	})
	second.Stop(syscall.SIGQUIT)
	if s, err := named.Snapshot(t.Context()); err == nil {
		t.Errorf("a schedd that is down gave %+v", s)
	}
}

func TestFollowsAWorkerThatRunsSeveralTasks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "NUKE_LIMIT = 5")
	farm := w.farm(t, func(s *htcondor.Settings) { s.Pool = w.Run(t, "condor_config_val", "COLLECTOR_HOST") })
	w.lines = []string{"NUM_CPUS = 3", `InstanceId = "i-1"`, "STARTD_ATTRS = RenderGroup InstanceId", condor.Barrable}
	name := w.StartWorker(t, "light")
	w.submit(t, "light", "concurrency_limits = nuke\nqueue 2")
	s := await(t, farm, "two tasks have run for a while", func(s balancer.Snapshot) bool {
		return len(s.Jobs) == 1 && s.Jobs[0].Running == 2 && len(s.Jobs[0].Elapsed) == 2 && slices.Min(s.Jobs[0].Elapsed) >= 2 && len(s.Workers) == 1
	})
	want := balancer.Worker{
		Name: name, InstanceID: "i-1", Hostname: name, Addresses: []string{"127.0.0.1"}, Groups: []string{"light"},
		State: balancer.WorkerBusy, Job: s.Jobs[0].ID, Resources: balancer.Resources{CPUs: 3, MemoryGB: 4, DiskGB: s.Workers[0].Resources.DiskGB},
	}
	if want.Resources.DiskGB <= 0 || !slices.Equal(s.Jobs[0].ElapsedOn, []string{name, name}) {
		t.Errorf("the disk has %v GB, and the tasks run on %q", want.Resources.DiskGB, s.Jobs[0].ElapsedOn)
	}
	if diff := cmp.Diff(want, s.Workers[0]); diff != "" || len(s.Limits) != 1 || s.Limits[0].InUse != 2 {
		t.Errorf("limits %+v; worker (-want +got):\n%s", s.Limits, diff)
	}
	checks := farm.Check(t.Context())
	if len(checks) != 7 || slices.ContainsFunc(checks, func(c balancer.Check) bool { return !c.OK }) {
		t.Errorf("the checks are %+v", checks)
	}
	act := func(failed balancer.Failed, err error) {
		t.Helper()
		if err != nil || len(failed) > 0 {
			t.Fatal(failed, err)
		}
	}

	act(farm.Drain(t.Context(), []string{name}))
	w.submit(t, "light", "queue 1")
	w.Finish(t, name)
	w.Finish(t, name)
	await(t, farm, "the spare core has taken nothing", func(s balancer.Snapshot) bool {
		return len(s.Jobs) == 1 && s.Jobs[0].Queued == 1 && s.Workers[0].State == balancer.WorkerIdle && s.Workers[0].Draining
	})

	w.Run(t, "condor_drain", "-reason", "repairs", "slot1@"+name)
	act(farm.Resume(t.Context(), []string{name}))
	await(t, farm, "another's drain stands, and is not taken for ours", func(s balancer.Snapshot) bool {
		return !s.Workers[0].Draining && len(s.Workers[0].Groups) == 0 && s.Workers[0].State == balancer.WorkerIdle
	})
}

func TestAJobsAttributesGiveItsDueTimeAndWaitCost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, lines := range []string{
		"+Due = QDate + 3600\n+WaitCostPerHour = 12.5\n+Show = \"moon\"", "+Due = \"+1h\"\n+WaitCostPerHour = 0", "+Due = tomorrow", "",
	} {
		w.submit(t, "light", lines+"\nqueue 2")
	}
	s := await(t, w.farm(t, func(s *htcondor.Settings) { s.ProjectAttribute = "Show" }), "the jobs show", func(s balancer.Snapshot) bool { return len(s.Jobs) == 4 })
	var got []string
	for _, j := range s.Jobs {
		text := fmt.Sprint(j.Queued, " ", j.Project)
		if j.WaitCostPerHour != nil {
			text += fmt.Sprint(" $", *j.WaitCostPerHour)
		}
		if !j.Due.IsZero() {
			text += " in " + j.Due.Sub(j.Submitted).String()
		}
		got = append(got, text)
	}
	if diff := cmp.Diff([]string{"2 moon $12.5 in 1h0m0s", "2  $0 in 1h0m0s", "2 ", "2 "}, got); diff != "" {
		t.Error(diff)
	}
	if len(s.Problems) != 1 || s.Problems[0].Subject != s.Jobs[2].ID || !strings.Contains(s.Problems[0].Text, `"Due" cannot be read: "tomorrow"`) {
		t.Errorf("the problems are %+v", s.Problems)
	}
}

func TestAWorkerTakesOnlyTheJobsOfItsPoolsAndItsTasksAreTimed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	settings := htcondor.Defaults()
	settings.Bin, settings.Config, settings.PoolAttribute = w.Bin, w.Config, "Show"
	farm, err := htcondor.Open(settings, farms.Env{})
	must(t, err)
	w.lines = []string{condor.Barrable, htcondor.PoolsLine("Show")}
	name := w.StartWorker(t, "light")
	enrol := func(join, leave []string) {
		t.Helper()
		resttest.Enrol(t, farm.(balancer.Enroller), balancer.Enrolment{Worker: name, Pools: join, Leave: leave})
	}
	// runs waits until the worker is on the job with these pools.
	runs := func(pools ...string) balancer.Snapshot {
		t.Helper()
		return await(t, farm, fmt.Sprintf("the job in %q runs", pools), func(s balancer.Snapshot) bool {
			return slices.ContainsFunc(s.Jobs, func(j balancer.Job) bool { return j.Running == 1 && slices.Equal(j.Pools, pools) })
		})
	}
	w.submit(t, "light", "priority = 9\n+Show = \"Big Show\"\nqueue 4")
	w.submit(t, "light", "queue 1")
	if s := runs(); s.Workers[0].Pools == nil || len(s.Workers[0].Pools) > 0 {
		t.Errorf("a new worker is in the pools %#v", s.Workers[0].Pools)
	}
	enrol([]string{"other", "big show"}, nil)
	w.Finish(t, name)
	runs("Big Show")
	w.Finish(t, name)
	runs("Big Show")
	w.awaitBegun(t)
	w.submit(t, "light", "queue 1")
	enrol(nil, []string{"BIG SHOW"})
	w.Finish(t, name) // which fails if the task was interrupted
	runs()
	for _, reader := range []balancer.Farm{farm, w.Open(t)} {
		await(t, reader, "both finished tasks are timed", func(s balancer.Snapshot) bool {
			j := s.Jobs[0]
			return j.Queued == 2 && j.Errors == 0 && len(j.Finished) == 2 && slices.Equal(j.FinishedOn, []string{name, name})
		})
	}
	await(t, farm, "the worker shows its pools", func(s balancer.Snapshot) bool { return slices.Equal(s.Workers[0].Pools, []string{"other"}) })
}

func TestAWorkerWithDefaultSettingsIsDrainedOnlyWhenIdle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	farm, workers := w.Open(t), []string{w.StartWorker(t, "light")}
	is := func(state balancer.WorkerState, draining bool) func(balancer.Snapshot) bool {
		return func(s balancer.Snapshot) bool {
			return len(s.Workers) == 1 && s.Workers[0].State == state && s.Workers[0].Draining == draining
		}
	}
	w.submit(t, "light", "queue 1")
	await(t, farm, "the task runs", func(s balancer.Snapshot) bool {
		return is(balancer.WorkerBusy, false)(s) && len(s.Jobs) == 1 && len(s.Jobs[0].Elapsed) == 1 && s.Jobs[0].Elapsed[0] >= 2 && w.begun() != ""
	})
	if failed, err := farm.Drain(t.Context(), workers); err != nil || !strings.Contains(failed[workers[0]], condor.Barrable) {
		t.Fatalf("draining a busy worker gave %v, %v", failed, err)
	}
	await(t, farm, "the worker goes on", is(balancer.WorkerBusy, false))
	w.Finish(t, workers[0])
	await(t, farm, "the worker is idle", is(balancer.WorkerIdle, false))
	if failed, err := farm.Drain(t.Context(), workers); err != nil || len(failed) > 0 {
		t.Fatalf("draining an idle worker gave %v, %v", failed, err)
	}
	await(t, farm, "the worker is drained", is(balancer.WorkerIdle, true))
}

func TestACollectorThatIsDownIsNoEmptyPool(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	farm := w.farm(t, func(s *htcondor.Settings) { s.Pool = fmt.Sprint("127.0.0.1:", testenv.FreePort(t)) })
	if s, err := farm.Snapshot(t.Context()); err == nil {
		t.Errorf("got %+v", s)
	}
	if _, err := farm.Drain(t.Context(), []string{"w0.farm.test"}); err == nil {
		t.Error("Drain gave no error")
	}
	if checks := farm.Check(t.Context()); checks[len(checks)-1].OK {
		t.Errorf("the checks are %+v", checks)
	}
}
