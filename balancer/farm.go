package balancer

import (
	"cmp"
	"context"
	"time"
)

// Resources is what a task needs or a machine has. Zero means "not stated".
type Resources struct {
	CPUs     float64 `json:"cpus,omitzero" min:"0" doc:"Processor cores."`
	MemoryGB float64 `json:"memory_gb,omitzero" min:"0" doc:"Memory, in GB."`
	GPUs     float64 `json:"gpus,omitzero" min:"0" doc:"Graphics cards."`
	DiskGB   float64 `json:"disk_gb,omitzero" min:"0" doc:"Scratch disk, in GB."`
}

// Or fills in what r does not state.
func (r Resources) Or(other Resources) Resources {
	return Resources{cmp.Or(r.CPUs, other.CPUs), cmp.Or(r.MemoryGB, other.MemoryGB), cmp.Or(r.GPUs, other.GPUs), cmp.Or(r.DiskGB, other.DiskGB)}
}

// Holds reports whether a machine of size r can run a task. A size that is not
// stated is taken to suffice, except that a machine has no GPU unless that is stated.
func (r Resources) Holds(needs Resources) bool {
	enough := func(have, need float64) bool { return have == 0 || have >= need }
	return enough(r.CPUs, needs.CPUs) && enough(r.MemoryGB, needs.MemoryGB) && enough(r.DiskGB, needs.DiskGB) && r.GPUs >= needs.GPUs
}

// Job is a set of like tasks that a farm has not finished.
type Job struct {
	ID      string
	Name    string
	Group   string // compared with the configured groups without regard to case
	User    string
	Project string
	Batch   string // jobs of one batch are awaited together

	// Priority is a share of scarce budget: higher goes first, and 80 gets
	// twice what 40 gets. A farm with another scale maps it to 0 and above.
	Priority float64

	// Due is when the job must be done; zero if the farm does not say.
	Due time.Time
	// WaitCostPerHour is what an hour of its delay is worth; nil if the farm does not say.
	WaitCostPerHour *float64

	Queued    int // tasks that could start now
	Running   int
	Waiting   int // tasks that are not runnable yet
	Completed int
	Errors    int // failed attempts so far

	Concurrent   int       // tasks that one worker runs at once; 0 is 1
	CorePerTask  bool      // a worker runs no more tasks at once than its machine has cores
	Packs        bool      // the farm fills a worker with as many tasks as Needs allows
	Needs        Resources // of one task
	MachineLimit int       // 0 is none
	Limits       []string  // names in Snapshot.Limits
	After        []string  // ids of the jobs that the waiting tasks wait for

	// Hold says why this job must not rent machines, with the numbers: a
	// filter excludes it, or more machines would not help it.
	Hold string
	// NotIn names the regions that cannot serve the job yet, as when its
	// assets have not arrived there.
	NotIn []string
	// Pools are the farm's pools, of which a worker must be in one to take the
	// job, the preferred one first. None means that every worker of its group
	// takes it. Only a farm that is an Enroller names any.
	Pools []string

	// Times are in seconds, and all optional.
	Submitted   time.Time
	TaskSeconds float64   // the farm's estimate or average for one task
	Quoted      bool      // TaskSeconds is from a person who asks for a quote, and not from the farm
	Finished    []float64 // how long finished tasks took, oldest first; may be only the latest
	Elapsed     []float64 // how long each running task has run at Snapshot.Time
	FinishedOn  []string  // the worker of each entry of Finished, or nothing
	ElapsedOn   []string  // the worker of each entry of Elapsed, or nothing
}

// HasTasks reports whether any of its tasks is yet to finish.
func (j *Job) HasTasks() bool { return j.Queued > 0 || j.Running > 0 || j.Waiting > 0 }

// WorkerState is what a worker is doing.
type WorkerState string

