package engine_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/order"
	"github.com/render-balancer/balancer/balancer/plan"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/store/memory"
)

const tick = 20 * time.Second

// world is a farm and some clouds in virtual time. It knows the truth, and fails
// the test as soon as a call breaks a promise.
type world struct {
	t     testing.TB
	now   time.Time
	skew  time.Duration // of the balancer's clock
	rules balancer.Rules
	store *memory.Store

	can      balancer.Abilities
	machines []*machine
	tokens   map[string]launch
	soldOut  map[string]bool     // by hardware
	stock    func(asked int) int // how many of a launch the cloud has; nil for all
	prices   map[string]float64
	room     *int
	born     func(*machine) // shapes each new machine
	listed   func([]balancer.Instance) []balancer.Instance
	listing  func(*balancer.Listing) // changes the rest of a listing

	mode    balancer.DrainMode
	enrols  bool            // a new worker is in no group until it is enrolled
	timed   bool            // snapshots say how long tasks take, and on which workers
	pools   func() []string // replaces the pools that the plan wants
	jobs    []*job
	workers []*worker
	limits  []balancer.Limit
	seen    func(*balancer.Snapshot)

	// fault decides what becomes of each piece of I/O.
	fault     func(p *process, op string) fault
	calls     map[string]int
	writes    int // records
	serial    int
	trulyRead time.Time // the latest snapshot that had all the jobs
	service   *process  // nil starts a new process for each cycle
	oracle
}

type fault int

const (
	fine       fault = iota
	fails            // nothing happens
	losesReply       // it happens, and the caller gets an error
	crashes          // the process dies before it
	crashesAfter
)

type launch struct {
	request balancer.CreateRequest
	result  balancer.CreateResult
}

type machine struct {
	balancer.Instance
	account  string
	group    string
	ours     bool // launched by the balancer under test
	provable bool // its id was returned, its tag can be listed, or a person adopted it
	launched time.Time
	ended    time.Time
	visible  time.Time
	boots    time.Time // zero for never
	joined   bool
	namesID  bool
	locked   bool // termination protection
	hidden   bool // the farm's list omits its worker
	misnamed bool // its worker reports a name and an address that the cloud does not know
	waste
}

func (m *machine) alive() bool { return m.State != balancer.StateTerminated }

// runs reports whether a worker could run on the machine.
func (m *machine) runs() bool { return m.alive() && m.State != balancer.StateStopped }

type worker struct {
	balancer.Worker
	on          *machine // nil at the studio
	task        *job
	began, done time.Time // of its task
	arrived     time.Time
	returned    time.Time // the last time that the farm had forgotten it
	crashed     bool      // its process has died, and its machine runs on
	sick        bool      // every task fails on it at once
	lazy        bool      // never takes a task
	cutOff      time.Time // it looks offline until then, and works on
	noticed     time.Time // when the farm sees that its machine is dead
}

func (k *worker) dead() bool { return k.crashed || k.on != nil && !k.on.runs() }

func (k *worker) canRun(j *job) bool {
	inPool := len(j.Pools) == 0 || k.Pools == nil || slices.ContainsFunc(j.Pools, func(pool string) bool { return slices.Contains(k.Pools, pool) })
	return inPool && fleet.InGroup(&k.Worker, j.Group) && (j.Needs.GPUs == 0 || k.on != nil && k.on.Hardware == "gpu")
}

type job struct {
	balancer.Job
	each   time.Duration
	broken bool
	took   []float64
	tookOn []string
}

func newWorld(t testing.TB) *world {
	w := &world{
		t: t, now: time.Date(2027, 3, 10, 9, 0, 0, 0, time.UTC), store: memory.New(), rules: balancer.DefaultRules(),
		can: balancer.Abilities{Tokens: true, Tags: true}, tokens: map[string]launch{}, soldOut: map[string]bool{}, calls: map[string]int{},
	}
	w.rules.Name, w.rules.TimeZone = "studio", "UTC"
	w.rules.Groups, w.rules.Regions = map[string]balancer.Group{}, map[string]balancer.Region{}
	return w
}

// simple is a world with group a, and region r with one offer for it.
func simple(t testing.TB) *world {
	w := newWorld(t)
	w.group("a", 100)
	w.region("r", nil, offer("a", "small", 1))
	return w
}

func (w *world) group(name string, most int, edits ...func(*balancer.Group)) {
	g := balancer.Group{Policy: balancer.PolicyTasks, Max: &most}
	for _, edit := range edits {
		edit(&g)
	}
	w.rules.Groups[name] = g
}

func offer(group, hardware string, cost float64) balancer.Offer {
	return balancer.Offer{Group: group, Hardware: hardware, Image: "img", CostPerHour: &cost}
}

