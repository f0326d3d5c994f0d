package trial_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/internal/trial"
	"github.com/render-balancer/balancer/store/memory"
)

// rig runs trials and ordinary cycles on one world and store, in virtual time.
type rig struct {
	*world
	rules    balancer.Rules
	store    *memory.Store
	farm     balancer.Farm
	decline  bool
	estimate string
	// at is called with each outcome that the trial shows.
	at        func(trial.Outcome)
	interrupt context.CancelFunc
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{world: newWorld(t), rules: balancer.DefaultRules(), store: memory.New(), at: func(trial.Outcome) {}}
		r.farm, r.rules.Name = r.world, "studio"
		// The minimum and the second group would rent machines, if the planner had its way.
		r.rules.Groups = map[string]balancer.Group{"light": {Policy: balancer.PolicyTasks, Max: new(5)}, "comp": {Min: 2, Max: new(5)}}
		r.rules.Regions = map[string]balancer.Region{"east": {Provider: "test", Offers: []balancer.Offer{
			{Group: "comp", Hardware: "small", Image: "render", CostPerHour: new(1.0)},
			{Group: "light", Hardware: "big", Image: "render", CostPerHour: new(6.0)},
		}}}
		test(t, r)
	})
}

func (r *rig) withEngine(plan engine.Planner, do func(*engine.Engine)) {
	r.t.Helper()
	lease, err := r.store.Lead(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	defer r.store.Expire()
	clouds := engine.NewClouds(func(state.Site) balancer.Provider { return r.world })
	eng, err := engine.New(r.t.Context(), engine.Options{Rules: &r.rules, Farm: r.farm, Clouds: clouds, Store: r.store, Lease: lease, Plan: plan})
	if err != nil {
		r.t.Fatal(err)
	}
	defer eng.Close(r.t.Context())
	do(eng)
}

func (r *rig) try() (result *trial.Result, err error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.interrupt = cancel
	began := time.Now()
	t := trial.New(trial.Options{
		Confirm: func(_ context.Context, lines []string) bool {
			r.estimate = strings.Join(lines, "\n")
			time.Sleep(time.Hour) // a slow answer times no step out
			return !r.decline
		},
		Show: func(o trial.Outcome) {
			if r.at(o); time.Since(began) > 3*time.Hour {
				r.t.Fatalf("the trial does not end: %+v", o)
			}
		},
	})
	r.withEngine(t.Plan, func(eng *engine.Engine) { result, err = t.Run(ctx, eng) })
	return result, err
}

// serve runs ordinary cycles for a while.
func (r *rig) serve(d time.Duration) {
	r.withEngine(nil, func(eng *engine.Engine) {
		for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(20 * time.Second) {
			if _, err := eng.Cycle(r.t.Context()); err != nil {
				r.t.Fatal(err)
			}
		}
	})
}

var none = balancer.Group{Max: new(0)}

func statuses(result *trial.Result) string {
	var words []string
	for _, o := range result.Steps {
		if o.Status != trial.Passed {
			words = append(words, fmt.Sprint(o.Step, " ", o.Status))
		}
	}
	return strings.Join(words, ", ")
}

func TestAGoodSetUpRendersOneTaskOnOneMachine(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.farm, r.job.Pools = pooled{r.world}, []string{"shots"}
		result, err := r.try()
		if err != nil || !result.OK || len(result.Steps) != 11 || statuses(result) != "" {
			t.Fatalf("%+v, %v", result, err)
		}
		if len(r.machines) != 1 || r.running() != 0 || r.machines[0].worker != nil || r.job.Completed != 1 || r.job.Queued != 2 {
			t.Errorf("%d machines, of which %d run; the job is %+v", len(r.machines), r.running(), r.job)
		}
		// 90 s of boot and a task of 10 minutes, at $6 an hour.
		if result.BootSeconds != 90 || result.Cost < 1.15 || result.Cost > 1.2 {
			t.Errorf("the boot took %v s, and it cost $%v", result.BootSeconds, result.Cost)
		}
		if want := "$6.00 an hour: about $1.50 in all"; !strings.Contains(r.estimate, want) {
			t.Errorf("the estimate lacks %q:\n%s", want, r.estimate)
		}
	})
}

