package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
)

// Kinds are the scenarios.
var Kinds = []string{"nights", "crunch", "cloud-only", "all-hours", "huge", "quiet", "early", "capped", "no-due"}

func Make(kind string, seed uint64) (*Scenario, error) {
	salt := uint64(0)
	for _, c := range kind {
		salt = salt*31 + uint64(c)
	}
	m := &maker{Scenario: &Scenario{Name: kind, Seed: seed}, Rand: rand.New(rand.NewPCG(seed, salt))}
	m.spread = m.between(0.4, 0.8)
	switch kind {
	case "nights": // the studio can do some nights unaided, and has a bulk job for its spare time
		m.crews(100, 20, 80)
		m.cloud()
		m.bulk(10*hour, 4*day+18*hour, 900)
		for n, load := range m.shuffled(0.6, 1.0, 1.5) {
			m.evening(n, load*2400)
			m.tests(n, 25)
		}
	case "crunch": // the week of a delivery: three times what the studio can do
		m.crews(50, 10, 30)
		m.cloud()
		for n, load := range m.shuffled(2.0, 3.0, 4.0) {
			m.evening(n, load*1100)
			m.tests(n, 30)
		}
	case "cloud-only":
		m.cloud()
		for n, load := range m.shuffled(100, 300, 600) {
			m.evening(n, load)
			m.tests(n, 20)
		}
	case "all-hours": // shots come at any time, and each is due some hours later
		m.crews(40, 8, 20)
		m.cloud()
		for range 70 {
			at := m.between(0, 3*day)
			m.shot(at, at+m.between(5, 16)*hour)
		}
		m.tests(1, 15)
	case "huge": // a few jobs of thousands of frames, due days later
		m.crews(60, 10, 40)
		m.cloud()
		for n := range 4 {
			at := float64(n)*18*hour + m.between(9, 15)*hour
			m.add(Spec{Group: "light", Priority: 50, Submit: at, Due: at + m.between(24, 48)*hour, Memory: 40, Load: m.between(60, 240),
				Tasks: m.frames(1500+m.IntN(3000), m.around(45*minute, 0.4))})
		}
	case "quiet": // the studio can do every night alone
		m.crews(100, 20, 80)
		m.cloud()
		for n, load := range m.shuffled(0.3, 0.5, 0.7) {
			m.evening(n, load*2400)
			m.tests(n, 10)
		}
	case "early": // dailies begin 40 minutes after the workstations have left
		m.crews(50, 10, 30)
		m.cloud()
		for n, load := range m.shuffled(1.3, 1.6, 2.0) {
			m.evening(n, load*1100)
		}
		for _, j := range m.Jobs {
			if j.Due > 0 {
				j.Due -= 50 * minute
			}
		}
	case "capped": // on the worst night the max has no room for enough of the cheapest machines
		m.crews(30, 6, 20)
		m.cloud()
		m.Groups[0].Max = 40
		for n, load := range m.shuffled(0.8, 1.3, 2.0) {
			m.evening(n, load*800)
		}
	case "no-due": // shots come by day, and each has only the default wait cost
		m.crews(50, 10, 30)
		m.cloud()
		for n := range 45 {
			m.shot(float64(n/15)*day+m.between(9, 19)*hour, 0)
			m.Jobs[len(m.Jobs)-1].Wait = 10
		}
	default:
		return nil, fmt.Errorf("no scenario is named %q", kind)
	}
	slices.SortStableFunc(m.Jobs, func(a, b *Spec) int { return cmp.Compare(a.Submit, b.Submit) })
	return m.Scenario, nil
}
