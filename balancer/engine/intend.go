package engine

import (
	"context"
	"maps"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/state"
)

// intent is what a decision leaves to be done.
type intent struct {
	fleet.Actions
	calls   []func()
	drained []*fleet.Machine // worth a second look
	err     error            // it could not be stored, so nothing may be sent
}

// decide runs the pure steps, and stores the result.
func (e *Engine) decide(obs fleet.Observation) (*Report, intent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	problems := e.observer.complete(&obs)
	obs.InFlight = maps.Clone(e.inFlight)
	e.last = nil // a large decision must not stay in memory beside the next
	if e.Discarded != nil {
		e.Discarded()
	}
	e.last = decideWith(e.Plan, e.state, obs, e.calendar, e.Random())
	report := e.last.Report()
	report.Actions = []state.Event{} // until they are sent
	report.addProblems(problems...)
	e.tell(report.Events...)
	in := e.intend(e.last.Actions)
	in.drained = e.last.View.JustDrained()
	return report, in
}

func (e *Engine) lookAgain(drained []*fleet.Machine, farm *balancer.Snapshot) intent {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.intend(fleet.SecondLook(e.last.View, drained, farm, state.At(e.Now())))
}

// intend stores the state that a decision has left, and readies its calls. It
// needs e.mu.
func (e *Engine) intend(actions fleet.Actions) intent {
	e.record(actions.Events...)
	if err := e.save(); err != nil {
		for _, c := range actions.Creates {
			fleet.Unsent(e.state, c)
		}
		if n := len(actions.Events); n > 0 {
			e.record(state.Event{Time: e.Now().UTC(), Kind: "unsent", Count: n, Why: "the decisions before this could not be stored, so no call was made"})
		}
		return intent{err: err}
	}
	e.log.events(actions.Events)
	in := intent{Actions: actions}
	for _, c := range actions.Creates {
		in.calls = append(in.calls, e.create(c))
	}
	for _, t := range actions.Terminates {
		in.calls = append(in.calls, e.terminate(t))
	}
	return in
}

// act makes an intent's calls, and reports whether the farm has barred any worker.
func (e *Engine) act(ctx context.Context, report *Report, in intent) bool {
	if in.err != nil {
		report.addProblems(e.storeProblem(in.err))
		return false
	}
	report.Actions = append(report.Actions, in.Events...)
	for _, start := range in.calls {
		e.Go(start)
	}
	drained, problems := e.tellFarm(ctx, in.Actions)
	report.addProblems(problems...)
	return drained
}
