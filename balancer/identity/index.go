package identity

import (
	"net/netip"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// crowd is how many machines may share a name or an address before their list
// is worked out once for all workers, and no longer for each.
const crowd = 16

// index finds machines by each of their names. Its lists hold positions in
// Machines, in rising order.
type index struct {
	Fleet
	// Most lists and candidates are of one machine. They are parts of these, by position.
	positions []int
	alone     []Candidates

	// These are made when the first worker needs them.
	byWorker  map[string][]int
	byID      map[string][]int
	byShort   map[string][]int // by short host name, whatever the domain
	byHost    map[hostKey][]int
	byAddress map[netip.Addr][]int
	crowds    map[crowdKey]*Candidates
}

// hostKey is a short host name with its domain, which may be empty.
type hostKey struct{ short, domain string }

// crowdKey is all that the candidates among a crowd depend on.
type crowdKey struct {
	host    hostKey
	address netip.Addr
	since   int64
}

func newIndex(f Fleet) *index {
	x := &index{Fleet: f, positions: make([]int, len(f.Machines)), alone: make([]Candidates, len(f.Machines))}
	for n := range x.positions {
		x.positions[n] = n
	}
	return x
}

// only is the list of one machine.
func (x *index) only(n int) []int { return x.positions[n : n+1 : n+1] }

// file adds a machine to the list under a key.
func file[K comparable](x *index, lists map[K][]int, key K, n int) {
	if list := lists[key]; list != nil {
		lists[key] = append(list, n)
	} else {
		lists[key] = x.only(n)
	}
}

// lastSeenOn returns the machines that a worker was last seen on.
func (x *index) lastSeenOn(w *balancer.Worker) []int {
	if x.byWorker == nil {
		x.byWorker = make(map[string][]int, len(x.Machines))
		for n := range x.Machines {
			for _, name := range x.Machines[n].Workers {
				file(x, x.byWorker, name, n)
			}
		}
	}
	return x.byWorker[w.Name]
}

// withID returns the machines with the instance id that a worker reports. Two
// clouds may use one id, and then the host name can tell them apart.
func (x *index) withID(w *balancer.Worker) []int {
	if x.byID == nil {
		x.byID = make(map[string][]int, len(x.Machines))
		for n := range x.Machines {
			file(x, x.byID, lastPart(x.Machines[n].ID), n)
		}
	}
	found := x.prefer(x.byID[lastPart(w.InstanceID)], func(m *Machine) bool { return m.ID == w.InstanceID })
	return x.prefer(found, func(m *Machine) bool { return sameHost(m.Hostname, hostOf(w)) })
}

func (x *index) withUniqueName(w *balancer.Worker) (int, bool) {
	exact, bare, _ := x.withHost(w)
	if len(exact)+len(bare) != 1 {
		return 0, false
	}
	if len(exact) == 0 {
		exact = bare
	}
	return exact[0], x.Machines[exact[0]].UniqueName
}

// withHost returns the machines that have the worker's host name with its
// domain, and those that have it with no domain. A short name fits any domain.
func (x *index) withHost(w *balancer.Worker) (exact, bare []int, key hostKey) {
	if key.short, key.domain = splitHost(hostOf(w)); key.domain == "" {
		if x.byShort == nil {
			x.byShort = make(map[string][]int, len(x.Machines))
			x.eachHost(func(host hostKey, n int) { file(x, x.byShort, host.short, n) })
		}
		return x.byShort[key.short], nil, key
	}
	if x.byHost == nil {
		x.byHost = make(map[hostKey][]int, len(x.Machines))
		x.eachHost(func(host hostKey, n int) { file(x, x.byHost, host, n) })
	}
	return x.byHost[key], x.byHost[hostKey{short: key.short}], key
}

func (x *index) eachHost(visit func(host hostKey, machine int)) {
	for n := range x.Machines {
		if short, domain := splitHost(x.Machines[n].Hostname); short != "" {
			visit(hostKey{short, domain}, n)
		}
	}
}

// withAddress returns the machines that have one of the worker's addresses. An
// address of a whole crowd counts only if no other fits, and is then returned too.
func (x *index) withAddress(w *balancer.Worker) (found []int, crowded netip.Addr) {
	if x.byAddress == nil {
		x.byAddress = make(map[netip.Addr][]int, len(x.Machines))
		for n := range x.Machines {
			for _, a := range addressesOf(x.Machines[n].Hostname, x.Machines[n].Addresses) {
				file(x, x.byAddress, a, n)
			}
		}
	}
	for _, a := range addressesOf(hostOf(w), w.Addresses) {
		if len(x.byAddress[a]) > crowd {
			crowded = a
		} else {
			found = union(found, x.byAddress[a])
		}
	}
	if len(found) > 0 {
		return found, netip.Addr{}
	}
	return x.byAddress[crowded], crowded
}

// fitting returns the candidates by host name and address, and whether any has the host name.
func (x *index) fitting(w *balancer.Worker) (_ *Candidates, byName bool) {
	exact, bare, host := x.withHost(w)
	addressed, crowded := x.withAddress(w)
	names := len(exact) + len(bare)
	hasName := func(n int) bool { return has(exact, n) || has(bare, n) }

	// A machine with both the name and the address rules out those with only one
	// of them. It also outweighs the worker's age: a record that a new machine has
	// taken over from a dead one looks older than the new machine.
	if names <= crowd {
		if named := union(exact, bare); slices.ContainsFunc(named, func(n int) bool { return has(addressed, n) }) {
			return x.candidates(keep(named, func(n int) bool { return has(addressed, n) || len(x.Machines[n].Addresses) == 0 })), true
		}
	} else if !crowded.IsValid() && slices.ContainsFunc(addressed, hasName) {
		return x.candidates(keep(addressed, hasName)), true
	}

	var since time.Time
	if x.OnlineSince != nil {
		since = x.OnlineSince(w.Name)
	}
	list := func(addressed []int) *Candidates {
		return x.candidates(keep(union(union(exact, bare), addressed), func(n int) bool {
			launched := x.Machines[n].Launched
			return since.IsZero() || launched.Before(since)
		}))
	}
	key := crowdKey{address: crowded, since: since.UnixMilli()}
	switch {
	case names > crowd:
		key.host = host
		if !crowded.IsValid() {
			addressed = nil
		}
	case !crowded.IsValid():
		return list(addressed), names > 0
	case names > 0:
		return list(nil), true
	}
	found, known := x.crowds[key]
	if !known {
		if x.crowds == nil {
			x.crowds = map[crowdKey]*Candidates{}
		}
		found = list(addressed)
		x.crowds[key] = found
	}
	return found, names > 0
}

// with adds the machines that the worker was last seen on.
func (x *index) with(found *Candidates, remembered []int) *Candidates {
	if found == nil {
		return x.candidates(remembered)
	}
	live := x.Machines[found.Machines[0]].Presence != Lapsed
	more := keep(remembered, func(n int) bool { return !found.Has(n) && (!live || x.Machines[n].Presence != Lapsed) })
	if len(more) == 0 {
		return found
	}
	return x.candidates(union(found.Machines, more))
}

// candidates drops the machines that have lapsed, if any other is left. It returns nil for no machine.
func (x *index) candidates(machines []int) *Candidates {
	if len(machines) == 0 {
		return nil
	}
	machines = x.prefer(machines, func(m *Machine) bool { return m.Presence != Lapsed })
	if len(machines) == 1 {
		alone := &x.alone[machines[0]]
		*alone = Candidates{Machines: x.only(machines[0]), Complete: true, Owned: x.Machines[machines[0]].Owned}
		return alone
	}
	return &Candidates{Machines: machines, Complete: true, Owned: !slices.ContainsFunc(machines, func(n int) bool { return !x.Machines[n].Owned })}
}

// prefer keeps the machines that pass a test, or all if none does.
func (x *index) prefer(machines []int, test func(*Machine) bool) []int {
	if len(machines) < 2 {
		return machines
	}
	if kept := keep(machines, func(n int) bool { return test(&x.Machines[n]) }); len(kept) > 0 {
		return kept
	}
	return machines
}

func has(list []int, n int) bool {
	_, found := slices.BinarySearch(list, n)
	return found
}

// keep returns the items that pass a test. It does not change the list.
func keep(list []int, test func(int) bool) []int {
	fails := func(n int) bool { return !test(n) }
	if !slices.ContainsFunc(list, fails) {
		return list
	}
	return slices.DeleteFunc(slices.Clone(list), fails)
}

// union merges two lists, and changes neither.
func union(a, b []int) []int {
	switch {
	case len(a) == 0:
		return b
	case len(b) == 0:
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
