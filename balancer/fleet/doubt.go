package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

// This file decides which machines are unsure: the farm was read, but it does
// not show whether they are working. deadline.go ends those that stay so.

// betweenTasks is how long a worker that we cannot see may take to fetch its next task.
const betweenTasks = time.Minute

// quietTime is how long nothing must be unexplained before an unsure machine has
// failed. It is longer on a farm that shows nothing at all, which may be restarting.
func (r *reconciler) quietTime() time.Duration {
	if len(r.Farm.Jobs)+len(r.Farm.Workers) == 0 {
		return r.grace()
	}
	return min(betweenTasks, r.grace())
}

// doubtWorkers looks at a machine that has an online worker. An idle one is in
// doubt only once it should end, and something else on it may be working.
func (r *reconciler) doubtWorkers(m *Machine) {
	// A record that is matched only by its address may be shared with clones that never seem to join.
	m.mayHideTasks = m.shown == Idle && (m.lostWorker || m.weak && r.awaitsWorkers(m.Offer)) && r.tasksMaybeOn(m) > 0
	leaving := m.Phase == state.Draining || m.Phase == state.Ending
	working, name := m.unclearCount(func(u *unclearWorkers) int { return u.working })
	switch {
	case m.shown == Unsure:
		m.doubt = reason(explain.WorkerStateUnknown, "the farm does not say whether its worker is busy")
	case m.shown == Busy || !leaving:
	case !m.Barred && r.DrainMode != balancer.DrainNone:
		m.doubt = reason(explain.DrainUnconfirmed, "the farm does not show its worker as draining")
	case working > 0:
		m.doubt = reason(explain.UnmatchedWorker, "worker %s is busy, and may be on it too", name)
	case m.mayHideTasks:
		m.doubt = unexplainedTasks(r.tasksMaybeOn(m))
	}
	if m.doubt.Code == "" {
		m.Doubt = state.Doubt{}
	} else {
		m.Unsure.Run(true, r.Now)
		m.Overruled = m.Overruled && m.Cause == explain.EndingUnsure // else its worker has shown up after all, and is drained first
	}
}

// awaitsWorkers reports whether an offer has a machine whose worker has never joined.
func (r *reconciler) awaitsWorkers(offer string) bool {
	if r.unjoined == nil {
		r.unjoined = map[string]bool{}
		for _, m := range r.all {
			if m.Instance != nil && m.InService() && m.Joined == 0 {
				r.unjoined[m.Offer] = true
			}
		}
	}
	return r.unjoined[offer]
}

func unexplainedTasks(n int) balancer.Reason {
	return reason(explain.UnexplainedTasks, "the farm shows %s that no worker holds, which may be on it", explain.Count(n, "running task"))
}

// unclearCount adds up something of the workers that may be on a machine, and names one of those.
func (m *Machine) unclearCount(count func(*unclearWorkers) int) (sum int, name string) {
	for _, u := range m.unclear {
		if n := count(u); n > 0 {
			sum, name = sum+n, u.workers[0].Name
		}
	}
	return sum, name
}

// judgeWorkerless sorts the machines without an online worker into those that
// still have time, those that have failed, and those that are unsure.
//
// A machine that has passed its time-out has failed if nothing is unexplained:
// no running task and no worker could be on it. Otherwise it is unsure, with one
// exception, which keeps a workstation that joins for the night from shielding
// a whole fleet with a broken image. Of machines that never had a worker, k
// unexplained tasks and workers can account for about k. If an offer has more
// than 2k such machines, they have all failed.
//
// Fewer than that are settled by probes (see limitUnsure). A probe that fails
// while nothing is unexplained for it counts as one more such machine, and three
// of those show that the offer's machines bring no worker at all.
func (r *reconciler) judgeWorkerless(machines []*Machine) {
	neverJoined := map[string][]*Machine{} // by offer
	for _, m := range machines {
		m.overdue = m.InService() && r.timedOut(m).Code != ""
		if r.doubtSilence(m); m.overdue && m.Joined == 0 {
			neverJoined[m.Offer] = append(neverJoined[m.Offer], m)
		}
	}
	outnumbered := map[*Machine]bool{}
	for _, ofOffer := range neverJoined {
		for _, m := range r.outnumbered(ofOffer) {
			outnumbered[m] = true
		}
	}
	for _, m := range machines {
		if m.overdue || (m.InService() && m.Joined != 0 && m.stopped()) {
			r.judgeDead(m)
		}
		if !m.overdue {
			continue
		}
		switch why := r.timedOut(m); {
		case m.doubt.Code != "" && !outnumbered[m]:
			m.doubt.Text = why.Text + ", but " + m.doubt.Text
		case m.Pinned != "":
			r.reportPinned(m, why.Text)
		default:
			move(m.Instance, stepEnd, r.Now, why)
			m.Overruled, m.doubt = m.doubt.Code != "", balancer.Reason{}
		}
	}
}

