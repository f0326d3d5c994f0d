package engine_test

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/state"
)

// oracle is what the checks of the promises remember. Each case that a check
// lets pass is marked "Exempt", and is listed in docs/architecture.md.
type oracle struct {
	intents map[string]state.Launch   // every launch that was ever stored
	decided map[string]time.Time      // by token: when its latest call was decided
	records map[string]state.Instance // the latest stored, by id
	ended   map[string]time.Time      // by id: when the decision to end it was stored
	recent  []bounds
	probed  map[string]time.Time // by offer
	warned  map[string]time.Time // by group: the first notice of a deadline
}

// bounds are the demand and the caps at one cycle.
type bounds struct {
	at     time.Time
	wanted map[string]int
	most   map[string]int
	budget map[string]float64 // by region
}

// callLife is the longest time from a decision to its call.
const callLife = 5 * time.Minute

func (w *world) broke(promise int, check, format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("promise %d (%s) at %s: %s\n%s", promise, check, w.now.Format(time.TimeOnly), fmt.Sprintf(format, args...), w.census())
}

// census sets the truth beside the records.
func (w *world) census() (text string) {
	for _, m := range w.machines {
		if r := w.records[m.ID]; m.alive() || (r.ID != "" && r.Phase != state.Gone && w.now.Sub(m.ended) < time.Hour) {
			text += fmt.Sprintln(m.ID, m.State, m.account, m.group, m.Hardware, m.Hostname, "joined", m.joined, "hidden", m.hidden, "misnamed", m.misnamed,
				"| stored:", r.Region, r.Group, r.Phase, r.Workers.List(), r.Why)
		}
	}
	return text
}

