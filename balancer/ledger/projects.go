package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/schedule"
	"github.com/render-balancer/balancer/balancer/state"
)

// paceDays is how many days before today a forecast takes a project's pace from.
const paceDays = 7

// project is a configured project with its dates read.
type project struct {
	balancer.Project
	name, key string // as written, and in lower case
	dates     period
}

func (p *project) setting(key string) string { return "projects." + p.name + "." + key }

func (c *Calendar) readProjects(rules *balancer.Rules, fail failure) {
	written := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(rules.Projects)) {
		p := project{Project: rules.Projects[name], name: name, key: strings.ToLower(name)}
		if name == "" || name != strings.TrimSpace(name) {
			fail("projects."+name, "the name %q is empty, or has a space at one end; write it without", name)
		} else if other, twice := written[p.key]; twice {
			fail("projects."+name, "is the same project as %s, since letter case does not count; keep one", other)
		}
		written[p.key] = name
		if first, _, err := schedule.ParseDays(p.From); err == nil {
			p.dates.start = c.midnight(first.Date())
		} else if p.From != "" {
			fail(p.setting("from"), "%v", err)
		}
		if _, last, err := schedule.ParseDays(p.Until); err == nil {
			p.dates.end = c.midnight(last.AddDate(0, 0, 1).Date())
		} else if p.Until != "" {
			fail(p.setting("until"), "%v", err)
		}
		if !p.dates.end.IsZero() && !p.dates.end.After(p.dates.start) {
			fail(p.setting("until"), "%s is before from, %s; write the last day of the budget", p.Until, p.From)
		}
		if p.Budget == nil && p.Per+p.From+p.Until != "" {
			fail("projects."+name, "has dates but no budget; add budget, or remove per, from and until")
		}
		c.projects = append(c.projects, p)
	}
}

// projectSpend is a configured project at one moment.
type projectSpend struct {
	*project
	flow
	period  period // the current one; outside the project's dates, its first or last
	outside Level  // empty within its dates

	recent period    // the days that give its pace
	lately float64   // what was spent in them
	began  time.Time // the first of them on which anything was booked; today if none
}

// bookedByProject returns the configured projects with what is booked to them.
func (c *Calendar) bookedByProject(v *fleet.View) map[string]*projectSpend {
	if len(c.projects) == 0 {
		return nil
	}
	now := v.Now.Std()
	spends := make(map[string]*projectSpend, len(c.projects))
	for n := range c.projects {
		p := &projectSpend{project: &c.projects[n], recent: period{start: c.daysBefore(now, paceDays)}, began: c.dayOf(now).start}
		p.period, p.outside = c.periodAt(p.project, now)
		spends[p.key] = p
	}
	for _, m := range v.State.ProjectMonths.All() {
		p := spends[m.Project]
		if p == nil {
			continue
		}
		month, _ := time.Parse("2006-01", m.Month)
		for day, amount := range m.Days {
			if amount == 0 {
				continue
			}
			start := c.midnight(month.Year(), month.Month(), day+1)
			if p.period.holds(start) {
				p.spent += amount
			}
			if p.recent.holds(start) {
				p.lately += amount
				p.began = earlier(p.began, start)
			}
		}
	}
	return spends
}

