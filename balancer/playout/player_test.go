package playout_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/render-balancer/balancer/balancer/playout"
)

const never = math.MaxFloat64

func pool(until float64, freeAt ...float64) playout.Pool {
	p := playout.Pool{Until: until}
	for _, at := range freeAt {
		p.Add(at, 1)
	}
	return p
}

var onlyPool = []playout.Access{{Speed: 1, Slots: 1}}

func TestARunKeepsToItsBounds(t *testing.T) {
	ten := make([]float64, 10)
	for name, c := range map[string]struct {
		until      float64
		run        playout.Run
		last, left float64
	}{
		"a worker for each load": {never, playout.Run{Loads: 10, Seconds: 100, Stop: never, Width: never}, 0, 0},
		"many rounds":            {never, playout.Run{Loads: 1000, Seconds: 100, Stop: never, Width: never}, 9950, 0},
		"a machine limit":        {never, playout.Run{Loads: 100, Seconds: 100, Stop: never, Width: 2}, 4950, 0},
		"a release":              {never, playout.Run{Loads: 5, Seconds: 100, Release: 70, Stop: never, Width: never}, 70, 0},
		"a latest start":         {never, playout.Run{Loads: 1000, Seconds: 100, Stop: 950, Width: never}, 950, 900},
		"the end of a shift":     {1050, playout.Run{Loads: 1000, Seconds: 100, Stop: never, Width: never}, 950, 900},
	} {
		p := playout.Player{Pools: []playout.Pool{pool(c.until, ten...)}}
		if out := p.Play(c.run, onlyPool); math.Abs(out.Last-c.last) > 1 || math.Abs(out.Left-c.left) > 0.01 {
			t.Errorf("%s: %+v", name, out)
		}
	}
}

func TestAShortJobDoesNotPassALongOneAtTheEndOfAShift(t *testing.T) {
	p := playout.Player{Pools: []playout.Pool{pool(5000, 0, 0, 0, 0), pool(never, 0)}}
	both := []playout.Access{{Pool: 0, Speed: 1, Slots: 1}, {Pool: 1, Speed: 1, Slots: 1}}
	long := p.Play(playout.Run{Loads: 100, Seconds: 1000, Stop: never, Width: never}, both)
	if short := p.Play(playout.Run{Loads: 1, Seconds: 10, Stop: never, Width: never}, both); short.First < long.Last {
		t.Errorf("it starts at %.0f, and the job ahead of it starts its last load at %.0f", short.First, long.Last)
	}
}

// The model is held against a farm that hands out every single task.
func TestThePlayAgreesWithATaskByTaskFarm(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		free := make([]float64, 5+r.IntN(60))
		for n := range free {
			free[n] = 600 * r.Float64()
		}
		p, work := playout.Player{Pools: []playout.Pool{pool(never, free...)}}, 0.0
		for job := range 8 {
			run := playout.Run{Loads: float64(1 + r.IntN(300)), Seconds: 60 + 540*r.Float64(), Stop: never, Width: never}
			last := 0.0
			for range int(run.Loads) {
				first := slices.Index(free, slices.Min(free))
				last = free[first]
				free[first] += run.Seconds * (0.8 + 0.4*r.Float64())
			}
			work += run.Loads * run.Seconds
			if out := p.Play(run, onlyPool); math.Abs(out.Last-last) > 300+0.05*last {
				t.Fatalf("seed %d, job %d: the last load starts at %.0f, and truly at %.0f", seed, job, out.Last, last)
			}
		}
		if used := p.Pools[0].Used; math.Abs(used-work) > 0.005*work {
			t.Fatalf("seed %d: %.0f seconds were used for %.0f of work", seed, used, work)
		}
	}
}
