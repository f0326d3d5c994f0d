package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
)

const (
	nightBegins, nightEnds = 19 * hour, 8 * hour
	dailies                = 9.5 * hour

	licensed     = "light" // each machine on a task of this group holds a licence
	licencePrice = 0.66
	spotLife     = 100 * hour // of one machine, apart from its pool's outages
)

// Scenario is a studio, a cloud and some days of jobs. All of it is invented.
type Scenario struct {
	Name   string
	Seed   uint64
	Crews  []*Crew
	Owned  int // licences
	Groups []*Group
	Offers []*Offer
	Pools  []*Pool
	Jobs   []*Spec
}

// Spec is a job as submitted. Its tasks are seconds at speed 1.
type Spec struct {
	ID, Name, Project, Group string
	Priority                 int
	Submit, Due              float64
	Wait                     float64 // what an hour of its delay is worth
	Memory, Load             float64 // Load is paid on a machine's first task of the job
	Tasks                    []float64
	After                    []string
}

// Crew is some like machines of the studio.
type Crew struct {
	Name                string
	Count               int
	Groups              []string
	CPUs, Memory, Speed float64
	Nights              bool
}

func (c *Crew) On(at float64) bool {
	clock := math.Mod(at, day)
	return !c.Nights || clock >= nightBegins || clock < nightEnds
}

type Group struct {
	Name string
	Boot float64
	Max  int
}

// Hardware has the speed that a user would guess from its cores, and a true one.
type Hardware struct {
	Name                          string
	CPUs, Memory, Guess, OnDemand float64
	Speed                         float64
}

// Pool is the spot machines of one type in one zone. An outage takes them all back.
type Pool struct {
	Size    int
	Outages [][2]float64
}

type Offer struct {
	*Hardware
	Group *Group
	Zone  string
	Price float64
	Pool  *Pool // nil on demand
}

type maker struct {
	*Scenario
	*rand.Rand
	spread float64 // between the frame times of shots
}

func (m *maker) between(low, high float64) float64 { return low + (high-low)*m.Float64() }
func (m *maker) around(median, spread float64) float64 {
	return median * math.Exp(spread*m.NormFloat64())
}

func (m *maker) shuffled(values ...float64) []float64 {
	m.Shuffle(len(values), func(a, b int) { values[a], values[b] = values[b], values[a] })
	return values
}

func (m *maker) crews(nodes, large, workstations int) {
	all := []string{"light", "comp", "fx"}
	m.Crews = []*Crew{
		{"node", nodes, all, 32, 64, 1, false},
		{"big", large, all, 32, 256, 1.1, false},
		{"ws", workstations, all[:2], 24, 64, 0.7, true},
	}
	m.Owned = nodes + large + workstations
}

func (m *maker) cloud() {
	light, comp, fx := &Group{"light", 240, 600}, &Group{"comp", 480, 100}, &Group{"fx", 300, 40}
	m.Groups = []*Group{light, comp, fx}
	for _, h := range []struct {
		Hardware
		groups []*Group
	}{
		{Hardware{Name: "a-32", CPUs: 32, Memory: 64, Guess: 1, OnDemand: 1.36}, []*Group{light, comp}},
		{Hardware{Name: "b-32", CPUs: 32, Memory: 64, Guess: 1, OnDemand: 1.55}, []*Group{light, comp}},
		{Hardware{Name: "c-64", CPUs: 64, Memory: 128, Guess: 2, OnDemand: 3.10}, []*Group{light, fx}},
		{Hardware{Name: "m-32", CPUs: 32, Memory: 256, Guess: 1, OnDemand: 2.02}, []*Group{light, fx}},
	} {
		h.Speed = h.Guess * m.between(0.75, 1.3)
		for zone, name := range []string{"a", "b", "c"} {
			pool, price := &Pool{Size: 40, Outages: m.outages()}, math.Round(100*h.OnDemand*m.between(0.3, 0.5))/100
			m.Pools = append(m.Pools, pool)
			for _, g := range h.groups {
				m.Offers = append(m.Offers, &Offer{&h.Hardware, g, name, price, pool})
				if zone == 0 {
					m.Offers = append(m.Offers, &Offer{&h.Hardware, g, name, h.OnDemand, nil})
				}
			}
		}
	}
}

