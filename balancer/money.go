package balancer

import "time"

// BilledTime is the time that a cloud charges for an instance that lived so
// long: whole units of the offer's billing, or else by the second and a minute
// at least.
func BilledTime(lived, unit time.Duration) time.Duration {
	if unit <= 0 {
		return max(lived, time.Minute)
	}
	return max(lived+unit-1, unit).Truncate(unit)
}

// Money holds the rules that bound spend over time.
type Money struct {
	BudgetPerDay   *float64           `json:"budget_per_day" min:"0" doc:"The most that all regions together may cost in a day."`
	BudgetPerMonth *float64           `json:"budget_per_month" min:"0" doc:"The most that all regions together may cost in a calendar month."`
	JobCeiling     *float64           `json:"job_ceiling" min:"0" doc:"A job that costs more rents nothing more until it is approved."`
	HardStop       *float64           `json:"hard_stop" min:"1" doc:"Once this multiple of a daily, monthly or project budget is spent, its machines are ended at once and their frames are lost. Left out, no frame is ever ended for money."`
	Reserve        *Reserve           `json:"reserve" doc:"A part of the daily and monthly budgets that only urgent jobs may spend."`
	Projects       map[string]Project `json:"projects" doc:"Budgets of single shows, by the farm's name for the project, in any letter case."`
	TimeZone       string             `json:"time_zone" doc:"Where days and months begin, such as Europe/London; this machine's zone if left out."`
	Windows        []Window           `json:"windows" doc:"Times at which other bounds hold. Where they overlap, the later in the list wins."`
}

// Reserve is money that is kept for urgent work.
type Reserve struct {
	Amount   float64 `json:"amount" required:"true" min:"0" doc:"Other jobs stop renting when only this much of a budget is left."`
	Priority float64 `json:"priority" required:"true" min:"0" doc:"The lowest priority that may spend it."`
}

// Project is the money of one show.
type Project struct {
	Budget     *float64 `json:"budget" min:"0" doc:"The most that the project may cost."`
	Per        string   `json:"per" enum:"day,month" doc:"The budget starts again each day or month. Left out, it is for the whole project."`
	From       string   `json:"from" doc:"The first day of the budget, such as 2027-03-01. The project rents nothing before it."`
	Until      string   `json:"until" doc:"The last day of the budget. The project rents nothing after it."`
	JobCeiling *float64 `json:"job_ceiling" min:"0" doc:"Overrides the top-level value."`
}

// Window is a recurring time with other bounds.
type Window struct {
	Name     string                  `json:"name" required:"true" doc:"Shown in reasons."`
	Start    string                  `json:"start" required:"true" doc:"A cron expression, such as \"0 20 * * 1-5\"."`
	Duration Duration                `json:"duration" required:"true" doc:"How long it lasts, by the clock on the wall."`
	TimeZone string                  `json:"time_zone" doc:"Overrides the top-level zone."`
	Groups   map[string]GroupWindow  `json:"groups" doc:"Bounds on groups."`
	Regions  map[string]RegionWindow `json:"regions" doc:"Bounds on regions."`
}

// GroupWindow is what a window changes of a group.
type GroupWindow struct {
	Min *int `json:"min" min:"0" doc:"Instances kept even without work."`
	Max *int `json:"max" min:"0" doc:"The most instances, over all regions."`
}

// RegionWindow is what a window changes of a region.
type RegionWindow struct {
	Max           *int     `json:"max" min:"0" doc:"The most instances in this region."`
	BudgetPerHour *float64 `json:"budget_per_hour" min:"0" doc:"The most that this region's instances may cost per hour."`
}

// BoundsSpend reports whether any bound depends on what has been spent so far.
func (m *Money) BoundsSpend() bool {
	return m.BudgetPerDay != nil || m.BudgetPerMonth != nil || m.JobCeiling != nil || len(m.Projects) > 0
}