func (p period) holds(t time.Time) bool {
	return !t.Before(p.start) && (p.end.IsZero() || t.Before(p.end))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// periodAt returns the time that a project's budget covers at a moment.
func (c *Calendar) periodAt(p *project, at time.Time) (current period, outside Level) {
	if at.Before(p.dates.start) {
		at, outside = p.dates.start, LevelNotStarted
	} else if !p.dates.holds(at) {
		at, outside = p.dates.end.Add(-1), LevelEnded
	}
	switch p.Per {
	case "day":
		current = c.dayOf(at)
	case "month":
		current = c.monthOf(at)
	default:
		return p.dates, outside
	}
	if current.start.Before(p.dates.start) {
		current.start = p.dates.start
	}
	if !p.dates.end.IsZero() {
		current.end = earlier(current.end, p.dates.end)
	}
	return current, outside
}

// balance needs a project that has a budget.
func (p *projectSpend) balance() Balance {
	b := Balance{Code: explain.ProjectBudget, Name: p.name + "'s " + periodWords[p.Per] + "budget", PerHour: p.perHour}
	switch p.outside {
	case LevelNotStarted:
		b.Closed, b.Until = b.Name+" starts on "+p.dates.start.Format(time.DateOnly), p.dates.start
	case LevelEnded:
		b.Closed = b.Name + " ended on " + p.dates.end.Add(-1).Format(time.DateOnly)
	default:
		if b.Limit, b.Spent = *p.Budget, p.spent; !p.period.end.Equal(p.dates.end) {
			b.Until, b.Period = p.period.end, p.period.end.Sub(p.period.start)
		}
	}
	return b
}

var periodWords = map[string]string{"day": "daily ", "month": "monthly "}

// noteProjects remembers which of the configured projects some job has had.
func (k *bookkeeper) noteProjects() {
	notes := &k.State.Projects
	for key := range notes.All() {
		if !slices.ContainsFunc(k.calendar.projects, func(p project) bool { return p.key == key }) {
			notes.Delete(key)
		}
	}
	var unseen []string
	for _, p := range k.calendar.projects {
		if !notes.Ensure(p.key).Seen {
			unseen = append(unseen, p.key)
		}
	}
	if unseen != nil {
		known := KnownProjects(k.State, k.Farm)
		for _, key := range unseen {
			notes.Get(key).Seen = known[key] != ""
		}
	}
}

// reportProjects raises the problems of the projects that have jobs or cost
// money, so that a show which is over raises none. It also reports a name that
// no job has ever had, since a budget under a mistyped name bounds nothing.
func (b *Balances) reportProjects() {
	v := b.view
	if len(b.projects) == 0 {
		return
	}
	var active map[string]string
	if v.Farm != nil {
		active = projectsOf(v.Farm)
	}
	for _, configured := range b.calendar.projects {
		p := b.projects[configured.key]
		switch {
		case !v.State.Projects.Ensure(p.key).Seen && p.outside == "" && v.Farm != nil && len(v.Farm.Jobs) > 0:
			v.Problem(balancer.Problem{
				Code: explain.ProjectUnknown, Subject: p.name, Text: NoSuchProject(p.name, active) + "; its bounds hold for no job",
				Hint: "correct the name under projects and reload; for a show that starts later, set " + p.setting("from"),
			})
		case p.Budget != nil && (active[p.key] != "" || p.perHour > 0):
			hint := "raise " + p.setting("budget") + " and reload, or suspend the project's jobs that can wait"
			if p.outside != "" {
				hint = "change the dates under projects." + p.name + " and reload, or suspend the project's jobs"
			}
			b.reportBudget(p.balance(), p.setting("budget"), "it rents nothing", hint)
		}
	}
}

// projectsOf returns the projects of a farm's jobs, by name in lower case.
func projectsOf(farm *balancer.Snapshot) map[string]string {
	names, last := map[string]string{}, ""
	for n := range farm.Jobs {
		if name := farm.Jobs[n].Project; name != "" && name != last {
			names[strings.ToLower(name)], last = name, name
		}
	}
	return names
}

// KnownProjects returns the projects that jobs have or have had, by name in
// lower case. The farm may be nil.
func KnownProjects(s *state.State, farm *balancer.Snapshot) map[string]string {
	names := map[string]string{}
	for _, m := range s.ProjectMonths.All() {
		names[m.Project] = m.Project
	}
	for key, note := range s.Projects.All() {
		if note.Seen {
			names[key] = key
		}
	}
	for _, r := range s.JobRecords.All() {
		if r.Project != "" {
			names[strings.ToLower(r.Project)] = r.Project
		}
	}
	if farm != nil {
		maps.Copy(names, projectsOf(farm))
	}
	return names
}

// NoSuchProject says that a name is none of the known ones. Those that are most
// like it come first.
func NoSuchProject(name string, known map[string]string) string {
	if len(known) == 0 {
		return fmt.Sprintf("no job has the project %q, and the farm names no project for any job", name)
	}
	shared := func(other string) (letters int) {
		for _, r := range strings.ToLower(name) {
			if strings.ContainsRune(other, r) {
				letters++
			}
		}
		return 2*letters - len(other)
	}
	names := slices.Sorted(maps.Keys(known))
	slices.SortStableFunc(names, func(a, b string) int { return shared(b) - shared(a) })
	for n, key := range names {
		names[n] = known[key]
	}
	return fmt.Sprintf("no job has the project %q; jobs have %s", name, explain.Abbreviate(names))
}
