package demand

import (
	"time"

	"github.com/robfig/cron/v3"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/state"
)

// Terms say how urgent one job is, apart from all others.
type Terms struct {
	DueAt time.Time // zero if it has none
	// WaitCost is what an hour of its delay is worth, and UsualCost the same by
	// the defaults alone.
	WaitCost, UsualCost float64
	FinishBy            bool // the due time is only its group's finish_by
	NeverRents          bool // a rule says so

	stated bool // the farm or a rule gave WaitCost
}

// TermsReader finds the terms of jobs. It is not safe for concurrent use.
type TermsReader struct {
	catalog *catalog.Catalog
	state   *state.State
	now     time.Time
	firings map[cron.Schedule][]firing
}

// firing says that a schedule fires next at one time, from another on.
type firing struct{ from, at time.Time }

// NewTermsReader reads terms at one moment. The state holds the due times that
// people have ordered.
func NewTermsReader(c *catalog.Catalog, s *state.State, now time.Time) *TermsReader {
	return &TermsReader{c, s, now, map[cron.Schedule][]firing{}}
}

// Of returns the terms of a job, whose group may be nil. For the due time and the
// wait cost each, the first of these holds: a person's order, the farm's word,
// the first rule that matches, and the defaults. A job that has a due time need
// not be done any sooner, so its default wait cost is 0.
func (r *TermsReader) Of(j *balancer.Job, g *catalog.Group) Terms {
	t := Terms{DueAt: j.Due, UsualCost: UsualCost(r.catalog, g)}
	// Priority 50 is worth the default, 0 half of it and 100 half as much again.
	t.UsualCost *= min(0.5+Priority(j)/100, 3)
	if note := r.state.Jobs.Get(j.ID); note != nil && note.Due != 0 {
		t.DueAt = note.Due.Std()
	}
	stated := j.WaitCostPerHour
	if rule := r.ruleFor(j); rule != nil {
		t.NeverRents = rule.Rent != nil && !*rule.Rent
		if stated == nil {
			stated = rule.WaitCostPerHour
		}
		if t.DueAt.IsZero() && rule.At != nil {
			t.DueAt = r.next(rule.At, r.submitted(j))
		} else if t.DueAt.IsZero() && rule.After > 0 {
			t.DueAt = r.submitted(j).Add(rule.After)
		}
	}
	if t.DueAt.IsZero() && g != nil && g.Due != nil && !t.NeverRents {
		t.DueAt, t.FinishBy = r.next(g.Due, r.submitted(j)), true
	}
	if stated != nil && *stated >= 0 {
		t.WaitCost, t.stated = min(*stated, 1e12), true
	} else if t.DueAt.IsZero() {
		t.WaitCost = t.UsualCost
	}
	return t
}

// FeedsDueJob amends the terms of a job that one with a due time waits for, even by way of
// others. It need not be done any sooner either, so its default wait cost is 0 too.
func (t *Terms) FeedsDueJob() {
	if !t.stated {
		t.WaitCost = 0
	}
}

// UsualCost is the configured wait cost of a group, which may be nil.
func UsualCost(c *catalog.Catalog, g *catalog.Group) float64 {
	if g != nil && g.WaitCostPerHour != nil {
		return *g.WaitCostPerHour
	}
	return c.Rules.WaitCostPerHour
}

func (r *TermsReader) ruleFor(j *balancer.Job) *catalog.JobRule {
	for _, rule := range r.catalog.JobRules {
		if rule.Matches(j, r.submitted(j)) {
			return rule
		}
	}
	return nil
}

// submitted falls back on when the job was first seen.
func (r *TermsReader) submitted(j *balancer.Job) time.Time {
	if !j.Submitted.IsZero() {
		return j.Submitted
	}
	if s := r.state.Samples.Get(j.ID); s != nil && s.Seen != 0 {
		return s.Seen.Std()
	}
	return r.now
}

// next remembers its latest answers, since most jobs are due at one of a few times.
func (r *TermsReader) next(s cron.Schedule, after time.Time) time.Time {
	const remembered = 32
	known := r.firings[s]
	for _, f := range known {
		if !after.Before(f.from) && after.Before(f.at) {
			return f.at
		}
	}
	at := s.Next(after.In(r.catalog.Zone))
	for n := range known {
		if known[n].at.Equal(at) {
			known[n].from = after
			return at
		}
	}
	r.firings[s] = append(known[max(0, len(known)-remembered):], firing{after, at})
	return at
}
