package ledger

import (
	"fmt"
	"time"
	_ "time/tzdata" // Windows, and slim containers, have no zone files

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/schedule"
)

// Calendar is what a configuration says about dates: its time zone, its windows
// and the dates of its projects. It does not change once it is made.
type Calendar struct {
	Zone *time.Location
	// Unmetered makes Apply record no spend, and so hold no budget. It is for a
	// simulation, which keeps its own books.
	Unmetered bool

	windows  []window
	projects []project // by name
}

// failure notes a wrong value in the configuration.
type failure func(key, format string, args ...any)

// NewCalendar reads and checks a configuration's dates.
func NewCalendar(rules *balancer.Rules) (*Calendar, balancer.SettingErrors) {
	var errs balancer.SettingErrors
	fail := func(key, format string, args ...any) {
		errs = append(errs, &balancer.SettingError{Key: key, Message: fmt.Sprintf(format, args...)})
	}
	zone, err := schedule.Zone(rules.TimeZone, time.Local)
	if err != nil {
		fail("time_zone", "%v", err)
	}
	c := &Calendar{Zone: zone}
	c.readWindows(rules, fail)
	c.readProjects(rules, fail)
	return c, errs
}

// Day is the date of t, as the ledger writes it.
func (c *Calendar) Day(t time.Time) string { return t.In(c.Zone).Format(time.DateOnly) }

// period is the time from start until just before end. Both are the first
// moment of a day, or zero where the period is open.
type period struct{ start, end time.Time }

func (c *Calendar) dayOf(t time.Time) period {
	y, m, d := t.In(c.Zone).Date()
	return period{c.midnight(y, m, d), c.midnight(y, m, d+1)}
}

func (c *Calendar) monthOf(t time.Time) period {
	y, m, _ := t.In(c.Zone).Date()
	return period{c.midnight(y, m, 1), c.midnight(y, m+1, 1)}
}

// daysBefore returns the first moment of the day so many days before t's.
func (c *Calendar) daysBefore(t time.Time, days int) time.Time {
	y, m, d := t.In(c.Zone).Date()
	return c.midnight(y, m, d-days)
}

// midnight returns the first moment of a day.
func (c *Calendar) midnight(year int, month time.Month, day int) time.Time {
	noon := time.Date(year, month, day, 12, 0, 0, 0, c.Zone)
	start := time.Date(year, month, day, 0, 0, 0, 0, c.Zone)
	if start.Day() != noon.Day() { // the clocks go forward at midnight here
		start, _ = noon.ZoneBounds()
	}
	return start
}

// dates returns the first and the last day of a period, or "" where it is open.
func (c *Calendar) dates(p period) (first, last string) {
	if !p.start.IsZero() {
		first = c.Day(p.start)
	}
	if !p.end.IsZero() {
		last = c.Day(p.end.Add(-1))
	}
	return first, last
}
