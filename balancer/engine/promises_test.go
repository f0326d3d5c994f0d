package engine_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/order"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/store/memory"
)

// working returns a world in which so many machines are each on one long task.
func working(t *testing.T, n int) *world {
	w := simple(t)
	w.submit("a", n, 10*time.Hour)
	w.run(7 * time.Minute)
	return w
}

func (w *world) finishAll() {
	for _, k := range w.workers {
		k.done = w.now
	}
	w.pass(0)
}

func TestAnIdleMachineEndsInOneCycleAndLeavesNothingBehind(t *testing.T) {
	w := working(t, 3)
	w.stranger("r")
	w.finishAll()
	w.run(tick)
	equal(t, "alive", w.alive(), 0)
	w.run(6 * time.Minute)
	equal(t, "workers, records", []int{len(w.workers), w.stored().Instances.Len()}, []int{0, 0})
}

func TestASteadyFleetWritesAlmostNothing(t *testing.T) {
	w := working(t, 50)
	w.writes = 0
	w.run(10 * time.Minute)
	if w.writes > 15 {
		t.Fatalf("%d records written in 30 steady cycles", w.writes)
	}
}

func TestOneLaunchWhateverThePluginsOtherFieldsHold(t *testing.T) {
	for name, said := range map[string]balancer.Instance{
		"nothing":       {},
		"blank address": {State: balancer.StateRunning, Hostname: "ForgeTestHost", Addresses: []string{""}},
		"stopped":       {State: balancer.StateStopped, Hardware: "Other", Image: "Other", Zone: "x"},
		"wrong tags":    {State: balancer.StateUnknown, Tags: map[string]string{balancer.TagOwner: "x", balancer.TagName: "studio", balancer.TagGroup: "z"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := simple(t)
			w.born = func(m *machine) { m.boots = time.Time{}; m.ID = "123456" }
			w.listed = func([]balancer.Instance) []balancer.Instance {
				said.ID = "123456"
				return []balancer.Instance{said}[:w.launched()]
			}
			w.submit("a", 1, time.Hour)
			w.run(14 * time.Minute)
			equal(t, "launched", w.launched(), 1)
		})
	}
}

func TestInstancesThatAreNeverListedTripTheBrake(t *testing.T) {
	w := simple(t)
	var at []time.Duration
	start := w.now
	w.born = func(m *machine) {
		m.visible, m.boots, at = w.now.Add(1000*time.Hour), time.Time{}, append(at, w.now.Sub(start))
	}
	w.submit("a", 3, time.Hour)
	wantProblem(t, w.run(time.Hour), "brake")
	// Each waits out the listing time, and then a pause of 1, 2, 4, 8 and 16 minutes.
	var gaps []time.Duration
	for n := 3; n < len(at); n++ {
		gaps = append(gaps, (at[n] - at[n-1] - 5*time.Minute - tick).Round(time.Minute))
	}
	equal(t, "pauses", gaps, []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute, 16 * time.Minute})

	w.born = nil
	w.run(time.Hour)
	equal(t, "working once a probe has joined", w.count((*machine).alive, func(m *machine) bool { return m.joined }), 3)
}

func TestMachinesThatDieYoungTripTheBrakeButReclaimsDoNot(t *testing.T) {
	for _, reclaimed := range []bool{false, true} {
		w := simple(t)
		w.submit("a", 3, time.Hour)
		w.run(2 * time.Minute)
		for _, m := range w.machines {
			m.Reclaimed = reclaimed
			w.kill(m, 0)
		}
		w.listed = func(list []balancer.Instance) []balancer.Instance {
			return append(list, w.machines[0].Instance, w.machines[1].Instance, w.machines[2].Instance)
		}
		w.pass(tick)
		equal(t, "braked", hasProblem(w.cycle(), "brake"), !reclaimed)
		equal(t, "replaced at once", w.launched() == 6, reclaimed)
	}
}

func TestAFewDudsAmongManyDoNotBrake(t *testing.T) {
	w := simple(t)
	w.born = func(m *machine) {
		if len(w.machines) < 4 {
			m.boots = time.Time{}
		}
	}
	w.submit("a", 40, 10*time.Hour)
	equal(t, "braked", hasProblem(w.run(16*time.Minute), "brake"), false)
	equal(t, "launched, alive", []int{w.launched(), w.alive()}, []int{44, 40})
}