// outnumbered takes the overdue machines of one offer that never had a worker, and
// returns those that have failed in spite of the doubt. What was unexplained since
// a launch is set against the machines of that launch and all later ones.
func (r *reconciler) outnumbered(machines []*Machine) []*Machine {
	slices.SortStableFunc(machines, func(a, b *Machine) int { return cmp.Compare(a.Launched, b.Launched) })
	// A worker that bears a machine's name is a sign of that very machine, so it is not shared out.
	machines = slices.DeleteFunc(machines, func(m *Machine) bool {
		return slices.ContainsFunc(m.unclear, func(u *unclearWorkers) bool { return u.able > 0 })
	})
	failedProbes := 0
	for _, m := range machines {
		if m.Unexplained == 0 && m.Listed != 0 && m.Missing == 0 && !m.Judged {
			failedProbes++
		}
	}
	for n, m := range machines {
		if m.doubt.Code == "" {
			continue
		}
		since := len(machines) - n + m.FailedProbes
		if m.doubt.Code == explain.UnmatchedWorker && m.Unsure < r.Now && !r.offerJoins(m) {
			m.FailedProbes += failedProbes
		}
		if since > 2*m.Unexplained || m.FailedProbes >= strikesToTrip {
			return machines[n:]
		}
	}
	return nil
}

// doubtSilence asks the witnesses about one machine without an online worker.
func (r *reconciler) doubtSilence(m *Machine) {
	if m.Overruled || m.Forced {
		return
	}
	if m.stopped() || m.terminateAccepted() {
		m.Doubt = state.Doubt{}
		return
	}
	tasks := r.tasksMaybeOn(m)
	workers, name := m.unclearCount(func(u *unclearWorkers) int { return u.able })
	if m.Joined == 0 {
		// Once its like have been matched, the image is known to report its name.
		// A stranger that only idles is then no cause to keep this machine, nor one whose trial is over.
		if n, newest := r.newcomers(m.Group, m.Launched, r.offerJoins(m) || m.RetireCause == explain.Trial); n > 0 {
			workers, name = workers+n, newest
		}
	}
	m.Unexplained = max(m.Unexplained, tasks+workers)
	m.Explained.Run(m.Unexplained > 0 && tasks+workers == 0, r.Now)
	// A machine that should be running and has lost its worker is unsure at once.
	// For the others, silence is normal until their time-out.
	fellSilent := m.Joined != 0 && m.Missing == 0 && !m.Reclaimed
	switch {
	case !m.overdue && m.Phase != state.Ending && !fellSilent:
	case tasks > 0:
		m.doubt = unexplainedTasks(tasks)
	case !m.overdue && m.Phase != state.Ending:
	case workers > 0:
		m.doubt = reason(explain.UnmatchedWorker, "worker %s may be on it", name)
	case m.Explained != 0 && r.Now.Since(m.Explained) < r.quietTime():
		m.doubt = reason(explain.UnexplainedTasks, "a moment ago the farm showed work that may have been on it")
	case m.Phase == state.Ending && m.Joined != 0 && m.DrainedWorkers == "" && r.Now.Since(m.Silent) < r.quietTime():
		m.doubt = reason(explain.UnexplainedTasks, "its worker, which could not be barred, was online a moment ago")
	}
	// A machine that is ended keeps its timer, so that a terminate which fails cannot put off its deadline.
	if ends := m.Phase == state.Ending || (m.overdue && m.Pinned == ""); m.doubt.Code != "" || !ends {
		m.Unsure.Run(m.doubt.Code != "", r.Now)
	}
}

// offerJoins reports whether a machine of the same offer, and at least as new, has joined the farm.
func (r *reconciler) offerJoins(m *Machine) bool {
	b := r.State.Brakes.Get(m.Offer)
	return b != nil && b.Joined >= m.Launched
}

// limitUnsure holds back the offers whose machines are unsure and never had a
// worker. Such an offer gets one probe at a time, with or without demand. If the
// probe fails, judgeWorkerless counts it. If it is matched, the limit is lifted.
// If it becomes unsure too, more machines would teach nothing, and none follows.
func (r *reconciler) limitUnsure() {
	unsure := map[*catalog.Offer][]*Machine{}
	for _, m := range r.Machines {
		if !m.InService() || m.Joined != 0 || m.Unsure == 0 {
			continue
		}
		if o := r.Catalog.Offer(m.Offer); o != nil && !r.offerJoins(m) {
			unsure[o] = append(unsure[o], m)
		}
	}
	if len(unsure) == 0 {
		return
	}
	newest := r.newestLaunches(func(m *Machine) bool { return m.InService() && m.Joined == 0 })
	for o, machines := range unsure {
		began := slices.MinFunc(machines, func(a, b *Machine) int { return cmp.Compare(a.Unsure, b.Unsure) }).Unsure
		supply, probed := &r.Supply[o.Index], newest[o.Key] >= began
		for _, m := range machines {
			// A probe gets no probe of its own, or one would follow another for ever.
			probed, supply.probe = probed || m.Probe, supply.probe || m.doubt.Code == explain.UnmatchedWorker
		}
		why := reason(explain.UnmatchedWorker, "machines of %s may be working, but no worker is matched to them, so it gets only one probe", o)
		if supply.limit(1, why); probed {
			supply.limit(0, why)
		}
	}
}

// newestLaunches returns, by offer, the time of the latest launch that is still
// unknown or has a machine that passes a test.
func (v *View) newestLaunches(counts func(*Machine) bool) map[string]state.Time {
	newest := map[string]state.Time{}
	for _, m := range v.Machines {
		if counts(m) {
			newest[m.Offer] = max(newest[m.Offer], m.Launched)
		}
	}
	for _, p := range v.Pending {
		newest[p.Offer] = max(newest[p.Offer], p.Launched)
	}
	return newest
}
