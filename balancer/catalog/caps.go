package catalog

import (
	"fmt"
	"math"
	"slices"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// Cap bounds a number of instances, or money.
type Cap struct {
	Limit float64 // +Inf for none
	// Why replaces the usual wording where a window, an order or a budget
	// over time has set the limit.
	Why *balancer.Reason
}

// Set gives the cap another limit.
func (c *Cap) Set(limit float64, why balancer.Reason) { *c = Cap{limit, &why} }

// Lower gives the cap another limit if that is lower.
func (c *Cap) Lower(limit float64, why balancer.Reason) {
	if limit <= c.Limit {
		c.Set(limit, why)
	}
}

// Bounded reports whether there is a limit.
func (c *Cap) Bounded() bool { return !math.IsInf(c.Limit, 1) }

// Caps are the bounds in force for one decision: the configuration's, as
// windows, budgets over time and people's orders have changed them.
type Caps struct {
	catalog *Catalog
	all     []Cap
	// Min is the floor of each group.
	Min []Cap
	// Hours is, for each group, how long an instance goes on costing money
	// once it is no longer wanted. It takes so many hours' cost from BudgetLeft.
	Hours []float64
	// Licence is, for each group, what an instance's licences add to its cost per hour.
	Licence []float64
	// Priced says that ceilings or the budgets of projects need every offer's price.
	Priced bool
}

// CapID names one of the Caps.
type CapID int

// NoCap is the absence of a cap.
const NoCap CapID = -1

// The caps lie in one slice: these two, then each group's, region's and offer's.
const (
	capFleet CapID = iota
	capBudgetLeft
	capFirst
)

// NewCaps returns the caps as configured.
func (m *Catalog) NewCaps() *Caps {
	c := &Caps{catalog: m, Min: make([]Cap, len(m.Groups)), Hours: make([]float64, len(m.Groups)), Licence: make([]float64, len(m.Groups))}
	c.all = make([]Cap, int(capFirst)+len(m.Groups)+2*len(m.Regions)+len(m.Offers))
	c.all[capFleet].Limit, c.all[capBudgetLeft].Limit = math.Inf(1), math.Inf(1)
	for _, g := range m.Groups {
		c.Group(g).Limit, c.Min[g.Index].Limit = limit(g.Max), float64(g.Min)
	}
	for _, r := range m.Regions {
		c.Region(r).Limit, c.Budget(r).Limit = limit(r.Max), limit(r.BudgetPerHour)
	}
	for _, o := range m.Offers {
		c.all[c.offerID(o)].Limit = limit(o.Max)
	}
	return c
}

// Clone returns caps that can be changed without changing these.
func (c *Caps) Clone() *Caps {
	return &Caps{c.catalog, slices.Clone(c.all), slices.Clone(c.Min), slices.Clone(c.Hours), slices.Clone(c.Licence), c.Priced}
}

// Limit is the limit of one cap.
func (c *Caps) Limit(id CapID) float64 { return c.all[id].Limit }

func limit[N int | float64](n *N) float64 {
	if n == nil {
		return math.Inf(1)
	}
	return float64(*n)
}

func (c *Caps) groupID(g *Group) CapID   { return capFirst + CapID(g.Index) }
func (c *Caps) regionID(r *Region) CapID { return capFirst + CapID(len(c.catalog.Groups)+2*r.Index) }
func (c *Caps) offerID(o *Offer) CapID {
	return capFirst + CapID(len(c.catalog.Groups)+2*len(c.catalog.Regions)+o.Index)
}

// Fleet bounds the number of all instances.
func (c *Caps) Fleet() *Cap { return &c.all[capFleet] }

// BudgetLeft is the money that is left of the budgets over time.
func (c *Caps) BudgetLeft() *Cap { return &c.all[capBudgetLeft] }

// Group bounds the number of a group's instances.
func (c *Caps) Group(g *Group) *Cap { return &c.all[c.groupID(g)] }

// Region bounds the number of a region's instances.
func (c *Caps) Region(r *Region) *Cap { return &c.all[c.regionID(r)] }

// Budget bounds a region's cost per hour.
func (c *Caps) Budget(r *Region) *Cap { return &c.all[c.regionID(r)+1] }

// Draw is what a new instance of an offer takes from a cap of this kind: money, or one place.
func (c *Caps) Draw(kind CapID, o *Offer) float64 {
	switch among := int(kind-capFirst) - len(c.catalog.Groups); { // its place among the regions' caps
	case kind == capBudgetLeft:
		return o.Cost + c.Licence[o.Group.Index]
	case among >= 0 && among < 2*len(c.catalog.Regions) && among%2 == 1:
		return o.Cost
	}
	return 1
}

// NeedsPrice reports whether a budget covers the offer.
func (c *Caps) NeedsPrice(o *Offer) bool {
	return c.Priced || c.Budget(o.Region).Bounded() || c.BudgetLeft().Bounded()
}

// Shared reports whether the offer draws on a cap that other groups draw on too.
func (c *Caps) Shared(o *Offer) bool {
	return c.Budget(o.Region).Bounded() || c.BudgetLeft().Bounded() || c.Region(o.Region).Bounded() || c.Fleet().Bounded()
}

// Explain says how a cap holds an offer back, to follow "10 wanted, but".
func (c *Caps) Explain(id CapID, o *Offer) balancer.Reason {
	bound := c.all[id]
	reason := func(code balancer.Code, format string, args ...any) balancer.Reason {
		return balancer.Reason{Code: code, Text: fmt.Sprintf(format, args...)}
	}
	switch {
	case bound.Why != nil:
		return *bound.Why
	case id == c.groupID(o.Group):
		return reason("group_max", "the max of %s is %.0f", o.Group.Name, bound.Limit)
	case id == c.regionID(o.Region):
		return reason("region_max", "the max of %s is %.0f", o.Region.Name, bound.Limit)
	case id == c.regionID(o.Region)+1:
		return reason("budget", "the budget of %s, %s an hour, has no room for another %s at %s",
			o.Region.Name, explain.Dollars(bound.Limit), o.Machine(), explain.Dollars(o.Cost))
	default:
		return reason("offer_max", "%s allows %.0f %s", o.Region.Name, bound.Limit, o.Machine())
	}
}

// Usage is what one instance counts against. Any pointer may be nil, for an
// instance whose offer, group or region has left the configuration.
type Usage struct {
	Offer  *Offer
	Group  *Group
	Region *Region
	Cost   float64 // per hour
}

// Usage is the usage of a new instance of the offer.
func (o *Offer) Usage() Usage { return Usage{o, o.Group, o.Region, o.Cost} }

// UsageFor is the usage of an instance that exists, or may.
func (m *Catalog) UsageFor(origin *state.Origin) Usage {
	if o := m.OfferFor(origin); o != nil {
		usage := o.Usage()
		if !o.Priced {
			usage.Cost = origin.Cost
		}
		return usage
	}
	return Usage{Group: m.Group(origin.Group), Region: m.Region(origin.Region), Cost: origin.Cost}
}
