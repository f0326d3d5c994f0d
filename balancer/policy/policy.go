// Package policy says which machines a group wants. A policy launches and
// releases nothing: it bids, and package allocate grants.
package policy

import (
	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/demand"
)

// Policy is a way to turn a group's work into machines.
type Policy interface {
	// Size sizes one queue. It is given the machines that could serve the queue and
	// that no other queue has taken, and may reorder them.
	Size(w *demand.Work, q *demand.Queue, have []*demand.Machine) Size
	// Ready is how many idle machines are worth keeping for jobs that are yet to come.
	Ready(w *demand.Work, g *demand.Group) int
}

// Of returns the policy of a group.
func Of(g *demand.Group) Policy {
	if g.Policy == balancer.PolicyTasks {
		return Tasks{}
	}
	return Cost{}
}

// Size is what a policy wants for a queue. Amounts are in the units of Lot.Size.
type Size struct {
	Keep []*demand.Machine
	// Dear machines are to be replaced. They are not among Keep. Only the first
	// Cheaper of Offers are worth it.
	Dear    []allocate.Fallback
	Cheaper int
	Launch  float64
	Offers  []allocate.Lot
	// DueKeep of Keep, and DueLaunch of Launch, are what due times need.
	DueKeep   int
	DueLaunch float64
	// Pressing is the job whose due time needs the most of them, if there is one.
	Pressing *demand.Job
	// Fast says that the machines which do most under a cap go first, since it leaves room for too few of the cheapest.
	Fast bool
	// For is what asks for the most machines.
	For Motive
	// SpareUntil is when the licences that are spare now will be needed, under ForSpareLicences.
	SpareUntil float64
	// SpareFrom is when the licences come free that it counts on for later, or 0.
	// SpareWork is the work that rented machines can do on them.
	SpareFrom, SpareWork float64
	// Next is what a larger fleet would bring, if the policy has weighed that.
	Next Next
}

// Motive is a reason to rent.
type Motive uint8

// The motives.
const (
	ForWait          Motive = iota // somebody waits, or nobody else can do the work
	ForDue                         // due times, at an even pace
	ForRenewal                     // the same, before a budget starts again
	ForSpareLicences               // the same, while owned licences are spare
	ForSteadyWork                  // due jobs that come round the clock
)

// Next is a larger fleet, the seconds that it would save and the money that it would add.
type Next struct {
	Machines     int
	Saves, Costs float64
}
