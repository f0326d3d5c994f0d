package fleet

import (
	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
)

// Pending is the part of a launch that has not been seen yet.
type Pending struct {
	*state.Launch
	Usage catalog.Usage
}

// StudioWorker is an online worker that is not ours.
type StudioWorker struct {
	*balancer.Worker
	Note *state.Worker
}

// View is the result of house keeping: what we have, and what we may rent.
type View struct {
	Observation // Farm is nil unless the snapshot can be trusted
	State       *state.State
	Caps        *catalog.Caps

	Machines []*Machine // all that are not gone, lookalikes too
	Gone     []*Machine // recently
	Dropped  []*Machine // lookalikes whose record has just been deleted
	Pending  []Pending
	Studio   []StudioWorker
	Supply   []Supply // by offer

	// Bounds says, by job id, which jobs may hold only so many machines.
	Bounds map[string]Bound

	Notes

	farmEmpty bool                     // Farm is nil because it has lost all its jobs and workers
	running   map[string]*balancer.Job // by id; made on demand
	workerAt  map[string]int           // by name, a worker's position in the snapshot
	machineOf []*Machine               // by that position
}

// OfferOf returns the offer of the machine that the worker with a name is on, or nil.
func (v *View) OfferOf(worker string) *catalog.Offer {
	if m := v.machineNamed(worker); m != nil {
		return m.Usage.Offer
	}
	return nil
}

// machineNamed returns the machine that the worker with a name is known to be on, or nil.
func (v *View) machineNamed(worker string) *Machine {
	if n, shown := v.workerAt[worker]; shown {
		return v.machineOf[n]
	}
	return nil
}

// RunningJob finds a job with running tasks by its id, or returns nil.
func (v *View) RunningJob(id string) *balancer.Job {
	if id == "" || v.Farm == nil {
		return nil
	}
	return v.runningJobs()[id]
}

func (v *View) runningJobs() map[string]*balancer.Job {
	if v.running == nil {
		v.running = map[string]*balancer.Job{}
		for n := range v.Farm.Jobs {
			if j := &v.Farm.Jobs[n]; j.Running > 0 {
				v.running[j.ID] = j
			}
		}
	}
	return v.running
}

// Bound is the most machines that a job may hold, and why.
type Bound struct {
	Machines int
	Why      balancer.Reason
}

// Taken returns the room that is left by all that exists or may exist:
// booting, draining, ending and unknown instances, and lookalikes.
func (v *View) Taken() *catalog.Capacity {
	room := v.Caps.Capacity()
	for _, m := range v.Machines {
		room.Take(m.Usage, 1)
	}
	for _, p := range v.Pending {
		room.Take(p.Usage, p.Outstanding())
	}
	return room
}

// Targets are what a plan asks of the fleet.
type Targets struct {
	// Release says, by machine, why it is not wanted. One without a Code is kept.
	Release []balancer.Reason
	// Expected says, by machine, that it is idle although tasks are queued which
	// it should take.
	Expected []bool
	// Stop holds, by machine index, those that a hard stop ends at once, busy or not.
	Stop map[int]balancer.Reason
	// Pools says, by offer, which pools its workers should be in now.
	Pools [][]string
	// Launch says, by offer, how many more are wanted.
	Launch []int
	// Awaits says, by offer, how many instances of unsettled launches are wanted.
	Awaits []int
	// Why says, by group, what the launches are for.
	Why []string
	// Trial says that a trial decides. Its launch is marked as a trial's, and no probe is launched beside it.
	Trial bool
}