func TestARefusalSendsTheNextCycleToTheNextBestOffer(t *testing.T) {
	w := simple(t)
	w.region("r", nil, offer("a", "small", 1), offer("a", "large", 2))
	w.soldOut["small"] = true
	w.submit("a", 3, time.Hour)
	w.run(3 * tick)
	equal(t, "calls, large machines", []int{w.calls["create"], w.count(func(m *machine) bool { return m.Hardware == "large" })}, []int{2, 3})
}

func TestSoldOutOffersDoNotTakeTurnsWhileAnotherHasMachines(t *testing.T) {
	for _, gap := range []time.Duration{tick, 5 * time.Minute} {
		for _, refusedOnce := range []bool{false, true} {
			w := simple(t)
			offers := []balancer.Offer{offer("a", "dear", 2)}
			for n := range 8 {
				offers = append(offers, offer("a", fmt.Sprint("cheap", n), 1))
				w.soldOut[fmt.Sprint("cheap", n)] = true
			}
			w.region("r", nil, offers...)
			w.submit("a", 1, 10*time.Hour)
			cycles := func(n int) {
				for range n {
					w.run(tick)
					w.now = w.now.Add(gap - tick)
				}
			}
			if w.soldOut["dear"] = refusedOnce; refusedOnce {
				cycles(9)
				w.soldOut["dear"] = false
			}
			cycles(10)
			equal(t, fmt.Sprintf("launched, with cycles %v apart and refusedOnce %v", gap, refusedOnce), w.launched(), 1)
		}
	}
}

func TestALostLaunchIsNeverMadeTwice(t *testing.T) {
	for _, can := range []balancer.Abilities{{}, {Tokens: true}, {Tags: true}, {Tokens: true, Tags: true}} {
		for _, f := range []fault{fails, losesReply, crashes, crashesAfter} {
			t.Run(fmt.Sprint(can, f), func(t *testing.T) {
				w := simple(t)
				w.can = can
				w.born = func(m *machine) { m.visible = w.now.Add(time.Minute) }
				w.stranger("r")
				w.nextCreate(f)
				w.submit("a", 3, 20*time.Minute)
				w.run(18 * time.Minute)
				equal(t, "launched", w.launched(), 3)

				report := w.run(time.Hour)
				if happened := f == losesReply || f == crashesAfter; can == (balancer.Abilities{}) && happened {
					wantProblem(t, report, "lookalike")
					equal(t, "lookalikes left alone", w.alive(), 3)
					for _, m := range w.machines[1:] {
						m.provable = true
						w.must(order.Command{Verb: order.Adopt, Instances: []string{m.ID}})
					}
					w.run(time.Minute)
				}
				equal(t, "alive at the end", w.alive(), 0)
			})
		}
	}
}

func TestALostLaunchWhoseSettingsAreDeadCanBeForgotten(t *testing.T) {
	w := simple(t)
	w.group("a", 3)
	w.always("create", fails)
	w.submit("a", 3, time.Hour)
	w.run(tick)
	forget := order.Command{Verb: order.Forget, Instances: slices.Collect(maps.Keys(w.intents))}
	equal(t, "refused while a listing can settle it", errors.Is(w.obey(forget), order.ErrRefused), true)

	w.always("list r", fails)
	w.editRegion("r", func(r *balancer.Region) { r.Settings = account("mended", 0) })
	hinted := slices.ContainsFunc(w.run(time.Hour).Problems, func(p balancer.Problem) bool {
		return strings.HasSuffix(p.Hint, "balancer forget "+forget.Instances[0])
	})
	equal(t, "hinted, launched", []any{hinted, w.launched()}, []any{true, 0})
	w.must(forget)
	equal(t, "problems, launched", []int{len(w.run(time.Minute).Problems), w.launched()}, []int{0, 3})
}

