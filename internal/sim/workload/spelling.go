package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/render-balancer/balancer/balancer/schedule"
)

// spelling is how a table writes numbers and dates. A cell that could be read
// in two ways is read as the table's other cells are, or else refused.
type spelling struct {
	decimal  string // "." or ",", or "" if the table does not show it
	dayFirst bool   // some date can only be day/month/year
	dayLast  bool   // some date can only be month/day/year
	compact  bool   // every submit time is a date such as 20250331
	zone     *time.Location
}

var (
	grouped    = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{3})+$`)
	plain      = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	clock      = regexp.MustCompile(`^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	shortDate  = regexp.MustCompile(`^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b`)
	digitSpace = regexp.MustCompile(`(\d)[ \x{A0}\x{202F}'’](\d{3})`)
	withUnit   = regexp.MustCompile(`([\d.,]+)[ \x{A0}]*([a-z]+)[ \x{A0}]*`)
)

// units are in seconds, and may take an s.
var units = map[string]float64{"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}

func learnSpelling(rows []row, comma rune) spelling {
	s := spelling{compact: true}
	if comma == ',' {
		s.decimal = "."
	}
	for _, r := range rows {
		for _, column := range []string{"seconds", "frames", "priority", "load", "wait_cost_per_hour"} {
			cell := strings.TrimRightFunc(r.cells[column], func(r rune) bool { return !unicode.IsDigit(r) }) // without its unit
			if i := strings.LastIndexAny(cell, ".,"); i >= 0 && !grouped.MatchString(cell) && !strings.Contains(cell, ":") {
				s.decimal = cell[i : i+1]
			}
		}
		_, err := time.Parse(compactDate, r.cells["submit"])
		s.compact = s.compact && err == nil && strings.HasPrefix(r.cells["submit"], "20")
		for _, column := range []string{"submit", "due"} {
			if m := shortDate.FindStringSubmatch(r.cells[column]); m != nil {
				a, _ := strconv.Atoi(m[1])
				b, _ := strconv.Atoi(m[3])
				s.dayFirst = s.dayFirst || a > 12 || m[2] == "."
				s.dayLast = s.dayLast || b > 12
			}
		}
	}
	return s
}

func (s spelling) number(cell string) (float64, error) {
	for digitSpace.MatchString(cell) {
		cell = digitSpace.ReplaceAllString(cell, "$1$2")
	}
	decimal := s.decimal
	if i := strings.LastIndexAny(cell, ".,"); i >= 0 && !grouped.MatchString(cell) {
		decimal = cell[i : i+1]
	} else if i >= 0 && decimal == "" {
		return 0, errors.New("the mark could part thousands or decimals; write it without a thousands mark, or with two decimals")
	}
	if decimal == "," {
		cell = strings.NewReplacer(".", "", ",", ".").Replace(cell)
	} else {
		cell = strings.ReplaceAll(cell, ",", "")
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil || !plain.MatchString(cell) {
		return 0, errors.New("write a number, 0 or more")
	}
	return v, nil
}

// money reads an amount, which a spreadsheet may have saved with its sign.
func (s spelling) money(cell string) (float64, error) {
	return s.number(strings.Trim(cell, "$ \u00A0"))
}

// count reads a whole number, in which a mark before three digits parts thousands.
func (s spelling) count(cell string) (float64, error) {
	if s.decimal == "" && grouped.MatchString(cell) {
		cell = strings.NewReplacer(".", "", ",", "").Replace(cell)
	}
	v, err := s.number(cell)
	if err != nil || v != math.Trunc(v) || v > math.MaxInt32 {
		return 0, errors.New("write a whole number, such as 120")
	}
	return v, nil
}

// length reads seconds, H:MM:SS or a time with units.
func (s spelling) length(cell string) (float64, error) {
	if m := clock.FindStringSubmatch(cell); m != nil {
		d, err := time.ParseDuration(fmt.Sprintf("%sh%sm%ss", m[1], m[2], m[3]))
		return d.Seconds(), err
	}
	if !strings.ContainsFunc(cell, func(r rune) bool { return r == ':' || unicode.IsLetter(r) }) || plain.MatchString(cell) {
		return s.number(cell)
	}
	cell = strings.ToLower(cell)
	if withUnit.ReplaceAllString(cell, "") != "" {
		return 0, errLength
	}
	sum := 0.0
	for _, m := range withUnit.FindAllStringSubmatch(cell, -1) {
		unit := cmp.Or(units[m[2]], units[strings.TrimSuffix(m[2], "s")])
		if unit == 0 {
			return 0, errLength
		}
		v, err := s.number(m[1])
		if err != nil {
			return 0, err
		}
		sum += v * unit
	}
	return sum, nil
}

var errLength = errors.New("write a number of seconds, a time with units such as 10 min, or hours, minutes and seconds as in 0:01:30")

const compactDate = "20060102"

// moment reads a submit time: a length of time from the start, a time of day,
// or a date, which is in the zone unless it states an offset.
func (s spelling) moment(cell string) (float64, error) {
	v, notLength := s.length(cell)
	if notLength == nil && !s.compact {
		return v, nil
	}
	if t, ok := schedule.ParseClock(cell); ok {
		return float64(t.Hour()*3600 + t.Minute()*60 + t.Second()), nil
	}
	order := schedule.EitherOrder
	if s.dayFirst && !s.dayLast {
		order = schedule.DayFirst
	} else if s.dayLast && !s.dayFirst {
		order = schedule.MonthFirst
	}
	t, err := schedule.ParseDate(cell, s.zone, order)
	switch {
	case errors.Is(err, schedule.ErrAmbiguous) || s.dayFirst && s.dayLast && shortDate.MatchString(cell):
		return 0, errors.New("the file does not show whether the day or the month comes first; write dates as 2025-03-31 09:30")
	case err == nil:
		return float64(t.UnixMilli()) / 1000, nil
	case grouped.MatchString(cell):
		return 0, notLength
	}
	return 0, errors.New("write a date such as 2025-03-31 09:30, a time of day, or seconds from the start")
}

// due reads a moment too. But a time of day is the next such after the job's
// submission, and "+4h" is so long after it.
func (s spelling) due(cell string, submit float64) (float64, error) {
	if after, ok := strings.CutPrefix(cell, "+"); ok {
		seconds, err := s.length(strings.TrimSpace(after))
		return submit + seconds, err
	}
	clock, ok := schedule.ParseClock(cell)
	if !ok {
		return s.moment(cell)
	}
	epoch := epochOf(submit, s.zone)
	t, err := schedule.ParseTime(clock.Format(time.TimeOnly), epoch.Add(time.Duration(submit*float64(time.Second))))
	return t.Sub(epoch).Seconds(), err
}
