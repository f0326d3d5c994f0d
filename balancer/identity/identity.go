// Package identity answers one question: which machine is a worker on?
//
// An instance id, or a host name that the provider never reuses, decides alone.
// Otherwise every machine that fits the worker is a candidate, and the package
// never chooses among candidates: it returns them all. A machine fits by its
// host name, by an address, or because the worker was last seen on it.
//
// For example, a cloud gives the name node1 of a machine that has just died to
// the next one. The worker node1 is then Unclear, since the farm may still show
// the dead machine's record. Once the dead machine has Lapsed, the worker is Ours.
//
// The package is pure, and takes time and memory in proportion to its input.
package identity

import (
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// Presence is how sure it is that a machine exists, and so still has its names.
type Presence uint8

// The presences, the surest first.
const (
	Running   Presence = iota // the cloud has just listed it
	Unchecked                 // the cloud cannot be listed
	Missing                   // it has stopped, gone or dropped out of the listing, but only lately
	Lapsed                    // the same, for so long that it keeps only workers that fit no other machine
)

// Machine is an instance that workers may be on.
type Machine struct {
	ID         string
	Hostname   string
	UniqueName bool // the provider never gives Hostname to another machine
	Addresses  []string
	Workers    []string // the names of those that were last seen on it
	Owned      bool
	Presence   Presence
	Launched   time.Time // zero if unknown
}

// Fleet is all that is known of the machines.
type Fleet struct {
	Machines []Machine
	// Unnamed says that a machine may exist which is not owned, and whose names
	// are not known yet. It may have taken the names of any that is not Running.
	Unnamed bool
	// OnlineSince returns since when a worker has been online with no candidate,
	// or zero. Such a worker is not on a machine that was launched later.
	OnlineSince func(worker string) time.Time
}

// Verdict says whose a worker is.
type Verdict uint8

// The verdicts.
const (
	Foreign Verdict = iota // it has no candidate
	Ours                   // it has exactly one, which is owned
	Unclear                // anything else
)

// Candidates are the machines that a worker may be on. Many matches may share one value.
type Candidates struct {
	Machines []int // positions in Fleet.Machines, in rising order
	// Complete means that the worker is on one of them, and on no other machine.
	Complete bool
	// Owned means that they are complete and all owned, so the worker is no stranger's.
	Owned bool
}

// Has reports whether a machine is among the candidates, which may be nil.
func (c *Candidates) Has(machine int) bool {
	if c == nil {
		return false
	}
	_, found := slices.BinarySearch(c.Machines, machine)
	return found
}

// Match is the answer for one worker.
type Match struct {
	*Candidates // nil for a Foreign worker
	// Weak means that the worker bears neither the id nor the host name of a
	// candidate. Clones of one image may then be writing to the same record.
	Weak bool
}

// Machine returns the machine that the worker is on, owned or not, if that is known.
func (m Match) Machine() (int, bool) {
	if m.Candidates == nil || !m.Complete || len(m.Machines) != 1 {
		return 0, false
	}
	return m.Machines[0], true
}

// Verdict sums up the match.
func (m Match) Verdict() Verdict {
	switch {
	case m.Candidates == nil:
		return Foreign
	case m.Owned && len(m.Machines) == 1:
		return Ours
	}
	return Unclear
}

// Resolve returns a match for each worker, in their order.
func Resolve(f Fleet, workers []balancer.Worker) []Match {
	matches := make([]Match, len(workers))
	if len(f.Machines) == 0 {
		return matches
	}
	x := newIndex(f)
	for n := range workers {
		matches[n] = x.match(&workers[n])
	}
	x.doubtSecondHosts(workers, matches)
	return matches
}

func (x *index) match(w *balancer.Worker) Match {
	offline := w.State == balancer.WorkerOffline
	if offline && len(x.lastSeenOn(w)) == 0 {
		return Match{} // a farm keeps old records for years, and they say nothing of a new machine
	}
	if w.InstanceID != "" {
		// A worker that names another instance is not ours, whatever its host name.
		return Match{Candidates: x.candidates(x.withID(w))}
	}
	if only, ok := x.withUniqueName(w); ok {
		return Match{Candidates: x.candidates(x.only(only))}
	}
	found, byName := x.fitting(w)
	remembered := x.lastSeenOn(w)
	found = x.with(found, remembered)
	if found == nil {
		return Match{}
	}
	// Where every candidate may be dead, the worker may be on a machine that we do not know.
	if found.Complete && len(found.Machines) <= crowd {
		surest, known := Lapsed, false
		for _, n := range found.Machines {
			surest, known = min(surest, x.Machines[n].Presence), known || slices.Contains(remembered, n)
		}
		takenOver := x.Unnamed && surest != Running
		addressReused := !byName && !known && surest >= Missing
		if takenOver || addressReused || (offline && !known) || w.Name == "" {
			found = &Candidates{Machines: found.Machines}
		}
	}
	return Match{Candidates: found, Weak: !byName}
}

// doubtSecondHosts handles machines behind one public address. A machine may run
// several workers, but it has one host name. So where the workers of a machine
// name several hosts, those that fit only weakly may be on other machines.
func (x *index) doubtSecondHosts(workers []balancer.Worker, matches []Match) {
	if !slices.ContainsFunc(matches, func(m Match) bool { return m.Weak }) {
		return
	}
	hosts, several := map[int]string{}, map[int]bool{}
	for n, match := range matches {
		if machine, ok := match.Machine(); ok && workers[n].State != balancer.WorkerOffline {
			host := hostOf(&workers[n])
			if first, seen := hosts[machine]; !seen {
				hosts[machine] = host
			} else if first != host && !sameHost(first, host) {
				several[machine] = true
			}
		}
	}
	for n, match := range matches {
		if machine, ok := match.Machine(); ok && match.Weak && several[machine] {
			matches[n].Candidates = &Candidates{Machines: match.Machines}
		}
	}
}