func (m *maker) outages() (outages [][2]float64) {
	for at := m.ExpFloat64() * 40 * hour; at < horizon; at += m.ExpFloat64() * 40 * hour {
		end := at + m.around(hour, 0.7)
		outages, at = append(outages, [2]float64{at, end}), end
	}
	return outages
}

// frames are the times of a shot's frames: steady, on a ramp, or with a heavy stretch.
func (m *maker) frames(count int, level float64) []float64 {
	shape, slope, from := m.IntN(4), m.between(-0.7, 0.7), m.Float64()
	tasks := make([]float64, count)
	for i := range tasks {
		along, factor := float64(i)/float64(count), 1.0
		if shape == 0 {
			factor = math.Exp(slope * (along - 0.5))
		} else if shape == 1 && along > from && along < from+0.2 {
			factor = 1.8
		}
		tasks[i] = math.Ceil(level * factor * m.between(0.88, 1.12))
	}
	return tasks
}

func (m *maker) add(s Spec) *Spec {
	s.ID, s.Submit = fmt.Sprint("j", len(m.Jobs)), math.Round(s.Submit)
	s.Name, s.Project = fmt.Sprintf("sh%04d_%s", m.IntN(10000), s.Group), cmp.Or(s.Project, "show")
	m.Jobs = append(m.Jobs, &s)
	return &s
}

// evening submits shots of about so many hours of lighting, due at the next dailies.
func (m *maker) evening(n int, hours float64) {
	for midnight := float64(n) * day; hours > 0; {
		hours -= m.shot(midnight+m.between(16, 20)*hour, midnight+day+dailies)
	}
}

// shot submits a lighting job, its comp, and sometimes a simulation before them. Only
// the comp bears the due time. It returns the hours of lighting.
func (m *maker) shot(at, due float64) float64 {
	count := min(400, max(20, int(m.around(100, 0.6))))
	shot := Spec{Project: fmt.Sprint("show", m.IntN(3)), Priority: []int{40, 50, 50, 60}[m.IntN(4)], Submit: at}
	light, comp := shot, shot
	if m.Float64() < 0.1 && due-at > 10*hour {
		sim := shot
		sim.Group, sim.Memory, sim.Priority, sim.Load = "fx", 100, 65, 60
		sim.Tasks = m.frames(1+m.IntN(3), m.between(1.5, 3.5)*hour)
		light.After = []string{m.add(sim).ID}
	}
	light.Group, light.Load, light.Memory = "light", m.between(60, 240), []float64{40, 40, 40, 40, 40, 40, 100}[m.IntN(7)]
	light.Tasks = m.frames(count, min(80*minute, m.around(30*minute, m.spread)))
	comp.Group, comp.Load, comp.Memory, comp.After = "comp", m.between(20, 60), 16, []string{m.add(light).ID}
	comp.Tasks, comp.Due = m.frames(count, m.around(20, 0.5)), due
	m.add(comp)
	return sum(light.Tasks) / hour
}

// tests are small jobs that an artist waits for.
func (m *maker) tests(n, count int) {
	for range count {
		s := Spec{Priority: 80, Wait: 30, Submit: float64(n)*day + m.between(9.5, 18.5)*hour, Memory: 16, Load: m.between(20, 120)}
		if s.Group, s.Tasks = "light", m.frames(3+m.IntN(25), m.around(6*minute, 0.6)); m.IntN(2) == 0 {
			s.Group, s.Tasks = "comp", m.frames(40+m.IntN(160), m.around(20, 0.6))
		}
		m.add(s)
	}
}

func (m *maker) bulk(at, due, hours float64) {
	m.add(Spec{Group: "light", Priority: 10, Submit: at, Due: due, Memory: 40, Load: 120, Tasks: m.frames(int(hours*3), 20*minute)})
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}
