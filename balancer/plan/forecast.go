package plan

import (
	"math"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// Forecast is what a plan expects of a job. A time is zero where the job has no
// due time, or where nothing that the plan counts on will run it.
type Forecast struct {
	Due          time.Time `json:"due,omitzero" doc:"When it must be done: its own due time, or earlier for the jobs that wait for it."`
	Finish       time.Time `json:"finish,omitzero" doc:"When it is expected to be done."`
	LatestFinish time.Time `json:"latest_finish,omitzero" doc:"Nine jobs of ten are done before this."`
	Cost         float64   `json:"expected_cost,omitzero" doc:"What the rest of it is expected to cost in rented machines and licences."`
	Late         bool      `json:"late,omitzero" doc:"It is likely to miss its own due time."`
	Cure         *Cure     `json:"cure,omitempty" doc:"The cheapest change that would bring a late job in on time, if there is one."`
}

// fate is how the plan expects a job to go. Times are seconds from now.
type fate struct {
	*demand.Outcome
	margin float64 // from Finish to the latest likely finish
	cost   float64
	// unpaid is the money that a budget lacks for it and the jobs ahead of it. It is then
	// not done before paidBy.
	unpaid, paidBy float64
	budget         *demand.Budget
	cure           *Cure // if it will not be done when it is needed
	done           bool  // it has been worked out
}

// forecast plays the farm with the machines that were granted.
func (p *planner) forecast() {
	rented, boots := map[*demand.Queue]*demand.Rented{}, map[*demand.Queue]float64{}
	for _, g := range p.Groups {
		for n, q := range g.Queues {
			rented[q], boots[q] = p.pool(q, &p.given.Groups[g.Index].Grants[n], p.bids[g.Index].Sizes[n].Fast)
		}
	}
	outcomes := p.Play(rented)
	p.fates = make([]fate, len(outcomes))
	for n := range outcomes {
		p.fates[n].Outcome = &outcomes[n]
	}
	p.price(rented, boots)
	p.waitForMoney()
	for n := range p.Jobs {
		p.plan.Jobs[n].ID = p.Farm.Jobs[n].ID
	}
	for _, j := range p.Order {
		p.conclude(j, rented)
	}
	p.outlook(rented)
}

// pool is the workers that a queue was granted, and what the boots of the new ones cost.
// Fast says that its slow machines are making way for faster ones.
func (p *planner) pool(q *demand.Queue, grant *allocate.Grant, fast bool) (r *demand.Rented, boots float64) {
	r = q.Pool(grant.Machines)
	for _, lot := range grant.New {
		r.Join(lot.Source, lot.Boot, float64(lot.Most)*lot.Workers)
		boots += float64(lot.Most) * lot.Boot * lot.Price
	}
	// What it was refused now, it cannot count on later, unless that passes by itself.
	if !grant.Short || slices.ContainsFunc(grant.Blocks, p.passes) {
		r.Spare = max(0, q.Top.Fastest-r.Count*r.Speed*r.Slots)
	} else if fast {
		r.Spare = max(0, min(q.Top.Fastest-r.Count*r.Speed*r.Slots, q.Top.Fastest-q.Top.Speed))
	}
	return r, boots
}

// passes reports whether what keeps machines from a queue will end by itself.
func (p *planner) passes(why balancer.Reason) bool {
	switch why.Code {
	case explain.BudgetPerDay, explain.BudgetPerMonth:
		return p.Renews
	}
	return why.Code == explain.RefusedCapacity || why.Code == explain.RefusedThrottled
}

// conclude gives a job its forecast, after those of its inputs.
func (p *planner) conclude(j *demand.Job, rented map[*demand.Queue]*demand.Rented) {
	f := &p.fates[j.Place]
	if f.done {
		return
	}
	f.done = true
	var inputs, margin float64
	for _, input := range j.Inputs {
		p.conclude(input, rented)
		inputs, margin = max(inputs, p.fates[input.Place].Finish), max(margin, p.fates[input.Place].Finish+p.fates[input.Place].margin)
	}
	if inputs > f.Release && f.Release < playout.Never {
		f.Finish += inputs - f.Release
	}
	f.Finish = max(f.Finish, f.paidBy)
	// The error of the work ahead and of its own, a slow last task, and jobs that are yet to overtake it.
	speed := max(j.Pace(), 1)
	if r := rented[j.Queue]; r != nil {
		speed = max(speed, j.StudioSpeed()+r.Count*r.Speed*r.Slots)
	}
	f.margin = j.Time.Slow(tuning.LatestFinish) - j.Time.Mean + p.Cycle
	if j.Loads+j.Later > 0 && f.Finish < playout.Never {
		// Nothing is rented to keep a job in its place if only its due time matters.
		overtaking := tuning.Deferring
		if j.Worth > 0 {
			overtaking = tuning.Overtaking
			if j.Group != nil && j.StudioSpeed() > 0 {
				overtaking = min(overtaking+j.Group.Known.ArrivingWork()/speed, tuning.Deferring)
			}
		}
		f.margin += tuning.LatestFinish*j.Doubt/speed + max(overtaking*f.Last, margin-inputs)
	}
	// In a new group a task time is a mere guess, which must raise no false alarm.
	soonest := f.Finish
	if j.Time.Basis == estimate.Guessed {
		soonest *= math.Exp(-j.Time.Shared)
	}
	if soonest > j.Need {
		f.cure = p.cure(j)
	}
	latest := f.Finish + max(f.margin, 0)
	if f.Finish <= j.Need && j.Queue != nil && j.Start > 0 && rented[j.Queue].Spare > 0 {
		latest = min(latest, j.Need) // machines are rented to keep that
	}
	out := &p.plan.Jobs[j.Index].Forecast
	out.Due, out.Finish, out.LatestFinish, out.Cost = p.at(max(j.Need, 0)), p.at(f.Finish), p.at(latest), f.cost
	if own := j.DueAt.Sub(p.now).Seconds(); !j.DueAt.IsZero() {
		if out.Late = soonest > own; out.Late || own <= j.Need {
			out.Due = j.DueAt.UTC()
		}
	}
	if latest <= j.Need && !out.Due.IsZero() && out.LatestFinish.After(out.Due) {
		out.LatestFinish = out.Due // rounding must not make it look late
	}
	if out.Late {
		out.Cure = f.cure
	}
}

// at turns seconds from now into a time. Anything beyond some years is never.
func (p *planner) at(seconds float64) time.Time {
	if !(math.Abs(seconds) < 3e8) {
		return time.Time{}
	}
	return time.Unix(int64(math.Round(float64(p.Now)/1000+seconds)), 0).UTC()
}
