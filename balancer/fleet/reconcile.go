package fleet

import (
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer/state"
)

// reconciler holds the working values of one Reconcile.
type reconciler struct {
	*View
	listing, boot time.Duration
	owner         string

	all []*Machine // gone ones too; Instance is nil in those whose record was dropped

	// These are filled on demand.
	byID      map[string][]*Machine
	listedIDs map[string]map[string]bool // by site
	unjoined  map[string]bool            // by offer
	witnesses *witnesses
}

// Reconcile is house keeping. It brings the records up to date with the
// listings and the farm, applies the time-outs, and returns what we have.
func Reconcile(s *state.State, obs Observation) *View {
	timeouts := obs.Catalog.Rules.Timeouts
	r := &reconciler{
		View:    &View{Observation: obs, State: s, Caps: obs.Catalog.NewCaps()},
		listing: timeouts.Listing.Std(), boot: timeouts.Boot.Std(), owner: s.Meta().Owner,
	}
	r.correctClockJump()
	machines := make([]Machine, s.Instances.Len())
	r.all = make([]*Machine, 0, len(machines))
	for _, i := range s.Instances.All() {
		m := &machines[len(r.all)]
		m.Instance, r.all = i, append(r.all, m)
	}
	r.readSites()
	r.readFarm()
	r.settleLaunches()
	r.applyTimeouts()
	r.collect()
	r.judgeJobs()
	r.judgeOffers()
	r.obey()
	return r.View
}

// grace is how long a farm may show a dead worker as online, or a live one as offline.
func (r *reconciler) grace() time.Duration { return min(r.listing, r.boot) }

// collect sorts the machines into the view, and forgets what is over.
func (r *reconciler) collect() {
	r.Machines = make([]*Machine, 0, len(r.all))
	for _, m := range r.all {
		switch {
		case m.Instance == nil:
		case m.Phase != state.Gone:
			m.Index, m.Activity = len(r.Machines), activityOf(m.Instance, r.Farm == nil)
			r.Machines = append(r.Machines, m)
		case r.Now.Since(m.Gone) >= r.listing && m.Workers == "" && m.Meter.Since == 0:
			// By now no late listing can bring it back.
			if m.Owned() {
				r.State.Append(state.KindPastInstance, m.Gone.Std(), *m.Instance)
			}
			r.State.Instances.Delete(m.Key())
		default:
			r.Gone = append(r.Gone, m)
		}
	}
	for _, l := range r.State.Launches.All() {
		if l.Outstanding() > 0 {
			r.Pending = append(r.Pending, Pending{l, r.unseenUsage(&l.Origin)})
		}
	}
	for key := range r.State.Sites.All() {
		if !r.current(key) && !r.inUse(key) {
			r.State.Sites.Delete(key)
		}
	}
}

// inUse reports whether a launch or a machine that may be ours still needs a site.
func (r *reconciler) inUse(site string) bool {
	for _, l := range r.State.Launches.All() {
		if l.Site == site {
			return true
		}
	}
	needs := func(m *Machine) bool { return m.Site == site && (m.Owned() || !m.Foreign) }
	return slices.ContainsFunc(r.Machines, needs) || slices.ContainsFunc(r.Gone, needs)
}
