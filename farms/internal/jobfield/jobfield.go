// Package jobfield reads a job's project, due time and wait cost from the free
// text fields that a farm keeps with each job.
package jobfield

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/schedule"
	"github.com/render-balancer/balancer/farms/internal/record"
)

// Names are the keys of `farm` that say which field holds what.
type Names struct {
	ProjectField  string `json:"project_field" doc:"The job field that names the project."`
	DueField      string `json:"due_field" doc:"The job field that says when the job must be done."`
	WaitCostField string `json:"wait_cost_field" doc:"The job field that says what an hour of the job's delay is worth."`
}

// Defaults are the names that the fields have in a snapshot.
func Defaults() Names {
	return Names{ProjectField: "project", DueField: "due", WaitCostField: "wait_cost_per_hour"}
}

// In returns a function that finds a field by its name, in any case.
func In(fields map[string]string) func(name string) string {
	return func(name string) string {
		if value, ok := fields[name]; ok {
			return value
		}
		for key, value := range fields {
			if strings.EqualFold(key, name) {
				return value
			}
		}
		return ""
	}
}

// Reader reads the fields of one snapshot's jobs, and gathers their faults.
type Reader struct {
	Names
	// Zone is that of a time which names none; nil is this machine's.
	Zone *time.Location

	faults record.Faults
}

// Read fills in the job from the fields that find gives. A field that cannot be
// read is a problem, and the job goes by its defaults.
func (r *Reader) Read(job *balancer.Job, find func(name string) string) {
	value := func(name string) string {
		if name == "" {
			return ""
		}
		return strings.TrimSpace(find(name))
	}
	report := func(field string, err error) {
		if err != nil {
			r.faults.Add(job.ID, "job %.80q goes by its defaults, as its field %q cannot be read: %v", cmp.Or(job.Name, job.ID), field, err)
		}
	}
	job.Project = cmp.Or(value(r.ProjectField), job.Project)
	var err error
	job.Due, err = due(value(r.DueField), job.Submitted, cmp.Or(r.Zone, time.Local))
	report(r.DueField, err)
	job.WaitCostPerHour, err = waitCost(value(r.WaitCostField))
	report(r.WaitCostField, err)
}

// Problems reports the fields that could not be read.
func (r *Reader) Problems() []balancer.Problem { return r.faults.Problems("job fields") }

// due reads seconds since 1970, or a time as `balancer due` takes it. "09:30" and
// "+8h" count from the job's submission: counted from now, they would move on
// for ever.
func due(text string, submitted time.Time, zone *time.Location) (time.Time, error) {
	if text == "" || text == "0" {
		return time.Time{}, nil
	}
	// The range is the years 2001 to 5138. It leaves out milliseconds, and dates such as 20270301.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 1e9 && seconds < 1e11 {
		return time.Unix(int64(seconds), 0), nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	if submitted.IsZero() {
		return time.Time{}, errors.New("the job has no time of submission; write the due time in full, as 2027-03-01T09:30:00Z")
	}
	return schedule.ParseTime(text, submitted.In(zone))
}

func waitCost(text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	cost, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	if err != nil || math.IsNaN(cost) || cost < 0 || cost > 1e15 {
		return nil, fmt.Errorf("%.60q is not an amount of 0 or more; write one such as 12.5", text)
	}
	return &cost, nil
}
