package fleet

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

// witnesses are the two signs that a machine may be working although the farm
// shows no worker on it: running tasks that no worker accounts for, and new
// workers that match no machine.
type witnesses struct {
	// tasks counts the unexplained tasks by group in lower case, and all of them under AnyGroup.
	tasks map[string]int
	// arrivals lists the unmatched workers in the order in which they came online.
	arrivals map[arrivalKey][]StudioWorker
}

type arrivalKey struct {
	group string // in lower case; AnyGroup for workers that take every group; empty for all workers
	busy  bool   // only those that are not known to be idle
}

func (r *reconciler) witness() *witnesses {
	if r.witnesses == nil {
		r.witnesses = &witnesses{tasks: r.unexplainedTasks(), arrivals: r.arrivals()}
	}
	return r.witnesses
}

// groupsOf returns the groups whose tasks a machine may be on, in lower case.
func (v *View) groupsOf(m *Machine) []string {
	groups := append(m.Groups.List(), strings.ToLower(m.Group))
	// Until we have put a worker into its group, it is in whichever its image names.
	if (v.Enrols && m.Joined == 0) || slices.Contains(groups, balancer.AnyGroup) {
		return []string{balancer.AnyGroup}
	}
	return groups
}

// tasksMaybeOn counts the unexplained tasks that could be on a machine.
func (r *reconciler) tasksMaybeOn(m *Machine) (n int) {
	for _, group := range r.groupsOf(m) {
		n += r.witness().tasks[group]
	}
	return n
}

// newcomers counts the unmatched workers that came online after a time and may
// take a group's tasks, and names one of them.
func (r *reconciler) newcomers(group string, after state.Time, onlyBusy bool) (count int, name string) {
	groups := []string{strings.ToLower(group), balancer.AnyGroup}
	if r.Enrols {
		groups = []string{""}
	}
	for _, g := range groups {
		list := r.witness().arrivals[arrivalKey{g, onlyBusy}]
		if n := len(list) - sort.Search(len(list), func(n int) bool { return list[n].Note.Arrived() > after }); n > 0 {
			count, name = count+n, list[len(list)-1].Name
		}
	}
	return count, name
}

// arrivals leaves out workers that report an instance id: it is none of ours.
func (r *reconciler) arrivals() map[arrivalKey][]StudioWorker {
	workers := slices.DeleteFunc(slices.Clone(r.Studio), func(w StudioWorker) bool { return w.InstanceID != "" })
	slices.SortStableFunc(workers, func(a, b StudioWorker) int { return cmp.Compare(a.Note.Arrived(), b.Note.Arrived()) })
	lists := map[arrivalKey][]StudioWorker{}
	for _, w := range workers {
		for _, g := range append(servedGroups(w.Worker), "") {
			lists[arrivalKey{g, false}] = append(lists[arrivalKey{g, false}], w)
			if w.State != balancer.WorkerIdle {
				lists[arrivalKey{g, true}] = append(lists[arrivalKey{g, true}], w)
			}
		}
	}
	return lists
}

// servedGroups returns a worker's groups in lower case. One that names none may take any.
func servedGroups(w *balancer.Worker) []string {
	if len(w.Groups) == 0 || slices.Contains(w.Groups, balancer.AnyGroup) {
		return []string{balancer.AnyGroup}
	}
	groups := make([]string, len(w.Groups))
	for n, g := range w.Groups {
		groups[n] = strings.ToLower(g)
	}
	return groups
}

// holder is a worker that may hold tasks.
type holder struct {
	*balancer.Worker // nil if it holds none

	cpus float64 // 0 if unknown
	free float64 // the share of it that no task is counted on yet
}

// hold counts up to n tasks of a job on the worker, and returns how many fit.
func (h *holder) hold(j *balancer.Job, n int) int {
	slots := float64(max(j.Concurrent, 1))
	if j.Packs && (h.cpus == 0 || j.Needs.CPUs == 0) {
		return n
	} else if j.Packs {
		slots = max(h.cpus/j.Needs.CPUs, 1)
	}
	n = int(min(float64(n), math.Floor(h.free*slots+1e-9)))
	h.free -= float64(n) / slots
	return n
}

