// Package schedule reads dates and times as people write them, time zones and cron
// expressions. It refuses those that robfig/cron would panic on, silently change or never fire.
package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"github.com/robfig/cron/v3"
)

var (
	parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	// probe is where schedules are tried out, so that no result depends on the clock.
	probe = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// Parse reads five cron fields, six with seconds first, or a descriptor such as
// "@daily" or "@every 20s". "CRON_TZ=Zone " may go before them; without it, Next
// works in the zone of the time that it is given.
func Parse(expression string) (cron.Schedule, error) {
	s, err := parse(strings.Fields(expression))
	if err != nil {
		return nil, fmt.Errorf(`%.80q is no usable cron expression (%w); write one such as "@every 20s", "*/5 * * * *" or "CRON_TZ=Europe/London 0 8 * * *"`, expression, err)
	}
	return s, nil
}

func parse(fields []string) (s cron.Schedule, err error) {
	defer func() {
		if recover() != nil { // the library does so on a zone with nothing after it
			s, err = nil, errors.New("it is incomplete")
		}
	}()
	if s, err = parser.Parse(strings.Join(fields, " ")); err != nil {
		return nil, err
	}
	switch s := s.(type) {
	case cron.ConstantDelaySchedule:
		if asked, err := time.ParseDuration(fields[len(fields)-1]); err != nil || asked != s.Delay {
			return nil, errors.New("the interval must be a whole number of seconds, 1s or more")
		}
	case *cron.SpecSchedule:
		// Next would search five years, second by second, for an empty field.
		if s.Second == 0 || s.Minute == 0 || s.Hour == 0 || s.Next(probe).IsZero() {
			return nil, errors.New("no such time ever comes")
		}
	}
	return s, nil
}

// Interval returns the usual time between two firings of a schedule: the median,
// so that a pause overnight does not count.
func Interval(s cron.Schedule) time.Duration {
	gaps := make([]time.Duration, 15)
	at := s.Next(probe)
	for i := range gaps {
		next := s.Next(at)
		gaps[i], at = next.Sub(at), next
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}

// IsRelative reports whether a schedule counts from whenever it is asked, as
// "@every" does, and so names no time of day.
func IsRelative(s cron.Schedule) bool {
	_, relative := s.(cron.ConstantDelaySchedule)
	return relative
}
