// Package service runs cycles on a schedule for as long as it leads its store,
// and stands by while another balancer does.
package service

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/internal/api"
	"github.com/render-balancer/balancer/internal/config"
	"github.com/render-balancer/balancer/internal/system"
	"github.com/render-balancer/balancer/store"
)

// Setup is a configuration that has passed every check, with its farm.
type Setup struct {
	Config *config.Config
	Farm   balancer.Farm
}

// Options are a service's parts.
type Options struct {
	Setup  Setup
	Store  balancer.Store
	Clouds *engine.Clouds
	Log    zerolog.Logger
	// Load reads the configuration again.
	Load func(context.Context) (Setup, error)
	// Discarded is called when a decision or a snapshot has been let go. It may be nil.
	Discarded func()
}

// Cycle is a cycle that has ended.
type Cycle struct {
	*engine.Report
	Ended time.Time
	Took  time.Duration
	// Farm is the snapshot that it decided on, or nil if there was none.
	Farm *balancer.Snapshot

	status *api.Status
}

// Service is safe for concurrent use.
type Service struct {
	opt      Options
	wake     chan struct{}
	watchers []func(*Cycle)

	setup  atomic.Pointer[Setup]
	engine atomic.Pointer[engine.Engine]
	latest atomic.Pointer[Cycle]
	orders atomic.Pointer[[]api.Order]
	// standby is why it does not lead, and refusal why the last reload failed.
	standby, refusal atomic.Pointer[error]
	// led is when it last took the lease.
	led       atomic.Pointer[time.Time]
	reloading sync.Mutex
	// looking lets one reader at a time queue for the engine, so that no number
	// of open pages can crowd out a cycle.
	looking *semaphore.Weighted
	// pointed is the time of the charts' latest point. Only cycles use it.
	pointed time.Time

	// owner is the id that the store was first seen with. Only Run uses it.
	owner string
	// lastLed is the status after the latest cycle, under any lease.
	lastLed atomic.Pointer[api.Status]
	keys    keyCache
}

var (
	errStarting = errors.New("it is starting")
	errLeaving  = errors.New("it is giving up the lease")
)

// leadEvery is how often a standby asks for the lease.
const leadEvery = 250 * time.Millisecond

// New returns a service that does nothing until it is run.
func New(opt Options) *Service {
	s := &Service{opt: opt, wake: make(chan struct{}, 1), looking: semaphore.NewWeighted(1)}
	s.setup.Store(&opt.Setup)
	s.standby.Store(&errStarting)
	return s
}

// Watch has see called after each cycle, which it must not hold up. It must be
// called before Run.
func (s *Service) Watch(see func(*Cycle)) { s.watchers = append(s.watchers, see) }

// Config is the configuration in force.
func (s *Service) Config() *config.Config { return s.setup.Load().Config }

// Store is for reading history.
func (s *Service) Store() balancer.StoreReader { return s.opt.Store }

// Latest is the last cycle that ended under the present lease, or nil.
func (s *Service) Latest() *Cycle { return s.latest.Load() }

// Engine returns the engine while the service leads, and else the cause.
func (s *Service) Engine() (*engine.Engine, error) {
	if e := s.engine.Load(); e != nil {
		return e, nil
	}
	return nil, api.Fail(api.ErrUnavailable, "this balancer is standing by: %v", *s.standby.Load())
}

// Wake asks for a cycle now. Calls that come while one is waiting merge into it.
func (s *Service) Wake() { s.ask() }

// ask reports whether no cycle was asked for yet.
func (s *Service) ask() bool {
	select {
	case s.wake <- struct{}{}:
		return true
	default:
		return false
	}
}

