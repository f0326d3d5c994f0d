package sim

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/state"
	"github.com/render-balancer/balancer/internal/sim/model"
)

// terms are a job's, with its due time as the workload counts time. That is 0 for never.
type terms struct {
	demand.Terms
	due float64
}

// readTerms returns the terms of each job of the workload, as the planner reads them.
func (w *World) readTerms(cat *catalog.Catalog, f *model.Farm) []terms {
	jobs := w.Workload.Jobs
	all, reader := make([]terms, len(jobs)), demand.NewTermsReader(cat, new(state.State), f.Epoch)
	unvisited := make(map[string]int, len(jobs))
	var inputs []string // of due jobs
	for i := range jobs {
		j := f.Show(&jobs[i])
		if all[i].Terms, unvisited[j.ID] = reader.Of(&j, cat.Group(j.Group)), i; !all[i].DueAt.IsZero() {
			all[i].due, inputs = all[i].DueAt.Sub(f.Epoch).Seconds(), append(inputs, jobs[i].After...)
		}
	}
	for n := 0; n < len(inputs); n++ {
		if i, ok := unvisited[inputs[n]]; ok {
			delete(unvisited, inputs[n])
			all[i].FeedsDueJob()
			inputs = append(inputs, jobs[i].After...)
		}
	}
	return all
}

// wait is the end of a job, or of a batch's last job, beside its end on a farm
// that is always on at its maximum.
type wait struct {
	group                *GroupResult
	end, ideal, waitCost float64
}

// judge books each job's delay and forecast, and returns the late jobs.
func (b *books) judge(yardstick *catalog.Catalog) ([]LateJob, error) {
	ideal, err := b.alwaysOn(yardstick)
	if err != nil {
		return nil, err
	}
	var waits []wait
	late, batches := []LateJob{}, map[string]int{}
	for i, terms := range b.readTerms(yardstick, b.farm) {
		j := &b.Workload.Jobs[i]
		g, o := b.group(j.Group), b.jobs[j.ID]
		g.Jobs, g.Tasks = g.Jobs+1, g.Tasks+len(j.Tasks)
		var finish time.Time
		if o.finished {
			finish = b.farm.Time(o.end)
		}
		if terms.due != 0 {
			if g.Due++; !o.finished || o.end > terms.due {
				g.Late++
				late = append(late, LateJob{j.ID, j.Name, j.Group, b.farm.Time(terms.due), finish, o.warned, o.cure})
			}
		}
		if !o.promised.IsZero() {
			if g.Forecasts++; o.finished && !finish.After(o.promised) {
				g.ForecastsMet++
			}
		}
		if !o.finished {
			g.Unfinished++
			continue
		}
		w := wait{g, o.end, cmp.Or(ideal[j.ID], o.end), terms.WaitCost}
		at, known := batches[j.Batch]
		if !known || j.Batch == "" {
			batches[j.Batch], waits = len(waits), append(waits, w)
			continue
		}
		batch := &waits[at]
		if batch.ideal, batch.waitCost = max(batch.ideal, w.ideal), max(batch.waitCost, w.waitCost); w.end >= batch.end {
			batch.group, batch.end = g, w.end
		}
	}
	for _, w := range waits {
		w.group.delays = append(w.group.delays, (w.end-w.ideal)/60)
		w.group.DelayCost += w.waitCost * (w.end - w.ideal) / 3600
	}
	slices.SortStableFunc(late, func(a, b LateJob) int { return cmp.Compare(b.by(), a.by()) })
	return late, nil
}

func (j *LateJob) by() time.Duration {
	if j.Finish.IsZero() {
		return math.MaxInt64
	}
	return j.Finish.Sub(j.Due)
}

// mostAlwaysOn is more machines than any group has.
const mostAlwaysOn = 100_000

// alwaysOn is when each job would end if every group had all the machines that
// its caps allow, all the time, beside the studio's.
func (b *books) alwaysOn(cat *catalog.Catalog) (map[string]float64, error) {
	f, err := b.newFarm(cat)
	if err != nil {
		return nil, err
	}
	finish := map[string]float64{}
	f.OnFinish = func(id string, at float64) { finish[id] = at }
	tasks := make([]int, len(cat.Groups))
	for i := range b.Workload.Jobs {
		if g := cat.Group(b.Workload.Jobs[i].Group); g != nil {
			tasks[g.Index] += len(b.Workload.Jobs[i].Tasks)
		}
	}
	for _, g := range cat.Groups {
		room, left := cat.NewCaps().Capacity(), min(tasks[g.Index], mostAlwaysOn)
		for _, o := range g.Offers {
			n, _ := room.Fits(o.Usage(), left)
			room.Take(o.Usage(), n)
			for left -= n; n > 0; n-- {
				for _, w := range b.workers("i-"+strconv.Itoa(len(f.Workers)), &o.Offer) {
					f.Join(w)
				}
			}
		}
	}
	for f.Unfinished() > 0 && f.Now-f.Moved() <= patience(cat.Rules).Seconds() {
		f.advance(f.Now + day.Seconds())
	}
	return finish, nil
}
