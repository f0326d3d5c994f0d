package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer/schedule"
)

func TestDaysAreReadAsPeopleWriteThemOrRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"2027-03-01": "2027-03-01 2027-03-01", "2027/3/1": "2027-03-01 2027-03-01", " 1 march 2027": "2027-03-01 2027-03-01",
		"Mar 1, 2027": "2027-03-01 2027-03-01", "2027-03-01T00:00:00Z": "2027-03-01 2027-03-01",
		"31/03/2027": "2027-03-31 2027-03-31", "3/31/27": "2027-03-31 2027-03-31", "03.03.2027": "2027-03-03 2027-03-03",
		"2028-02": "2028-02-01 2028-02-29", "March 2027": "2027-03-01 2027-03-31",
		"01/02/2027": "could be read in two ways: as 1 February or as 2 January; write 2027-02-01 or 2027-01-02",
		"1.2.2027":   "could be read in two ways",
		"2027-02-30": "is no day or month", "2027-03-01 14:00": "is no day or month", "": "is no day or month", "0/1/2027": "is no day or month",
	} {
		first, last, err := schedule.ParseDays(text)
		got := first.Format(time.DateOnly) + " " + last.Format(time.DateOnly)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
