package engine_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/order"
	"github.com/render-balancer/balancer/balancer/state"
)

var (
	worlds    = flag.Uint64("worlds", 100, "how many worlds the fault simulation plays")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
)

// The real engine runs against seeded hostile worlds. The oracle checks every
// call against the truth; once the faults stop, the fleet must reach zero by
// itself, and then serve new work.
func TestPromisesHoldUnderFaults(t *testing.T) {
	failed := 0
	for seed := *firstSeed; seed < *firstSeed+*worlds && failed < 10; seed++ {
		passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStorm(t, seed)
				defer func() {
					if t.Failed() {
						t.Logf("repeat with: go test ./balancer/engine -run UnderFaults -seed %d -worlds 1 -story (%+v, drain mode %d, enrols %v)", seed, s.can, s.mode, s.enrols)
					}
				}()
				for range 120 {
					s.step()
				}
				s.calm()
			})
		})
		if !passed {
			failed++
		}
	}
}

// storm is a world in which faults come at random.
type storm struct {
	*world
	rng       *rand.Rand
	tick      time.Duration
	asService bool
	mixed     bool    // some jobs need a GPU, and priorities differ
	unseen    float64 // the share of machines whose worker is hidden or misnamed
	raging    bool
	rate      float64
	depth     int // of cycles that run inside another's call
	inCycle   bool
	outage    map[string]time.Time // by operation
	amnesia   time.Time            // until when the farm answers with empty lists
	omitted   map[string]time.Time // by instance: until when listings lack it
	orders    map[state.ControlKind]bool
	revision  int
}

func (s *storm) chance(p float64) bool { return s.raging && s.rng.Float64() < p }

func (s *storm) upTo(d time.Duration) time.Duration { return time.Duration(s.rng.Int64N(int64(d))) }

func oneOf[T any](s *storm, choices ...T) T { return choices[s.rng.IntN(len(choices))] }

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{
		world: newWorld(t), rng: rand.New(rand.NewPCG(seed, 0)), raging: true, tick: 30 * time.Second,
		outage: map[string]time.Time{}, omitted: map[string]time.Time{}, orders: map[state.ControlKind]bool{},
	}
	s.can = balancer.Abilities{Tokens: s.chance(0.5), Tags: s.chance(0.5), UniqueNames: s.chance(0.25)}
	s.asService, s.mixed, s.timed, s.rate = s.chance(0.5), s.chance(0.2), s.chance(0.5), 0.01+0.08*s.rng.Float64()
	s.mode = oneOf(s, balancer.DrainAny, balancer.DrainAny, balancer.DrainAny, balancer.DrainNone)
	s.enrols, s.unseen = s.mode != balancer.DrainNone && s.chance(0.4), oneOf(s, 0, 0, 0.05, 0.8)
	s.rules.Interval, s.rules.Timeouts.Blind = s.tick, balancer.Duration(30*time.Minute)
	if s.chance(0.2) {
		s.rules.BudgetPerDay = new(2 + 10*s.rng.Float64())
	}
	policy := oneOf(s, balancer.PolicyTasks, balancer.PolicyTasks, balancer.PolicyTasks, balancer.PolicyCost)
	s.group("a", 8, func(g *balancer.Group) { g.Policy = policy })
	s.group("b", 6, func(g *balancer.Group) { g.Policy, g.IdleTimeout = policy, new(balancer.Duration(time.Minute)) })
	offers := []balancer.Offer{offer("a", "small", 1), offer("b", "small", 1)}
	offers[0].Spot = s.chance(0.4)
	if s.chance(0.3) {
		offers = append(offers, offer("a", "dud", 0.5))
	}
	if s.mixed {
		offers = append(offers, gpuOffer("a", 2), gpuOffer("b", 2))
	}
	s.region("r", new(9.0), offers...)
	s.region("s", new(12.0), offer("a", "large", 2), offer("b", "large", 2))
	s.stranger("r")
	if !s.can.UniqueNames && s.chance(0.7) { // a studio machine with a name that the cloud hands out too
		s.studioWorker("desk", oneOf(s, "other", "a")).Hostname = "node3"
	}
	s.fault, s.born, s.listed, s.listing, s.seen = s.injure, s.bear, s.garble, s.spoil, s.blank
	s.stock = func(asked int) int {
		if s.chance(0.1) {
			return s.rng.IntN(asked)
		}
		return asked
	}
	return s
}

