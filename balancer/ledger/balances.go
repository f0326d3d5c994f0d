package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/state"
)

// Balance is one bound on money, and how much of it is used.
type Balance struct {
	Code  balancer.Code
	Name  string // for a sentence, such as "the daily budget"
	Limit float64
	Spent float64   // up to now, with licences
	Until time.Time // when Spent starts again from zero; zero for never
	// Period is the length of the day or month that ends then, or 0 if another does not follow.
	Period time.Duration
	// PerHour is how fast Spent rises now.
	PerHour float64
	// Closed says why a project's Limit is 0 outside its dates, and is empty within them.
	Closed string
}

// Left is what has not been spent.
func (b Balance) Left() float64 { return max(0, b.Limit-b.Spent) }

func (b Balance) String() string {
	if b.Closed != "" {
		return b.Closed
	}
	return fmt.Sprintf("%s of %s of %s is spent", explain.Dollars(b.Spent), b.Name, explain.Dollars(b.Limit))
}

// Balances are all the bounds on money at one moment. The planner keeps within
// them. The zero value bounds nothing.
type Balances struct {
	// Periods are the daily and then the monthly budget, as far as they are configured.
	Periods []Balance
	// Stop holds, by machine index, those that the hard stop ends.
	Stop map[int]balancer.Reason

	view     *fleet.View
	calendar *Calendar
	summary  Summary
	projects map[string]*projectSpend // by name in lower case
	open     map[string]flow          // by job: its share of the open stretches
}

// flow is money that is spent, and how fast more follows.
type flow struct{ spent, perHour float64 }

// balances adds up what is booked and what is open. It changes nothing.
func (c *Calendar) balances(v *fleet.View) *Balances {
	rules, now := v.Catalog.Rules, v.Now.Std()
	b := &Balances{view: v, calendar: c, projects: c.bookedByProject(v), open: map[string]flow{}}
	s, day, month := &b.summary, c.dayOf(now), c.monthOf(now)
	s.BudgetPerDay, s.BudgetPerMonth = rules.BudgetPerDay, rules.BudgetPerMonth

	today, first := c.Day(now), c.Day(month.start)
	for date, booked := range v.State.Days.All() {
		if date >= today {
			s.Today += booked.Total
		}
		if date >= first {
			s.Month, s.Uncertain = s.Month+booked.Total, s.Uncertain+booked.Uncertain
		}
	}
	dayStart, monthStart := state.At(day.start), state.At(month.start)
	for meter := range meters(v.State) {
		s.PerHour += meter.Rate
		if meter.Use == state.UseUncertain {
			s.Uncertain += costSince(meter, monthStart, v.Now)
		} else {
			s.Today, s.Month = s.Today+costSince(meter, dayStart, v.Now), s.Month+costSince(meter, monthStart, v.Now)
		}
		b.addOpen(meter)
	}

	add := func(code balancer.Code, name string, limit *float64, spent float64, p period) {
		if limit != nil {
			b.Periods = append(b.Periods, Balance{Code: code, Name: name, Limit: *limit, Spent: spent, Until: p.end, Period: p.end.Sub(p.start), PerHour: s.PerHour})
		}
	}
	add(explain.BudgetPerDay, "the daily budget", rules.BudgetPerDay, s.Today, day)
	add(explain.BudgetPerMonth, "the monthly budget", rules.BudgetPerMonth, s.Month, month)
	return b
}

// addOpen adds an open stretch to the jobs and projects that pay for it.
func (b *Balances) addOpen(meter *state.Meter) {
	own := state.Meter{Since: meter.Since}
	if meter.Use != state.UseUncertain {
		own.Rate = meter.Rate / float64(meter.Payers.Len())
	}
	for id := range meter.Payers.All() {
		f := b.open[id]
		b.open[id] = flow{f.spent + costSince(&own, 0, b.view.Now), f.perHour + own.Rate}
		if p := b.projectOf(id); p != nil {
			p.spent, p.perHour = p.spent+openCost(&own, p.period, b.view.Now), p.perHour+own.Rate
			p.lately += openCost(&own, p.recent, b.view.Now)
		}
	}
}

// openCost is the part of a meter's open stretch that lies within a period.
func openCost(meter *state.Meter, p period, now state.Time) float64 {
	if !p.end.IsZero() {
		now = min(now, state.At(p.end))
	}
	return costSince(meter, state.At(p.start), now)
}

// costSince is the part of a meter's open stretch that lies after some time.
func costSince(meter *state.Meter, from, now state.Time) float64 {
	return max(0, now.Since(max(from, meter.Since)).Hours()) * meter.Rate
}

// projectOf returns the configured project of the job with an id, or nil.
func (b *Balances) projectOf(job string) *projectSpend {
	if len(b.projects) == 0 {
		return nil
	}
	if r := b.view.State.JobRecords.Get(job); r != nil {
		return b.project(r.Project)
	}
	return nil
}

func (b *Balances) project(name string) *projectSpend {
	if len(b.projects) == 0 {
		return nil
	}
	return b.projects[strings.ToLower(name)]
}

// Project returns a project's budget, or false if it has none.
func (b *Balances) Project(name string) (Balance, bool) {
	if p := b.project(name); p != nil && p.Budget != nil {
		return p.balance(), true
	}
	return Balance{}, false
}

// Job returns a job's ceiling, or false if it has none. An amount that a person
// has approved comes first, then the project's ceiling, then the general one.
func (b *Balances) Job(j *balancer.Job) (Balance, bool) {
	if b.view == nil {
		return Balance{}, false
	}
	ceiling, earlier := b.view.Catalog.Rules.JobCeiling, 0.0
	if p := b.project(j.Project); p != nil && p.JobCeiling != nil {
		ceiling = p.JobCeiling
	}
	if note := b.view.State.Jobs.Get(j.ID); note != nil {
		if earlier = note.Spent; note.ApprovedAmount > 0 {
			ceiling = &note.ApprovedAmount
		} else if note.Approved {
			ceiling = nil
		}
	}
	if ceiling == nil {
		return Balance{}, false
	}
	return Balance{Code: explain.JobCeiling, Name: "its ceiling", Limit: *ceiling, Spent: earlier + b.JobCost(j.ID), PerHour: b.open[j.ID].perHour}, true
}

// JobCost is what a job has cost since it last came to the farm.
func (b *Balances) JobCost(id string) float64 {
	cost := b.open[id].spent
	if r := b.view.State.JobRecords.Get(id); r != nil {
		cost += r.Cost.Total()
	}
	return cost
}

// WhatIf returns the balances for a copy of their view, as they would be if one
// project had no budget.
func (b *Balances) WhatIf(v *fleet.View, project string) *Balances {
	other := *b
	other.view, other.projects = v, maps.Clone(b.projects)
	if p := b.project(project); p != nil {
		spend, configured := *p, *p.project
		configured.Budget, spend.project = nil, &configured
		other.projects[p.key] = &spend
	}
	return &other
}

// exhausted reports whether nothing is left of a job's ceiling or of its project's budget.
func (b *Balances) exhausted(j *balancer.Job) bool {
	ceiling, hasCeiling := b.Job(j)
	budget, hasBudget := b.Project(j.Project)
	return (hasCeiling && ceiling.Left() == 0) || (hasBudget && budget.Left() == 0)
}

// Tightest returns the daily or monthly budget that has the least left, or false if there is neither.
func (b *Balances) Tightest() (Balance, bool) {
	if len(b.Periods) == 0 {
		return Balance{}, false
	}
	return slices.MinFunc(b.Periods, func(x, y Balance) int { return cmp.Compare(x.Left(), y.Left()) }), true
}