func gpuOffer(group string, cost float64) balancer.Offer {
	o := offer(group, "gpu", cost)
	o.GPUs = 1
	return o
}

// region adds a region in an account of the same name.
func (w *world) region(name string, budget *float64, offers ...balancer.Offer) {
	w.rules.Regions[name] = balancer.Region{Provider: "fake", Settings: account(name, 0), BudgetPerHour: budget, Offers: offers}
}

func (w *world) editRegion(name string, edit func(*balancer.Region)) {
	r := w.rules.Regions[name]
	r.Offers = slices.Clone(r.Offers)
	edit(&r)
	w.rules.Regions[name] = r
}

func account(name string, revision int) json.RawMessage {
	return fmt.Appendf(nil, `{"account":%q,"revision":%d}`, name, revision)
}

func (w *world) submit(group string, tasks int, each time.Duration) *job {
	w.serial++
	j := &job{Job: balancer.Job{ID: fmt.Sprint("j", w.serial), Group: group, Priority: 50, Queued: tasks}, each: each}
	w.jobs = append(w.jobs, j)
	return j
}

func (w *world) studioWorker(name string, groups ...string) *worker {
	k := &worker{arrived: w.now, Worker: balancer.Worker{Name: name, Hostname: name, Groups: groups, State: balancer.WorkerIdle}}
	w.workers = append(w.workers, k)
	return k
}

func (w *world) stranger(account string) *machine {
	w.serial++
	m := &machine{account: account, Instance: balancer.Instance{ID: fmt.Sprint("db-", w.serial), State: balancer.StateRunning, Hostname: fmt.Sprint("db", w.serial)}}
	w.machines = append(w.machines, m)
	return m
}

// count is the number of our machines that pass every test.
func (w *world) count(tests ...func(*machine) bool) int {
	n := 0
	for _, m := range w.machines {
		if m.ours && !slices.ContainsFunc(tests, func(test func(*machine) bool) bool { return !test(m) }) {
			n++
		}
	}
	return n
}

func (w *world) launched() int { return w.count() }
func (w *world) alive() int    { return w.count((*machine).alive) }

func (w *world) workerOn(m *machine) *worker {
	if at := slices.IndexFunc(w.workers, func(k *worker) bool { return k.on == m }); at >= 0 {
		return w.workers[at]
	}
	return nil
}

// kill ends a machine. Its task goes back to the queue once the farm notices.
func (w *world) kill(m *machine, notice time.Duration) {
	if m.alive() {
		w.crash(m, notice)
		m.State, m.ended = balancer.StateTerminated, w.now
	}
}

// crash ends the worker process of a machine.
func (w *world) crash(m *machine, notice time.Duration) {
	if k := w.workerOn(m); k != nil && !k.crashed {
		k.crashed, k.noticed = true, w.now.Add(notice)
	}
}

// pass lets time go by: machines boot, and tasks end and start.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	for _, m := range w.machines {
		if m.runs() && !m.joined && !m.boots.IsZero() && !w.now.Before(m.boots) {
			w.join(m)
		}
	}
	for _, k := range w.workers {
		dead := k.dead()
		switch {
		case dead && !w.now.Before(k.noticed):
			w.drop(k)
			k.State = balancer.WorkerOffline
		case !dead && k.task != nil && !w.now.Before(k.done):
			j := k.task
			if j.Running--; j.broken || k.sick {
				j.Queued, j.Errors = j.Queued+1, j.Errors+1
			} else {
				j.Completed++
				j.took, j.tookOn = append(j.took, j.each.Seconds()), append(j.tookOn, k.Name)
			}
			k.task, k.State, k.Job = nil, balancer.WorkerIdle, ""
		}
	}
	w.jobs = slices.DeleteFunc(w.jobs, func(j *job) bool { return j.Queued+j.Running+j.Waiting == 0 })
	w.dispatch()
}

func (w *world) drop(k *worker) {
	if k.task != nil {
		k.task.Running, k.task.Queued = k.task.Running-1, k.task.Queued+1
		k.task, k.Job = nil, ""
	}
}

func (w *world) join(m *machine) {
	m.joined = true
	k := &worker{on: m, arrived: w.now, Worker: balancer.Worker{Name: m.Hostname, Hostname: m.Hostname, Addresses: m.Addresses, Groups: []string{m.group}, State: balancer.WorkerIdle}}
	if m.misnamed {
		k.Name, k.Hostname, k.Addresses = "nat-"+m.ID, "nat-"+m.ID, nil
	} else if m.namesID {
		k.InstanceID = m.ID
	}
	if w.enrols {
		k.Groups, k.Pools = []string{"none"}, []string{}
	}
	if at := slices.IndexFunc(w.workers, func(old *worker) bool { return old.Name == k.Name }); at >= 0 {
		w.drop(w.workers[at])
		w.workers[at] = k
	} else {
		w.workers = append(w.workers, k)
	}
}

