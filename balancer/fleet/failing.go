package fleet

import (
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// errorsToFail is the fewest errors in a row that put the blame on a job or a machine.
const errorsToFail = 3

// judgeErrors decides whether a job's errors are the job's fault, and then bounds
// it to one machine. ours are the machines that are on it.
//
// One sick node can fail a task every few seconds, so a count of errors proves
// nothing. The count only starts a comparison, once there are as many new errors
// as running tasks and no task has finished. If most tasks have run through all
// those errors, the errors come from a few nodes. If not, the job fails.
func (r *reconciler) judgeErrors(j *balancer.Job, note *state.Job, ours []*Machine) {
	finished := j.Completed - note.Completed
	sick := r.countErrors(j, j.Errors > note.LastErrors, finished, ours)
	note.LastErrors = j.Errors
	if j.Errors <= 0 || finished != 0 || j.Errors < note.Errors {
		note.Completed, note.Errors, note.Compared, note.Failing = j.Completed, j.Errors, 0, false
	}
	fresh := j.Errors - note.Errors - note.Compared
	if note.Erring.Run(fresh > 0, r.Now); fresh >= max(errorsToFail, j.Running) {
		// The first of the errors came up to one cycle before it was seen.
		if failing, known := r.failsEverywhere(j, ours, r.Now.Since(note.Erring)+r.Catalog.Rules.Interval); known {
			note.Failing, note.Compared, note.Erring = failing, note.Compared+fresh, 0
		}
	}
	var why balancer.Reason
	switch {
	case !r.mayRent(j):
		return
	case note.Failing:
		why = reason(explain.JobFailing, "job %s has had %s and no finished task since, so it gets one machine", explain.JobName(j), explain.Count(j.Errors-note.Errors, "error"))
	case 2*len(sick) > len(ours):
		why = reason(explain.JobFailing, "job %s fails task after task on the rented machines, so it gets one machine", explain.JobName(j))
	default:
		for _, m := range sick {
			r.replaceSick(m, j)
		}
		return
	}
	r.Bind(j.ID, Bound{Machines: 1, Why: why})
	r.Problem(balancer.Problem{Code: why.Code, Subject: j.ID, Text: why.Text, Hint: "read the job's error reports; it scales up again when a task finishes"})
}

// failsEverywhere compares a job's running tasks with a period of errors.
func (r *reconciler) failsEverywhere(j *balancer.Job, ours []*Machine, period time.Duration) (failing, known bool) {
	ourTasks := len(ours) * max(j.Concurrent, 1)
	if len(j.Elapsed) == 0 {
		// Where the job also runs on other nodes, only time can tell: by now a task should have finished.
		shared := len(ours) > 0 && j.Running > ourTasks && !j.Packs
		return true, !shared || period.Seconds() >= max(r.boot.Seconds(), 2*j.TaskSeconds, 2*longestFinished(j))
	}
	tasks, survivors := 0, 0
	onlyOurs := len(ours) > 0 && len(j.ElapsedOn) == len(j.Elapsed)
	for n, elapsed := range j.Elapsed {
		if onlyOurs && r.machineNamed(j.ElapsedOn[n]) == nil {
			continue
		}
		if tasks++; elapsed >= period.Seconds() {
			survivors++
		}
	}
	if len(ours) > 0 && !j.Packs {
		tasks = min(tasks, ourTasks)
	}
	return 2*survivors <= tasks, true
}

// countErrors finds the machines on which a job's tasks fail again and again. It
// needs a farm that names the worker of each task. A machine has lost a task if
// the job has a new error, and the machine starts anew without having finished one.
func (r *reconciler) countErrors(j *balancer.Job, newErrors bool, finished int, ours []*Machine) (sick []*Machine) {
	if len(ours) == 0 || len(j.ElapsedOn) != len(j.Elapsed) {
		return nil
	}
	if !newErrors && !slices.ContainsFunc(ours, func(m *Machine) bool { return m.Errors > 0 }) {
		return nil
	}
	restarted := map[*Machine]bool{}
	for n, name := range j.ElapsedOn {
		if newErrors && j.Elapsed[n] <= r.Catalog.Rules.Interval.Seconds() {
			restarted[r.machineNamed(name)] = true
		}
	}
	cleared := map[*Machine]bool{}
	for _, name := range j.FinishedOn[len(j.FinishedOn)-min(max(finished, 0), len(j.FinishedOn)):] {
		cleared[r.machineNamed(name)] = true
	}
	for _, m := range ours {
		switch {
		case cleared[m] || finished > len(j.FinishedOn) || m.Job != m.Meter.Job:
			m.Errors = 0
		case restarted[m]:
			m.Errors++
		}
		if m.Errors >= errorsToFail {
			sick = append(sick, m)
		}
	}
	return sick
}

func (r *reconciler) replaceSick(m *Machine, j *balancer.Job) {
	why := reason(explain.SickMachine, "%s of job %s failed on it in a row, while other machines did well", explain.Count(m.Errors, "task"), explain.JobName(j))
	r.Trouble(why.Code, m, why.Text+", so it is replaced", "read the job's error reports")
	if m.RetireCause == "" {
		retire(m.Instance, why)
		m.Judged = true
		r.strike(&m.Origin, 1, state.FailedTasks)
	}
}