func TestAnotherStoresMachinesCountButAreNotTouched(t *testing.T) {
	w := working(t, 3)
	w.store, w.oracle = memory.New(), oracle{}
	for _, m := range w.machines {
		m.provable = false
	}
	w.group("a", 4)
	w.submit("a", 5, time.Minute)
	wantProblem(t, w.run(tick), "lookalike")
	equal(t, "launched under a max of 4", w.launched(), 4)
	w.finishAll()
	w.run(time.Hour)
	equal(t, "alive", w.alive(), 3)
}

func TestNothingIsLaunchedWhileTheStoreCannotBeWritten(t *testing.T) {
	w := simple(t)
	w.service = w.start(false)
	w.always("write", losesReply)
	w.submit("a", 3, time.Hour)
	wantProblem(t, w.run(time.Minute), "store_unreachable")
	equal(t, "launched", w.launched(), 0)
	w.fault = nil
	w.run(tick)
	equal(t, "launched, open launches", []int{w.launched(), w.stored().Launches.Len()}, []int{3, 0})
}

func TestATaskThatSlipsInDuringADrainIsFinished(t *testing.T) {
	w := working(t, 1)
	w.finishAll()
	var late *job
	w.fault = func(_ *process, op string) fault {
		if op == "drain" && late == nil {
			late = w.submit("a", 2, 5*time.Minute)
			w.dispatch()
			w.group("a", 1)
		}
		return fine
	}
	w.group("a", 1)
	w.run(12 * time.Minute)
	equal(t, "completed, launched, resumes, alive", []int{late.Completed, w.launched(), w.calls["resume"], w.alive()}, []int{2, 1, 1, 0})
}

func TestAWorkerThatAPersonDisabledIsNeverResumed(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"idle": func(*world) {},
		"busy while a cap is lowered and raised": func(w *world) {
			w.group("a", 0)
			w.run(tick)
			w.group("a", 9)
			w.run(tick)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := working(t, 1)
			w.workers[0].Draining = true
			meanwhile(w)
			j := w.submit("a", 1, time.Hour)
			w.finishAll()
			w.run(2 * time.Minute)
			equal(t, "resumes, launched, alive, running", []int{w.calls["resume"], w.launched(), w.alive(), j.Running}, []int{0, 2, 1, 1})
		})
	}
}

func TestTheRecordOfADeadWorkerStaysWhileItHoldsATask(t *testing.T) {
	w := working(t, 1)
	w.kill(w.machines[0], 10*time.Minute)
	w.machines[0].Reclaimed = true
	w.seen = func(s *balancer.Snapshot) {
		if len(s.Workers) > 0 && s.Workers[0].Name == w.machines[0].Hostname {
			s.Workers[0].State = balancer.WorkerOffline
		}
	}
	w.run(9 * time.Minute)
	equal(t, "removes before the farm has requeued the task", w.calls["remove"], 0)
	w.run(2 * time.Minute)
	equal(t, "removes after", w.calls["remove"], 1)
}

func TestWorkThatReturnsAfterTheDecisionGetsANewMachine(t *testing.T) {
	w := working(t, 1)
	w.machines[0].locked = true
	w.finishAll()
	wantProblem(t, w.run(tick), "stranded")
	w.submit("a", 1, time.Hour)
	w.run(3 * time.Minute)
	equal(t, "resumes, launched", []int{w.calls["resume"], w.launched()}, []int{0, 2})
}

func TestAFarmThatCannotDrainNeedsTwoNewerSnapshots(t *testing.T) {
	w := working(t, 1)
	w.mode = balancer.DrainNone
	w.finishAll()
	written := w.now
	w.seen = func(s *balancer.Snapshot) { s.Time = written }
	for newer := range 3 {
		equal(t, fmt.Sprintf("alive before %d newer snapshots", newer), w.alive(), 1)
		written = w.now
		w.run(3 * tick)
	}
	equal(t, "alive", w.alive(), 0)
}

func TestLoweringACapDrainsAndDoesNotKill(t *testing.T) {
	w := simple(t)
	j := w.submit("a", 100, 5*time.Minute)
	w.group("a", 6)
	w.run(2 * time.Minute)
	w.group("a", 2)
	w.run(time.Minute)
	equal(t, "alive in mid task", w.alive(), 6)
	w.run(4 * time.Minute)
	equal(t, "alive, completed", []int{w.alive(), j.Completed}, []int{2, 6})
}

