package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/order"
	"github.com/render-balancer/balancer/balancer/plan"
	"github.com/render-balancer/balancer/balancer/state"
)

// Options are an engine's parts. Rules, Farm and Clouds are required.
type Options struct {
	Rules  *balancer.Rules
	Farm   balancer.Farm
	Clouds *Clouds
	// Store and its Lease go together. Without them nothing is remembered,
	// which suits only a simulation.
	Store balancer.StoreReader
	Lease balancer.Lease
	Log   zerolog.Logger

	System System
	// Plan replaces plan.Make, for a trial that wants one machine whatever the demand.
	Plan Planner

	// Wake makes it the engine of a service: cycles do not wait for slow clouds,
	// and Wake is called when another cycle is worth running early. Without it
	// each cycle waits for all its calls.
	Wake func()
	// Discarded, if it is not nil, is called when the last decision has been let go.
	Discarded func()

	// A simulation replaces these. With a Go that just calls its argument, all
	// I/O happens in one goroutine and a fixed order.
	Now    func() time.Time
	Random func() string
	Go     func(func())
	// Unmetered keeps no ledger, unless the rules have a budget that needs one.
	Unmetered bool
}

// Engine runs cycles for as long as its lease lasts. It is safe for concurrent
// use; cycles never overlap.
type Engine struct {
	Options
	observer *observer
	// life outlasts a cycle, since calls do.
	life  context.Context
	stop  context.CancelFunc
	calls sync.WaitGroup

	cycling sync.Mutex // held for a whole cycle; Rules and Farm change only under both locks

	answering sync.Mutex
	answers   []answer

	mu          sync.Mutex // guards all below, and orders the writes to the store
	calendar    *ledger.Calendar
	state       *state.State
	storedOwner string
	damaged     []balancer.Problem
	inFlight    map[string]bool
	outcomes    []fleet.Notes // for the report of a cycle that waits
	last        *Decision
	log         journal
}

// New loads the state. The caller closes the engine, then the clouds, and then
// releases the lease.
func New(ctx context.Context, opt Options) (*Engine, error) {
	e := &Engine{Options: opt, state: new(state.State), inFlight: map[string]bool{}, log: journal{Logger: opt.Log}}
	if e.Now == nil {
		e.Now = time.Now
	}
	if e.Random == nil {
		e.Random = rand.Text
	}
	if e.Plan == nil {
		e.Plan = plan.LearnAndMake
	}
	if e.Go == nil {
		e.Go = func(do func()) { go do() }
	}
	e.observer = &observer{now: e.Now, spawn: e.Go, acting: true, wake: e.Wake, reader: e.Clouds.Reader, system: e.System}
	if err := e.Reconfigure(opt.Rules, opt.Farm); err != nil {
		return nil, err
	}
	if e.Store != nil {
		var err error
		if e.state, e.damaged, err = Load(ctx, e.Store, e.Rules); err != nil {
			return nil, err
		}
	}
	e.storedOwner = e.state.Meta().Owner
	ensureOwner(e.state, e.Random)
	e.life, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	return e, nil
}

// Reconfigure puts new rules in force from the next cycle on. Timers, brakes and
// drains go on as they were.
func (e *Engine) Reconfigure(rules *balancer.Rules, farm balancer.Farm) error {
	calendar, errs := ledger.NewCalendar(rules)
	if len(errs) > 0 {
		return errs
	}
	calendar.Unmetered = e.Unmetered && !rules.BoundsSpend()
	e.cycling.Lock()
	defer e.cycling.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.Rules, e.Farm, e.calendar = rules, farm, calendar
	e.observer.configure(rules, farm)
	return nil
}

// Cycle observes, decides and acts once. What goes wrong outside is in the
// report. The error is ctx's, or balancer.ErrLeaseLost, after which the engine
// is of no more use.
func (e *Engine) Cycle(ctx context.Context) (*Report, error) {
	e.cycling.Lock()
	defer e.cycling.Unlock()
	obs := e.observe(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	report, first := e.decide(obs)
	if e.act(ctx, report, first) && len(first.drained) > 0 {
		// A second look lets an idle machine end now, not a cycle later.
		if again := e.observer.readFarm(ctx); again.Farm != nil {
			e.act(ctx, report, e.lookAgain(first.drained, again.Farm))
		}
	}
	if e.Wake == nil {
		e.calls.Wait()
	}
	report.addProblems(e.prune(ctx)...)

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, notes := range e.outcomes {
		report.Events = append(report.Events, notes.Events...)
		report.addProblems(notes.Problems()...)
	}
	e.outcomes = nil
	report.addProblems(e.damaged...)
	e.log.problems(report.Problems)
	if !e.leads() {
		return nil, balancer.ErrLeaseLost
	}
	return report, nil
}

func (e *Engine) observe(ctx context.Context) fleet.Observation {
	e.mu.Lock()
	sites, owner, calling := sitesOf(e.state, e.observer.current()), e.state.Meta().Owner, len(e.inFlight) > 0
	e.mu.Unlock()
	if needed := make(map[string]bool, len(sites)); !calling {
		for _, site := range sites {
			needed[site.key] = true
		}
		e.Clouds.retain(func(key string) bool { return needed[key] })
	}
	listings := e.life
	if e.Wake == nil {
		listings = ctx
	}
	return e.observer.observe(ctx, listings, sites, owner)
}

// Survey does the house keeping, and starts and ends nothing. It finds the
// lookalikes that can be adopted.
func (e *Engine) Survey(ctx context.Context) (*fleet.View, error) {
	e.cycling.Lock()
	defer e.cycling.Unlock()
	obs := e.observe(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.observer.complete(&obs)
	obs.InFlight = maps.Clone(e.inFlight)
	v := fleet.Reconcile(e.state, obs)
	e.record(v.Events...)
	return v, e.save()
}

// Obey stores a person's command and its audit entry. An error that is no
// order.ErrRefused means that the command stands, but is not stored yet.
func (e *Engine) Obey(c order.Command) (state.Event, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	event, err := order.Obey(e.state, e.observer.current(), state.At(e.Now()), c)
	if err != nil {
		return event, err
	}
	return event, e.audit(event)
}

// Audit stores the entry of a command that changes no state, such as a reload.
func (e *Engine) Audit(event state.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.audit(event)
}

func (e *Engine) audit(event state.Event) error {
	e.tell(event)
	if err := e.save(); err != nil {
		return fmt.Errorf("the command is not stored yet, and is lost if the balancer stops: %w", err)
	}
	return nil
}

// StoredOwner returns the owner id, or "" if the store may not hold it yet.
func (e *Engine) StoredOwner() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.storedOwner
}

// Append adds an entry to a kind of history. It is stored with the next write.
func (e *Engine) Append(kind string, at time.Time, value any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.state.Append(kind, at, value)
}

// Inspect lets look read the state and the latest decision, which is nil before
// the first. Nothing is decided meanwhile, and look must change nothing and
// keep no pointer.
func (e *Engine) Inspect(look func(*state.State, *ledger.Calendar, *Decision)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	look(e.state, e.calendar, e.last)
}

// Close waits for launches and terminates in flight, so that their outcome is
// stored, until ctx ends. What is cut off then is unknown to the next engine,
// which is safe.
func (e *Engine) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, e.stop)()
	e.calls.Wait()
	e.stop()
	e.observer.listings.Wait()
}