// The states of a worker. An unknown state is never taken for idle.
const (
	WorkerUnknown WorkerState = ""
	WorkerIdle    WorkerState = "idle" // online, and holding no task at all
	WorkerBusy    WorkerState = "busy"
	WorkerOffline WorkerState = "offline"
)

// Worker is a farm's record of one render process, the studio's or ours.
type Worker struct {
	Name       string // the handle that Drain, Resume and Remove take
	InstanceID string // only where the farm really knows it: a wrong one prevents a match
	Hostname   string
	Addresses  []string
	Groups     []string  // AnyGroup stands for all
	Pools      []string  // see Job.Pools; nil if the farm does not say, which counts as all
	Resources  Resources // of its whole machine, which other workers may share
	State      WorkerState
	Job        string // a job that it is working on
	Draining   bool   // it can take no new task
	Pinned     string // why its machine must never be ended, as for a persistent volume
	// KeptFor is a job that only listed workers may take, this one among them. No new
	// machine could replace it, so its machine is needed although the job is held.
	KeptFor string
}

// AnyGroup in Worker.Groups means that the worker takes jobs of every group.
const AnyGroup = "*"

// Limit is a pool of licences, or another cap that several jobs share.
type Limit struct {
	Name    string
	Max     int // Unlimited for none
	InUse   int
	PerTask bool // each task holds one, not each machine
}

// Unlimited as Limit.Max bounds nothing. A limit that a job names and that is
// in neither the snapshot nor the configuration is a problem, not unlimited.
const Unlimited = -1

// Snapshot is one whole reading of a farm.
type Snapshot struct {
	Time     time.Time // when the reading began; zero is now
	Jobs     []Job     // among equal priorities, in the order that the farm serves them
	Workers  []Worker
	Limits   []Limit
	Problems []Problem // records that could not be read
}

// DrainMode says whether a farm can bar workers from new tasks.
type DrainMode int

// The ways in which a farm drains.
const (
	DrainAny  DrainMode = iota // a busy worker finishes its task and takes no other
	DrainNone                  // the farm can only be read
)

// Failed maps the items of a batch call that failed to the cause. The items
// that it lacks succeeded.
type Failed map[string]string

// FarmReader is the part of a farm that a dry run may hold.
type FarmReader interface {
	// Snapshot reads the farm. A reading that may lack jobs or workers is an
	// error; a single bad record is a Problem in the snapshot. The caller
	// does not change the result.
	Snapshot(ctx context.Context) (Snapshot, error)
	// DrainMode does no I/O.
	DrainMode() DrainMode
}

// Farm is a farm manager. Its calls are never made side by side. Each is
// idempotent, never interrupts a task, and takes a worker that it cannot find
// as done. An error leaves the outcome unknown for the whole batch.
type Farm interface {
	FarmReader
	// Drain bars workers from new tasks. Once that holds, snapshots show them
	// Draining, also to a later process. A drain may need a second step once the
	// last task has ended: the worker then shows as not Draining until Drain is
	// called again, and Resume still undoes the first step.
	Drain(ctx context.Context, workers []string) (Failed, error)
	// Resume undoes Drain.
	Resume(ctx context.Context, workers []string) (Failed, error)
	// Remove deletes the records of workers whose machines are gone.
	Remove(ctx context.Context, workers []string) (Failed, error)
}

// Enrolment says which jobs a worker of ours should take.
type Enrolment struct {
	Worker string
	Group  string
	Pools  []string // to be in, the preferred one first; it may be in some already
	Leave  []string // pools to leave; a task that it holds goes on
}

// Enroller is a Farm whose new workers take none of their group's work until they are enrolled.
type Enroller interface {
	// Enrol is idempotent, and takes away only the pools in Leave. Failed is keyed by worker.
	Enrol(ctx context.Context, workers []Enrolment) (Failed, error)
}

// Checker is a Farm that can test its assumptions against the real server.
type Checker interface {
	// Check changes nothing.
	Check(ctx context.Context) []Check
}
