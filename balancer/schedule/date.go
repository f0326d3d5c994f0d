package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how to read a date such as 01/02/2027.
type DateOrder int

// The orders. With EitherOrder a date is read only if it has one meaning.
const (
	EitherOrder DateOrder = iota
	DayFirst
	MonthFirst
)

// ErrAmbiguous is the error for a date that could be read in two ways.
var ErrAmbiguous = errors.New("could be read in two ways")

var (
	yearLast     = regexp.MustCompile(`^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b`)
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	monthLayouts = []string{"2006-1", "2006/1", "1/2006", "Jan 2006", "January 2006"}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM", "3 PM", "3PM"}
	zoneLayouts  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"}
)

// tidy removes the differences of spelling that do not change a date.
func tidy(text string) string {
	return strings.Replace(strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ",", " "))), " "), " UTC", "Z", 1)
}

// ParseDate reads a date as people write it, with or without a time of day.
// It is in zone unless it states an offset.
func ParseDate(text string, zone *time.Location, order DateOrder) (time.Time, error) {
	tidied := tidy(text)
	if m := yearLast.FindStringSubmatch(tidied); m != nil {
		day, _ := strconv.Atoi(m[1])
		month, _ := strconv.Atoi(m[2])
		year := "20"[:4-len(m[3])] + m[3]
		if order == EitherOrder && day != month && max(day, month) <= 12 && min(day, month) > 0 {
			return time.Time{}, fmt.Errorf("%q %w: as %d %s or as %d %s; write %s-%02d-%02d or %[7]s-%02[9]d-%02[8]d",
				text, ErrAmbiguous, day, time.Month(month), month, time.Month(day), year, month, day)
		}
		if order == MonthFirst || (order == EitherOrder && month > 12) {
			day, month = month, day
		}
		tidied = fmt.Sprintf("%s-%d-%d%s", year, month, day, tidied[len(m[0]):])
	}
	for _, date := range dateLayouts {
		if t, err := time.ParseInLocation(date, tidied, zone); err == nil {
			return t, nil
		}
		for _, offset := range zoneLayouts {
			for _, clock := range clockLayouts {
				for _, between := range []string{" ", "T"} {
					if t, err := time.ParseInLocation(date+between+clock+offset, tidied, zone); err == nil {
						return t, nil
					}
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date; write one such as 2027-03-01", text)
}

// ParseDays reads a day or a month, and returns its first and last day as
// midnight in UTC.
func ParseDays(text string) (first, last time.Time, err error) {
	for _, layout := range monthLayouts {
		if first, err = time.Parse(layout, tidy(text)); err == nil {
			return first, first.AddDate(0, 1, -1), nil
		}
	}
	day, err := ParseDate(text, time.UTC, EitherOrder)
	if !errors.Is(err, ErrAmbiguous) && (err != nil || !day.Equal(day.Truncate(24*time.Hour))) {
		err = fmt.Errorf("%q is no day or month; write 2027-03-01 or 2027-03", text)
	}
	return day.UTC(), day.UTC(), err
}

// ParseClock reads a time of day, such as 09:30 or 9:30 PM.
func ParseClock(text string) (clock time.Time, ok bool) {
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, tidy(text)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
