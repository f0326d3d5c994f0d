package api

import (
	"os"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer/schedule"
)

const oneDay = 24 * time.Hour

// ParseTime is schedule.ParseTime for a request, so its error is ErrRefused.
func ParseTime(text string, now time.Time) (time.Time, error) {
	return refusing(schedule.ParseTime(text, now))
}

func refusing(at time.Time, err error) (time.Time, error) {
	if err != nil {
		return at, Fail(ErrRefused, "%v", err)
	}
	return at, nil
}

// zoneName names a zone so that a browser or another machine can use it: by its
// IANA name or, if this machine does not tell that, by its present offset.
func zoneName(zone *time.Location) string {
	name := zone.String()
	if name == "Local" {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, after, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = after
	}
	if _, err := time.LoadLocation(name); err != nil || name == "" {
		return time.Now().In(zone).Format("-07:00")
	}
	return name
}

// ZoneNamed is the reverse of zoneName.
func ZoneNamed(name string) (*time.Location, error) {
	if at, err := time.Parse("-07:00", name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset), nil
	}
	return time.LoadLocation(name)
}
