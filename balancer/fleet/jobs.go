package fleet

import (
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

// jobMemory outlasts a suspension over a weekend, so that a job that comes back
// has not forgotten what it cost.
const jobMemory = 7 * 24 * time.Hour

// judgeJobs keeps the notes on jobs, and bounds those that fail.
func (r *reconciler) judgeJobs() {
	if r.Farm == nil {
		return
	}
	r.rememberTaskTimes()
	ours := map[string][]*Machine{} // by job; they matter only where there are errors
	errors := slices.ContainsFunc(r.Farm.Jobs, func(j balancer.Job) bool { return j.Errors > 0 })
	for _, m := range r.Machines {
		if (errors || m.Errors > 0) && m.Job != "" && m.InService() {
			ours[m.Job] = append(ours[m.Job], m)
		}
	}
	jobs := &r.State.Jobs
	here := make(map[*state.Job]bool, min(jobs.Len(), len(r.Farm.Jobs)))
	for n := range r.Farm.Jobs {
		j := &r.Farm.Jobs[n]
		note := jobs.Get(j.ID)
		// Finished tasks are noted before any error, to tell whether they came with it.
		if note == nil && j.Errors <= 0 && (j.Completed <= 0 || !r.mayRent(j)) {
			continue
		}
		if note == nil {
			note = jobs.Ensure(j.ID)
		}
		here[note] = true
		r.judgeErrors(j, note, ours[j.ID])
	}
	for id, note := range jobs.All() {
		note.Absent.Run(!here[note], r.Now)
		if r.Now.Since(note.Absent) > jobMemory || (note.Absent != 0 && note.Spent == 0 && !note.Approved && note.Due == 0 && r.Now.Since(note.Absent) > r.boot) {
			jobs.Delete(id)
		}
	}
}

func (r *reconciler) mayRent(j *balancer.Job) bool {
	return j.Queued+j.Running > 0 && r.Catalog.Group(j.Group) != nil
}

// Bind bounds the machines of a job. The lowest bound holds.
func (v *View) Bind(job string, b Bound) {
	if v.Bounds == nil {
		v.Bounds = map[string]Bound{}
	}
	if old, ok := v.Bounds[job]; !ok || b.Machines < old.Machines {
		v.Bounds[job] = b
	}
}
