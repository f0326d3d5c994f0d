// Package plan decides how many instances each group gets, and where. It joins
// the steps: estimates, demand, each group's policy, the allocator, and then the
// forecasts and reasons that follow from what was granted. Make takes values and
// returns values: no clock, I/O or logging.
package plan

import (
	"fmt"
	"math"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/allocate"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/estimate"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/policy"
)

// Plan is one decision.
type Plan struct {
	fleet.Targets
	Groups []Group // as in the catalog
	// Target is, by offer, how many instances it should have.
	Target []int
	// Jobs says what became of each job of the snapshot, in its order.
	Jobs []Job
	// Outlook is the farm as the plan expects it, from now until its work is done.
	Outlook  []Step
	Problems []balancer.Problem
	// Caps are those that it keeps to: the view's, with the daily and monthly budgets.
	Caps *catalog.Caps

	planner *planner
}

// Group is a group's demand, and what it gets.
type Group struct {
	Name    string            `json:"name"`
	Tasks   int               `json:"tasks" doc:"Runnable tasks."`
	Wanted  int               `json:"wanted" doc:"Instances that its queued tasks want, beside those that are busy."`
	Weight  float64           `json:"weight" doc:"The sum of priority x instances wanted, with those that policy cost finds not worth their money."`
	Target  int               `json:"target"`
	Finish  time.Time         `json:"finish,omitzero" doc:"When its runnable and running tasks are expected to be done."`
	Reasons []balancer.Reason `json:"reasons"`
}

// Job is what a plan makes of one job.
type Job struct {
	ID     string `json:"id"`
	Wanted int    `json:"wanted,omitzero" doc:"Instances that its queued tasks want, after the bounds on the job itself."`
	Forecast
}

// planner holds the working values of one decision.
type planner struct {
	*demand.Work
	plan  *Plan
	money *ledger.Balances
	now   time.Time // in the configured zone
	bids  []policy.Bid
	given *allocate.Allocation
	fates []fate            // by Job.Place
	empty *catalog.Capacity // made on demand
}

// Make plans one cycle, and changes nothing.
func Make(v *fleet.View, money *ledger.Balances) Plan { return from(v, money, estimate.New(v)) }

// LearnAndMake is Make for a real cycle. It also stores what the cycle has taught.
func LearnAndMake(v *fleet.View, money *ledger.Balances) (plan Plan) {
	var known *estimate.Estimates
	if failure := attempt(func() { known = estimate.New(v); known.Learn(); plan = from(v, money, known) }); failure != nil {
		// Without the jobs, the caps and orders still end what they must.
		blind := *v
		blind.Farm = nil
		plan = Make(&blind, money)
		if v.Farm != nil {
			plan.Jobs = make([]Job, len(v.Farm.Jobs))
		}
		plan.failed("the farm", "nothing is started", failure)
		return plan
	}
	known.NoteIdlers(plan.planner.Idlers)
	known.NoteWorth(func(job int) float64 { return plan.planner.Jobs[job].Worth })
	return plan
}

func from(v *fleet.View, money *ledger.Balances, known *estimate.Estimates) Plan {
	w := demand.Read(v, money, known)
	plan := &Plan{Caps: w.Caps, Jobs: make([]Job, len(w.Jobs))}
	p := &planner{Work: w, plan: plan, money: money, now: v.Now.Std().In(v.Catalog.Zone)}
	plan.planner = p
	bids := make([]allocate.Bid, len(w.Groups))
	for n, g := range w.Groups {
		p.bids = append(p.bids, p.bid(g, policy.Of(g)))
		bids[n] = p.bids[n].Bid
	}
	w.ShareLicences()
	p.given = allocate.Allocate(w, bids)
	p.targets()
	p.forecast()
	p.tellGroups()
	p.tellProblems()
	return *plan
}

// bid falls back on policy tasks for a group whose policy fails.
func (p *planner) bid(g *demand.Group, by policy.Policy) (bid policy.Bid) {
	if failure := attempt(func() { bid = policy.Make(p.Work, g, by) }); failure != nil {
		p.plan.failed(g.Name, "it gets a machine for each task, within its caps", failure)
		return policy.Make(p.Work, g, policy.Tasks{})
	}
	return bid
}

// attempt returns what a function panics with, or nil.
func attempt(do func()) (failure any) {
	defer func() { failure = recover() }()
	do()
	return nil
}

func (p *Plan) failed(subject, result string, failure any) {
	p.Problems = append(p.Problems, balancer.Problem{
		Code: explain.PlannerFailed, Subject: subject, Text: fmt.Sprintf("the planner failed on %s, so %s: %v", subject, result, failure),
		Hint: "this is a fault of the balancer; please report it, with the output of balancer cycle --dry-run",
	})
}

// targets turns the allocation into what the fleet is asked for.
func (p *planner) targets() {
	offers, plan := p.Catalog.Offers, p.plan
	plan.Targets = fleet.Targets{
		Release: make([]balancer.Reason, len(p.Machines)), Expected: make([]bool, len(p.Machines)), Pools: make([][]string, len(offers)),
		Launch: p.given.Launch, Awaits: p.given.Awaits, Why: make([]string, len(p.Groups)),
	}
	plan.Target = make([]int, len(offers))
	for _, o := range offers {
		plan.Target[o.Index], plan.Pools[o.Index] = plan.Launch[o.Index], p.JobPools(o)
	}
	for _, m := range p.Machines {
		if !m.Serves() {
			plan.Release[m.Index] = p.whyLeaving(m)
		}
	}
	for _, g := range p.Groups {
		for _, m := range g.Machines {
			if p.given.Kept[m.Index] {
				plan.Target[m.Offer.Index]++
			} else if m.Tracked != nil {
				plan.Release[m.Tracked.Index] = p.whyReleased(g, m)
			}
		}
	}
	p.expect()
}

// whyLeaving is the machine's own reason. But where nothing shows whether it works,
// a budget or a wind-down that has no room for it brings its end forward.
func (p *planner) whyLeaving(m *fleet.Machine) balancer.Reason {
	if m.Activity != fleet.Busy && m.Activity != fleet.Idle && m.Usage.Offer != nil {
		if p.empty == nil {
			p.empty = p.Caps.Capacity()
		}
		if n, full := p.empty.Fits(m.Usage, 1); n == 0 {
			return p.Caps.Explain(full, m.Usage.Offer)
		}
	}
	return m.LeavingReason()
}

// expect marks the idle machines that queued tasks should reach, as many as there
// are tasks. The fleet concludes from it that a worker takes none.
func (p *planner) expect() {
	left := map[*demand.Queue]float64{}
	mark := func(m *fleet.Machine) {
		for _, q := range p.Groups[m.Usage.Group.Index].Queues {
			if q.Has(m.Usage.Offer) && left[q] < math.Ceil(q.Ready) {
				p.plan.Expected[m.Index], left[q] = true, left[q]+1
				return
			}
		}
	}
	for _, g := range p.Groups {
		for _, m := range g.Machines {
			if m.Activity == fleet.Idle && !m.Draining {
				mark(m.Tracked)
			}
		}
	}
	clear(left)
	for _, m := range p.Machines {
		if m.Activity == fleet.Idle && m.Usage.Offer != nil && !m.Serves() {
			mark(m)
		}
	}
}
