package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/render-balancer/balancer/internal/access"
	"github.com/render-balancer/balancer/internal/config"
	"github.com/render-balancer/balancer/internal/metrics"
	"github.com/render-balancer/balancer/internal/notify"
	"github.com/render-balancer/balancer/internal/service"
	"github.com/render-balancer/balancer/internal/web"
)

func init() { register(runCommand) }

func runCommand(a *app) *cobra.Command {
	var record string
	var shadow bool
	cmd := &cobra.Command{
		Use: "run", Short: "Run the service", Args: cobra.NoArgs,
		Long: "Run the service. SIGTERM stops it cleanly and leaves the instances running,\nSIGHUP reloads the configuration, and SIGUSR1 starts a cycle now.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Before anything slow: unhandled, either signal would end the process.
			reloads, wakes := make(chan os.Signal, 1), make(chan os.Signal, 1)
			signal.Notify(reloads, syscall.SIGHUP)
			notifyWake(wakes)
			if shadow {
				return a.shadow(cmd.Context(), cmp.Or(record, "workload.jsonl"), wakes)
			}
			return a.run(cmd.Context(), record, reloads, wakes)
		},
	}
	cmd.Flags().StringVar(&record, "record", "", "add the farm's jobs to `FILE`, as a workload for simulate")
	cmd.Flags().BoolVar(&shadow, "shadow", false, "only read the farm and record its jobs, by default to workload.jsonl")
	return cmd
}

// chore is a part of the service that works beside the cycles until ctx ends.
type chore func(ctx context.Context) error

func (a *app) run(ctx context.Context, record string, reloads, wakes <-chan os.Signal) error {
	p, err := a.open(ctx, startCheck)
	if err != nil {
		return err
	}
	defer p.close()
	// Twice in each cycle, a large part of the heap becomes garbage at once. Collecting
	// it just then lets the next step use the same memory, which is both smaller and faster.
	collect := func() { go runtime.GC() }
	s := service.New(service.Options{Setup: p.Setup, Store: p.store, Clouds: p.clouds, Log: a.log, Load: a.reload, Discarded: collect})
	notifier := notify.New(notify.Options{Status: s.Now, Webhooks: webhooks(s), Log: a.log})
	s.Watch(func(*service.Cycle) { notifier.Observe() })
	chores := []chore{
		func(ctx context.Context) error { notifier.Run(ctx); return nil },
		func(ctx context.Context) error { obeySignals(ctx, s, reloads, wakes); return nil },
	}
	if record != "" {
		write, err := a.record(s, record)
		if err != nil {
			return err
		}
		chores = append(chores, write)
	}
	if p.Config.Listen != config.ListenOff {
		serve, err := a.listen(s, notifier)
		if err != nil {
			return err
		}
		chores = append(chores, serve...)
	}

	// The chores outlast the cycles, so that a service that is stopping says so.
	all, failed := errgroup.WithContext(ctx)
	beside, stop := context.WithCancel(context.WithoutCancel(ctx))
	all.Go(func() error {
		defer stop()
		return s.Run(failed)
	})
	for _, do := range chores {
		all.Go(func() error { return do(beside) })
	}
	if err := all.Wait(); err != nil {
		return err
	}
	a.log.Info().Msg("stopped; instances keep running until a balancer ends them")
	return nil
}

func obeySignals(ctx context.Context, s *service.Service, reloads, wakes <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-wakes:
			s.Wake()
		case <-reloads:
			go func() { _ = s.Reload(ctx, "SIGHUP") }() // it logs a refusal itself
		}
	}
}

// listen opens the port before the first cycle, so that one in use stops the start.
func (a *app) listen(s *service.Service, n *notify.Notifier) ([]chore, error) {
	cfg := s.Config()
	token, err := access.EnsureToken(cfg)
	if err != nil {
		return nil, err
	}
	server, err := web.Listen(cfg, web.Options{Backend: s, Metrics: metrics.Handler(s, n), Token: token, Log: a.log})
	if err != nil {
		return nil, err
	}
	a.log.Info().Str("url", server.URL).Msg("serving the dashboard")
	if server.Exposed {
		a.log.Warn().Str("listen", cfg.Listen).Msg("other machines can connect, and the token would cross the network unencrypted; set tls")
	}
	announce := func(ctx context.Context) error {
		if err := access.Announce(ctx, cfg, server.URL); err != nil && !errors.Is(err, context.Canceled) {
			a.log.Warn().Err(err).Msg("the service's address cannot be written down, so commands need --server")
		}
		return nil
	}
	return []chore{announce, server.Serve}, nil
}

// webhooks resolves them once for each configuration.
func webhooks(s *service.Service) func() []config.Webhook {
	type resolved struct {
		of    *config.Config
		hooks []config.Webhook
	}
	var last atomic.Pointer[resolved]
	last.Store(&resolved{})
	return func() []config.Webhook {
		if cfg := s.Config(); cfg != last.Load().of {
			if hooks, err := cfg.Webhooks(); err == nil { // they resolved when the file was loaded
				last.Store(&resolved{cfg, hooks})
			}
		}
		return last.Load().hooks
	}
}

// reload checks the file with plugins of its own, and leaves those at work alone.
func (a *app) reload(ctx context.Context) (service.Setup, error) {
	p, err := a.open(ctx, 5*startCheck)
	if err != nil {
		return service.Setup{}, err
	}
	p.close()
	return p.Setup, nil
}
