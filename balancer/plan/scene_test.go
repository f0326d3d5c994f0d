package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/plan"
	"github.com/render-balancer/balancer/balancer/state"
)

// scene is a farm and a fleet that stand still while they are planned for.
type scene struct {
	testing.TB
	rules    balancer.Rules
	state    *state.State
	now      time.Time
	farm     balancer.Snapshot
	listed   map[string][]balancer.Instance // by site
	market   *catalog.Catalog
	problems []balancer.Problem
	enrols   bool
	drains   balancer.DrainMode
	view     *fleet.View
}

// newScene has the group light, with these offers or else one at $1.50 that boots in 4 minutes.
func newScene(t testing.TB, offers ...balancer.Offer) *scene {
	if len(offers) == 0 {
		offers = []balancer.Offer{offer("cpu", 1.5)}
	}
	s := &scene{TB: t, rules: balancer.DefaultRules(), state: new(state.State), listed: map[string][]balancer.Instance{}}
	s.now = time.Date(2027, 3, 1, 20, 0, 0, 0, time.UTC)
	s.rules.Name, s.rules.TimeZone = "test", "UTC"
	s.rules.Groups = map[string]balancer.Group{"light": {Max: new(1000)}}
	s.rules.Regions = map[string]balancer.Region{"cloud": {Provider: "fake", Offers: offers}}
	return s
}

func offer(hardware string, price float64) balancer.Offer {
	return balancer.Offer{Group: "light", Hardware: hardware, Image: "render", CostPerHour: &price, Boot: balancer.Duration(4 * time.Minute)}
}

func (s *scene) edit(change func(*balancer.Group)) {
	g := s.rules.Groups["light"]
	change(&g)
	s.rules.Groups["light"] = g
}

// job is a job of light with a well-known task time.
func job(id string, queued int, seconds float64) balancer.Job {
	return balancer.Job{ID: id, Group: "light", Priority: 50, Queued: queued, Completed: 20, Finished: times(20, seconds)}
}

func times(n int, seconds float64) []float64 { return slices.Repeat([]float64{seconds}, n) }

// rent adds machines of the first offer that were launched some time ago. A
// worker state of "" leaves them booting.
func (s *scene) rent(n int, age time.Duration, worker balancer.WorkerState, job string) {
	s.market = catalog.New(&s.rules, nil)
	s.rentOf(s.market.Offers[0], n, age, worker, job)
}

func (s *scene) rentOf(o *catalog.Offer, n int, age time.Duration, worker balancer.WorkerState, job string) {
	s.state.Sites.Put(o.Region.SiteKey, o.Region.Site)
	for range n {
		i := state.Instance{ID: fmt.Sprint("i-", s.state.Instances.Len()), Origin: o.Origin(), Phase: state.Active}
		i.Launched = state.At(s.now.Add(-age))
		i.Recorded, i.Listed = i.Launched, i.Launched
		if worker != "" {
			i.Joined = i.Launched.Add(o.Boot.Std())
			s.join(i.ID, o.Group.Name, worker, job)
		}
		s.state.Instances.Put(i.Key(), i)
		s.listed[i.Site] = append(s.listed[i.Site], balancer.Instance{ID: i.ID, State: balancer.StateRunning})
	}
}

func (s *scene) join(id, group string, worker balancer.WorkerState, job string) {
	s.farm.Workers = append(s.farm.Workers, balancer.Worker{Name: id, InstanceID: id, Groups: []string{group}, State: worker, Job: job})
}

// own adds machines of the studio's.
func (s *scene) own(n int, worker balancer.WorkerState, job string, groups ...string) {
	for range n {
		s.farm.Workers = append(s.farm.Workers, balancer.Worker{Name: fmt.Sprint("own-", len(s.farm.Workers)), Groups: groups, State: worker, Job: job})
	}
}

func (s *scene) look() *fleet.View {
	s.market, s.farm.Time = catalog.New(&s.rules, nil), s.now
	obs := fleet.Observation{Now: state.At(s.now), Catalog: s.market, Farm: &s.farm, Enrols: s.enrols, DrainMode: s.drains, Sites: map[string]*fleet.RegionListing{}}
	for _, r := range s.market.Regions {
		obs.Sites[r.SiteKey] = &fleet.RegionListing{Began: obs.Now, Listing: balancer.Listing{Instances: s.listed[r.SiteKey]}}
	}
	s.view = fleet.Reconcile(s.state, obs)
	return s.view
}

// result is a plan, with what tests ask of it.
type result struct {
	plan.Plan
	launched, released int
}

// plan plans for these jobs.
func (s *scene) plan(jobs ...balancer.Job) result {
	s.farm.Jobs = jobs
	v := s.look()
	calendar, _ := ledger.NewCalendar(&s.rules)
	_, money := calendar.Apply(v)
	v.Command()
	r := result{Plan: plan.LearnAndMake(v, money)}
	s.problems = r.Problems
	if text := s.problem("planner_failed"); text != "" {
		s.Fatal(text)
	}
	for _, n := range r.Launch {
		r.launched += n
	}
	for _, why := range r.Release {
		if why.Text != "" {
			r.released++
		}
	}
	return r
}

// restart goes on with only what a store would hold.
func (s *scene) restart() {
	records, err := s.state.Changes()
	if err == nil {
		s.state, _, err = state.Load(records)
	}
	if err != nil {
		s.Fatal(err)
	}
}

func (r result) reason(code string) string {
	for _, g := range r.Groups {
		for _, why := range g.Reasons {
			if string(why.Code) == code {
				return why.Text
			}
		}
	}
	return ""
}

func (s *scene) problem(code string) string {
	for _, p := range s.problems {
		if string(p.Code) == code {
			return p.Text
		}
	}
	return ""
}

func between(t *testing.T, what string, got, low, high int) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: %d, want %d to %d", what, got, low, high)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