func TestAFarmThatCannotDrainReportsAnExceededCap(t *testing.T) {
	w := working(t, 3)
	w.mode = balancer.DrainNone
	w.group("a", 1)
	wantProblem(t, w.run(6*time.Minute), "cannot_drain")
	equal(t, "drains", w.calls["drain"], 0)
}

func TestWhatIsUnknownStartsAndEndsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		problem string
		blind   func(*world)
	}{
		"the farm fails": {"farm_unreachable", func(w *world) { w.always("snapshot", fails) }},
		"the snapshot is old": {"farm_stale", func(w *world) {
			w.seen = func(s *balancer.Snapshot) { s.Time = w.now.Add(-6 * time.Minute) }
		}},
		"the farm comes back empty": {"farm_silent", func(w *world) { w.seen = func(s *balancer.Snapshot) { *s = balancer.Snapshot{} } }},
	} {
		for _, queued := range []int{0, 9} {
			t.Run(fmt.Sprint(name, " with ", queued, " queued"), func(t *testing.T) {
				w := working(t, 3)
				w.workers[0].done = w.now
				w.submit("a", queued, 10*time.Hour)
				w.group("a", 3)
				c.blind(w)
				wantProblem(t, w.run(time.Hour), c.problem)
				equal(t, "launched, alive", []int{w.launched(), w.alive()}, []int{3, 3})
			})
		}
	}
}

func TestAWorkerInAnUnknownStateIsNotIdle(t *testing.T) {
	w := working(t, 1)
	w.finishAll()
	w.seen = func(s *balancer.Snapshot) { s.Workers[0].State = balancer.WorkerUnknown }
	wantProblem(t, w.run(time.Hour), "worker_state_unknown")
	equal(t, "alive", w.alive(), 1)
}

func TestAnUnlistedInstanceWithALiveWorkerStaysTracked(t *testing.T) {
	w := working(t, 1)
	w.machines[0].visible = w.now.Add(1000 * time.Hour)
	wantProblem(t, w.run(time.Hour), "unlisted")
	w.finishAll()
	w.run(time.Minute)
	equal(t, "launched, alive", []int{w.launched(), w.alive()}, []int{1, 0})
}

func TestAnUnlistedInstanceOutlastsAShortSilenceOfItsWorker(t *testing.T) {
	w := working(t, 1)
	w.machines[0].visible = w.now.Add(1000 * time.Hour)
	w.run(10 * time.Minute)
	w.workers[0].cutOff = w.now.Add(4 * time.Minute)
	w.run(10 * time.Minute)
	equal(t, "launched, alive", []int{w.launched(), w.alive()}, []int{1, 1})
}

func TestAJumpOfTheClockIsNoEvidence(t *testing.T) {
	for _, jump := range []time.Duration{5 * time.Hour, -5 * time.Hour} {
		w := simple(t)
		w.born = func(m *machine) { m.boots = w.now.Add(4 * time.Minute) }
		j := w.submit("a", 3, time.Minute)
		w.run(time.Minute)
		w.skew = jump
		w.run(6 * time.Minute)
		equal(t, "launched, completed, alive", []int{w.launched(), j.Completed, w.alive()}, []int{3, 3, 0})
	}
}

func TestAnInstanceOutlivesItsRegionAndGroup(t *testing.T) {
	for _, can := range []balancer.Abilities{{}, {Tokens: true, Tags: true}} {
		for name, edit := range map[string]func(*world){
			"region deleted": func(w *world) { delete(w.rules.Regions, "r") },
			"group deleted":  func(w *world) { delete(w.rules.Groups, "a"); w.region("r", nil) },
			"region edited":  func(w *world) { w.editRegion("r", func(r *balancer.Region) { r.Settings = account("r", 1) }) },
			"recreated in another account": func(w *world) {
				w.editRegion("r", func(r *balancer.Region) { r.Settings = account("other", 0) })
				w.stranger("other").ID = w.machines[0].ID
			},
			"region renamed": func(w *world) { w.rules.Regions["s"] = w.rules.Regions["r"]; delete(w.rules.Regions, "r") },
		} {
			t.Run(fmt.Sprint(name, can), func(t *testing.T) {
				w := simple(t)
				w.can = can
				w.submit("a", 2, 10*time.Minute)
				w.run(3 * time.Minute)
				edit(w)
				current := 0
				for _, target := range w.run(time.Minute).Targets {
					current += target.Current
				}
				equal(t, "counted", current, 2)
				w.run(20 * time.Minute)
				equal(t, "launched, alive", []int{w.launched(), w.alive()}, []int{2, 0})
				equal(t, "sites", w.stored().Sites.Len(), len(w.rules.Regions))
			})
		}
	}
}

