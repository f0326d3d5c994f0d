package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/identity"
	"github.com/render-balancer/balancer/balancer/state"
)

// leftoverTime is how long a machine that is gone waits for the farm to let go of its worker.
const leftoverTime = 24 * time.Hour

func online(w *balancer.Worker) bool { return w.State != balancer.WorkerOffline }

// barredAndIdle reports whether a worker holds no task and can take none.
func barredAndIdle(w *balancer.Worker) bool { return w.State == balancer.WorkerIdle && w.Draining }

// InGroup reports whether a worker takes a group's jobs.
func InGroup(w *balancer.Worker, group string) bool {
	return slices.ContainsFunc(w.Groups, func(g string) bool { return g == balancer.AnyGroup || strings.EqualFold(g, group) })
}

// unclearWorkers are workers that may be on any of the same few machines.
type unclearWorkers struct {
	*identity.Candidates
	workers []*balancer.Worker
	online  int  // how many of them are online
	able    int  // how many hold a task or can take one
	working int  // how many are not known to be idle
	barred  bool // this decision has drained them
}

// readWorkers gives each machine its workers, and takes the rest for the studio's.
func (r *reconciler) readWorkers() {
	machines := slices.DeleteFunc(slices.Clone(r.all), func(m *Machine) bool { return m.Instance == nil || m.forgotten() })
	position := make(map[string]int, len(r.Farm.Workers))
	for n := range r.Farm.Workers {
		position[r.Farm.Workers[n].Name] = n
	}
	r.workerAt = position
	for _, m := range machines {
		if m.Phase == state.Gone && m.Silent != 0 {
			// Its workers were seen offline after its end, so one that is back is another machine's.
			m.Workers = m.Workers.Where(func(name string) bool {
				n, shown := position[name]
				return !shown || !online(&r.Farm.Workers[n])
			})
		}
	}
	matches := identity.Resolve(r.identify(machines), r.Farm.Workers)

	var foreign []*balancer.Worker
	unclear := map[*identity.Candidates]*unclearWorkers{}
	r.machineOf = make([]*Machine, len(matches))
	first := make([]*balancer.Worker, len(machines)) // room for the one worker that most machines have
	for n, match := range matches {
		w := &r.Farm.Workers[n]
		switch at, known := match.Machine(); {
		case known:
			m := machines[at]
			if m.workers == nil {
				m.workers = first[at : at : at+1]
			}
			m.workers, m.weak, r.machineOf[n] = append(m.workers, w), m.weak || match.Weak, m
		case match.Verdict() == identity.Unclear:
			u := unclear[match.Candidates]
			if u == nil {
				u = &unclearWorkers{Candidates: match.Candidates}
				unclear[match.Candidates] = u
				for _, at := range match.Machines {
					machines[at].unclear = append(machines[at].unclear, u)
				}
			}
			u.add(w)
		case online(w):
			foreign = append(foreign, w)
			continue
		}
		if online(w) {
			r.State.Workers.Delete(w.Name)
		}
	}
	r.noteStudio(foreign)
	for at, m := range machines {
		if unchanged := len(m.workers) == 1 && string(m.Workers) == m.workers[0].Name; !unchanged {
			// A machine remembers a worker until the farm shows it elsewhere.
			remembered := m.Workers.Where(func(name string) bool {
				n, shown := position[name]
				return shown && matches[n].Has(at) || !shown && m.Phase != state.Gone
			})
			if m.Workers = remembered.With(namesOf(m.workers)); m.Workers != remembered {
				m.Enrolled = false
			}
		}
		if m.Phase == state.Gone {
			r.readLeftovers(m)
		} else {
			r.readActivity(m)
		}
	}
}

func (u *unclearWorkers) add(w *balancer.Worker) {
	u.workers = append(u.workers, w)
	if !online(w) {
		return
	}
	if u.online++; !barredAndIdle(w) {
		u.able++
	}
	if w.State != balancer.WorkerIdle {
		u.working++
	}
}

func namesOf(workers []*balancer.Worker) []string {
	names := make([]string, len(workers))
	for n, w := range workers {
		names[n] = w.Name
	}
	return names
}

// identify describes the machines to package identity.
func (r *reconciler) identify(machines []*Machine) identity.Fleet {
	f := identity.Fleet{Machines: make([]identity.Machine, len(machines)), OnlineSince: func(name string) time.Time {
		if note := r.State.Workers.Get(name); note != nil {
			return note.Since.Std()
		}
		return time.Time{}
	}}
	for _, l := range r.State.Launches.All() {
		f.Unnamed = f.Unnamed || !l.Tags
	}
	texts := make(textLists, 0, 2*len(machines))
	for n, m := range machines {
		texts.describe(&f.Machines[n], m, r.presence(m))
		f.Unnamed = f.Unnamed || m.Phase == state.Lookalike && m.Hostname == "" && m.Joined == 0 && r.Now.Since(m.Recorded) < r.boot
	}
	return f
}

