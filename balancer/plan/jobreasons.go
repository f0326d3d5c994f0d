package plan

import (
	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/explain"
)

// Reasons says why no more of the job at this index of the snapshot is rendering.
// There is at least one, and the first is the cause whose removal would start a machine.
func (p *Plan) Reasons(job int) []balancer.Reason {
	if p.planner == nil || job >= len(p.planner.Jobs) {
		return []balancer.Reason{reason(explain.FarmUnknown, "the latest cycle made no plan for it")}
	}
	return p.planner.jobReasons(p.planner.Jobs[job])
}

// Stopped returns what keeps the job at this index from renting until a person
// acts: its ceiling, its project's budget, a job ahead that has hit one of those,
// or a filter. It is empty for any other job.
func (p *Plan) Stopped(job int) balancer.Code {
	if p.planner == nil || job >= len(p.planner.Jobs) {
		return ""
	}
	switch j := p.planner.Jobs[job]; {
	case j.Bound.Kind == demand.ByHold:
		return explain.JobHeld
	case j.Bound.Kind == demand.ByBlock:
		return explain.Blocked
	case j.Bound.Kind == demand.ByMoney && p.planner.binds(j, j.Bound.Money):
		return j.Bound.Money.Code
	}
	return ""
}

func (p *planner) jobReasons(j *demand.Job) (reasons []balancer.Reason) {
	switch {
	case j.Loads > 0:
	case len(j.Inputs) > 0:
		var names []string
		for _, input := range j.Inputs {
			names = append(names, explain.JobName(input.Job))
		}
		return append(reasons, reason(explain.Waiting, "it has %s waiting for %s", explain.Count(j.Waiting, "task"), explain.Abbreviate(names)))
	case j.Waiting > 0:
		return append(reasons, reason(explain.Waiting, "it has %s that the farm does not let start yet", explain.Count(j.Waiting, "task")))
	case j.Running > 0:
		return append(reasons, reason(explain.Running, "all that is left of it is rendering"))
	default:
		return append(reasons, reason(explain.NoTasks, "it has no task that could run"))
	}
	if slows(j) && j.Room == 0 {
		reasons = append(reasons, p.whyBound(j))
	}
	if j.Queue == nil {
		return reasons
	}
	grant := p.grantOf(j.Queue)
	if grant.Short {
		reasons = append(reasons, grant.Blocks...)
	}
	if slows(j) && j.Room > 0 {
		reasons = append(reasons, p.whyBound(j))
	}
	if tasks := j.TasksAhead; tasks > 0 && j.Running == 0 {
		reasons = append(reasons, reason(explain.Behind, "it is behind %s of more urgent or earlier jobs", explain.Count(tasks, "queued task")))
	}
	if why := p.whySized(j.Queue); why.Text != "" && (j.Room > 0 || len(reasons) == 0) {
		reasons = append(reasons, reason(why.Code, "in %s, %s", j.Group.Name, why.Text))
	}
	for _, why := range p.plan.Groups[j.Group.Index].Reasons {
		if why.Code == explain.RegionAwaited || why.Code == explain.WaitingForRoom || why.Code == explain.RateLimit {
			reasons = append(reasons, why)
		}
	}
	if len(reasons) == 0 {
		reasons = append(reasons, reason(explain.Served, "it gets all the machines that it wants; its tasks start as they boot or come free"))
	}
	return reasons
}