// Run works until ctx ends, and then stops cleanly. It fails only on a store
// that can never be used.
func (s *Service) Run(ctx context.Context) error {
	said := ""
	for ctx.Err() == nil {
		err := s.lead(ctx)
		// A store that has worked may yet be restored, and a service that exits can tell nobody.
		if errors.Is(err, store.ErrRefused) && s.owner == "" {
			return err
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		s.standby.Store(&err)
		if err.Error() != said {
			said = err.Error()
			s.opt.Log.Warn().Str("why", said).Msg("standing by")
		}
		select {
		case <-ctx.Done():
		case <-time.After(leadEvery):
		}
	}
	return nil
}

// lead takes the lease and runs cycles until it is lost or ctx ends.
func (s *Service) lead(ctx context.Context) error {
	const storeTime = 10 * time.Second
	// Taking the lease would make a lost store anew, in the way of its restoring.
	if s.owner == "" || !errors.Is(*s.standby.Load(), balancer.ErrBusy) {
		if err := s.checkStore(ctx); err != nil {
			return err
		}
	}
	asking, cancel := context.WithTimeout(ctx, storeTime)
	lease, err := s.opt.Store.Lead(asking)
	cancel()
	if err != nil {
		return err
	}
	defer func() {
		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTime)
		defer cancel()
		if err := lease.Release(releasing); err != nil {
			s.opt.Log.Warn().Err(err).Msg("the lease was not released, and runs out by itself")
		}
	}()
	if err := s.checkStore(ctx); err != nil {
		return err
	}
	eng, err := s.start(ctx, lease)
	if err != nil {
		return err
	}
	defer func() {
		s.standby.Store(&errLeaving)
		s.engine.Store(nil)
		s.latest.Store(nil)
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Config().Timeouts.Call.Std())
		defer cancel()
		eng.Close(closing)
		s.owner = cmp.Or(s.owner, eng.StoredOwner())
	}()
	s.opt.Log.Info().Str("name", s.Config().Name).Str("cycle", s.Config().Cycle).Msg("leading")
	return s.cycles(ctx, eng, lease)
}

func (s *Service) start(ctx context.Context, lease balancer.Lease) (*engine.Engine, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	setup := s.setup.Load()
	eng, err := engine.New(ctx, engine.Options{
		Rules: &setup.Config.Rules, Farm: setup.Farm, Clouds: s.opt.Clouds, Store: s.opt.Store, Lease: lease, Log: s.opt.Log, Wake: s.Wake,
		Discarded: s.opt.Discarded,
		System:    system.Local,
	})
	if err == nil {
		s.led.Store(new(time.Now()))
		s.noteOrders(eng)
		s.engine.Store(eng)
	}
	return eng, err
}

func (s *Service) cycles(ctx context.Context, eng *engine.Engine, lease balancer.Lease) error {
	// A submit hook that fires for each of a thousand jobs must not keep the
	// farm and the clouds busy answering.
	wakes := rate.NewLimiter(1, 10)
	for {
		began := time.Now()
		report, err := eng.Cycle(ctx)
		if err != nil {
			return err
		}
		c := &Cycle{Report: report, Ended: time.Now(), Took: time.Since(began)}
		s.summarize(eng, c)
		s.latest.Store(c)
		s.lastLed.Store(c.status)
		s.opt.Log.Debug().Dur("took", c.Took).Int("actions", len(report.Actions)).Int("problems", len(report.Problems)).Msg("cycle")
		for _, see := range s.watchers {
			see(c)
		}
		if s.opt.Discarded != nil {
			s.opt.Discarded()
		}
		// Cycles that fell due meanwhile are skipped, not queued.
		select {
		case <-ctx.Done():
			return nil
		case <-lease.Lost():
			return balancer.ErrLeaseLost
		case <-time.After(time.Until(s.Config().Schedule.Next(c.Ended))):
		case <-s.wake:
			if err := wakes.Wait(ctx); err != nil {
				return err
			}
		}
		select {
		case <-s.wake: // this cycle serves it
		default:
		}
	}
}

// Reload reads the configuration again. A file with any mistake is refused
// whole, and the old one stays in force.
func (s *Service) Reload(ctx context.Context, by string) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	eng := s.engine.Load()
	setup, err := s.opt.Load(ctx)
	if err == nil {
		err = needsRestart(s.Config(), setup.Config)
	}
	if err == nil && eng != nil {
		err = eng.Reconfigure(&setup.Config.Rules, setup.Farm)
	}
	if err != nil {
		s.opt.Log.Error().Err(err).Msg("the configuration was refused, and the old one stays in force")
		s.refusal.Store(&err)
		return err
	}
	s.refusal.Store(nil)
	s.setup.Store(&setup)
	s.Wake()
	if eng == nil {
		s.opt.Log.Info().Str("by", by).Msg("reload")
	} else if err := eng.Audit(state.Event{Time: time.Now().UTC(), Kind: "reload", By: by}); err != nil {
		s.opt.Log.Warn().Err(err).Msg("the reload is in force, but not in the audit log yet")
	}
	return nil
}

func needsRestart(old, next *config.Config) error {
	for key, changed := range map[string]bool{
		"store": old.Store != next.Store, "listen": old.Listen != next.Listen, "tls": old.TLS != next.TLS,
		"token_file": old.TokenFile != next.TokenFile, "plugin_dir": old.PluginDir != next.PluginDir,
	} {
		if changed {
			return next.ErrorAt(key, "cannot change in a reload; put it back, or restart the balancer")
		}
	}
	return nil
}
