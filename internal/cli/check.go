package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/render-balancer/balancer/internal/initconfig"
	"github.com/render-balancer/balancer/internal/secret"

	"github.com/spf13/cobra"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/internal/config"
	"github.com/render-balancer/balancer/internal/system"
	"github.com/render-balancer/balancer/internal/web"
)

func init() { register(checkCommand) }

// finding is a check of one part.
type finding struct {
	Part string `json:"part"`
	balancer.Check
}

func checkCommand(a *app) *cobra.Command {
	var live bool
	cmd := &cobra.Command{
		Use: "check", Short: "Validate the configuration", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := initconfig.Unfilled(a.configPath); err != nil {
				return err
			}
			p, err := a.open(cmd.Context(), 15*startCheck)
			if err != nil {
				return err
			}
			defer p.close()
			if p.Config.Listen != config.ListenOff {
				if err := web.CheckTLS(p.Config); err != nil {
					return err
				}
			}
			m := catalog.New(&p.Config.Rules, nil)
			findings := []finding{{"configuration", result(a.configPath, nil, "%s, %s, %s",
				explain.Count(len(m.Groups), "group"), explain.Count(len(m.Regions), "region"), explain.Count(len(m.Offers), "offer"))}}
			findings = append(findings, finding{"farm", drainCheck(p.Farm.DrainMode())})
			if live {
				a.log.Info().Msg("trying the store, the farm and each region")
				findings = append(findings, p.checkLive(cmd.Context(), m)...)
			}
			return a.printFindings(findings)
		},
	}
	cmd.Flags().BoolVar(&live, "live", false, "also try the store, the farm and every region; nothing is changed")
	return cmd
}

func result(name string, err error, format string, args ...any) balancer.Check {
	if err != nil {
		return balancer.Check{Name: name, Detail: err.Error()}
	}
	return balancer.Check{Name: name, OK: true, Detail: fmt.Sprintf(format, args...)}
}

func drainCheck(mode balancer.DrainMode) balancer.Check {
	return result("drain", nil, "%s", map[balancer.DrainMode]string{
		balancer.DrainAny:  "busy workers are asked to take no further task; --live tests that where the farm can",
		balancer.DrainNone: "this farm cannot drain: an instance ends after two newer snapshots show it idle",
	}[mode])
}

// checkLive tries all parts side by side.
func (p *parts) checkLive(ctx context.Context, m *catalog.Catalog) []finding {
	ctx, cancel := context.WithTimeout(ctx, 3*p.Config.Timeouts.Call.Std())
	defer cancel()
	found := make([][]finding, 2+len(m.Regions))
	var side sync.WaitGroup
	try := func(n int, part string, check func() []balancer.Check) {
		side.Go(func() {
			for _, c := range check() {
				// Offers of several groups share their hardware, and so some checks.
				if f := (finding{part, c}); !slices.Contains(found[n], f) {
					found[n] = append(found[n], f)
				}
			}
		})
	}
	try(0, "farm", func() []balancer.Check { return p.checkFarm(ctx, m) })
	try(1, "store", func() []balancer.Check { return p.checkStore(ctx) })
	for n, r := range m.Regions {
		try(2+n, "region "+r.Name, func() []balancer.Check { return p.checkCloud(ctx, r) })
	}
	side.Wait()
	return slices.Concat(found...)
}

func (p *parts) checkStore(ctx context.Context) []balancer.Check {
	s, damaged, err := engine.Load(ctx, p.store, &p.Config.Rules)
	if err != nil {
		return []balancer.Check{result("read", err, "")}
	}
	checks := []balancer.Check{result("read", nil, "%s on record", explain.Count(s.Instances.Len(), "instance"))}
	for _, problem := range damaged {
		checks = append(checks, balancer.Check{Name: "record", Detail: problem.Text})
	}
	return checks
}

func (p *parts) checkFarm(ctx context.Context, m *catalog.Catalog) []balancer.Check {
	reading, cancel := context.WithTimeout(ctx, p.Config.Timeouts.Call.Std())
	defer cancel()
	s, err := p.Farm.Snapshot(reading)
	if age := time.Since(s.Time); err == nil && !s.Time.IsZero() && age.Abs() > p.Config.Timeouts.Listing.Std() {
		err = fmt.Errorf("it is dated %s, which is stale; check what writes it, and both clocks", s.Time.Format(time.RFC3339))
	}
	checks := []balancer.Check{result("snapshot", err, "%s, %s, %s", explain.Count(len(s.Jobs), "job"), explain.Count(len(s.Workers), "worker"), explain.Count(len(s.Limits), "limit"))}
	for _, problem := range s.Problems {
		checks = append(checks, balancer.Check{Name: string(problem.Code), Detail: problem.Text})
	}
	var others []string
	for _, j := range s.Jobs {
		if name := cmp.Or(j.Group, `""`); m.Group(j.Group) == nil && len(others) < 100 && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		checks = append(checks, result("groups", nil, "jobs of these groups rent nothing, as they are not configured: %s", explain.Abbreviate(others)))
	}
	if checker, ok := p.Farm.(balancer.Checker); ok {
		checks = append(checks, checker.Check(ctx)...)
	}
	return checks
}

