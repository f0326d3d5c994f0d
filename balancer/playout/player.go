// Package playout is the planner's model of a farm: it hands jobs, one after
// another, to the workers that come free first (list scheduling). Times are
// seconds from now.
//
// It follows cohorts of workers, not single tasks, so a job of a million tasks
// takes as long to play as one of ten. A worker's first task of a job is counted
// exactly, since that decides whether thirty long tasks get thirty machines.
// After that the worker is a steady flow of tasks: task times vary, so nobody
// knows when it starts its fifth. No worker is preferred to another that is free
// as early, because a farm may pick any of them.
package playout

const (
	epsilon = 1e-6
	// sliver is the least part of a worker that is left in a cohort of its own.
	sliver = 0.05
	// flowFrom is the share of its first task after which a worker counts as a flow.
	flowFrom = 0.75
)

// Access says that a job can run on a pool.
type Access struct {
	Pool  int
	Speed float64 // divides the time of a task
	Slots float64 // loads that one worker runs at once
}

// Run is the tasks of a job that have yet to start. A load is the tasks that one
// ordinary worker runs at once.
type Run struct {
	Loads   float64
	Seconds float64 // of one load at speed 1
	Release float64 // none starts before this
	Stop    float64 // none starts after this; Never for no such time
	Width   float64 // the most workers that it may have at once; Never for any number
}

// Outcome is how a run went.
type Outcome struct {
	First, Last float64 // when its first and last loads started; Never if none did
	Left        float64 // loads that had not started by Stop, or that no worker can take
	Speed       float64 // the mean speed of its workers
	Workers     float64
}

// Player plays runs on its pools. Each run leaves the pools as the next finds them.
type Player struct {
	Pools []Pool
	teams []team
}

// team is the workers of one pool that the current run has taken.
type team struct {
	Access
	pool   *Pool
	each   float64  // seconds of one load here
	closes float64  // a load that starts later would be cut off by the end of the shift
	joined []cohort // in order of time
	flows  int      // so many of joined are past their first task
	rate   float64  // loads that those start in a second
	unused float64  // loads that the flow counts, although the run had no more
	closed bool
}

type event int

const (
	stops event = iota
	joins
	flows
	closes
)

// Play gives a run the workers that come free first.
func (p *Player) Play(run Run, access []Access) Outcome {
	teams := p.gather(run, access)
	out := Outcome{First: Never, Last: Never, Left: run.Loads}
	now, rate, width := run.Release, 0.0, run.Width
	for out.Left > epsilon {
		at, what, t := nextEvent(teams, run.Stop, width)
		at = max(at, now)
		if rate > epsilon*epsilon {
			step := min(at-now, out.Left/rate)
			now, out.Left = now+step, out.Left-rate*step
			out.Last = now
		}
		if out.Left <= epsilon || what == stops {
			break
		}
		switch now = at; what {
		case joins:
			workers := t.join(now, min(width, out.Left/t.Slots))
			width, out.Left = width-workers, out.Left-workers*t.Slots
			out.First, out.Last = min(out.First, now), now
			out.Workers, out.Speed = out.Workers+workers, out.Speed+workers*t.Speed
		case flows:
			// On average a worker has started half a load more than it has worked.
			slots := t.joined[t.flows].workers * t.Slots
			step := slots * (flowFrom - 0.5)
			t.flows, t.rate, t.unused = t.flows+1, t.rate+slots/t.each, max(0, step-out.Left)
			rate, out.Left, out.Last = rate+slots/t.each, out.Left-step, now
		case closes:
			t.closed, rate = true, rate-t.rate
			for _, c := range t.joined {
				width += c.workers
			}
		}
	}
	for i := range teams {
		teams[i].disband(now)
	}
	if out.Left <= epsilon {
		out.Left = 0
	}
	if out.Workers > 0 {
		out.Speed /= out.Workers
	}
	return out
}

// gather readies a team for each pool that could finish a load of the run.
func (p *Player) gather(run Run, access []Access) []team {
	for len(p.teams) < len(access) {
		p.teams = append(p.teams, team{})
	}
	n := 0
	for _, a := range access {
		pool, each := &p.Pools[a.Pool], run.Seconds/a.Speed
		if len(pool.free) > 0 && max(pool.free[0].at, run.Release) < pool.Until-each {
			p.teams[n] = team{Access: a, pool: pool, each: each, closes: pool.Until - each, joined: p.teams[n].joined[:0]}
			n++
		}
	}
	return p.teams[:n]
}

func nextEvent(teams []team, stop, width float64) (at float64, what event, who *team) {
	at = stop
	for i := range teams {
		t := &teams[i]
		if t.closed {
			continue
		}
		if t.closes < at {
			at, what, who = t.closes, closes, t
		}
		if t.flows < len(t.joined) {
			if warm := t.joined[t.flows].at + flowFrom*t.each; warm < at {
				at, what, who = warm, flows, t
			}
		}
		if width > epsilon && len(t.pool.free) > 0 && t.pool.free[0].at <= at {
			at, what, who = t.pool.free[0].at, joins, t
		}
	}
	return at, what, who
}

// join takes up to so many workers of the pool's first cohort, and says how many.
func (t *team) join(now, most float64) float64 {
	first := &t.pool.free[0]
	if first.workers > most+sliver {
		first.workers -= most
	} else {
		most = first.workers
		t.pool.pop()
	}
	t.joined = append(t.joined, cohort{now, most})
	return most
}

// disband gives the workers back to their pool, merged into at most three cohorts.
func (t *team) disband(end float64) {
	if len(t.joined) == 0 {
		return
	}
	flowing, first := merge(t.joined[:t.flows]), merge(t.joined[t.flows:])
	giveBack := func(c cohort) {
		// A worker that comes free too late to finish another load still takes one, and is cut off.
		if !t.closed || c.at >= end {
			t.pool.push(c)
		}
	}
	giveBack(cohort{first.at + t.each, first.workers})
	t.pool.Used += first.workers * t.each
	if flowing.workers == 0 {
		return
	}
	free := min(end, t.closes) + t.each*(0.5-t.unused/(flowing.workers*t.Slots))
	t.pool.Used += flowing.workers * (free - flowing.at)
	if flowing.workers < 2 {
		giveBack(cohort{free, flowing.workers})
		return
	}
	giveBack(cohort{free - t.each/4, flowing.workers / 2})
	giveBack(cohort{free + t.each/4, flowing.workers / 2})
}

func merge(cohorts []cohort) (all cohort) {
	for _, c := range cohorts {
		all.at, all.workers = all.at+c.at*c.workers, all.workers+c.workers
	}
	if all.workers > 0 {
		all.at /= all.workers
	}
	return all
}
