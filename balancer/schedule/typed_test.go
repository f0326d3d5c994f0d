package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/schedule"
)

// berlinEvening is Wednesday, 10 March 2027, 19:00. The clocks change on 28 March and 31 October.
func berlinEvening(t *testing.T) time.Time {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2027, 3, 10, 19, 0, 0, 0, zone)
}

func TestATimeIsReadAsPeopleTypeIt(t *testing.T) {
	now := berlinEvening(t)
	for want, texts := range map[string][]string{
		"2027-03-11 09:30": {
			"09:30", "9:30", " 9:30 AM ", "tomorrow 09:30", "9:30 tomorrow", "Tomorrow at 9:30am", "thu 9:30", "Thursday, 09:30", "Thu 09:30 CET",
			"2027-03-11 09:30", "2027-3-11T09:30", "2027/03/11 09:30:00", "11 March 09:30", "Mar 11th, 2027 9:30", "Thu 11 Mar 2027 09:30 CET",
			"2027-03-11T08:30:00Z", "2027-03-11T08:30:00.000Z", "2027-03-11T00:30-08:00", "08:30 UTC", "+14h30m", "14.5h", "in 14 hours 30 min",
		},
		"2027-03-10 21:00": {"21:00", "9pm", "9 PM", "today 21:00", "wed 21:00", "+2h", "120m"},
		"2027-03-11 00:00": {"midnight", "24:00", "00:00", "12am"},
		"2027-03-11 12:00": {"noon", "12pm"},
		"2027-03-17 08:00": {"wed 8am", "17/03/2027 08:00", "3/17/2027 8:00", "17.03.2027 08:00", "17/3 8am", "+6d13h"},
		"2027-04-04 08:00": {"04/04/2027 08:00"},
		"2028-01-05 08:00": {"5 jan 08:00"},
	} {
		for _, text := range texts {
			if got, err := schedule.ParseTime(text, now); err != nil || got.In(now.Location()).Format("2006-01-02 15:04") != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestAPastTimeIsTheLatestSuch(t *testing.T) {
	now := berlinEvening(t)
	for text, want := range map[string]string{
		"08:00": "03-10 08:00", "23:00": "03-09 23:00", "mon 9am": "03-08 09:00", "yesterday 3am": "03-09 03:00", "2h": "03-10 17:00", "-2h": "03-10 17:00",
	} {
		if got, err := schedule.ParsePastTime(text, now); err != nil || got.Format("01-02 15:04") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnUnclearTimeIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"04/05/2027 09:00":  "as 4 May or as 5 April",
		"4.5.2027":          "as 4 May or as 5 April",
		"20277-03-11 09:00": "has the year 20277",
		"2027-02-30 09:00":  "is not a time",
		"2027-03-11":        "add the time of day",
		"friday":            "add the time of day",
		"fri 11 march 9am":  "is not a Friday",
		"2027-03-28 02:30":  "the clocks go forward",
		"2027-10-31 02:30":  "write 2027-10-31T02:30+02:00 or 2027-10-31T02:30+01:00",
		"09:00 PST":         "is not a time",
		"25:00":             "is not a time",
		"9:75":              "is not a time",
		"13pm":              "is not a time",
		"9":                 "is not a time",
		"+9999999h":         "is not a time",
		"soon":              "is not a time",
		"":                  "is not a time",
	} {
		if got, err := schedule.ParseTime(text, berlinEvening(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestATimeThatWeShowCanBeTypedBack(t *testing.T) {
	now := berlinEvening(t)
	for hours := 1; hours < 24*400; hours += 37 {
		want := now.Add(time.Duration(hours) * time.Hour)
		if got, err := schedule.ParseTime(explain.FormatTime(want, now), now); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v, %v", explain.FormatTime(want, now), got, err)
		}
	}
}