func (s *storm) down(op string) bool { return s.raging && s.now.Before(s.outage[op]) }

func (s *storm) injure(p *process, op string) fault {
	if s.down(op) {
		return fails
	}
	if op == "drain" && s.chance(0.3) { // work arrives between the look and the bar
		s.submit(oneOf(s, "a", "b"), 1, s.upTo(3*time.Minute))
		s.dispatch()
	}
	if op != "remove" && op != "load" && s.depth == 0 && p == s.service && s.chance(0.004) {
		s.usurp()
	}
	if (op == "create" || op == "terminate") && s.chance(2*s.rate) {
		return oneOf(s, fails, losesReply, losesReply, crashesAfter)
	}
	if s.chance(s.rate) {
		return oneOf(s, fails, losesReply, crashes, crashesAfter)
	}
	return fine
}

// usurp pauses the leader in the middle of a call, while another takes over.
func (s *storm) usurp() {
	s.depth++
	s.service = nil
	for range 1 + s.rng.IntN(2) {
		s.pass(s.tick)
		s.decide()
	}
	s.depth--
}

func (s *storm) bear(m *machine) {
	m.namesID = s.rng.IntN(3) == 0
	if !m.boots.IsZero() {
		m.boots = s.now.Add(30*time.Second + s.upTo(2*time.Minute))
	}
	switch {
	case s.chance(0.04):
		m.boots = time.Time{}
	case s.chance(0.03): // the cloud finds out too late that it has no room
		m.State, m.Failure = balancer.StateStopped, &balancer.Refusal{Kind: balancer.RefusedCapacity, Message: "no room after all"}
	case s.rng.Float64() < s.unseen: // a fault of the image, which outlasts the others
		m.hidden = s.rng.IntN(2) == 0
		m.misnamed = !m.hidden
	}
	if s.chance(0.3) {
		m.visible = s.now.Add(s.upTo(2 * time.Minute))
	}
	// The lowest free name and address, as a DHCP server would choose.
	for n := 1; !s.can.UniqueNames; n++ {
		m.Hostname, m.Addresses = fmt.Sprint("node", n), []string{fmt.Sprint("10.0.0.", n)}
		if !slices.ContainsFunc(s.machines, func(o *machine) bool { return o.alive() && o.Hostname == m.Hostname }) {
			return
		}
	}
}

func (s *storm) garble(list []balancer.Instance) []balancer.Instance {
	var shown []balancer.Instance
	for _, i := range list {
		if s.now.Sub(s.omitted[i.ID]) > 2*time.Minute && s.chance(s.rate/4) {
			s.omitted[i.ID] = s.now.Add(s.upTo(time.Minute))
		}
		if s.raging && s.now.Before(s.omitted[i.ID]) {
			continue
		}
		if s.chance(s.rate) {
			i.Hostname, i.Addresses, i.State = "", nil, balancer.StateUnknown
		}
		if shown = append(shown, i); s.chance(s.rate) {
			shown = append(shown, i)
		}
	}
	return shown
}

func (s *storm) spoil(l *balancer.Listing) {
	if len(l.Instances) > 0 && s.chance(s.rate/2) {
		l.Instances, l.Unreadable = l.Instances[1:], []string{"one record"}
	}
}

func (s *storm) blank(snapshot *balancer.Snapshot) {
	if s.raging && s.now.Before(s.amnesia) {
		*snapshot = balancer.Snapshot{}
		for _, k := range s.workers {
			k.returned = s.now
		}
	}
	for n := range snapshot.Workers {
		if w := &snapshot.Workers[n]; w.State != balancer.WorkerOffline && s.chance(s.rate/4) {
			w.State = balancer.WorkerUnknown
		}
	}
}

