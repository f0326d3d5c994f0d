// Package farmtest is the one suite that every farm that can drain must pass,
// against a fake and against the real farm manager alike.
package farmtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// World is a farm manager, real or fake, with the means to make things happen
// in it. It starts with no job and no worker in the group under test. A method
// fails the test if it cannot do its part, and need not wait for the effect.
//
// Like a real one, a fake must give a queued task to any worker that is free to
// take it, by the time of the next snapshot or the one after.
type World interface {
	// Open returns a new connection to the farm, as a later process has.
	Open(t *testing.T) balancer.Farm
	// Submit queues a job whose tasks each run until Finish ends them, and
	// returns the ID that snapshots give it.
	Submit(t *testing.T, group string, tasks int) (job string)
	// StartWorker starts a worker that runs one task at a time, and returns the
	// Name that snapshots give it. On a balancer.Enroller, the suite enrols it.
	StartWorker(t *testing.T, group string) (worker string)
	// Finish lets the task that the worker holds succeed. It fails the test if
	// that task has been interrupted.
	Finish(t *testing.T, worker string)
	// StopWorker ends the worker, as the end of its machine would.
	StopWorker(t *testing.T, worker string)
}

// Options fit the suite to a farm.
type Options struct {
	// Group is the group that is used; "render" if empty.
	Group string
	// Patience bounds each wait for the farm; two minutes if zero.
	Patience time.Duration
	// Settle is how long the farm may take to hand out a task. The suite watches
	// for that long that a drained worker gets none. A fake may leave it zero.
	Settle time.Duration
	// Stranger is a well-formed name that no worker has; "no-such-worker" if empty.
	Stranger string
	// KeepsRecords is for a farm that cannot delete a worker's record, which
	// may then stay as offline after Remove.
	KeepsRecords bool
}

// Run takes one worker and one job of three tasks through their whole life.
func Run(t *testing.T, world World, options Options) {
	options.Group = cmp.Or(options.Group, "render")
	options.Patience = cmp.Or(options.Patience, 2*time.Minute)
	options.Stranger = cmp.Or(options.Stranger, "no-such-worker")
	s := &suite{Options: options, world: world, owner: t, farm: world.Open(t)}
	if s.farm.DrainMode() == balancer.DrainNone {
		t.Fatal("this suite is for farms that can drain")
	}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a worker that cannot be found is taken as done", s.strangers},
		{"a cancelled reading is an error", s.cancelled},
		{"a queued job shows its tasks", s.queue},
		{"a worker joins and takes a task", s.join},
		{"a drained worker finishes its task and takes no other", s.drainBusy},
		{"a resumed worker takes the rest and goes idle", s.resume},
		{"a drained idle worker takes no new job", s.drainIdle},
		{"a stopped worker goes offline and is removed", s.leave},
	} {
		if !t.Run(step.name, step.run) {
			return // each step starts from where the last one ended
		}
	}
}

type suite struct {
	Options
	world World
	// owner is given to the methods of World that start something, so that their
	// clean-ups run after the last step.
	owner       *testing.T
	farm        balancer.Farm
	job, worker string
	left        int // tasks of the job that have not finished
}

// view is what a snapshot shows of the job and the worker under test.
type view struct {
	job    balancer.Job
	worker balancer.Worker
	listed bool // the worker is in the snapshot
}

func (v view) is(state balancer.WorkerState, draining bool) bool {
	return v.worker.State == state && v.worker.Draining == draining
}

func (s *suite) look(t *testing.T) (view, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), s.Patience)
	defer cancel()
	snapshot, err := s.farm.Snapshot(ctx)
	if err != nil {
		return view{}, err
	}
	if snapshot.Time.After(time.Now().Add(time.Minute)) {
		t.Fatalf("the snapshot's time %v lies in the future", snapshot.Time)
	}
	var v view
	if i := slices.IndexFunc(snapshot.Jobs, func(j balancer.Job) bool { return j.ID == s.job }); i >= 0 {
		v.job = snapshot.Jobs[i]
	}
	for _, w := range snapshot.Workers {
		if w.Name != s.worker {
			continue
		}
		if v.listed {
			t.Fatalf("worker %q is listed twice", w.Name)
		}
		v.worker, v.listed = w, true
	}
	return v, nil
}

const poll = 50 * time.Millisecond

// await reads the farm until it shows what is wanted.
func (s *suite) await(t *testing.T, what string, holds func(view) bool) view {
	t.Helper()
	start := time.Now()
	for {
		v, err := s.look(t)
		if err == nil && holds(v) {
			return v
		}
		if time.Since(start) > s.Patience {
			t.Fatalf("waited %v to see %s; the last snapshot had %+v, error %v", s.Patience, what, v, err)
		}
		time.Sleep(poll + time.Since(start)/10)
	}
}

// watch fails unless every reading, for the time that the farm needs to settle,
// shows what is wanted.
func (s *suite) watch(t *testing.T, what string, holds func(view) bool) {
	t.Helper()
	for i, end := 0, time.Now().Add(s.Settle); i < 3 || time.Now().Before(end); i++ {
		if v, err := s.look(t); err != nil || !holds(v) {
			t.Fatalf("want to keep seeing %s; a snapshot had %+v, error %v", what, v, err)
		}
		time.Sleep(max(poll, s.Settle/10))
	}
}

// twice makes a call and repeats it, since every call must be idempotent.
func twice[T any](t *testing.T, s *suite, name string, call func(context.Context, []T) (balancer.Failed, error), items ...T) {
	t.Helper()
	for _, attempt := range []string{"first", "repeated"} {
		ctx, cancel := context.WithTimeout(t.Context(), s.Patience)
		failed, err := call(ctx, items)
		cancel()
		if err != nil || len(failed) > 0 {
			t.Fatalf("the %s %s of %v: failed %v, error %v", attempt, name, items, failed, err)
		}
	}
}

