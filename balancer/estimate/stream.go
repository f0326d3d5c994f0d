package estimate

import (
	"slices"

	"github.com/render-balancer/balancer/balancer/tuning"
)

// SteadyWork is the seconds of unhurried work that are submitted in each second, in a
// group where such jobs come round the clock. It is 0 in a group where they pause.
func (g *Group) SteadyWork() float64 {
	g.summarise()
	hours, work := []float64{0}, 0.0 // since each job came
	for _, s := range g.samples {
		age := g.estimates.view.Now.Since(s.Arrived).Hours()
		if !s.Unhurried || s.Arrived <= 0 || age > tuning.SteadyHours {
			continue
		}
		if s.Doubt == 0 {
			s.seconds = g.prior(s.Loads, s.Weight > 1).seconds
		}
		hours, work = append(hours, age), work+s.Loads*s.seconds
	}
	slices.Sort(hours)
	for n, age := range hours[1:] {
		if age-hours[n] > tuning.PauseHours {
			return 0
		}
	}
	if oldest := hours[len(hours)-1]; oldest > tuning.SteadyHours/2 {
		return work / (oldest * 3600)
	}
	return 0
}