// decide runs one cycle of whichever process leads.
func (s *storm) decide() {
	if s.service != nil && s.service.dead {
		s.service = nil
	}
	p := s.service
	if p == nil {
		if p = s.start(s.asService); p == nil {
			return
		}
		s.service = p
		if s.asService {
			p.defers = func() bool { return s.inCycle && s.chance(0.25) }
		}
	}
	s.inCycle = s.depth == 0
	read := p.snapshots
	report, err := p.engine.Cycle(context.Background())
	s.inCycle = false
	s.noteReport(report)
	if err == nil && p.snapshots == read {
		s.checkBlindCycle(report)
	}
	if err == nil && !p.dead && !hasProblem(report, "store_unreachable") && !s.down("terminate") {
		s.checkMoney(report, s.tick, s.orders)
	}
	s.checkRecords()
	if p == s.service && (err != nil || (!s.asService && s.chance(0.15))) {
		s.service = nil
	}
	// Calls that were under way arrive now, or after another cycle.
	later := p.later
	p.later = nil
	for _, call := range later {
		if p == s.service && s.chance(0.3) {
			p.later = append(p.later, call)
		} else {
			call()
		}
	}
}

func (s *storm) step() {
	s.decide()
	s.pass(s.tick)
	if !s.raging {
		return
	}
	if s.chance(0.1) {
		j := s.submit(oneOf(s, "a", "b"), 1+s.rng.IntN(6), s.tick+s.upTo(oneOf[time.Duration](s, 8, 8, 8, 40)*time.Minute))
		if s.mixed {
			j.Queued, j.Priority, j.Needs.GPUs = 3*j.Queued, oneOf(s, 10.0, 50, 90), oneOf(s, 0.0, 0, 1)
		}
	}
	for _, m := range s.machines {
		if m.ours && m.runs() {
			s.harm(m)
		}
	}
	s.disturb()
}

// harm lets things happen to one machine.
func (s *storm) harm(m *machine) {
	k := s.workerOn(m)
	works := k != nil && !k.dead() && !s.now.Before(k.cutOff)
	switch {
	case s.chance(0.003) || (m.Spot && m.Reclaimed && s.chance(0.3)):
		m.Reclaimed = m.Reclaimed || s.chance(0.5)
		s.kill(m, s.upTo(2*time.Minute))
	case m.Spot && !s.now.Before(s.omitted[m.ID]) && s.chance(0.006): // a notice, or an eviction that only stops it
		if m.Reclaimed = true; s.chance(0.5) {
			s.crash(m, s.upTo(2*time.Minute))
			m.State = balancer.StateStopped
		}
	case s.chance(0.01):
		m.locked = s.chance(0.3)
	case !works || s.now.Before(s.omitted[m.ID]):
	case s.chance(0.003):
		k.cutOff = s.now.Add(s.upTo(4 * time.Minute))
	case s.chance(0.002):
		s.crash(m, s.upTo(2*time.Minute))
	case s.chance(0.002):
		k.lazy = true
	case s.records[m.ID].Joined != 0 && !m.hidden && !m.misnamed && s.chance(0.002): // for longer than timeouts.listing
		s.omitted[m.ID] = s.now.Add(s.upTo(12 * time.Minute))
	}
}

// disturb lets one thing happen to the whole world.
func (s *storm) disturb() {
	switch {
	case s.chance(0.015):
		s.outage[oneOf(s, "snapshot", "list r", "list s", "write", "create", "terminate", "drain", "resume", "remove", "enrol")] = s.now.Add(s.upTo(20 * time.Minute))
	case s.chance(0.001):
		s.outage["snapshot"] = s.now.Add(s.upTo(time.Hour))
	case s.now.Sub(s.amnesia) > 5*time.Minute && s.chance(0.005):
		s.amnesia = s.now.Add(s.upTo(3 * time.Minute))
	case s.chance(0.01):
		hardware := oneOf(s, "small", "large")
		s.soldOut[hardware] = !s.soldOut[hardware]
	case s.chance(0.005):
		s.skew += s.upTo(4*time.Hour) - 2*time.Hour
	case s.chance(0.01):
		if m := s.stranger(oneOf(s, "r", "s")); s.chance(0.5) {
			m.Hardware, m.Image = "small", "img"
			m.Tags = map[string]string{balancer.TagName: "studio", balancer.TagOwner: "another", balancer.TagGroup: "b"}
		}
	case s.chance(0.01): // a workstation joins, and renders
		s.serial++
		s.studioWorker(fmt.Sprint("ws", s.serial), oneOf(s, "a", "b", balancer.AnyGroup))
	case s.chance(0.01):
		s.order(oneOf(s, order.WindDown, order.Pause, order.Resume, order.Resume))
	case s.chance(0.015):
		s.reconfigure()
	}
}