func TestTheFirstStepThatFailsIsNamedAndTheMachineEnds(t *testing.T) {
	refuse := func(call string) func(*rig) { return func(r *rig) { r.refuse[call] = "access denied" } }
	withPools := func(r *rig) { r.farm, r.job.Pools = pooled{r.world}, []string{"shots"} }
	for name, c := range map[string]struct {
		spoil       func(*rig)
		steps, says string
	}{
		"the farm is down":      {refuse("snapshot"), "read failed", "access denied"},
		"no right to list":      {refuse("list"), "read failed", "access denied"},
		"no right to launch":    {refuse("launch"), "launch failed", "access denied"},
		"the launch call fails": {refuse("create"), "launch failed", "access denied"},
		"a cap of zero":         {func(r *rig) { r.rules.Groups["comp"], r.rules.Groups["light"] = none, none }, "launch failed", "the max of light is 0"},
		"a budget of zero":      {func(r *rig) { r.rules.BudgetPerDay = new(0.0) }, "launch failed", "budget"},
		"a late refusal": {
			func(r *rig) { r.lateFailure = &balancer.Refusal{Kind: balancer.RefusedQuota, Message: "no disk"} }, "launch failed", "higher quota",
		},
		"never listed":           {func(r *rig) { r.neverListed, r.neverJoins = true, true }, "listing failed", "has not listed i-1"},
		"a broken image":         {func(r *rig) { r.neverJoins = true }, "join failed", "within 15 min"},
		"a host name of its own": {func(r *rig) { r.ownName = true }, "match failed", `"golden-image"`},
		"the wrong group":        {func(r *rig) { r.group = "none" }, "enrol failed", "not in the group light"},
		"a disabled worker":      {func(r *rig) { r.disabled = true }, "enrol failed", "disabled"},
		"no right to enrol":      {func(r *rig) { withPools(r); refuse("enrol")(r) }, "enrol failed", "access denied"},
		"the wrong pool": {
			func(r *rig) {
				withPools(r)
				r.rules.Regions["east"].Offers[1].Pools, r.rules.Regions["east"].Offers[0].CostPerHour = []string{"cloud"}, new(9.0)
			},
			"task failed", "it is in the pool shots, and the offer's pools are cloud",
		},
		"a worker that takes nothing": {func(r *rig) { r.deaf = true }, "task failed", "sh010 had 3 tasks queued"},
		"no right to drain":           {refuse("drain"), "drain failed", "access denied"},
		"the task fails":              {func(r *rig) { r.failsTasks = true }, "finish failed", "a new error"},
		"no right to remove":          {refuse("remove"), "remove failed", "access denied"},

		"a lost answer":            {func(r *rig) { r.lostAnswers = 1 }, "", "passed"},
		"nothing queued":           {func(r *rig) { r.job.Queued, r.group = 0, "comp" }, "task skipped, finish skipped", "could not be tried"},
		"a farm that is only read": {func(r *rig) { r.mode = balancer.DrainNone }, "drain skipped, remove skipped", "passed"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				c.spoil(r)
				result, err := r.try()
				if err != nil {
					t.Fatal(err)
				}
				summary := strings.Join(result.Summary(), "\n")
				if statuses(result) != c.steps || !strings.Contains(summary, c.says) || result.OK == strings.HasSuffix(c.steps, "failed") {
					t.Errorf("got %q, want %q with %q:\n%s", statuses(result), c.steps, c.says, summary)
				}
				if len(r.machines) > 1 || r.running() > 0 || result.Left != "" {
					t.Errorf("it launched %d machines, and %d run:\n%s", len(r.machines), r.running(), summary)
				}
			})
		})
	}
}

func TestADeclinedTrialRentsNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.decline = true
		if _, err := r.try(); !errors.Is(err, trial.ErrDeclined) || len(r.machines) > 0 {
			t.Errorf("%v, with %d machines", err, len(r.machines))
		}
	})
}

func TestARepairIsTriedAtOnceInSpiteOfTheBrake(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.neverJoins = true
		for range 4 {
			if result, err := r.try(); err != nil || result.FailedStep != trial.StepJoin {
				t.Fatalf("%+v, %v", result, err)
			}
		}
		r.neverJoins = false
		if result, err := r.try(); err != nil || !result.OK || len(r.machines) != 5 {
			t.Errorf("%+v, %v, with %d machines", result, err, len(r.machines))
		}
	})
}

func TestAMachineThatCannotBeEndedIsNamedAndBlocksTheNextTrial(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.refuse["terminate"] = "access denied"
		for _, failed := range []trial.Step{trial.StepEnd, ""} {
			result, err := r.try()
			if err != nil || result.OK || result.FailedStep != failed || !strings.Contains(result.Left, "i-1 in east may still be running") || len(r.machines) != 1 {
				t.Fatalf("%+v, %v, with %d machines", result, err, len(r.machines))
			}
		}
		clear(r.refuse)
		if result, err := r.try(); err != nil || !result.OK || r.running() > 0 {
			t.Errorf("%+v, %v", result, err)
		}
	})
}

// Each way of stopping is tried at each thing that a good trial shows.
func TestTheMachineEndsWhereverTheTrialIsStopped(t *testing.T) {
	for _, way := range []string{"Ctrl-C", "a kill and the next trial", "a kill and the service"} {
		for _, step := range []trial.Step{trial.StepLaunch, trial.StepListing, trial.StepJoin, trial.StepEnrol, trial.StepTask, trial.StepFinish, trial.StepEnd} {
			t.Run(fmt.Sprint(way, " at ", step), func(t *testing.T) {
				withRig(t, func(t *testing.T, r *rig) {
					var stopped time.Time
					r.at = func(o trial.Outcome) {
						if o.Step != step || len(r.machines) == 0 || !stopped.IsZero() {
							return
						}
						if stopped = time.Now(); way == "Ctrl-C" {
							r.interrupt()
						} else {
							r.store.Expire() // from here on the trial can store and send nothing
						}
					}
					result, err := r.try()
					switch way {
					case "Ctrl-C":
						if err != nil || !result.Interrupted || result.OK {
							t.Errorf("%+v, %v", result, err)
						}
						if r.job.Completed == 0 && time.Since(stopped) >= bootTime {
							t.Error("it waited for a machine to boot, only to end it")
						}
					case "a kill and the next trial":
						r.decline = true
						if _, err := r.try(); !errors.Is(err, trial.ErrDeclined) {
							t.Error(err)
						}
					default: // the service has work for the machine, and still ends it
						r.rules.Groups["comp"], r.job.Queued = none, 100
						r.serve(taskTime + time.Minute)
					}
					if state := r.machines[0].State; state != balancer.StateTerminated {
						t.Errorf("the machine is %s", state)
					}
				})
			})
		}
	}
}

func TestTheServicesMachinesAreLeftAlone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.rules.Groups["comp"], r.job.Queued = none, 2
		r.serve(3 * time.Minute)
		result, err := r.try()
		if err != nil || result.Machine.ID != "i-3" || r.running() != 2 || r.machines[0].worker.Draining || !strings.Contains(r.estimate, "2 machines more, at $12.00") {
			t.Errorf("%+v, %v; %d run; %s", result, err, r.running(), r.estimate)
		}
	})
}
