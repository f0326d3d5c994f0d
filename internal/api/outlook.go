package api

import (
	"fmt"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/plan"
)

// Outlook answers "will everything be done in time, and what will it cost?"
type Outlook struct {
	Text string `json:"text,omitempty" doc:"The answer in one sentence."`

	Jobs    int `json:"jobs" doc:"Jobs with work left."`
	WithDue int `json:"with_due" doc:"How many of them have a due time."`
	Late    int `json:"late" doc:"How many are likely to miss it."`
	AtRisk  int `json:"at_risk" doc:"How many others have their latest likely finish after it."`
	Unknown int `json:"unknown" doc:"How many jobs have no expected finish."`

	Finish time.Time   `json:"finish,omitzero" doc:"The last expected finish."`
	Cost   float64     `json:"expected_cost" doc:"What the rest of all jobs is expected to cost."`
	Steps  []plan.Step `json:"steps" doc:"The machines at work from now on. Each step lasts until the next."`
}

// A job's standing says how its forecast compares with its due time. The lower
// it is, the more the job needs a person.
type standing int

const (
	late standing = iota
	atRisk
	onTime
	notDue
)

func standingOf(f *plan.Forecast) standing {
	switch {
	case f.Late:
		return late
	case f.Due.IsZero():
		return notDue
	case f.Finish.IsZero() || f.LatestFinish.After(f.Due):
		return atRisk
	}
	return onTime
}

func newOutlook(jobs []balancer.Job, p *plan.Plan) Outlook {
	o := Outlook{Steps: thin(p.Outlook)}
	for n := range jobs {
		if !jobs[n].HasTasks() {
			continue
		}
		f := &p.Jobs[n].Forecast
		o.Jobs, o.Cost = o.Jobs+1, o.Cost+f.Cost
		switch standingOf(f) {
		case late:
			o.Late++
		case atRisk:
			o.AtRisk++
		case onTime, notDue:
		}
		if !f.Due.IsZero() {
			o.WithDue++
		}
		if f.Finish.IsZero() {
			o.Unknown++
		} else if f.Finish.After(o.Finish) {
			o.Finish = f.Finish
		}
	}
	o.Text = o.verdict()
	return o
}

func (o *Outlook) verdict() string {
	switch {
	case o.Jobs == 0:
		return "the farm has no work"
	case o.Late > 0 && o.AtRisk > 0:
		return fmt.Sprintf("%s will be late, and %d more may be", explain.Count(o.Late, "job"), o.AtRisk)
	case o.Late > 0:
		return explain.Count(o.Late, "job") + " will be late"
	case o.AtRisk > 0:
		return explain.Count(o.AtRisk, "job") + " may be late"
	case o.WithDue == 0:
		return "no job has a due time"
	case o.WithDue < o.Jobs:
		return "every job with a due time will be on time"
	}
	return "every job will be on time"
}

// thin keeps about as many steps as a chart has room for, and always the last.
func thin(steps []plan.Step) []plan.Step {
	kept, every := []plan.Step{}, 1+len(steps)/mostPoints
	for n, step := range steps {
		if n%every == 0 || n == len(steps)-1 {
			kept = append(kept, step)
		}
	}
	return kept
}
