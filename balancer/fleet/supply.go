package fleet

import (
	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// Supply says whether an offer can be launched now.
type Supply struct {
	// Allowed is how many may be planned, caps aside: none while it is braked,
	// cooling, paused or out of reach, one for a probe, else catalog.Plenty.
	Allowed int
	Why     balancer.Reason // fewer are allowed
	Refused state.Time      // when it was last refused, if that was of late and it has rested since
	Paused  bool            // a person wants its machines left as they are
	Awaited bool            // its region's first listing is on its way

	probe bool // one machine could settle a doubt, and is launched even without demand
}

// Doubted reports whether it may well be refused again, so that only one machine at a time should try it.
func (s *Supply) Doubted() bool { return s.Refused != 0 }

func (s *Supply) limit(n int, why balancer.Reason) {
	if n < s.Allowed {
		s.Allowed, s.Why = n, why
	}
}

// judgeOffers works out which offers can be launched.
func (r *reconciler) judgeOffers() {
	r.Supply = make([]Supply, len(r.Catalog.Offers))
	for _, region := range r.Catalog.Regions {
		supply := r.regionSupply(region)
		for _, o := range region.Offers {
			r.Supply[o.Index] = supply
		}
	}
	r.judgeIdlers()
	r.limitUnsure()
	var newest map[string]state.Time
	for key, b := range r.State.Brakes.All() {
		o := r.Catalog.Offer(key)
		if o == nil {
			r.State.Brakes.Delete(key)
			continue
		}
		if b.Tripped != 0 {
			if newest == nil {
				newest = r.newestLaunches(func(m *Machine) bool { return !m.Judged && m.InService() })
			}
			r.applyBrake(o, b, newest[key])
		}
		r.applyRefusal(o, b)
	}
}

func (r *reconciler) regionSupply(region *catalog.Region) Supply {
	switch reading := r.Sites[region.SiteKey]; {
	case reading.Awaited():
		return Supply{Allowed: catalog.Plenty, Awaited: true}
	case !reading.Usable():
		return Supply{Why: reason(explain.RegionUnreachable, "%s cannot be listed", region.Name)}
	case reading.Unhealthy != "":
		why := reason(explain.RegionUnhealthy, "the health command of %s fails: %s", region.Name, reading.Unhealthy)
		r.Problem(balancer.Problem{Code: why.Code, Subject: region.Name, Text: why.Text, Hint: "mend what it checks; launches there resume by themselves"})
		return Supply{Why: why}
	}
	return Supply{Allowed: catalog.Plenty}
}
