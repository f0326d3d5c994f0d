package api

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/plan"
)

// jobList filters, sorts and shows the jobs of one decision, by their index in its snapshot.
type jobList struct {
	*engine.Decision
	jobs   []balancer.Job
	orders []Order
}

// overCeiling also covers a job that some other bound, such as its machine limit, stops first.
func (l *jobList) overCeiling(n int) bool {
	ceiling, ok := l.Balances.Job(&l.jobs[n])
	return ok && (ceiling.Left() == 0 || l.Plan.Stopped(n) == explain.JobCeiling)
}

func (l *jobList) forecast(n int) *plan.Forecast { return &l.Plan.Jobs[n].Forecast }

// passes applies JobQuery.Only.
func (l *jobList) passes(n int, only string) bool {
	switch j := &l.jobs[n]; only {
	case "late":
		return j.HasTasks() && standingOf(l.forecast(n)) <= atRisk
	case "due":
		return j.HasTasks() && !l.forecast(n).Due.IsZero()
	case "stopped":
		return j.HasTasks() && (l.Plan.Stopped(n) != "" || l.overCeiling(n))
	}
	return true
}

// jobKey is a job's place in a list.
type jobKey struct {
	standing    standing
	due, finish int64
	priority    float64
	index       int
}

// compareJobs puts first, among jobs that are due together or not at all, the one
// that ends last, since it decides when all is done. Jobs that are equal stay in
// the farm's order.
func compareJobs(a, b jobKey) int {
	return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(a.due, b.due), cmp.Compare(b.finish, a.finish), cmp.Compare(b.priority, a.priority), a.index-b.index)
}

func (l *jobList) key(n int, by string) jobKey {
	key := jobKey{priority: priority(&l.jobs[n]), index: n}
	if f := l.forecast(n); by == "due" && l.jobs[n].HasTasks() {
		key.standing, key.due, key.finish = standingOf(f), orNever(f.Due), orNever(f.Finish)
	} else if by == "due" {
		key.standing = notDue + 1
	}
	return key
}

// page applies JobQuery.Sort and Page. Every open dashboard asks for the first
// few of all jobs while the cycle waits, so it does not sort them all: whenever
// it holds twice as many as it needs, it drops the later half.
func (l *jobList) page(found []int, by string, p Page) []jobKey {
	needed := min(max(p.Offset, 0), len(found)) + min(orUsual(p.Limit), len(found))
	var keys []jobKey
	dropped := false
	for _, n := range found {
		if key := l.key(n, by); !dropped || compareJobs(key, keys[needed-1]) < 0 {
			keys = append(keys, key)
		}
		if len(keys) == 2*needed {
			slices.SortFunc(keys, compareJobs)
			keys, dropped = keys[:needed], true
		}
	}
	slices.SortFunc(keys, compareJobs)
	return cut(keys, p)
}

// orNever makes the zero time sort last.
func orNever(t time.Time) int64 {
	if t.IsZero() {
		return math.MaxInt64
	}
	return t.Unix()
}

func (l *jobList) show(n int) Job {
	j := &l.jobs[n]
	shown := Job{
		ID: j.ID, Name: explain.Name(j.Name), Batch: explain.Name(j.Batch), Group: explain.Name(j.Group), User: explain.Name(j.User), Project: explain.Name(j.Project),
		Priority: priority(j), Queued: j.Queued, Running: j.Running, Waiting: j.Waiting, Completed: j.Completed, Errors: j.Errors,
		After: slices.Clone(j.After[:min(len(j.After), mostNamed)]), Wanted: l.Plan.Jobs[n].Wanted,
		Forecast: *l.forecast(n), AtRisk: j.HasTasks() && standingOf(l.forecast(n)) == atRisk, OverCeiling: l.overCeiling(n), Reasons: l.Plan.Reasons(n),
	}
	shown.Spent = l.Balances.JobCost(j.ID)
	if note := l.View.State.Jobs.Get(j.ID); note != nil {
		shown.DueGiven, shown.Approved, shown.ApprovedAmount = note.Due != 0, note.Approved, note.ApprovedAmount
		shown.Spent += note.Spent
	}
	if ceiling, ok := l.Balances.Job(j); ok {
		shown.Ceiling = &ceiling.Limit
	}
	if shown.Cure != nil {
		shown.Remedy = l.remedy(shown.Cure, j)
	}
	return shown
}

func mentionedBy(jobs []Job) mentions {
	ids := mentions{}
	for _, j := range jobs {
		for _, id := range j.After {
			ids[id] = true
		}
		for _, reason := range j.Reasons {
			ids.read(reason.Text)
		}
		if j.Cure != nil {
			ids.read(j.Cure.Text)
		}
	}
	return ids
}