func holdersByName(holders []holder) map[string]*holder {
	byName := make(map[string]*holder, len(holders))
	for n := range holders {
		if h := &holders[n]; h.Worker != nil {
			byName[h.Name] = h
		}
	}
	return byName
}

func holdersByJob(holders []holder) map[string][]*holder {
	byJob := map[string][]*holder{}
	for n := range holders {
		if h := &holders[n]; h.Worker != nil {
			byJob[h.Job] = append(byJob[h.Job], h)
		}
	}
	return byJob
}

// holderPool names the holders of a group: all, or only those that name no job.
type holderPool struct {
	group   string
	jobless bool
}

func holdersByPool(holders []holder) map[holderPool][]*holder {
	pools := map[holderPool][]*holder{}
	for n := range holders {
		h := &holders[n]
		if h.Worker == nil {
			continue
		}
		for _, g := range servedGroups(h.Worker) {
			pools[holderPool{g, false}] = append(pools[holderPool{g, false}], h)
			if h.Job == "" {
				pools[holderPool{g, true}] = append(pools[holderPool{g, true}], h)
			}
		}
	}
	return pools
}

// unexplainedTasks shares out each job's running tasks among the workers that
// the farm shows at work, and counts what is left over.
//
// For example, a job runs 10 tasks, one to a worker. Six workers name the job,
// and one more is busy and names no job. Then 3 tasks are unexplained.
//
// Where the farm names the worker of each task, that decides. Otherwise tasks go
// first to the workers that name their job, and then to others of their group:
// to those that name no job or, if the farm packs tasks, to any with room left.
func (r *reconciler) unexplainedTasks() map[string]int {
	holders := make([]holder, len(r.Farm.Workers)) // by position
	for n := range holders {
		w, m := &r.Farm.Workers[n], r.machineOf[n]
		onDeadMachine := m != nil && m.Phase == state.Gone
		if w.State != balancer.WorkerBusy && (w.Job == "" || w.State == balancer.WorkerIdle || !online(w) && !onDeadMachine) {
			continue
		}
		if holders[n] = (holder{Worker: w, cpus: w.Resources.CPUs, free: 1}); m != nil && m.Usage.Offer != nil {
			holders[n].cpus = cmp.Or(w.Resources.CPUs, m.Usage.Offer.Size.CPUs)
		}
	}
	var byName map[string]*holder // these three are made on demand
	var byJob map[string][]*holder
	var pools map[holderPool][]*holder
	named := func(j *balancer.Job) bool { return len(j.ElapsedOn) == j.Running && !slices.Contains(j.ElapsedOn, "") }
	left := make([]int, len(r.Farm.Jobs))
	for n := range r.Farm.Jobs {
		j := &r.Farm.Jobs[n]
		if left[n] = j.Running; named(j) {
			if byName == nil {
				byName = holdersByName(holders)
			}
			for _, name := range j.ElapsedOn {
				if h := byName[name]; h != nil && j.Packs {
					left[n]--
				} else if h != nil {
					left[n] -= h.hold(j, 1)
				}
			}
		} else if j.Running > 0 {
			if byJob == nil {
				byJob = holdersByJob(holders)
			}
			for _, h := range byJob[j.ID] {
				left[n] -= h.hold(j, left[n])
			}
		}
	}
	tasks := map[string]int{}
	for n := range r.Farm.Jobs {
		j := &r.Farm.Jobs[n]
		if left[n] <= 0 {
			continue
		}
		group := strings.ToLower(j.Group)
		if pools == nil {
			pools = holdersByPool(holders)
		}
		for _, p := range []holderPool{{group, !j.Packs}, {balancer.AnyGroup, !j.Packs}} {
			for !named(j) && left[n] > 0 && len(pools[p]) > 0 {
				if left[n] -= pools[p][0].hold(j, left[n]); left[n] > 0 {
					pools[p] = pools[p][1:]
				}
			}
		}
		tasks[group] += left[n]
		tasks[balancer.AnyGroup] += left[n]
	}
	return tasks
}
