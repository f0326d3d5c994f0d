package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	timeExamples = `write a time such as 09:30, "tomorrow 09:30", "fri 9am", "2027-03-01 09:30" or +2h`
	// mostYears keeps a length of time from overflowing.
	mostYears = 100
	oneDay    = 24 * time.Hour
)

var (
	lengthOfTime = regexp.MustCompile(`^(?:in )?([+-]?) ?(?:(\d{1,4}) ?d(?:ays?)? ?)?((?:[\d.]+ ?[a-z]+ ?)*)$`)
	unitNames    = strings.NewReplacer(" ", "", "hours", "h", "hour", "h", "hrs", "h", "minutes", "m", "minute", "m", "mins", "m", "min", "m")
	// A time of day has minutes, or am or pm. Its zone may follow as an offset.
	timeOfDay = regexp.MustCompile(`(?:^|[ t])(\d{1,2})(?::(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?| ?([ap]m)) ?(z|utc|[+-]\d\d(?::?\d\d)?)?(?: |$)`)
	ordinal   = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	longYear  = regexp.MustCompile(`\b\d{5,7}\b`)
	dayTimes  = strings.NewReplacer(",", " ", "noon", "12:00", "midnight", "24:00")
)

// ParseTime reads a time as people type it, in the zone of now unless the text
// names another. What the text leaves out is filled in so that the time is the
// next such: "08:00" in the evening is tomorrow morning. A text that could mean
// two times, such as "01/02/2027 08:00", is refused.
func ParseTime(text string, now time.Time) (time.Time, error) {
	return typedTime{text: text, now: now, direction: 1}.parse()
}

// ParsePastTime is ParseTime for a time that has passed: "08:00" is the latest such.
func ParsePastTime(text string, now time.Time) (time.Time, error) {
	return typedTime{text: text, now: now, direction: -1}.parse()
}

// typedTime is a text that is being read as a time.
type typedTime struct {
	text      string
	now       time.Time
	direction int // 1 looks ahead, and -1 back
}

func (t typedTime) refuse(format string, args ...any) error {
	return fmt.Errorf("%.60q "+format, append([]any{t.text}, args...)...)
}

func (t typedTime) unreadable() error { return t.refuse("is not a time; %s", timeExamples) }

func (t typedTime) parse() (time.Time, error) {
	text := strings.Join(strings.Fields(dayTimes.Replace(strings.ToLower(t.text))), " ")
	if length, ok := t.length(text); ok {
		return t.now.Add(length), nil
	}
	at := timeOfDay.FindStringSubmatchIndex(text)
	if at == nil {
		if _, err := t.dates(strings.Fields(text)); err != nil || text == "" {
			return time.Time{}, cmp.Or(err, t.unreadable())
		}
		return time.Time{}, t.refuse("is a whole day; add the time of day, such as 09:30")
	}
	clock, zone, err := t.clock(timeOfDay.FindStringSubmatch(text))
	if err != nil {
		return time.Time{}, err
	}
	t.now = t.now.In(zone)
	words := strings.Fields(text[:at[0]] + " " + text[at[1]:])
	dates, err := t.dates(slices.DeleteFunc(words, func(word string) bool { return word == "at" || t.namesZone(word) }))
	if err != nil {
		return time.Time{}, err
	}
	// The first date at which the time lies on the right side of now, or else the last.
	n := slices.IndexFunc(dates, func(date time.Time) bool { return inZone(date.Add(clock), zone).Compare(t.now) == t.direction })
	if n < 0 {
		n = len(dates) - 1
	}
	return t.exactly(dates[n].Add(clock))
}

// length reads "+2h", "90m" or "in 1d 12h".
func (t typedTime) length(text string) (time.Duration, bool) {
	m := lengthOfTime.FindStringSubmatch(text)
	if m == nil || m[2]+m[3] == "" {
		return 0, false
	}
	length, err := time.ParseDuration(number0(m[2]) + "h")
	rest, restErr := time.ParseDuration(cmp.Or(unitNames.Replace(m[3]), "0"))
	if err != nil || restErr != nil || rest > mostYears*365*oneDay {
		return 0, false
	}
	length = 24*length + rest
	if m[1] == "-" || m[1] == "" && t.direction < 0 {
		length = -length
	}
	return length, true
}

func number0(digits string) string { return cmp.Or(digits, "0") }