func TestAnInstanceReleasedTwiceIsCountedOnce(t *testing.T) {
	for name, release := range map[string]func(*world){
		"it vanishes before the terminate": func(w *world) {
			w.fault = func(_ *process, op string) fault {
				if op == "terminate" {
					w.kill(w.machines[0], 0)
				}
				return fine
			}
		},
		"it is listed again after it": func(w *world) {
			stale, cycles := w.machines[0].Instance, 0
			w.listed = func(list []balancer.Instance) []balancer.Instance {
				if cycles++; cycles == 3 {
					return append(list, stale)
				}
				return list
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := working(t, 2)
			release(w)
			w.workers[0].done = w.now
			w.pass(0)
			report := w.run(10 * time.Minute)
			equal(t, "current, launched, problems", []int{report.Groups[0].Current, w.launched(), len(report.Problems)}, []int{1, 2, 0})
		})
	}
}

func TestMatchingWorkersToInstances(t *testing.T) {
	for _, c := range []struct {
		name    string
		worker  balancer.Worker
		matches bool
	}{
		{"by instance id", balancer.Worker{InstanceID: "i-1"}, true},
		{"by short name in another case", balancer.Worker{Hostname: "RENDER1"}, true},
		{"by full name with a dot", balancer.Worker{Hostname: "render1.cloud.test."}, true},
		{"by its own name", balancer.Worker{Name: "Render1"}, true},
		{"by IPv6 alone, spelled otherwise", balancer.Worker{Addresses: []string{"[FD00:0:0::5]:9618"}}, true},
		{"by IPv6 with a zone", balancer.Worker{Addresses: []string{"fd00::5%eth0"}}, true},
		{"by IPv4 within IPv6", balancer.Worker{Addresses: []string{"::ffff:10.0.0.5"}}, true},
		{"by an address for a name", balancer.Worker{Hostname: "10.0.0.5"}, true},
		{"not in another domain", balancer.Worker{Hostname: "render1.studio.test"}, false},
		{"not by another address's first part", balancer.Worker{Hostname: "10.0.0.6"}, false},
		{"not by loopback or blanks", balancer.Worker{Hostname: "localhost", Addresses: []string{"127.0.0.1", "", "junk"}}, false},
		{"not when it names another instance", balancer.Worker{InstanceID: "i-2", Hostname: "render1"}, false},
		{"not when offline", balancer.Worker{Hostname: "render1", State: balancer.WorkerOffline}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := simple(t)
			w.born = func(m *machine) {
				m.ID, m.Hostname, m.Addresses, m.boots = "i-1", "render1.cloud.test", []string{"127.0.0.1", "", "10.0.0.5", "fd00::5"}, time.Time{}
			}
			w.submit("a", 1, time.Hour)
			w.run(tick)
			if c.worker.Name == "" {
				c.worker.Name = "w"
			}
			if c.worker.State == "" {
				c.worker.State = balancer.WorkerIdle
			}
			w.seen = func(s *balancer.Snapshot) { s.Workers = []balancer.Worker{c.worker} }
			equal(t, "matched", w.run(tick).Groups[0].Machines["idle"] == 1, c.matches)
		})
	}
}

func TestAWorkerThatWasOnlineBeforeTheLaunchIsNoMatch(t *testing.T) {
	w := simple(t)
	w.studioWorker("desk", "other").Hostname = "twin"
	w.born = func(m *machine) { m.Hostname, m.boots = "twin", time.Time{} }
	w.submit("a", 1, time.Hour)
	w.run(tick)
	w.jobs = nil
	w.run(16 * time.Minute)
	equal(t, "drains, alive", []int{w.calls["drain"], w.alive()}, []int{0, 0})
}

