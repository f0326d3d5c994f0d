package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// noticeTime is how long before its deadline an unsure machine gets a last notice.
const noticeTime = time.Hour

// moneyCodes are the reasons for a release that bring an unsure machine's deadline forward.
var moneyCodes = map[balancer.Code]bool{
	explain.WindDown: true, explain.Budget: true, explain.BudgetPerDay: true, explain.BudgetPerMonth: true,
	explain.JobCeiling: true, explain.ProjectBudget: true,
}

var doubtHints = map[balancer.Code]string{
	explain.WorkerStateUnknown: "make the farm report the worker's state",
	explain.DrainUnconfirmed:   "check that the farm's drain works and that snapshots show it",
	explain.UnmatchedWorker:    "make the farm and the cloud agree on the instance id or host name, and give each machine a worker name of its own",
	explain.UnexplainedTasks:   "check why the farm does not show the workers of its running tasks",
}

// unsureSince returns since when the farm has not shown whether a machine works, or 0.
func (v *View) unsureSince(m *Machine) state.Time {
	if !m.Owned() || m.Forced || m.Overruled || m.terminateAccepted() {
		return 0
	}
	if v.Farm != nil {
		return m.Unsure
	}
	down := max(v.State.Meta().FarmDown, m.Recorded, m.Adopted)
	return min(down, cmp.Or(m.Unsure, down))
}

// applyDeadline reports an unsure machine, and ends it when its time is up. That
// is the one way in which the balancer, by itself, can lose a task.
//
// The deadline is timeouts.blind after the doubt began. If a budget or a
// wind-down wants the machine gone, it comes sooner: twice the longest finished
// task after that wish, and at least timeouts.boot. For example, the farm is
// down, the budget is spent at 22:00, and frames took up to 40 minutes. The
// machine then ends at 23:20.
func (e *equalizer) applyDeadline(m *Machine, release balancer.Reason) {
	since := e.unsureSince(m)
	// A drain may have a second step, which this very decision sends.
	if since == 0 || since == e.Now && m.doubt.Code == explain.DrainUnconfirmed {
		m.Unwanted, m.Warned = 0, 0
		return
	}
	if e.Farm != nil && m.doubt.Code == "" {
		return // it is being terminated as a machine that has failed
	}
	doubt := cmp.Or(m.doubt, reason(explain.FarmUnknown, "the farm does not show whether it is working"))
	if m.Pinned != "" {
		e.reportPinned(m, doubt.Text)
		return
	}
	timeouts := e.Catalog.Rules.Timeouts
	deadline, why := since.Add(timeouts.Blind.Std()), "timeouts.blind is "+explain.FormatDuration(timeouts.Blind.Std())
	if !m.Serves() && !moneyCodes[release.Code] {
		release = e.overCap(m)
	}
	if m.Unwanted.Run(moneyCodes[release.Code], e.Now); m.Unwanted != 0 {
		if longest, known := e.longestTask(m); known {
			if sooner := m.Unwanted.Add(max(2*longest, timeouts.Boot.Std())); sooner < deadline {
				deadline, why = sooner, release.Text
			}
		}
	}
	// Whatever moves the deadline, the notice has time to arrive.
	if m.Warned.Run(deadline.Since(e.Now) <= noticeTime, e.Now); m.Warned != 0 {
		deadline = max(deadline, m.Warned.Add(min(timeouts.Boot.Std(), timeouts.Blind.Std())))
	}
	if e.Now >= deadline {
		move(m.Instance, stepEnd, e.Now, reason(explain.EndingUnsure, "%s, and its time is up: %s", doubt.Text, why))
		m.Overruled, m.Judged, m.doubt = true, true, balancer.Reason{}
		return
	}
	text := fmt.Sprintf("%s; unless that changes it is ended in %s (%s), and a task on it is lost", doubt.Text, explain.FormatDuration(deadline.Since(e.Now)), why)
	// An unknown state or a drain that does not show yet is usual for a moment.
	if m.doubt.Code != "" && (!m.hasWorker() || e.Now.Since(since) >= min(patience, timeouts.Listing.Std())) {
		e.Trouble(m.doubt.Code, m, text, doubtHints[m.doubt.Code]+"; or end the instance by force")
	}
	if m.Warned != 0 {
		e.Trouble(explain.EndingUnsure, m, text, "look at the machine now; to keep it, raise timeouts.blind or lift the budget or wind-down")
	}
}

