// Package sim plays a workload in virtual time through the engine that the
// service runs, against a model farm and a model cloud. The same scenario gives
// the same result.
package sim

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/rs/zerolog"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/internal/sim/model"
	"github.com/render-balancer/balancer/internal/sim/workload"
)

const day = 24 * time.Hour

// Scenario is settings to try in a world.
type Scenario struct {
	World
	Name     string
	Rules    balancer.Rules
	Schedule cron.Schedule // nil is every Rules.Interval
	// Yardstick says when jobs are due, what delay is measured against, and what
	// it is worth, so that scenarios can be compared. Nil is Rules.
	Yardstick *balancer.Rules
	Reasons   bool // keep Result.Reasons

	// Ledger hears of each instance and task as it ends, and Progress of each
	// cycle with the share of the tasks that are done. Either may be nil.
	Ledger   func(Entry)
	Progress func(done float64)
}

// Check finds what would keep a scenario from being played. A mistake in the
// configuration is a balancer.SettingError.
func (s *Scenario) Check() error { return s.check(s.catalog(&s.Rules)) }

// catalog is what the simulation makes of some rules.
func (w *World) catalog(rules *balancer.Rules) *catalog.Catalog {
	return catalog.New(offline(*rules, w.Workload.Epoch.Location()), nil)
}

// simulation is one scenario under way.
type simulation struct {
	*Scenario
	farm   *timeline
	cloud  *cloud
	books  *books
	engine *engine.Engine
	floor  int // how many instances the last cycle would keep even without work
}

// Run plays a scenario until its jobs are done and its machines are given back,
// or until it is plain that the other jobs will never finish.
func Run(ctx context.Context, scenario Scenario) (*Result, error) {
	if err := scenario.Check(); err != nil {
		return nil, err
	}
	cat, s := scenario.catalog(&scenario.Rules), &simulation{Scenario: &scenario}
	var err error
	if s.farm, err = scenario.newFarm(cat); err != nil {
		return nil, err
	}
	s.books = newBooks(s.Scenario, s.farm.Farm)
	s.cloud = newCloud(&scenario.World, cat, s.farm, s.books)
	clouds, nonces := engine.NewClouds(func(site state.Site) balancer.Provider { return region{s.cloud, site.Region} }), 0
	defer clouds.Close()
	s.engine, err = engine.New(ctx, engine.Options{
		Rules: cat.Rules, Farm: farm{s.farm.Farm}, Clouds: clouds, Log: zerolog.Nop(), Now: s.now, Unmetered: true,
		Random: func() string { nonces++; return strconv.Itoa(nonces) },
		Go:     func(do func()) { do() },
	})
	if err != nil {
		return nil, err
	}
	defer s.engine.Close(ctx)
	last, err := s.play(ctx, cat)
	if err != nil {
		return nil, err
	}
	s.cloud.endAll()
	return s.books.close(last)
}

func (s *simulation) now() time.Time { return s.farm.Time(s.farm.Now) }

func (s *simulation) play(ctx context.Context, cat *catalog.Catalog) (*engine.Report, error) {
	// The balancer may rightly leave a job alone until it is nearly due.
	lastDue, lastSubmit := s.farm.Now, s.farm.Now
	for i, terms := range s.readTerms(cat, s.farm.Farm) {
		lastDue, lastSubmit = max(lastDue, terms.due), max(lastSubmit, s.Workload.Jobs[i].Submit)
	}
	studio, patience := len(s.farm.Workers), patience(cat.Rules).Seconds()
	s.books.studioWorkers = studio
	for at, moved := s.farm.Now, s.farm.Now; ; {
		s.farm.advance(at)
		report, err := s.engine.Cycle(ctx)
		if err != nil {
			return nil, err
		}
		s.books.note(report)
		s.engine.Inspect(s.inspect)
		if s.farm.Moved() > moved {
			moved = at // not earlier, since the cycles may be days apart
		}
		finished := s.farm.Unfinished() == 0
		if finished && (s.cloud.size <= s.floor || at-moved > day.Seconds()) || at-max(moved, lastDue) > patience || at-lastSubmit > workload.MaxSpanSeconds {
			return report, nil
		}
		at = s.next(at, at-moved, s.cloud.size == 0 && s.floor == 0 && len(s.farm.Workers) == studio)
	}
}

func (s *simulation) inspect(_ *state.State, _ *ledger.Calendar, d *engine.Decision) {
	s.floor = 0
	for _, floor := range d.View.Caps.Min {
		s.floor += int(floor.Limit)
	}
	if d.View.Farm != nil {
		s.books.noteForecasts(d.View.Farm.Jobs, d.Plan.Jobs)
	}
}

// next is the time of the next cycle that is worth playing. While nothing is
// rented, cycles are left out until the next job comes; and once the farm has
// stood still for a day, all but one in each quarter of an hour, which is when
// budgets begin anew in any time zone.
func (s *simulation) next(at, stoodStill float64, nothingRented bool) float64 {
	const quarter = 15 * 60
	from := at
	if quiet := s.farm.Quiet(); nothingRented && stoodStill > day.Seconds() {
		from = (math.Floor(at/quarter) + 1) * quarter
	} else if nothingRented && len(s.Rules.Windows) == 0 && !math.IsInf(quiet, 1) {
		from = quiet
	}
	for {
		if s.Schedule == nil {
			at += s.Rules.Interval.Seconds()
		} else {
			at = float64(s.Schedule.Next(s.farm.Time(at)).Unix() - s.farm.Epoch.Unix())
		}
		if at >= from {
			return at
		}
	}
}

// patience is how long a farm may stand still and yet go on: until the budgets,
// the windows and the studio's hours have all come round again.
func patience(rules *balancer.Rules) time.Duration {
	const clockChange = time.Hour
	switch {
	case rules.BudgetPerMonth != nil || len(rules.Projects) > 0:
		return 31*day + clockChange
	case len(rules.Windows)+len(rules.Studio) > 0:
		return 7*day + clockChange
	}
	return day + clockChange
}

// offline returns rules that run no command and need no secret. An offer's
// settings become its number in its region, by which the cloud knows it.
func offline(rules balancer.Rules, zone *time.Location) *balancer.Rules {
	if rules.TimeZone == "" {
		rules.TimeZone = zone.String()
	}
	rules.Regions = maps.Clone(rules.Regions)
	for name, r := range rules.Regions {
		r.Settings, r.Health, r.AssetCrawler, r.Offers = nil, nil, "", slices.Clone(r.Offers)
		for i := range r.Offers {
			r.Offers[i].Settings = json.RawMessage(strconv.Itoa(i))
		}
		rules.Regions[name] = r
	}
	return &rules
}

// farm is the model as a balancer.Farm.
type farm struct{ model *model.Farm }

func (farm) DrainMode() balancer.DrainMode { return balancer.DrainAny }

func (f farm) Snapshot(context.Context) (balancer.Snapshot, error) { return f.model.Snapshot(), nil }

func (f farm) Drain(_ context.Context, workers []string) (balancer.Failed, error) {
	f.model.Drain(true, workers...)
	return nil, nil
}

func (f farm) Resume(_ context.Context, workers []string) (balancer.Failed, error) {
	f.model.Drain(false, workers...)
	return nil, nil
}

func (f farm) Remove(_ context.Context, workers []string) (balancer.Failed, error) {
	f.model.Remove(workers...)
	return nil, nil
}
