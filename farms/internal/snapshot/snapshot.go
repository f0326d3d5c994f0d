// Package snapshot reads the JSON in which the file and exec farms are told of
// jobs, workers and limits.
package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/internal/script"
)

const (
	defaultPriority = 50
	// maxProblems is how many bad records are reported one by one.
	maxProblems = 20
	// maxRecords bounds memory: `{}` is three bytes of text and hundreds as a job.
	maxRecords = 2_000_000
)

// Reader reads one farm's snapshots. The zero value is ready to use.
type Reader struct {
	// Pools says whether `pools` is read. Only a farm that can enrol workers has any.
	Pools bool

	// The sizes of the last snapshot, for which room is made at once. That
	// halves the memory that a reading allocates.
	jobs, workers atomic.Int64
}

// Read builds a snapshot from the object that source decodes, as script.Decode
// does. Its Time is zero if the object has none.
func (last *Reader) Read(source func(field script.Field, lists ...string) error) (balancer.Snapshot, error) {
	r := reading{pools: last.Pools}
	r.Jobs = slices.Grow(r.Jobs, int(last.jobs.Load()*33/32))
	r.Workers = slices.Grow(r.Workers, int(last.workers.Load()*33/32))
	if err := source(r.field, "jobs", "workers"); err != nil {
		return balancer.Snapshot{}, err
	}
	if r.records > maxRecords {
		return balancer.Snapshot{}, fmt.Errorf("the snapshot has more than %d records; leave out finished jobs", maxRecords)
	}
	last.jobs.Store(int64(len(r.Jobs)))
	last.workers.Store(int64(len(r.Workers)))
	r.dropRepeatedJobs()
	if more := r.bad - maxProblems; more > 0 {
		r.Problems = append(r.Problems, problem("", fmt.Sprint(more, " more records cannot be read")))
	}
	return r.Snapshot, nil
}

type reading struct {
	balancer.Snapshot
	pools        bool
	records, bad int
}

func (r *reading) field(d *script.Decoder, key []byte) {
	var read func(d *script.Decoder, index int)
	switch string(key) {
	case "time":
		r.Time = d.Time()
		return
	case "jobs":
		read = r.job
	case "workers":
		read = r.worker
	case "limits":
		read = r.limit
	default:
		return
	}
	index := 0
	d.Items(func() {
		if r.records++; r.records <= maxRecords {
			read(d, index)
		}
		index++
	})
}

func problem(subject, text string) balancer.Problem {
	return balancer.Problem{Code: explain.BadRecord, Subject: subject, Text: text, Hint: "Mend what writes the farm's snapshot."}
}

func (r *reading) report(list string, index int, name string, fault error, outcome string) {
	if r.bad++; r.bad > maxProblems {
		return
	}
	record := fmt.Sprintf("%s[%d]", list, index)
	if name != "" {
		record = fmt.Sprintf("%.80q in %s", name, list)
	}
	r.Problems = append(r.Problems, problem(cmp.Or(name, record), fmt.Sprintf("%s %s: %v", record, outcome, fault)))
}

var (
	errNoID     = errors.New("it has no id")
	errNoName   = errors.New("it has no name")
	errRepeated = errors.New("an earlier job has the same id")
)

// add is append that doubles: growing a long list by a quarter at a time, as
// append does, would allocate it five times over.
func add[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}

func (r *reading) job(d *script.Decoder, index int) {
	j := balancer.Job{Priority: defaultPriority}
	var hintFault error
	fault := d.Record(func(d *script.Decoder, key []byte) {
		switch string(key) {
		case "due", "wait_cost_per_hour", "finished_on", "elapsed_on":
			hintFault = cmp.Or(hintFault, hintField(&j, d, key))
		case "pools":
			if r.pools {
				j.Pools = d.Words()
			}
		default:
			jobField(&j, d, key)
		}
	})
	hintFault = cmp.Or(hintFault, pairUp("finished", &j.Finished, &j.FinishedOn), pairUp("elapsed", &j.Elapsed, &j.ElapsedOn))
	if j.ID == "" {
		r.report("jobs", index, "", cmp.Or(fault, errNoID), "is left out")
		return
	}
	if fault != nil {
		// The field that is lost may be the one that bounds the job.
		j.Hold = fmt.Sprint("its record cannot be read: ", fault)
		r.report("jobs", index, j.ID, fault, "rents nothing")
	} else if hintFault != nil {
		r.report("jobs", index, j.ID, hintFault, "goes by its defaults")
	}
	r.Jobs = add(r.Jobs, j)
}

func jobField(j *balancer.Job, d *script.Decoder, key []byte) {
	switch string(key) {
	case "id":
		j.ID = d.Text()
	case "name":
		j.Name = d.Text()
	case "group":
		j.Group = strings.TrimSpace(d.Word())
	case "user":
		j.User = d.Word()
	case "project":
		j.Project = d.Word()
	case "batch":
		j.Batch = d.Text()
	case "priority":
		j.Priority = max(0, d.Number())
	case "queued":
		j.Queued = d.Count()
	case "running":
		j.Running = d.Count()
	case "waiting":
		j.Waiting = d.Count()
	case "completed":
		j.Completed = d.Count()
	case "errors":
		j.Errors = d.Count()
	case "concurrent":
		j.Concurrent = d.Count()
	case "packs":
		j.Packs = d.Bool()
	case "needs":
		d.Fields(func(d *script.Decoder, key []byte) { resourceField(&j.Needs, d, key) })
	case "machine_limit":
		j.MachineLimit = d.Count()
	case "limits":
		j.Limits = d.Words()
	case "after":
		j.After = d.Texts()
	case "hold":
		j.Hold = d.Reason()
	case "submitted":
		j.Submitted = d.Time()
	case "task_seconds":
		j.TaskSeconds = max(0, d.Number())
	case "finished":
		j.Finished = d.Numbers(-1) // pairUp drops the nulls
	case "elapsed":
		j.Elapsed = d.Numbers(-1) // pairUp drops the nulls
	}
}

