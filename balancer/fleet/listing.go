package fleet

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// readSites applies each site's listing to the records.
func (r *reconciler) readSites() {
	for _, region := range r.Catalog.Regions {
		if r.State.Sites.Get(region.SiteKey) == nil {
			r.State.Sites.Put(region.SiteKey, region.Site)
		}
	}
	bySite := r.recordsBySite()
	r.timeOutages()
	var untracked []sighting
	for key, site := range r.State.Sites.All() {
		reading := r.Sites[key]
		if !reading.Usable() {
			continue
		}
		records := siteRecords{all: bySite[key]}
		for n := range reading.Instances {
			seen := sighting{&reading.Instances[n], key, site, reading}
			if m := records.find(seen.ID); m == nil || !r.see(m, seen) {
				untracked = append(untracked, seen)
			}
		}
	}
	r.discover(untracked)

	cost := map[string]float64{}
	for _, m := range r.all {
		if m.Instance == nil {
			continue
		}
		m.site, m.Usage = r.Sites[m.Site], r.usage(m)
		if m.Phase == state.Gone {
			continue
		}
		if !m.site.Usable() {
			if !m.terminateAccepted() {
				cost[m.Site] += m.Usage.Cost
			}
			continue
		}
		m.UniqueName = m.site.UniqueNames
		switch r.refuseMachine(m); {
		case m.listed && m.State == balancer.StateTerminated:
			r.markGone(m, "the cloud lists it as terminated")
		case m.listed:
			m.Missing, m.Unwatched = 0, 0
		case m.site.complete() && m.site.Began > m.Recorded:
			m.Missing.Run(true, m.site.Began)
		}
	}
	r.dropDoubles()
	r.countLookalikes()
	r.reportSites(cost)
}

// sighting is an instance in a site's listing.
type sighting struct {
	*balancer.Instance
	siteKey string
	site    *state.Site
	reading *RegionListing
}

// timeOutages notes since when each site has given no complete listing.
func (r *reconciler) timeOutages() {
	ended := map[string]state.Time{}
	for key, site := range r.State.Sites.All() {
		if reading := r.Sites[key]; !reading.Awaited() {
			if site.Down != 0 && reading.complete() {
				ended[key] = site.Down
			}
			site.Down.Run(!reading.complete(), r.Now)
		}
	}
	r.skipSiteOutages(ended)
}

func (r *reconciler) reportSites(cost map[string]float64) {
	for key, site := range r.State.Sites.All() {
		name, hint := "region "+site.Region, "run balancer check --live"
		if !r.current(key) {
			name += ", with the settings that it had when its instances were launched,"
			hint = "make those settings work again, or end its instances in the cloud and run balancer forget on them"
		}
		switch reading := r.Sites[key]; {
		case reading == nil || reading.Awaited():
		case !reading.Usable():
			r.Problem(balancer.Problem{
				Code: explain.RegionUnreachable, Subject: site.Region, CostPerHour: cost[key],
				Text: fmt.Sprintf("%s cannot be listed: %s; nothing is started there", name, reading.Error),
				Hint: hint,
			})
		case !reading.complete():
			r.Problem(balancer.Problem{
				Code: explain.BadListing, Subject: site.Region,
				Text: fmt.Sprintf("%s listed %s that cannot be read: %s", name, explain.Count(len(reading.Unreadable), "record"), explain.Abbreviate(reading.Unreadable)),
				Hint: "mend the provider; until then no instance there counts as gone by its absence",
			})
		case len(reading.Warnings) > 0:
			r.Problem(balancer.Problem{
				Code: explain.ListingWarning, Subject: site.Region,
				Text: fmt.Sprintf("%s was listed, but a part is missing: %s", name, explain.Abbreviate(reading.Warnings)),
				Hint: "run balancer check --live; instances are still started and ended there",
			})
		}
	}
}

// current reports whether the site is a configured region as it stands.
func (r *reconciler) current(site string) bool { return r.Catalog.RegionAt(site) != nil }

// see applies a sighting to the machine with its id. It returns false if the
// id now belongs to another machine.
func (r *reconciler) see(m *Machine, seen sighting) bool {
	if seen.reading.Began < m.Recorded {
		return true
	}
	alive := seen.State != balancer.StateTerminated
	owner := seen.Tags[balancer.TagOwner]
	ours := owner == r.owner
	if m.Tagged && alive && owner != "" && (!ours || !sameLaunch(m, seen)) {
		if m.Phase != state.Gone {
			r.markGone(m, "its id now belongs to another machine")
		}
		return false
	}
	if m.Phase == state.Gone {
		if !alive || seen.reading.Began <= m.Gone {
			return true
		}
		switch {
		case m.Unowned && !m.forgotten():
			move(m.Instance, stepRelistAlike, r.Now, balancer.Reason{Text: m.Why})
		case !ours:
			return false // without the tag, this could be a stranger with a reused id
		case m.Ended != 0:
			move(m.Instance, stepRelistEnded, r.Now, reason(m.Cause, "it was listed again after it had gone"))
		default:
			move(m.Instance, stepRelist, r.Now, balancer.Reason{})
		}
	}
	if m.listed && !alive {
		return true // listed twice: believe the entry that still costs money
	}
	if ours && m.Phase == state.Lookalike {
		return false
	}
	m.listed, m.Tagged, m.failure = true, m.Tagged || ours, seen.Failure
	m.Listed = cmp.Or(m.Listed, seen.reading.Began)
	describe(m.Instance, seen.Instance)
	return true
}

func sameLaunch(m *Machine, seen sighting) bool {
	token := seen.Tags[balancer.TagLaunch]
	return token == "" || m.Token == "" || token == m.Token
}

// describe copies what the cloud says. What it leaves out stays as it was.
func describe(i *state.Instance, said *balancer.Instance) {
	i.State = cmp.Or(said.State, balancer.StateUnknown)
	i.Hostname, i.Zone = cmp.Or(said.Hostname, i.Hostname), cmp.Or(said.Zone, i.Zone)
	i.Addresses = cmp.Or(state.StringListOf(said.Addresses), i.Addresses)
	i.Reclaimed, i.Billed = i.Reclaimed || said.Reclaimed, said.Billed
}

// launchedAt reads the time of the intent from the tags, or returns 0.
func launchedAt(tags map[string]string) state.Time {
	ms, _ := strconv.ParseInt(tags[balancer.TagLaunched], 10, 64)
	return state.Time(max(ms, 0))
}