func TestADeadMachinesNamePassesToItsSuccessor(t *testing.T) {
	w := simple(t)
	w.born = func(m *machine) { m.Hostname = "node1" }
	j := w.submit("a", 1, 40*time.Minute)
	w.run(7 * time.Minute)
	w.machines[0].Reclaimed = true
	w.kill(w.machines[0], time.Hour) // the farm never shows the gap
	j.Queued++
	w.group("a", 1)
	report := w.run(30 * time.Minute)
	equal(t, "machines", report.Groups[0].Machines, map[string]int{"busy": 1})
	w.run(time.Hour)
	equal(t, "completed, launched, alive", []int{j.Completed, w.launched(), w.alive()}, []int{2, 2, 0})
}

func TestAFailingJobGetsOneMachine(t *testing.T) {
	w := simple(t)
	j := w.submit("a", 20, tick)
	j.broken = true
	wantProblem(t, w.run(5*time.Minute), "job_failing")
	equal(t, "alive, launched", []int{w.alive(), w.launched()}, []int{1, 20})
	j.broken, j.each = false, time.Minute
	w.run(2 * time.Minute)
	if w.alive() < 10 {
		t.Fatalf("%d alive after the job was mended", w.alive())
	}
}

func TestAJobThatHasFinishedTasksFailsAtItsFirstRiseInErrors(t *testing.T) {
	for finishes, failing := range map[int]bool{0: true, 1: false} {
		w := simple(t)
		j := w.submit("a", 20, time.Hour)
		j.Completed = 5
		w.run(tick)
		j.Completed, j.Errors = j.Completed+finishes, 20
		equal(t, "failing", hasProblem(w.cycle(), "job_failing"), failing)
	}
}

func TestOneBadRegionStopsNoOther(t *testing.T) {
	w := simple(t)
	w.region("s", nil, offer("a", "small", 2))
	w.always("list r", fails)
	w.submit("a", 3, time.Hour)
	equal(t, "targets", targets(w.cycle()), map[string]int{"s/a": 3})
}

func TestAnotherRegionTakesTheTasksOfOneThatGoesDark(t *testing.T) {
	for name, before := range map[string]time.Duration{"booting": tick, "working": 7 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			w := simple(t)
			w.region("s", nil, offer("a", "large", 2))
			w.studioWorker("desk", "other")
			j := w.submit("a", 3, 10*time.Hour)
			w.run(before)
			w.always("list r", fails)
			for _, m := range w.machines {
				w.kill(m, 0)
			}
			w.run(14 * time.Minute)
			equal(t, "launched within timeouts.boot", w.launched(), 3)
			report := w.run(4 * time.Minute)
			equal(t, "running, counted, terminates", []int{j.Running, report.Groups[0].Current, w.calls["terminate"]}, []int{3, 6, 1})
		})
	}
}

func TestADamagedRecordStopsNoOther(t *testing.T) {
	w := working(t, 2)
	key := state.InstanceKey(w.records[w.machines[0].ID].Site, w.machines[0].ID)
	if err := w.start(false).lease.Write(t.Context(), []balancer.Record{{Kind: "instance", Key: key, Value: []byte(`{"id": 7}`)}}); err != nil {
		t.Fatal(err)
	}
	wantProblem(t, w.cycle(), "bad_record")
	w.finishAll()
	w.run(time.Minute)
	equal(t, "alive, since its tag finds it again", w.alive(), 0)
}

func TestAPinnedMachineIsNeverEnded(t *testing.T) {
	w := working(t, 1)
	w.workers[0].Pinned = "it holds a persistent volume"
	w.finishAll()
	wantProblem(t, w.run(time.Minute), "pinned")
	w.workers = nil
	wantProblem(t, w.run(time.Hour), "pinned")
	equal(t, "alive", w.alive(), 1)
}

func TestIdleTimeoutKeepsAMachineForSoLong(t *testing.T) {
	w := working(t, 1)
	w.group("a", 9, func(g *balancer.Group) { g.IdleTimeout = new(balancer.Duration(5 * time.Minute)) })
	w.finishAll()
	w.run(5 * time.Minute)
	equal(t, "alive before the time-out", w.alive(), 1)
	w.run(tick)
	equal(t, "alive after it", w.alive(), 0)
}