// whole reads digits. Too many of them give a number that is out of every range.
func whole(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// clock reads a match of timeOfDay as the time since midnight, and its zone.
func (t typedTime) clock(m []string) (time.Duration, *time.Location, error) {
	hour, minute, half := whole(m[1]), whole(m[2]), m[4]+m[5]
	seconds, _ := time.ParseDuration(number0(m[3]) + "s")
	if half != "" {
		if hour < 1 || hour > 12 {
			return 0, nil, t.unreadable()
		}
		if hour %= 12; half == "pm" {
			hour += 12
		}
	}
	clock := time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute + seconds
	if minute > 59 || seconds >= time.Minute || clock > oneDay {
		return 0, nil, t.unreadable()
	}
	switch offset := m[6]; offset {
	case "":
		return clock, t.now.Location(), nil
	case "z", "utc":
		return clock, time.UTC, nil
	default:
		zone, err := time.Parse("-0700", (strings.ReplaceAll(offset, ":", "") + "00")[:5])
		if err != nil {
			return 0, nil, t.unreadable()
		}
		_, east := zone.Zone()
		return clock, time.FixedZone(offset, east), nil
	}
}

// namesZone reports whether a word is the zone's name in summer or in winter,
// as in a time that was copied from one of our own messages.
func (t typedTime) namesZone(word string) bool {
	return strings.EqualFold(word, t.now.Format("MST")) || strings.EqualFold(word, t.now.AddDate(0, 6, 0).Format("MST"))
}

// dates returns the days that some words can mean, the nearest first. Each is a
// midnight in UTC, where every day has 24 hours.
func (t typedTime) dates(words []string) ([]time.Time, error) {
	today := time.Date(t.now.Year(), t.now.Month(), t.now.Day(), 0, 0, 0, 0, time.UTC)
	if len(words) == 0 {
		return []time.Time{today, today.AddDate(0, 0, t.direction)}, nil
	}
	if days, ok := map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}[words[0]]; ok && len(words) == 1 {
		return []time.Time{today.AddDate(0, 0, days)}, nil
	}
	weekday := weekdayNamed(words[0])
	if weekday < 0 {
		return t.calendarDates(words)
	}
	var dates []time.Time
	for n := range 8 {
		dates = append(dates, today.AddDate(0, 0, n*t.direction))
	}
	if len(words) > 1 {
		var err error
		if dates, err = t.calendarDates(words[1:]); err != nil {
			return nil, err
		}
	}
	if dates = slices.DeleteFunc(dates, func(d time.Time) bool { return d.Weekday() != weekday }); len(dates) == 0 {
		return nil, t.refuse("is not a %s; check the date", weekday)
	}
	return dates, nil
}

// weekdayNamed returns the weekday whose name begins with the word, or -1.
func weekdayNamed(word string) time.Weekday {
	for day := time.Sunday; day <= time.Saturday && len(word) >= 3; day++ {
		if strings.HasPrefix(strings.ToLower(day.String()), word) {
			return day
		}
	}
	return -1
}

// calendarDates reads a date. One without a year, such as "1 March", is in this
// year or the one beside it.
func (t typedTime) calendarDates(words []string) ([]time.Time, error) {
	text := ordinal.ReplaceAllString(strings.Join(words, " "), "$1")
	if year := longYear.FindString(text); year != "" {
		return nil, t.refuse("has the year %s; a year has four digits, such as %d", year, t.now.Year())
	}
	separator := "/"
	if len(words) > 1 {
		separator = " "
	}
	var dates []time.Time
	for _, year := range []string{"", separator + strconv.Itoa(t.now.Year()), separator + strconv.Itoa(t.now.Year()+t.direction)} {
		switch first, last, err := ParseDays(text + year); {
		case errors.Is(err, ErrAmbiguous):
			return nil, err
		case err == nil && first.Equal(last):
			dates = append(dates, first)
		}
	}
	if dates == nil {
		return nil, t.unreadable()
	}
	return dates, nil
}

// inZone returns the time at which a zone's clocks show what wall shows in UTC.
func inZone(wall time.Time, zone *time.Location) time.Time {
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone)
}

// exactly is inZone, but refuses a time that a change of the clocks skips or
// repeats. It tries the zone's offsets of the day before and the day after: in
// a skipped hour neither gives the time, and in a repeated hour both do.
func (t typedTime) exactly(wall time.Time) (time.Time, error) {
	zone := t.now.Location()
	var found []time.Time
	for _, near := range []time.Duration{-oneDay, oneDay} {
		_, offset := wall.Add(near).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, there := at.Zone(); there == offset {
			found = append(found, at)
		}
	}
	switch {
	case len(found) == 0:
		return time.Time{}, t.refuse("does not exist on %s, because the clocks go forward then", wall.Format("2 January"))
	case !found[0].Equal(found[len(found)-1]):
		const layout = "2006-01-02T15:04-07:00"
		return time.Time{}, t.refuse("comes twice, because the clocks go back then; write %s or %s", found[0].Format(layout), found[1].Format(layout))
	}
	return found[0], nil
}
