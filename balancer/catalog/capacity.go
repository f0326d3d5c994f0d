package catalog

import (
	"math"
	"slices"
)

// Capacity is what is left under the caps.
type Capacity struct {
	caps *Caps
	used []float64

	// Like instances come in long runs, so the latest run is added to used only when that is read.
	run   Usage
	count int
}

// Plenty is more instances than any cap is asked for.
const Plenty = 1 << 30

// slack keeps rounding from refusing the third instance at 0.10 under 0.30.
const slack = 1e-9

// Capacity returns the room of an empty fleet.
func (c *Caps) Capacity() *Capacity { return &Capacity{caps: c, used: make([]float64, len(c.all))} }

// Clone returns a room that can be filled without filling this one.
func (r *Capacity) Clone() *Capacity { return &Capacity{r.caps, slices.Clone(r.used), r.run, r.count} }

type draw struct {
	cap    CapID
	amount float64
}

// draws lists what one usage takes from which cap, in the order in which a
// reason names them.
func (r *Capacity) draws(s Usage, into *[6]draw) []draw {
	d := append(into[:0], draw{capFleet, 1})
	if s.Group != nil {
		d = append(d, draw{r.caps.groupID(s.Group), 1}, draw{capBudgetLeft, (s.Cost + r.caps.Licence[s.Group.Index]) * r.caps.Hours[s.Group.Index]})
	}
	if s.Offer != nil {
		d = append(d, draw{r.caps.offerID(s.Offer), 1})
	}
	if s.Region != nil {
		id := r.caps.regionID(s.Region)
		d = append(d, draw{id, 1}, draw{id + 1, s.Cost})
	}
	return d
}

// Fits returns how many of n more usages there is room for, and the cap that
// refuses the next, or NoCap if all fit.
func (r *Capacity) Fits(s Usage, n int) (int, CapID) {
	r.settle()
	full := NoCap
	var buffer [6]draw
	for _, d := range r.draws(s, &buffer) {
		if d.amount <= 0 {
			continue
		}
		if left := (r.caps.all[d.cap].Limit-r.used[d.cap])/d.amount + slack; left < float64(n) {
			if fit := int(math.Max(left, 0)); fit < n {
				n, full = fit, d.cap
			}
		}
	}
	return n, full
}

// Take counts n usages, whether they fit or not. A negative n gives them back.
func (r *Capacity) Take(s Usage, n int) {
	if s != r.run {
		r.settle()
	}
	r.run, r.count = s, r.count+n
}

func (r *Capacity) settle() {
	if r.count == 0 {
		return
	}
	var buffer [6]draw
	for _, d := range r.draws(r.run, &buffer) {
		r.used[d.cap] += d.amount * float64(r.count)
	}
	r.count = 0
}