func TestOrders(t *testing.T) {
	w := working(t, 3)
	w.must(order.Command{Verb: order.Pause, Group: "A"})
	w.workers[0].done = w.now
	w.pass(0)
	w.run(time.Minute)
	w.submit("a", 3, 10*time.Hour)
	wantReason(t, w.run(time.Minute), "a is paused (by wrangler)")
	equal(t, "paused: launched, alive", []int{w.launched(), w.alive()}, []int{3, 3})

	w.must(order.Command{Verb: order.Resume})
	w.run(2 * time.Minute)
	equal(t, "resumed", w.alive(), 5)

	w.must(order.Command{Verb: order.End, Instances: []string{w.machines[0].ID}})
	w.must(order.Command{Verb: order.Drain, Instances: []string{w.machines[1].ID}})
	w.run(tick)
	equal(t, "alive after force, and after a drain", []bool{w.machines[0].alive(), w.machines[1].alive()}, []bool{false, true})

	w.must(order.Command{Verb: order.WindDown})
	w.run(tick)
	w.jobs[1].Queued, w.jobs[0].Queued = 0, 0
	w.finishAll()
	w.submit("a", 3, time.Minute)
	w.run(5 * time.Minute)
	equal(t, "wound down", w.alive(), 0)

	w.must(order.Command{Verb: order.Resume})
	w.must(order.Command{Verb: order.Hold, Group: "a", Count: 2, Until: w.now.Add(time.Hour)})
	w.run(59 * time.Minute)
	equal(t, "held", w.alive(), 2)
	w.run(2 * time.Minute)
	equal(t, "after the hold", w.alive(), 0)

	for _, c := range []order.Command{
		{Verb: order.Hold, Group: "a", Count: 2},
		{Verb: order.Hold, Group: "a", Count: 101, Until: w.now.Add(time.Hour)},
		{Verb: order.Pause, Region: "nowhere"},
		{Verb: order.Pause, Until: w.now.Add(-time.Hour)},
		{Verb: order.Resume},
		{Verb: order.End, Instances: []string{w.stranger("r").ID}},
		{Verb: order.ResetBrake},
	} {
		if err := w.obey(c); !errors.Is(err, order.ErrRefused) {
			t.Errorf("%+v: %v, want a refusal", c, err)
		}
	}
}

func TestHistoryIsPrunedSoThatTheStoreStopsGrowing(t *testing.T) {
	w := simple(t)
	var sizes []int
	for range 16 {
		w.submit("a", 2, time.Minute)
		w.run(12 * time.Minute)
		records, _ := w.store.Load(t.Context(), state.KindEvent, state.KindPastInstance, state.KindPastSpend, "day", "spend")
		sizes = append(sizes, len(records))
		w.pass(45 * 24 * time.Hour)
	}
	if last := sizes[len(sizes)-1]; last != sizes[11] || last < slices.Min(sizes) || last == 0 {
		t.Fatalf("records over two years: %v", sizes)
	}
}

func TestAnOrdersEndIsToldInTheStudiosTimeZone(t *testing.T) {
	w := simple(t)
	w.rules.TimeZone = "asia/tokyo"
	w.submit("a", 1, time.Hour)
	w.must(order.Command{Verb: order.Pause, Until: w.now.Add(time.Hour)})
	want := "19:00 JST"
	if reasons := fmt.Sprint(w.run(tick).Groups[0].Reasons); !strings.Contains(reasons, want) {
		t.Errorf("%s lacks %q", reasons, want)
	}
}

func TestARepeatedLaunchWaitsForRoomUnderTheCaps(t *testing.T) {
	w := working(t, 1)
	w.machines[0].locked = true
	w.must(order.Command{Verb: order.End, Instances: []string{w.machines[0].ID}})
	w.submit("a", 1, time.Hour)
	w.always("create", fails)
	w.run(tick)
	w.group("a", 1)
	w.always("list r", fails)
	w.run(2 * callLife)
	w.fault = nil
	w.run(time.Minute)
	equal(t, "alive", w.alive(), 1)
	w.machines[0].locked = false
	w.run(3 * time.Minute)
	equal(t, "launched, alive", []int{w.launched(), w.alive()}, []int{2, 1})
}