// hintField reads a field that the job can do without, and leaves it unset if it is faulty.
func hintField(j *balancer.Job, d *script.Decoder, key []byte) error {
	switch string(key) {
	case "due":
		return d.Try(func() {
			if due := d.Time(); due.Unix() > 0 { // many a farm writes 0 for "none"
				j.Due = due
			}
		})
	case "wait_cost_per_hour":
		var cost float64
		if fault := d.Try(func() { cost = d.Number() }); fault != nil {
			return fault
		}
		if cost < 0 {
			return fmt.Errorf(`"wait_cost_per_hour" must be 0 or more, not %v`, cost)
		}
		j.WaitCostPerHour = &cost
		return nil
	case "finished_on":
		return d.Try(func() { j.FinishedOn = names(d) })
	default:
		return d.Try(func() { j.ElapsedOn = names(d) })
	}
}

// names reads a list in which a null keeps its place.
func names(d *script.Decoder) (list []string) {
	d.Items(func() { list = append(list, d.Word()) })
	return list
}

// pairUp drops the task times that are unknown, each with its worker's name. If
// the two lists differ in length, no name can be trusted and all are dropped.
func pairUp(key string, times *[]float64, workers *[]string) (fault error) {
	if n := len(*workers); n > 0 && n != len(*times) {
		fault = fmt.Errorf(`"%s_on" has %d names, but %[1]q has %[3]d times`, key, n, len(*times))
		*workers = nil
	}
	known := (*workers)[:0]
	for i, name := range *workers {
		if (*times)[i] >= 0 {
			known = append(known, name)
		}
	}
	*workers = known
	*times = slices.DeleteFunc(*times, func(s float64) bool { return s < 0 })
	return fault
}

func resourceField(needs *balancer.Resources, d *script.Decoder, key []byte) {
	switch string(key) {
	case "cpus":
		needs.CPUs = max(0, d.Number())
	case "memory_gb":
		needs.MemoryGB = max(0, d.Number())
	case "gpus":
		needs.GPUs = max(0, d.Number())
	case "disk_gb":
		needs.DiskGB = max(0, d.Number())
	}
}

// dropRepeatedJobs keeps a job that two pages of a listing held from renting twice.
func (r *reading) dropRepeatedJobs() {
	seen := make(map[string]struct{}, len(r.Jobs))
	kept := 0
	for i := range r.Jobs {
		id := r.Jobs[i].ID
		if seen[id] = struct{}{}; len(seen) == kept {
			r.report("jobs", i, id, errRepeated, "is counted once")
			continue
		}
		if kept < i {
			r.Jobs[kept] = r.Jobs[i]
		}
		kept++
	}
	r.Jobs = r.Jobs[:kept]
}

func (r *reading) worker(d *script.Decoder, index int) {
	var w balancer.Worker
	var sizeFault error
	fault := d.Record(func(d *script.Decoder, key []byte) {
		switch string(key) {
		case "resources":
			sizeFault = d.Try(func() {
				d.Fields(func(d *script.Decoder, key []byte) { resourceField(&w.Resources, d, key) })
			})
		case "pools":
			if r.pools {
				w.Pools = append([]string{}, d.Words()...) // [] is no pool, but nil is every pool
			}
		default:
			workerField(&w, d, key)
		}
	})
	if w.Name == "" {
		fault = cmp.Or(fault, errNoName)
	}
	if fault != nil {
		// It stays, since its machine would otherwise seem to have no worker.
		w.State = balancer.WorkerUnknown
		r.report("workers", index, w.Name, fault, "is in an unknown state")
	} else if sizeFault != nil {
		r.report("workers", index, w.Name, sizeFault, "has an unknown size")
	}
	r.Workers = add(r.Workers, w)
}

func workerField(w *balancer.Worker, d *script.Decoder, key []byte) {
	switch string(key) {
	case "name":
		w.Name = d.Text()
	case "instance_id":
		w.InstanceID = d.Text()
	case "hostname":
		w.Hostname = d.Text()
	case "addresses":
		w.Addresses = d.Texts()
	case "groups":
		w.Groups = d.Words()
	case "state":
		switch state := balancer.WorkerState(strings.ToLower(strings.TrimSpace(d.Word()))); state {
		case balancer.WorkerIdle, balancer.WorkerBusy, balancer.WorkerOffline:
			w.State = state
		default:
			w.State = balancer.WorkerUnknown
		}
	case "job":
		w.Job = d.Text()
	case "draining":
		w.Draining = d.Bool()
	case "pinned":
		w.Pinned = d.Reason()
	}
}

func (r *reading) limit(d *script.Decoder, index int) {
	var l balancer.Limit
	hasMax := false
	fault := d.Record(func(d *script.Decoder, key []byte) {
		switch string(key) {
		case "name":
			l.Name = d.Text()
		case "max":
			l.Max, hasMax = d.Count(), true
		case "in_use":
			l.InUse = d.Count()
		case "per_task":
			l.PerTask = d.Bool()
		}
	})
	switch {
	case fault != nil || l.Name == "":
		r.report("limits", index, l.Name, cmp.Or(fault, errNoName), "is left out")
	case hasMax:
		r.Limits = append(r.Limits, l)
	}
}