// noteWrite keeps the oracle's copy of what the store holds.
func (w *world) noteWrite(records []balancer.Record) {
	if w.intents == nil {
		w.intents, w.decided, w.records = map[string]state.Launch{}, map[string]time.Time{}, map[string]state.Instance{}
		w.ended = map[string]time.Time{}
	}
	for _, r := range records {
		var err error
		switch {
		case r.Value == nil:
		case r.Kind == "launch":
			var l state.Launch
			err = json.Unmarshal(r.Value, &l)
			if old, known := w.intents[r.Key]; !known || l.Replays > old.Replays {
				w.decided[r.Key] = w.now
			}
			w.intents[r.Key] = l
		case r.Kind == "instance":
			var i state.Instance
			err = json.Unmarshal(r.Value, &i)
			if i.Ended != 0 && w.records[i.ID].Ended == 0 {
				w.ended[i.ID] = w.now
			}
			if w.records[i.ID] = i; strings.HasPrefix(i.Why, "internal error") {
				w.t.Fatal(i.Why)
			}
		}
		if err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) noteReport(report *engine.Report) {
	for n := 0; report != nil && n < len(report.Problems); n++ {
		if p := report.Problems[n]; p.Code == explain.PlannerFailed {
			w.broke(7, "a panic in the planner", "%s", p.Text)
		} else if p.Code == explain.EndingUnsure && p.CostPerHour > 0 && w.warned[path.Base(p.Subject)].IsZero() {
			if w.warned == nil {
				w.warned = map[string]time.Time{}
			}
			w.warned[path.Base(p.Subject)] = w.now
		}
	}
}

func (w *world) watch() {
	b := bounds{w.now, map[string]int{}, map[string]int{}, map[string]float64{}}
	for name, g := range w.rules.Groups {
		b.wanted[name], b.most[name] = g.Min, *g.Max
		for _, window := range w.rules.Windows {
			if raised := window.Groups[name].Max; raised != nil {
				b.most[name] = max(b.most[name], *raised)
			}
		}
	}
	for _, j := range w.jobs {
		b.wanted[j.Group] += j.Queued + j.Waiting
	}
	for _, k := range w.workers {
		if k.task != nil && k.on != nil && (k.on.Reclaimed || k.dead()) { // the farm has yet to queue it again
			b.wanted[k.task.Group]++
		}
	}
	for name, r := range w.rules.Regions {
		if b.budget[name] = 1e9; r.BudgetPerHour != nil {
			b.budget[name] = *r.BudgetPerHour
		}
	}
	w.recent = append(slices.DeleteFunc(w.recent, func(old bounds) bool { return w.now.Sub(old.at) > 4*callLife }), b)
}

func (w *world) checkFarmCall(op string, k *worker) {
	switch {
	case k.on != nil && !k.on.provable && !k.on.runs() && w.nameIsOurs(k.on) && (op != "remove" || k.task == nil):
		// Exempt: the record of a dead lookalike, once its name has been one of ours.
	case k.on == nil || !k.on.provable:
		w.broke(1, "farm call on a stranger", "%s of %s, which is on %+v", op, k.Name, k.on)
	case op == "remove" && k.task != nil && !w.now.Before(k.cutOff):
		w.broke(3, "busy worker removed", "%s", k.Name)
	case op == "drain" && w.mode == balancer.DrainNone:
		w.broke(3, "drain on a farm that cannot", "%s", k.Name)
	}
}

func (w *world) nameIsOurs(dead *machine) bool {
	return w.count(func(m *machine) bool { return m.provable && m.Hostname == dead.Hostname }) > 0
}

// mostRenderNothing looks at the machines of an instance's offer that never had a
// matched worker, from its own launch or from an earlier one on.
func (w *world) mostRenderNothing(i state.Instance) bool {
	all, rendering, reached := 0, 0, false
	for n := len(w.machines) - 1; n >= 0; n-- {
		m, r := w.machines[n], w.records[w.machines[n].ID]
		if !m.ours || r.Offer != i.Offer || r.Joined != 0 {
			continue
		}
		if k := w.workerOn(m); k != nil && !k.dead() && k.task != nil && k.began.Before(w.ended[i.ID]) {
			rendering++
		}
		if all, reached = all+1, reached || m.ID == i.ID; reached && 2*rendering < all {
			return true
		}
	}
	return i.FailedProbes >= 3
}

// checkTerminate takes the time of the reading of the farm on which the call was decided.
func (w *world) checkTerminate(m *machine, read time.Time) {
	record, k := w.records[m.ID], w.workerOn(m)
	warned := w.warned[record.Group]
	switch {
	case !m.provable:
		w.broke(1, "stranger terminated", "%s", m.ID)
	case record.Ended == 0:
		w.broke(3, "terminate before its decision was stored", "%s is stored as %s", m.ID, record.Phase)
	case record.Cause == explain.EndingUnsure && (warned.IsZero() || !warned.Before(w.now)):
		w.broke(10, "deadline without a notice", "%s", m.ID)
	case k == nil || k.dead() || record.Forced:
	case record.Cause == explain.EndingUnsure && (record.Overruled || w.trulyRead.After(read)),
		record.Overruled && (m.hidden || m.misnamed) && w.mostRenderNothing(record):
		// Exempt: promise 10 ends a machine that the farm does not show at work.
	case (w.mode == balancer.DrainNone || m.hidden || m.misnamed || w.now.Before(k.cutOff)) && (k.task == nil || !k.began.Before(read)):
		// Exempt: a worker that cannot be barred may take a task after the last true reading.
	case k.task != nil:
		w.broke(3, "frame lost", "%s was rendering; the record says %+v", m.ID, record)
	case !k.Draining:
		w.broke(3, "terminate without a drain", "%s could have taken a task; the record says %+v", m.ID, record)
	}
}

func (w *world) checkCreate(req balancer.CreateRequest, earlier launch, replay bool) {
	intent, stored := w.intents[req.Token]
	switch {
	case !stored || intent.Count != req.Count || intent.Hardware != req.Hardware || intent.Image != req.Image:
		w.broke(2, "call without a stored intent", "%+v", req)
	case replay && !w.can.Tokens:
		w.broke(2, "replay without tokens", "%+v", req)
	case replay && !reflect.DeepEqual(req, earlier.request):
		w.broke(2, "replay differs", "%+v, first %+v", req, earlier.request)
	}
	if replay || req.Hardware != "dud" {
		return
	}
	ofOffer := func(m *machine) bool { return w.intents[m.Tags[balancer.TagLaunch]].Offer == intent.Offer }
	failed := func(m *machine) bool {
		r := w.records[m.ID]
		return !m.alive() && !m.Reclaimed && r.Cause == explain.NoWorker && m.ended.Before(w.decided[req.Token])
	}
	if w.count(ofOffer, failed) < 3 {
		return
	}
	// A probe that the cloud took back or could not start has shown nothing, and is sent again.
	last := w.probed[intent.Offer]
	void := w.count(ofOffer, func(m *machine) bool { return m.launched.Equal(last) && (m.Reclaimed || m.Failure != nil) }) > 0
	if req.Count > 1 || (w.now.Sub(last) < time.Minute && !void && w.count(ofOffer, func(m *machine) bool { return m.launched.Equal(last) }) > 0) {
		w.broke(6, "failing offer not braked", "%d more, %s after the last", req.Count, w.now.Sub(last))
	}
	if w.probed == nil {
		w.probed = map[string]time.Time{}
	}
	w.probed[intent.Offer] = w.now
}

// checkCaps runs after a launch has made so many machines. A call cannot be taken
// back, so it is held to the loosest caps between its decision and now.
func (w *world) checkCaps(req balancer.CreateRequest, made int) {
	if made == 0 {
		return
	}
	region := req.Tags[balancer.TagRegion]
	wanted, most, budget := 0, 0, 0.0
	for n, b := range w.recent {
		if n == len(w.recent)-1 || !b.at.Before(w.decided[req.Token]) {
			most, budget = max(most, b.most[req.Group]), max(budget, b.budget[region])
		}
		if w.now.Sub(b.at) <= callLife {
			wanted = max(wanted, b.wanted[req.Group])
		}
	}
	counted := func(m *machine) bool { return m.alive() && w.records[m.ID].Phase != state.Gone } // checkRecords sees to the others
	inGroup := func(m *machine) bool { return counted(m) && m.group == req.Group }
	if n := w.count(inGroup); n > most {
		w.broke(5, "max exceeded", "%d of %s, max %d", n, req.Group, most)
	}
	spend := 0.0
	for _, m := range w.machines {
		// A machine follows its settings to another region when its own is renamed.
		if r := w.records[m.ID]; m.ours && counted(m) && m.Tags[balancer.TagRegion] == region && (r.Region == "" || r.Region == region) {
			spend += w.intents[m.Tags[balancer.TagLaunch]].Cost
		}
	}
	if _, configured := w.rules.Regions[region]; configured && spend > budget+1e-6 {
		w.broke(5, "budget exceeded", "%g in %s, budget %g", spend, region, budget)
	}
	booting := w.count(inGroup, func(m *machine) bool {
		_, configured := w.rules.Regions[m.Tags[balancer.TagRegion]] // its region may have gone while the call was under way
		r := w.records[m.ID]
		probe := w.intents[m.Tags[balancer.TagLaunch]].Probe // it needs no demand
		return configured && !probe && m.runs() && !m.joined && !m.Reclaimed && w.now.Sub(m.launched) < w.rules.Timeouts.Listing.Std() && r.Ended+r.Joined == 0 && r.Retire == ""
	})
	if probe := w.intents[req.Token].Probe; probe && made > 1 || !probe && booting > max(wanted, made) {
		w.broke(2, "launched twice", "%d of %s are booting for %d tasks", booting, req.Group, wanted)
	}
}

// checkRecords holds the store to the truth: no live machine is taken for gone.
func (w *world) checkRecords() {
	for _, m := range w.machines {
		// Exempt: a cloud that does not list a machine and refuses to end it may just not know its id.
		if r := w.records[m.ID]; m.ours && m.alive() && r.Phase == state.Gone && r.TerminateFailure != state.TerminateRefused {
			w.broke(4, "live instance taken for gone", "%+v", w.records[m.ID])
		}
	}
}

// checkBlindCycle runs after a cycle that no snapshot has reached. It must say so,
// take no worker for silent, and end only machines whose end does not depend on the farm.
func (w *world) checkBlindCycle(report *engine.Report) {
	for _, g := range report.Groups {
		if n := g.Machines[string(fleet.Silent)]; n > 0 {
			w.broke(4, "unread workers taken for silent", "%d of %s", n, g.Name)
		}
	}
	for _, a := range report.Actions {
		if a.Kind != "terminate" || slices.ContainsFunc(a.Instances, func(id string) bool { return !w.records[id].Forced && !w.records[id].Overruled }) {
			w.broke(4, "acted without the farm", "%+v", a)
		}
	}
	if !hasProblem(report, "farm_unreachable") {
		w.broke(4, "failed snapshot not reported", "%+v", report.Problems)
	}
}

// waste is how long a machine has cost money in each state that must have an end.
type waste struct {
	unread    time.Duration // the farm could not be read
	unseen    time.Duration // the farm showed no worker of its own
	failed    time.Duration // the same, and it had none, and nothing could be taken for one
	idle      time.Duration // its worker held no task
	woundDown time.Duration // the same, under a wind-down
}

// checkMoney is promise 10. It runs after each cycle whose decision was stored,
// and takes the time since the cycle before.
func (w *world) checkMoney(report *engine.Report, passed time.Duration, orders map[state.ControlKind]bool) {
	const slack = 8 * time.Minute // for calls that fail and are repeated
	timeouts := w.rules.Timeouts
	boot, blind := timeouts.Boot.Std(), timeouts.Blind.Std()
	unread := hasProblem(report, "farm_unreachable") || hasProblem(report, "farm_silent")
	for _, m := range w.machines {
		// Exempt: a machine that may be a stranger's, or that the cloud will not end. Both are reported.
		if r := w.records[m.ID]; !m.ours || !m.alive() || r.ID == "" || !r.Owned() || r.Phase == state.Gone || m.locked {
			m.waste = waste{}
			continue
		}
		count := func(timer *time.Duration, holds bool, most time.Duration, what string) {
			if *timer += passed; !holds {
				*timer = 0
			} else if *timer > most+slack {
				w.broke(10, "money without an end", "%s has been %s for %s; the record says %+v", m.ID, what, *timer, w.records[m.ID])
			}
		}
		if count(&m.unread, unread, blind, "unread"); unread {
			continue
		}
		k := w.workerOn(m)
		works := k != nil && !k.dead()
		seen := works && !m.hidden && !m.misnamed
		idle := seen && k.task == nil && !orders[state.Pause]
		count(&m.unseen, !seen, boot+blind, "without a worker")
		count(&m.failed, !works && !w.couldSeemAtWork(m), boot, "plainly dead")
		count(&m.idle, idle, time.Hour+blind, "idle")
		count(&m.woundDown, idle && orders[state.WindDown] && (k.Draining || w.mode == balancer.DrainNone) && !w.couldSeemAtWork(m), timeouts.Listing.Std(), "idle under a wind-down")
	}
}

// couldSeemAtWork reports whether the farm shows a task or a worker that could be taken for a machine's.
func (w *world) couldSeemAtWork(m *machine) bool {
	return slices.ContainsFunc(w.workers, func(k *worker) bool {
		online := k.State != balancer.WorkerOffline
		unseen := k.on != nil && k.on.hidden || w.now.Before(k.cutOff)
		unmatched := k.on == nil || k.on.misnamed || w.records[k.on.ID].Joined == 0
		namesake := k.Hostname == m.Hostname && (k.on != m || k.dead())
		return online && (unseen && k.task != nil || namesake || unmatched && w.records[m.ID].Joined == 0 && (k.on != nil || k.arrived.After(m.launched.Add(-callLife)) || k.returned.After(m.launched.Add(-time.Hour))))
	})
}