// order gives a standing order, until it is stored.
func (s *storm) order(verb order.Verb) {
	fault := s.fault
	s.fault, s.service = nil, nil
	if s.obey(order.Command{Verb: verb}) == nil {
		if s.orders[state.ControlKind(verb)] = true; verb == order.Resume {
			clear(s.orders)
		}
	}
	s.fault = fault
}

func (s *storm) reconfigure() {
	s.revision++
	second := "s"
	for name := range s.rules.Regions {
		if name != "r" {
			second = name
		}
	}
	switch s.rng.IntN(5) {
	case 0:
		name := oneOf(s, "a", "b")
		g := s.rules.Groups[name]
		g.Max = new(s.rng.IntN(10))
		s.rules.Groups[name] = g
	case 1:
		s.editRegion("r", func(r *balancer.Region) { r.BudgetPerHour = new(float64(s.rng.IntN(12))) })
	case 2:
		s.editRegion("r", func(r *balancer.Region) { r.Settings = account("r", s.revision) })
	case 3:
		delete(s.rules.Regions, second)
	default: // renamed, or put back
		delete(s.rules.Regions, second)
		name := fmt.Sprint("s", s.revision)
		s.region(name, new(12.0), offer("a", "large", 2), offer("b", "large", 2))
		s.editRegion(name, func(r *balancer.Region) { r.Settings = account("s", 0) })
	}
	log := s.logger()
	log.Debug().Strs("regions", slices.Sorted(maps.Keys(s.rules.Regions))).Msg("reconfigured")
	s.reload()
}

func (s *storm) reload() {
	if s.service != nil {
		if err := s.service.engine.Reconfigure(s.frozenRules(), s.service.farm()); err != nil {
			s.t.Fatal(err)
		}
	}
}

// calm stops the faults and cancels the queued tasks. With no person's help,
// every machine that is known to be ours must then end, and every other that we
// launched must be reported as a lookalike.
func (s *storm) calm() {
	s.raging, s.soldOut, s.tick = false, map[string]bool{}, 90*time.Second
	s.order(order.Resume)
	s.rules.Interval, s.rules.BudgetPerDay = s.tick, nil
	for _, m := range s.machines {
		m.locked = false
	}
	s.until("end by itself", func() bool {
		for _, j := range s.jobs {
			j.Queued = 0
		}
		return s.count((*machine).alive, func(m *machine) bool { return s.records[m.ID].Phase != state.Lookalike }) == 0
	})

	// The strangers and the lookalikes are ended in the cloud's console.
	for _, m := range s.machines {
		s.kill(m, 0)
	}
	s.workers = slices.DeleteFunc(s.workers, func(k *worker) bool {
		if k.on == nil {
			s.drop(k)
		}
		return k.on == nil
	})
	s.pass(0)
	s.jobs, s.unseen = nil, 0
	s.group("a", 5)
	s.editRegion("r", func(r *balancer.Region) {
		r.BudgetPerHour, r.Offers = new(20.0), slices.DeleteFunc(r.Offers, func(o balancer.Offer) bool { return o.Hardware == "dud" })
	})
	s.reload()
	deep := s.submit("a", 1000, 6*time.Minute)
	s.until("reach its target", func() bool { return deep.Running == 5 && s.alive() == 5 })
	deep.Queued = 0
	s.until("reach zero", func() bool { return s.alive() == 0 && len(s.jobs) == 0 })
	s.until("forget all", func() bool {
		left := s.stored()
		return left.Instances.Len()+left.Launches.Len() == 0 && left.Sites.Len() == len(s.rules.Regions)
	})
}

func (s *storm) until(goal string, reached func() bool) {
	for deadline := s.now.Add(3 * time.Hour); !reached(); s.step() {
		if s.now.After(deadline) {
			report := s.cycle()
			s.t.Fatalf("the fleet did not %s: %+v\n%+v\n%s", goal, report.Problems, report.Groups, s.census())
		}
	}
}