// textLists holds the lists of many machines end to end, which saves an allocation for each.
type textLists []string

func (t *textLists) add(list state.StringList) []string {
	from := len(*t)
	*t = list.AppendTo(*t)
	return slices.Clip((*t)[from:])
}

// describe fills in what package identity is told of a machine.
func (t *textLists) describe(described *identity.Machine, m *Machine, presence identity.Presence) {
	described.ID, described.UniqueName, described.Workers = m.ID, m.UniqueName, t.add(m.Workers)
	described.Owned, described.Presence, described.Launched = m.Owned(), presence, m.Launched.Std()
	// The names of a machine that is gone count only while a worker that it had
	// started at the last moment may still show up.
	if m.Phase != state.Gone || (m.Joined == 0 && presence != identity.Lapsed) {
		described.Hostname, described.Addresses = m.Hostname, t.add(m.Addresses)
	}
	if presence == identity.Lapsed && m.Joined != 0 {
		described.Addresses = nil // they may be anybody's by now, and its own worker is known by name
	}
}

func (r *reconciler) presence(m *Machine) identity.Presence {
	switch {
	case r.unlisted(m), m.Phase == state.Gone && r.Now.Since(cmp.Or(m.Missing, m.Gone)) >= r.grace():
		return identity.Lapsed
	case m.Phase == state.Gone, m.Missing != 0, m.stopped(), m.terminateAccepted():
		return identity.Missing
	case m.listed:
		return identity.Running
	}
	return identity.Unchecked
}

// noteStudio remembers since when the workers that are not ours have been online.
func (r *reconciler) noteStudio(workers []*balancer.Worker) {
	here := make(map[*state.Worker]bool, len(workers))
	for _, w := range workers {
		note := r.State.Workers.Ensure(w.Name)
		note.Since = cmp.Or(note.Since, r.Now)
		if note.Left != 0 {
			note.Left, note.Back = 0, r.Now
		}
		here[note] = true
		r.Studio = append(r.Studio, StudioWorker{w, note})
	}
	for name, note := range r.State.Workers.All() {
		if note.Left.Run(!here[note], r.Now); r.Now.Since(note.Left) >= r.grace() {
			r.State.Workers.Delete(name)
		}
	}
}

// readActivity sums up a machine's workers, and runs its timers.
func (r *reconciler) readActivity(m *Machine) {
	m.shown, m.Barred = Silent, true
	pinned, onlineWorkers := "", 0
	var groups []string
	for _, w := range m.workers {
		pinned = cmp.Or(pinned, w.Pinned)
		switch {
		case !online(w):
			continue
		case w.State == balancer.WorkerBusy:
			m.shown, m.Job = Busy, cmp.Or(m.Job, w.Job)
		case w.State == balancer.WorkerIdle && m.shown == Silent:
			m.shown = Idle
		case w.State != balancer.WorkerIdle && m.shown != Busy:
			m.shown = Unsure
		}
		m.Barred, onlineWorkers = m.Barred && w.Draining, onlineWorkers+1
		for _, g := range w.Groups {
			if !strings.EqualFold(g, m.Group) {
				groups = append(groups, strings.ToLower(g))
			}
		}
	}
	m.Silent.Run(m.shown == Silent, r.Now)
	m.Idle.Run(m.shown == Idle, r.Now)
	if m.shown != Idle {
		m.Wanted = 0
	}
	if m.shown == Silent {
		m.Barred, m.Pinned = false, cmp.Or(pinned, m.Pinned)
		return
	}
	m.Pinned, m.Groups = pinned, m.Groups.With(groups)
	m.lostWorker = onlineWorkers < m.Workers.Len()
	if m.Joined == 0 {
		m.Joined = r.Now
		r.event(r.Now, "joined", m.Instance, "")
		r.noteJoin(m)
	}
	if m.shown == Busy && m.Worked == 0 {
		m.Worked = r.Now
		r.event(r.Now, "working", m.Instance, "")
	}
}

// readLeftovers lets a machine that is gone forget the workers that it will never remove.
func (r *reconciler) readLeftovers(m *Machine) {
	removable, shownOnline := m.Owned() && r.DrainMode != balancer.DrainNone, slices.ContainsFunc(m.workers, online)
	for _, u := range m.unclear {
		removable, shownOnline = removable && (u.Owned || !u.Complete), shownOnline || u.online > 0
	}
	m.Silent.Run(!shownOnline, r.Now)
	if (m.Silent != 0 && !removable) || r.Now.Since(m.Gone) > leftoverTime {
		m.Workers, m.workers, m.unclear = "", nil, nil
	}
}