// overCap says which cap has no room for a machine that the plan does not count
// as supply, and so has not weighed against the caps.
func (e *equalizer) overCap(m *Machine) balancer.Reason {
	if e.kept == nil {
		e.kept = e.Taken()
	}
	e.kept.Take(m.Usage, -1)
	// An unsure machine takes no new work that we know of, so only money counts here.
	n, full := e.kept.Fits(m.Usage, 1)
	if n == 0 && m.Usage.Offer != nil {
		if why := e.Caps.Explain(full, m.Usage.Offer); moneyCodes[why.Code] {
			return why
		}
	}
	for _, c := range []*catalog.Cap{e.Caps.Fleet(), e.Caps.BudgetLeft()} {
		if c.Limit <= 0 && c.Why != nil {
			return *c.Why
		}
	}
	e.kept.Take(m.Usage, 1)
	return balancer.Reason{}
}

// longestTask returns the longest finished task of the jobs that a machine could
// be on. It is not known while one of those jobs has finished no task.
func (e *equalizer) longestTask(m *Machine) (longest time.Duration, known bool) {
	if e.Farm != nil && e.timings == nil {
		e.timings = timeTasks(e.Farm.Jobs, func(j *balancer.Job) bool { return j.Running > 0 })
	}
	for _, group := range e.groupsOf(m) {
		timing := e.timings[group]
		if stored := e.State.Timings.Get(group); e.Farm == nil && stored != nil {
			timing = *stored
		}
		if timing.Unknown {
			return 0, false
		}
		longest = max(longest, time.Duration(timing.Longest*float64(time.Second)))
	}
	return longest, true
}

// rememberTaskTimes stores what longestTask needs if the farm cannot be read any
// more. A machine may by then have taken any task that is queued now.
func (r *reconciler) rememberTaskTimes() {
	timings := timeTasks(r.Farm.Jobs, func(j *balancer.Job) bool { return j.Running+j.Queued > 0 })
	needed := map[string]bool{balancer.AnyGroup: r.Enrols}
	for _, g := range r.Catalog.Groups {
		needed[strings.ToLower(g.Name)] = true
	}
	for _, m := range r.Machines {
		if m.Groups != "" || m.Usage.Group == nil {
			for _, group := range r.groupsOf(m) {
				needed[group] = true
			}
		}
	}
	for group := range r.State.Timings.All() {
		if _, ok := timings[group]; !ok || !needed[group] {
			r.State.Timings.Delete(group)
		}
	}
	for group, timing := range timings {
		if needed[group] {
			r.State.Timings.Put(group, timing)
		}
	}
}

// timeTasks sums up the finished tasks of some jobs by group in lower case, and of all of them under AnyGroup.
func timeTasks(jobs []balancer.Job, counts func(*balancer.Job) bool) map[string]state.Timing {
	const most = 365 * 24 * 3600 // seconds; more is a mistake, and would overflow a Duration
	timings := map[string]state.Timing{}
	note := func(group string, its state.Timing) {
		old := timings[group]
		if both := (state.Timing{Longest: max(old.Longest, its.Longest), Unknown: old.Unknown || its.Unknown}); both != old {
			timings[group] = both
		}
	}
	for n := range jobs {
		if j := &jobs[n]; counts(j) {
			its := state.Timing{Unknown: true}
			if longest := longestFinished(j); longest > 0 {
				its = state.Timing{Longest: min(longest, most)}
			}
			note(strings.ToLower(j.Group), its)
		}
	}
	for _, timing := range timings {
		note(balancer.AnyGroup, timing)
	}
	return timings
}

// longestFinished is in seconds, and 0 if the job has finished no task or the farm gives no times.
func longestFinished(j *balancer.Job) float64 {
	switch {
	case len(j.Finished) > 0:
		return slices.Max(j.Finished)
	case j.Completed > 0:
		return j.TaskSeconds // the farm's average
	}
	return 0
}

func (n *Notes) reportPinned(m *Machine, why string) {
	n.Trouble(explain.Pinned, m, why+", but it is never ended: "+m.Pinned, "save its data, then end it by force")
}
