package plan

import (
	"fmt"
	"math"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Cure is a change that would bring a late job in on time.
type Cure struct {
	Code    balancer.Code `json:"code" doc:"The bound to lift, such as group_max, budget_per_day, job_ceiling or paused; or priority."`
	Subject string        `json:"subject,omitempty" doc:"The group, region, project or job whose bound it is."`
	Value   float64       `json:"value,omitzero" doc:"What the bound or the priority must become."`
	Price   float64       `json:"price" doc:"What the change is expected to add to the bill."`
	Text    string        `json:"text" doc:"The same in words."`
}

// cure finds the cheapest change that would bring a late job in on time, or nil. A
// job that is late because of an input has that input's cure.
func (p *planner) cure(j *demand.Job) *Cure {
	f := &p.fates[j.Place]
	for _, input := range j.Inputs {
		if cure := p.fates[input.Place].cure; cure != nil {
			return cure
		}
	}
	if j.Need < j.Time.Mean || j.Loads+j.Later == 0 || j.Group == nil {
		return nil // no number of machines makes one task quicker
	}
	if cure := p.liftBound(j); cure != nil || j.Queue == nil {
		return cure
	}
	if cure := p.goFirst(j); cure != nil {
		return cure
	}
	// The work that is left at its latest start needs that much more speed until then.
	q, grant := j.Queue, p.grantOf(j.Queue)
	seconds := max(j.Need-j.Time.Slow(1)-q.Boot, j.Time.Mean)
	speed := j.StudioSpeed() + q.Top.Fastest
	work := min(j.Ahead+j.Work(), max(f.Excess, (f.Finish-j.Need+j.Time.Slow(1))*max(speed, 1)))
	source := q.Sources()[0]
	machines := math.Ceil(work / seconds / source.Power())
	cure := &Cure{Price: work * q.WorkPrice(j)}
	if j.StudioSpeed() == 0 && f.Finish < playout.Never {
		cure.Price = machines * source.Price * source.Boot // the work itself is paid for either way
	}
	why := p.Supply[q.Top.Offer.Index].Why
	switch {
	case f.unpaid > 0:
		why = balancer.Reason{Code: f.budget.Code}
	case len(grant.Blocks) > 0:
		why = grant.Blocks[0]
	case q.Top.Full != catalog.NoCap && why.Code != explain.Paused:
		why = p.Caps.Explain(q.Top.Full, q.Top.Offer)
	}
	return p.liftCap(cure, j, why, machines)
}

// liftBound is the cure for a bound on the job itself, or nil.
func (p *planner) liftBound(j *demand.Job) *Cure {
	switch b := j.Bound; b.Kind {
	case demand.ByMoney, demand.ByBlock:
		stop := b.Money
		if !stop.Lasts {
			return nil
		}
		needs := max(stop.Needs, stop.Expected)
		cure := &Cure{Code: stop.Code, Subject: stop.Job.ID, Value: math.Ceil(stop.Spent + 1.2*needs), Price: needs - stop.Has}
		switch stop.Code {
		case explain.JobCeiling:
			cure.Text = fmt.Sprintf("approve %s for %s", explain.JobName(stop.Job.Job), explain.Dollars(cure.Value))
		case explain.Reserve:
			cure.Code, cure.Value = explain.Priority, p.Catalog.Rules.Reserve.Priority
			cure.Text = fmt.Sprintf("raise the priority of %s to %g, so that it may spend the reserve", explain.JobName(stop.Job.Job), cure.Value)
		default:
			cure.Subject, cure.Text = stop.Job.Project, fmt.Sprintf("raise %s to %s", stop.Name, explain.Dollars(cure.Value))
		}
		if b.Kind == demand.ByBlock {
			cure = &Cure{Code: explain.Priority, Subject: j.ID, Value: demand.Priority(stop.Job.Job) + 1}
			cure.Text = fmt.Sprintf("raise its priority to %g, above that of %s", cure.Value, explain.JobName(stop.Job.Job))
		}
		return cure
	case demand.ByMachineLimit, demand.ByLimit:
		workers := math.Ceil(j.Work() / max(j.Need-j.Time.Slow(1), j.Time.Mean))
		if b.Kind == demand.ByLimit {
			licences := float64(b.Limit.Max) + math.Ceil((j.Ahead+j.Work())/max(j.Need-j.Time.Slow(1), j.Time.Mean)-min(j.Width, float64(b.Limit.Max)))
			if licences > float64(b.Limit.Max) {
				return &Cure{Code: explain.Limit, Subject: b.Limit.Name, Value: licences, Text: fmt.Sprintf("raise limit %s to %g", b.Limit.Name, licences)}
			}
		} else if workers > j.Width || j.Queue != nil && !p.grantOf(j.Queue).Short {
			workers = max(workers, j.Width+1)
			return &Cure{Code: explain.MachineLimit, Subject: j.ID, Value: workers, Text: fmt.Sprintf("raise its machine limit to %g", workers)}
		}
	}
	return nil
}

// goFirst is the cure of a higher priority. It is free, but holds only if the job
// then overtakes enough work that is in no such hurry itself.
func (p *planner) goFirst(j *demand.Job) *Cure {
	const lookBack = 200 // jobs; keeps a farm full of late ones linear
	speed := j.StudioSpeed() + j.Queue.Top.Fastest
	// So much of the work ahead must be overtaken.
	spare := j.Need - j.Work()/max(min(speed, j.Width), 1) - j.Queue.Boot - j.Time.Slow(1)
	lacking := j.Ahead - speed*spare
	if spare < 0 || lacking <= 0 {
		return nil
	}
	for n := j.Turn - 1; n >= max(0, j.Turn-lookBack); n-- {
		ahead := j.Group.Jobs[n]
		if ahead.Need > p.fates[j.Place].Finish {
			lacking -= ahead.Loads * ahead.Seconds
		}
		if priority := math.Floor(demand.Priority(ahead.Job)) + 1; lacking <= 0 {
			return &Cure{Code: explain.Priority, Subject: j.ID, Value: priority, Text: fmt.Sprintf("raise its priority to %g, above that of %s", priority, explain.JobName(ahead.Job))}
		}
	}
	return nil
}

// liftCap words the cure for a cap or an order that keeps so many machines from a job.
func (p *planner) liftCap(cure *Cure, j *demand.Job, why balancer.Reason, machines float64) *Cure {
	g, o := j.Group, j.Queue.Top.Offer
	raise := func(subject, what string, value float64, text string) {
		cure.Subject, cure.Value, cure.Text = subject, value, fmt.Sprintf("raise %s to %s", what, text)
	}
	count := func(subject, what string, limit float64) {
		raise(subject, what, limit+machines, fmt.Sprint(limit+machines))
	}
	switch cure.Code = why.Code; why.Code {
	case explain.GroupMax:
		count(g.Name, "the max of "+g.Name, p.Caps.Group(g.Group).Limit)
	case explain.RegionMax:
		count(o.Region.Name, "the max of "+o.Region.Name, min(p.Caps.Region(o.Region).Limit, j.Queue.Top.Machines))
	case explain.OfferMax:
		count(o.Region.Name, "the max of "+o.String(), j.Queue.Top.Machines)
	case explain.Budget:
		hourly := math.Ceil(min(p.Caps.Budget(o.Region).Limit, j.Queue.Top.Machines*o.Cost+o.Cost) + machines*o.Cost)
		raise(o.Region.Name, "the budget of "+o.Region.Name, hourly, explain.Dollars(hourly)+" an hour")
	case explain.BudgetPerDay, explain.BudgetPerMonth:
		budget, _ := p.money.Tightest()
		if f := &p.fates[j.Place]; f.unpaid > 0 {
			budget, cure.Price = f.budget.Balance, f.unpaid
		} else {
			cure.Price = max(0, min(cure.Price, (j.Ahead+j.Work())*j.Queue.WorkPrice(j)-budget.Left()))
		}
		// Each machine also needs the money for one more task set aside.
		value := math.Ceil(budget.Limit + 1.1*cure.Price + machines*o.Cost*min(p.Caps.Hours[g.Index], j.Time.Slow(1)/demand.Hour))
		raise("", string(why.Code), value, explain.Dollars(value))
	case explain.Paused, explain.Hold, explain.WindDown:
		cure.Subject, cure.Text = g.Name, "lift this order: "+why.Text
	case "":
		return nil
	default:
		cure.Subject, cure.Text = g.Name, "mend this: "+why.Text
	}
	return cure
}
