package fleet

import (
	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
)

// discover looks among listed instances that have no record for our own, and
// for lookalikes. All others are strangers' and are never looked at again.
func (r *reconciler) discover(untracked []sighting) {
	if len(untracked) == 0 {
		return
	}
	lost := r.lostLaunches()
	for _, seen := range untracked {
		switch tag := seen.Tags[balancer.TagOwner]; {
		case seen.ID == "":
		case seen.State == balancer.StateTerminated && (seen.Failure == nil || r.State.Launches.Get(seen.Tags[balancer.TagLaunch]) == nil):
			// Only one that explains an open launch is of any interest.
		case tag == r.owner:
			r.claim(seen)
		case tag != "" && seen.Tags[balancer.TagName] == r.Catalog.Rules.Name:
			if r.twin(seen) == nil && r.current(seen.siteKey) {
				m := r.track(seen, r.originOf(seen), state.Lookalike)
				m.Foreign, m.Why = true, "it bears our name but another balancer's owner id"
			}
		case tag == "" && lost[seen.siteKey].Launch != nil:
			r.trackLookalike(lost[seen.siteKey], seen)
		}
	}
}

// withID returns the machines that have an id, at any site.
func (r *reconciler) withID(id string) []*Machine {
	if r.byID == nil {
		r.byID = make(map[string][]*Machine, len(r.all))
		for _, m := range r.all {
			if m.Instance != nil {
				r.byID[m.ID] = append(r.byID[m.ID], m)
			}
		}
	}
	return r.byID[id]
}

// mayBe reports whether a machine may be the one with its id that a site lists under a host name.
func (r *reconciler) mayBe(m *Machine, site *state.Site, host string) bool {
	its := r.State.Sites.Get(m.Site)
	return its != nil && site != nil && its.Provider == site.Provider && (m.Hostname == "" || host == "" || m.Hostname == host)
}

// twin finds the record of the same machine, as seen through any site.
func (r *reconciler) twin(seen sighting) *Machine {
	ours := seen.Tags[balancer.TagOwner] == r.owner
	for _, m := range r.withID(seen.ID) {
		if m.Instance == nil || (m.Phase == state.Gone && m.Site == seen.siteKey) || (ours && !m.Owned()) {
			continue
		}
		// Two clouds may use one id, but never one token.
		if token := seen.Tags[balancer.TagLaunch]; token != "" && m.Token != "" {
			if token == m.Token {
				return m
			}
		} else if r.mayBe(m, seen.site, seen.Hostname) {
			return m
		}
	}
	return nil
}

// claim tracks an instance that bears our owner tag.
func (r *reconciler) claim(seen sighting) {
	if m := r.twin(seen); m != nil {
		r.rehome(m, seen)
		return
	}
	origin := r.originOf(seen)
	if l := r.State.Launches.Get(origin.Token); l != nil {
		origin = l.Origin
		l.Found++
	}
	m := r.track(seen, origin, state.Active)
	m.Tagged = true
	r.event(r.Now, "found", m.Instance, "it is listed with our owner tag")
	r.rehome(m, seen)
}

// rehome moves an instance from settings that are no longer configured to the
// current region that lists it as ours.
func (r *reconciler) rehome(m *Machine, seen sighting) {
	if m.Phase == state.Gone || r.current(m.Site) || !r.current(seen.siteKey) {
		return
	}
	if home := r.Catalog.Region(m.Region); home != nil && home.SiteKey != seen.siteKey && r.lists(home.SiteKey, m.ID) {
		return
	}
	moved := *m.Instance
	r.State.Instances.Delete(m.Key())
	moved.Site, moved.Region, moved.Missing = seen.siteKey, seen.site.Region, 0
	m.Instance = r.replace(moved)
	m.listed, m.Tagged, m.failure = true, true, seen.Failure
	describe(m.Instance, seen.Instance)
}

// lists reports whether a site's listing holds an id.
func (r *reconciler) lists(site, id string) bool {
	if r.listedIDs[site] == nil {
		ids := map[string]bool{}
		if reading := r.Sites[site]; reading.Usable() {
			for _, i := range reading.Instances {
				ids[i.ID] = true
			}
		}
		if r.listedIDs == nil {
			r.listedIDs = map[string]map[string]bool{}
		}
		r.listedIDs[site] = ids
	}
	return r.listedIDs[site][id]
}

// originOf reads an instance's origin from its tags.
func (r *reconciler) originOf(seen sighting) state.Origin {
	o := state.Origin{
		Site: seen.siteKey, Region: seen.site.Region, Group: seen.Tags[balancer.TagGroup],
		Hardware: seen.Hardware, Image: seen.Image, Spot: seen.Spot,
		Token: seen.Tags[balancer.TagLaunch], Launched: min(launchedAt(seen.Tags), r.Now),
	}
	// Two regions may list one account; the tag says whose it is.
	if home := r.Catalog.Region(seen.Tags[balancer.TagRegion]); home != nil && home.Provider == seen.site.Provider && r.lists(home.SiteKey, seen.ID) {
		o.Site, o.Region = home.SiteKey, home.Name
	}
	return place(r.Catalog, o)
}

// track adds the record of a listed instance.
func (r *reconciler) track(seen sighting, origin state.Origin, phase state.Phase) *Machine {
	began := seen.reading.Began
	m := &Machine{listed: true, failure: seen.Failure, Instance: r.replace(state.Instance{
		ID: seen.ID, Origin: origin, Phase: phase, Recorded: began, Listed: began, Silent: r.Now,
	})}
	describe(m.Instance, seen.Instance)
	r.all = append(r.all, m)
	r.byID[m.ID] = append(r.byID[m.ID], m)
	return m
}

// replace stores a record in the place of any that has its key.
func (r *reconciler) replace(i state.Instance) *state.Instance {
	for _, m := range r.byID[i.ID] {
		if m.Instance != nil && m.Instance == r.State.Instances.Get(i.Key()) {
			m.Instance = nil
		}
	}
	return r.State.PutInstance(i)
}

// place completes the origin of an instance that was found, not launched.
func place(m *catalog.Catalog, o state.Origin) state.Origin {
	if offer := m.OfferFor(&o); offer != nil {
		o.Group, o.Offer, o.Cost = offer.Group.Name, offer.Key, offer.Cost
	} else if region := m.Region(o.Region); region != nil {
		for _, offer := range region.Offers { // an unknown price is not zero
			o.Cost = max(o.Cost, offer.Cost)
		}
	}
	return o
}
