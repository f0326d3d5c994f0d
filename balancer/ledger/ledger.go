// Package ledger says what is spent and what is left. It takes values and
// changes only the State: no clock, I/O or logging. The planner, not this
// package, decides what to do about the money.
//
// Every instance has a meter, and so have the licences of a job. A meter holds
// one open stretch: a use, a price and the jobs that pay. When any of those
// changes, the stretch is booked into accounts and the next one opens. What is
// spent is thus always what is booked plus the open stretches.
//
//	jobs.go      a record of each job, which gives accounts their project and user
//	meter.go     the meters of instances
//	payers.go    which jobs pay for an instance that the farm shows on none
//	licences.go  the meters of licences
//	accounts.go  booking, and moving old accounts into history
//	balances.go  what is left of each bound; budget.go reports on them
//	projects.go  the budgets of shows; forecast.go says where they are heading
//	calendar.go  days and months; windows.go applies the windows
package ledger

import (
	"github.com/render-balancer/balancer/balancer/fleet"
)

// Summary is the spend against the budgets.
type Summary struct {
	PerHour        float64   `json:"per_hour" doc:"What all instances and licences cost now."`
	Today          float64   `json:"today"`
	Month          float64   `json:"month"`
	Uncertain      float64   `json:"uncertain,omitzero" doc:"The most that may have been spent on top this month while nobody was looking. No budget counts it."`
	BudgetPerDay   *float64  `json:"budget_per_day,omitempty"`
	BudgetPerMonth *float64  `json:"budget_per_month,omitempty"`
	Projects       []Project `json:"projects,omitempty" doc:"The configured projects, by name."`
	Windows        []string  `json:"windows,omitempty" doc:"The windows that are open."`
}

// bookkeeper holds the working values of one Apply.
type bookkeeper struct {
	*fleet.View
	calendar *Calendar

	running, queued *dealer // made on demand
}

// Apply brings the ledger up to date, applies the windows to the caps, reports
// the budgets that run out, and returns what may still be spent.
func (c *Calendar) Apply(v *fleet.View) (Summary, *Balances) {
	if c.Unmetered {
		return Summary{Windows: c.applyWindows(v)}, &Balances{}
	}
	k := &bookkeeper{View: v, calendar: c}
	k.noteJobs()
	k.noteProjects()
	k.meterInstances()
	k.meterLicences()
	k.noteSeen()

	b := c.balances(v)
	k.archive(b)
	b.report()
	b.stop()

	summary := b.summary
	summary.Projects, summary.Windows = b.summarizeProjects(), c.applyWindows(v)
	return summary, b
}