func (w *world) dispatch() {
	for _, k := range w.workers {
		if k.State != balancer.WorkerIdle || k.Draining || k.lazy || w.now.Before(k.cutOff) || k.dead() {
			continue
		}
		var best *job
		for _, j := range w.jobs {
			if j.Queued > 0 && k.canRun(j) && (best == nil || j.Priority > best.Priority) {
				best = j
			}
		}
		if best != nil {
			best.Queued, best.Running = best.Queued-1, best.Running+1
			k.task, k.done, k.State, k.Job = best, w.now.Add(best.each), balancer.WorkerBusy, best.ID
			if k.began = w.now; k.sick {
				k.done = w.now
			}
		}
	}
}

// process is one life of a balancer.
type process struct {
	*world
	engine *engine.Engine
	lease  balancer.Lease
	dead   bool
	// snapshots counts those that have reached it.
	snapshots int
	// read is the time of its latest snapshot, or of the one on which the running call was decided.
	read time.Time
	// later holds the calls that a service has started and that have yet to run.
	later  []func()
	defers func() bool
	nested int // a listing waits for the calls that it starts itself
}

func (w *world) frozenRules() *balancer.Rules {
	rules := w.rules
	rules.Groups, rules.Regions, rules.Limits = maps.Clone(rules.Groups), maps.Clone(rules.Regions), maps.Clone(rules.Limits)
	return &rules
}

var story = flag.Bool("story", false, "print what the balancer logs, and the world's faults")

func (w *world) logger() zerolog.Logger {
	if !*story {
		return zerolog.Nop()
	}
	return zerolog.New(os.Stdout).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) { e.Str("at", w.now.Format(time.TimeOnly)) }))
}

// start begins a process, or returns nil if its store fails it.
func (w *world) start(asService bool) *process {
	w.store.Expire()
	p := &process{world: w}
	var err error
	if p.lease, err = w.store.Lead(context.Background()); err != nil {
		w.t.Fatal(err)
	}
	opt := engine.Options{
		Rules: w.frozenRules(), Farm: p.farm(), Store: storePort{p, w.store}, Lease: storePort{p, w.store}, Log: w.logger(),
		Clouds: engine.NewClouds(func(state.Site) balancer.Provider { return &cloudPort{process: p} }),
		Now:    func() time.Time { return w.now.Add(w.skew) },
		Random: func() string { w.serial++; return fmt.Sprint(w.serial) },
		Go: func(do func()) {
			if p.defers != nil && p.nested == 0 && p.defers() {
				read := p.read
				p.later = append(p.later, func() {
					read, p.read = p.read, read
					do()
					p.read = read
				})
				return
			}
			p.nested++
			do()
			p.nested--
		},
	}
	if w.pools != nil {
		opt.Plan = func(v *fleet.View, money *ledger.Balances) plan.Plan {
			p := plan.Make(v, money)
			for n := range p.Pools {
				p.Pools[n] = w.pools()
			}
			return p
		}
	}
	if asService {
		opt.Wake = func() {}
	}
	if p.engine, err = engine.New(context.Background(), opt); err != nil {
		return nil
	}
	return p
}

// cycle runs one cycle, without letting time pass.
func (w *world) cycle() *engine.Report {
	p := w.service
	if p == nil {
		if p = w.start(false); p == nil {
			return nil
		}
	}
	report, _ := p.engine.Cycle(context.Background())
	w.noteReport(report)
	return report
}

// run runs cycles for so long, and returns the last report.
func (w *world) run(d time.Duration) (report *engine.Report) {
	for ; d > 0; d -= tick {
		report = w.cycle()
		w.pass(tick)
	}
	return report
}

func (w *world) obey(c order.Command) error {
	c.By = "wrangler"
	_, err := w.start(false).engine.Obey(c)
	return err
}

func (w *world) must(c order.Command) {
	w.t.Helper()
	if err := w.obey(c); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) stored() *state.State {
	s, damaged, err := engine.Load(context.Background(), w.store, &w.rules)
	if err != nil || len(damaged) > 0 {
		w.t.Fatal(err, damaged)
	}
	return s
}

// nextCreate makes the next launch go wrong.
func (w *world) nextCreate(next fault) {
	w.fault = func(_ *process, op string) (f fault) {
		if op == "create" {
			f, next = next, fine
		}
		return f
	}
}

func (w *world) always(op string, f fault) {
	w.fault = func(_ *process, now string) fault {
		if now == op {
			return f
		}
		return fine
	}
}
