package state

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

// Meta is what a store holds once.
type Meta struct {
	Format    int    `json:"format"`      // of the records; 0 is 1
	Owner     string `json:"owner"`       // random; a copied configuration does not share it
	FarmDown  Time   `json:"farm_down"`   // since when the farm has not been read
	FarmInUse bool   `json:"farm_in_use"` // its last reading showed both jobs and workers
	Watched   Time   `json:"watched"`     // a recent decision, while there are instances
	Pruned    Time   `json:"pruned"`
	Appended  int64  `json:"appended"` // entries of history so far

	Ledger Ledger `json:"ledger"`
}

// Site is the provider settings through which instances were launched. It
// outlives its region for as long as anything that it launched.
type Site struct {
	Region   string `json:"region"`
	Provider string `json:"provider"`
	Settings string `json:"settings"` // JSON as written, so secrets are references
	Down     Time   `json:"down"`     // since when it has given no complete listing
}

// Key changes whenever the site could mean another place.
func (s Site) Key() string { return Digest(s.Region, s.Provider, s.Settings)[:12] }

// Digest is 32 hex digits that depend on every part.
func Digest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, p := range parts {
		text = append(append(text, p...), wordBreak...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Failure is a way in which an instance fails.
type Failure string

// The failures.
const (
	LaunchLost     Failure = "launch_lost" // its launch had no answer, and no listing showed it
	NeverListed    Failure = "never_listed"
	NeverJoined    Failure = "never_joined"
	DiedYoung      Failure = "died_young"
	JoinedDisabled Failure = "joined_disabled"
	TookNoTask     Failure = "took_no_task"
	FailedTasks    Failure = "failed_tasks"
)

// Failures is a run of failed instances of one offer.
type Failures struct {
	Strikes     int     `json:"strikes"`      // how many
	Failure     Failure `json:"failure"`      // of the latest
	FirstStruck Time    `json:"first_struck"` // the launch of the first
	Struck      Time    `json:"struck"`       // the launch of the latest

	Tripped Time  `json:"tripped"` // the start of the pause; 0 when the brake is off
	Pause   int64 `json:"pause"`   // its length in seconds
}

// Brake is an offer's record of failures and refusals.
type Brake struct {
	Failures
	Joined Time `json:"joined"` // the launch of the latest instance that joined the farm
	Proven Time `json:"proven"` // the launch of the latest that did well

	Cooling Time                 `json:"cooling"` // until when a refusal holds
	Refusal balancer.RefusalKind `json:"refusal"`
	Message string               `json:"message"`
	SoldOut Time                 `json:"sold_out"` // since when every launch was refused for capacity
}

// Probe is when a tripped brake lets one instance through.
func (b *Brake) Probe() Time { return b.Tripped.Add(time.Duration(b.Pause) * time.Second) }

// Worker is what is known of a worker that is not ours. It is forgotten after a longer silence.
type Worker struct {
	Since Time `json:"since"` // first seen online
	Left  Time `json:"left"`  // since when it has been silent, or 0
	Back  Time `json:"back"`  // the end of its latest silence
}

// Arrived is when the worker last came online.
func (w *Worker) Arrived() Time { return max(w.Since, w.Back) }

// Timing sums up the finished tasks of a group's jobs, as the farm last showed them.
type Timing struct {
	Longest float64 `json:"longest"` // in seconds
	Unknown bool    `json:"unknown"` // one of the jobs has finished no task
}

// Job is what is remembered of a job.
type Job struct {
	Completed int  `json:"completed"`
	Errors    int  `json:"errors"` // when Completed last changed
	Failing   bool `json:"failing"`

	LastErrors int  `json:"last_errors"` // at the latest reading
	Compared   int  `json:"compared"`    // errors since Errors that have been compared with the running tasks
	Erring     Time `json:"erring"`      // since when there have been further ones

	Spent    float64 `json:"spent"`    // before it last left the farm; its JobRecord has the rest
	Approved bool    `json:"approved"` // to go over the ceiling

	// ApprovedAmount is the ceiling that a person has given this job. If it is
	// 0, Approved lifts the ceiling altogether.
	ApprovedAmount float64 `json:"approved_amount"`

	Due Time `json:"due"` // as a person has ordered; it overrides the farm and the rules

	Absent Time `json:"absent"` // since when the farm has not shown it
}

// ControlKind is a standing order from a person.
type ControlKind string

// The standing orders.
const (
	Pause    ControlKind = "pause"     // start nothing, and end only what a cap demands
	Hold     ControlKind = "hold"      // keep a group at Count instances
	WindDown ControlKind = "wind_down" // drain and end everything
)

// Word names the kind for people.
func (k ControlKind) Word() string { return strings.ReplaceAll(string(k), "_", "-") }

// Control is a standing order. With neither region nor group it covers all.
type Control struct {
	Kind   ControlKind `json:"kind"`
	Region string      `json:"region"`
	Group  string      `json:"group"`
	Count  int         `json:"count"`
	Since  Time        `json:"since"`
	Until  Time        `json:"until"` // 0 is until it is lifted
	By     string      `json:"by"`
}

// Key is the order's key in State.Controls: a new order replaces its like.
func (c Control) Key() string { return string(c.Kind) + "/" + Digest(c.Region, c.Group) }