func (s *suite) strangers(t *testing.T) {
	for _, workers := range [][]string{nil, {s.Stranger}} {
		twice(t, s, "Drain", s.farm.Drain, workers...)
		twice(t, s, "Resume", s.farm.Resume, workers...)
		twice(t, s, "Remove", s.farm.Remove, workers...)
	}
	s.worker = s.Stranger
	s.watch(t, "no record made for the stranger", func(v view) bool { return !v.listed })
}

func (s *suite) cancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if snapshot, err := s.farm.Snapshot(ctx); err == nil {
		t.Fatalf("got no error, and %+v", snapshot)
	}
}

func (s *suite) submit(t *testing.T, tasks int) {
	t.Helper()
	s.job, s.left = s.world.Submit(s.owner, s.Group, tasks), tasks
	v := s.await(t, fmt.Sprint(tasks, " queued tasks"), func(v view) bool { return v.job.Queued == tasks })
	if !strings.EqualFold(v.job.Group, s.Group) || v.job.Running != 0 || v.job.Priority < 0 {
		t.Fatalf("want a job of group %q with nothing running and a priority of 0 or more, got %+v", s.Group, v.job)
	}
}

func (s *suite) queue(t *testing.T) { s.submit(t, 3) }

func (s *suite) awaitTask(t *testing.T) view {
	t.Helper()
	return s.await(t, fmt.Sprint("the worker busy, one task running and ", s.left-1, " queued"), func(v view) bool {
		return v.is(balancer.WorkerBusy, false) && v.job.Running == 1 && v.job.Queued == s.left-1
	})
}

func (s *suite) finish(t *testing.T) {
	t.Helper()
	s.world.Finish(t, s.worker)
	s.left--
}

func (s *suite) join(t *testing.T) {
	s.worker = s.world.StartWorker(s.owner, s.Group)
	s.await(t, "the worker online", func(v view) bool {
		return v.worker.State == balancer.WorkerIdle || v.worker.State == balancer.WorkerBusy
	})
	if enroller, ok := s.farm.(balancer.Enroller); ok {
		twice(t, s, "Enrol", enroller.Enrol, balancer.Enrolment{Worker: s.Stranger, Group: s.Group}, balancer.Enrolment{Worker: s.worker, Group: s.Group})
	}
	w := s.awaitTask(t).worker
	if !slices.ContainsFunc(w.Groups, func(g string) bool { return g == balancer.AnyGroup || strings.EqualFold(g, s.Group) }) {
		t.Errorf("the worker has the groups %q, which lack %q", w.Groups, s.Group)
	}
	if w.InstanceID == "" && w.Hostname == "" && len(w.Addresses) == 0 {
		t.Errorf("nothing in %+v could match it to an instance", w)
	}
	if w.Job != "" && w.Job != s.job {
		t.Errorf("the worker is on job %q, want %q", w.Job, s.job)
	}
}

// drain bars the worker, beside a stranger that must not spoil the batch, and
// goes on as a later process would.
func (s *suite) drain(t *testing.T, state balancer.WorkerState) {
	t.Helper()
	twice(t, s, "Drain", s.farm.Drain, s.Stranger, s.worker)
	s.farm = s.world.Open(s.owner)
	s.await(t, "the worker "+string(state)+" and draining", func(v view) bool { return v.is(state, true) })
}

func (s *suite) untouched(v view) bool {
	return v.is(balancer.WorkerIdle, true) && v.job.Queued == s.left && v.job.Running == 0
}

func (s *suite) drainBusy(t *testing.T) {
	s.drain(t, balancer.WorkerBusy)
	s.watch(t, "the task running on the drained worker", func(v view) bool {
		return v.is(balancer.WorkerBusy, true) && v.job.Running == 1 && v.job.Queued == s.left-1
	})
	s.finish(t)
	// A farm may drain in two steps. The balancer repeats the call for the second.
	if v := s.await(t, "the worker idle", func(v view) bool { return v.worker.State == balancer.WorkerIdle }); !v.worker.Draining {
		twice(t, s, "Drain", s.farm.Drain, s.worker)
	}
	s.await(t, "the worker idle beside the queued tasks", s.untouched)
	s.watch(t, "the worker idle beside the queued tasks", s.untouched)
}

func (s *suite) resume(t *testing.T) {
	twice(t, s, "Resume", s.farm.Resume, s.Stranger, s.worker)
	for s.left > 0 {
		s.awaitTask(t)
		s.finish(t)
	}
	s.await(t, "the worker idle and the job done", func(v view) bool {
		return v.is(balancer.WorkerIdle, false) && v.job.Queued+v.job.Running+v.job.Waiting == 0
	})
}

func (s *suite) drainIdle(t *testing.T) {
	s.drain(t, balancer.WorkerIdle)
	s.submit(t, 1)
	s.watch(t, "the worker idle beside the new job", s.untouched)
	s.resume(t)
	s.drain(t, balancer.WorkerIdle)
}

func (s *suite) leave(t *testing.T) {
	s.world.StopWorker(t, s.worker)
	offline := func(v view) bool { return !v.listed || v.worker.State == balancer.WorkerOffline }
	s.await(t, "the worker offline or absent", offline)
	twice(t, s, "Remove", s.farm.Remove, s.Stranger, s.worker)
	s.await(t, "the worker's record gone", func(v view) bool { return !v.listed || s.KeepsRecords && offline(v) })
}