func (p *parts) checkCloud(ctx context.Context, r *catalog.Region) []balancer.Check {
	rules, provider := &p.Config.Rules, p.clouds.Reader(r.Site)
	if err := p.unchecked[r.Name]; err != nil {
		return []balancer.Check{result("plugin", err, "")}
	}
	can, err := system.Local.Configure(ctx, provider, r.Site, rules.Dir)
	checks := []balancer.Check{result("plugin", err, "%s; tokens: %t, tags: %t", r.Provider, can.Tokens, can.Tags)}
	shapes, shapesErr := system.Local.Shapes(r, rules.Dir)
	if err != nil || shapesErr != nil {
		return append(checks, result("offers", cmp.Or(shapesErr, err), ""))
	}
	listing, err := provider.GetActiveInstances(ctx, balancer.ListRequest{Name: rules.Name})
	if err == nil && len(listing.Unreadable) > 0 {
		err = fmt.Errorf("some records cannot be read: %s", explain.Abbreviate(listing.Unreadable))
	}
	checks = append(checks, result("listing", err, "%s", explain.Count(len(listing.Instances), "instance")))
	for _, warning := range listing.Warnings {
		checks = append(checks, result("listing", nil, "%s", warning))
	}
	hardware, hardwareErr := describeOffers(ctx, provider, r, rules.Dir)
	for n, o := range r.Offers {
		shapes[n].Max = mostAtOnce(o, hardware[n], rules.Windows)
	}
	access, err := provider.VerifyAccess(ctx, shapes)
	if checks = append(checks, access...); err != nil {
		checks = append(checks, result("access", err, ""))
	}
	if len(r.Health) > 0 {
		checks = append(checks, result("health", system.Local.Health(ctx, r.Health, rules), "the command succeeds"))
	}
	return append(checks, p.checkPrices(r, hardware, hardwareErr)...)
}

// mostAtOnce is how many instances of an offer its own, its group's and its
// region's bounds allow, each taken in the window where it is widest. It is 0 for no bound.
func mostAtOnce(o *catalog.Offer, reported balancer.Hardware, windows []balancer.Window) int {
	group, region, budget := bound(o.Group.Max), bound(o.Region.Max), bound(o.Region.BudgetPerHour)
	for _, w := range windows {
		g, r := w.Groups[o.Group.Name], w.Regions[o.Region.Name]
		group = max(group, bound(cmp.Or(g.Max, new(0))))
		region, budget = max(region, bound(cmp.Or(r.Max, new(0)))), max(budget, bound(cmp.Or(r.BudgetPerHour, new(0.0))))
	}
	most := min(bound(o.Max), group, region)
	if price := cmp.Or(o.CostPerHour, reported.CostPerHour); price != nil && *price > 0 {
		most = min(most, budget / *price)
	}
	if most > math.MaxInt32 {
		return 0
	}
	return int(most)
}

func bound[T int | float64](value *T) float64 {
	if value == nil {
		return math.Inf(1)
	}
	return float64(*value)
}

// checkPrices covers the offers that leave their price to the provider.
func (p *parts) checkPrices(r *catalog.Region, hardware []balancer.Hardware, err error) []balancer.Check {
	if err != nil {
		return []balancer.Check{result("hardware", err, "")}
	}
	var checks []balancer.Check
	budgeted := r.BudgetPerHour != nil || p.Config.BudgetPerDay != nil || p.Config.BudgetPerMonth != nil
	for n, o := range r.Offers {
		switch name := "price of " + o.Machine(); {
		case o.Priced:
		case hardware[n].CostPerHour != nil:
			checks = append(checks, result(name, nil, "%s an hour", explain.Dollars(*hardware[n].CostPerHour)))
		default:
			checks = append(checks, balancer.Check{Name: name, OK: !budgeted, Detail: "unknown, so no budget can cover it; give the offer a cost_per_hour"})
		}
	}
	return checks
}

func (a *app) printFindings(findings []finding) error {
	ok := !slices.ContainsFunc(findings, func(f finding) bool { return !f.OK })
	if a.json {
		if err := a.printJSON(map[string]any{"ok": ok, "checks": findings}); err != nil {
			return err
		}
	} else {
		t := newTable(a.out, "RESULT", "PART", "CHECK", "DETAIL")
		for _, f := range findings {
			t.row(map[bool]string{true: "ok", false: "FAILED"}[f.OK], f.Part, f.Name, secret.Redact(f.Detail)) // before a cut can split a secret
		}
		t.flush()
	}
	if !ok {
		return errProblems
	}
	return nil
}
