package api

import (
	"context"
	"strings"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/schedule"
	"github.com/render-balancer/balancer/balancer/state"
)

// mostNamed is how many instances an event names, and how many jobs a job waits for.
const mostNamed = 20

// eventKinds describes the kinds of event whose title is not simply their name.
// A routine event only follows from a decision.
var eventKinds = map[string]struct {
	title   string
	routine bool
}{
	"launched": {"Launched", true}, "joined": {"Joined the farm", true}, "working": {"First task", true}, "gone": {"Gone", true}, "remove": {"Worker removed", true},
	"replay": {title: "Launch repeated"}, "expired": {title: "Order ran out"}, "wake": {title: "Cycle now"}, "unhold": {title: "Hold lifted"}, "due": {title: "Due time"},
	"drain_by_hand": {title: "Drain"}, "end_by_hand": {title: "End by force"}, "forget_by_hand": {title: "Forget"}, "adopt_by_hand": {title: "Adopt"},
}

// LogEntry is an entry of the log.
type LogEntry struct {
	state.Event
	Title string `json:"title" doc:"Its kind in words."`
}

func titled(e state.Event) LogEntry {
	title := eventKinds[e.Kind].title
	if title == "" && e.Kind != "" {
		title = strings.ToUpper(e.Kind[:1]) + strings.ReplaceAll(e.Kind[1:], "_", " ")
	}
	return LogEntry{e, title}
}

// EventQuery selects from the log of decisions and commands.
type EventQuery struct {
	Search    string `query:"search" maxLength:"500" doc:"Words to find in any field."`
	Group     string `query:"group" doc:"Also gives people's orders that name no group, such as a wind-down."`
	Decisions bool   `query:"decisions" doc:"Leave out the routine steps of instances, such as joining the farm."`
	People    bool   `query:"people" doc:"Only what people did: the audit log."`
	At        string `query:"at" maxLength:"100" doc:"Start at this time, as people type it, and go back."`
	Before    string `query:"before" doc:"The value of older in the previous page."`
	Limit     int    `query:"limit" minimum:"0" doc:"The most to return; 100 if left out."`
}

// Events is a page of the log, the newest first.
type Events struct {
	Events     []LogEntry `json:"events" doc:"Each names at most 20 of its instances."`
	Older      string     `json:"older,omitempty" doc:"Set if the log may go on."`
	SearchedTo time.Time  `json:"searched_to,omitzero" doc:"Set if the search stopped at this time before its page was full. Go on with older."`
	JobNames   JobNames   `json:"job_names,omitempty" doc:"The names, by id, of the jobs that the events speak of."`
}

// Events implements Queries.
func (d Backend) Events(ctx context.Context, q *EventQuery) (*Events, error) {
	span := balancer.Range{Kind: state.KindEvent, To: q.Before, Limit: mostScanned}
	if q.At != "" && q.Before == "" {
		at, err := refusing(schedule.ParsePastTime(q.At, Now(d.Config())))
		if err != nil {
			return nil, err
		}
		span.To = state.HistoryKey(at.Truncate(time.Minute).Add(time.Minute)) // "03:15" means all of that minute
	}
	result, words, jobs := &Events{Events: []LogEntry{}}, newSearch(q.Search), mentions{}
	group := newFilter("group", q.Group, d.Config().Groups)
	var reached time.Time
	var err error
	result.Older, err = d.scan(ctx, span, func(r balancer.Record) bool {
		stored, ok := decode[state.Event](r)
		if !ok {
			return true
		}
		reached = stored.Time
		e, byPerson := titled(stored), stored.By != ""
		inGroup := group.allows(e.Group) || byPerson && e.Group == ""
		if inGroup && (!q.People || byPerson) && (!q.Decisions || !eventKinds[e.Kind].routine) && e.matches(words) {
			e.Instances = e.Instances[:min(len(e.Instances), mostNamed)]
			result.Events = append(result.Events, e)
			jobs.read(e.Why)
		}
		return len(result.Events) < orUsual(q.Limit)
	})
	if result.Older != "" && len(result.Events) < orUsual(q.Limit) {
		result.SearchedTo = reached
	}
	// A later page may be past the entries of a group that has been removed, and a full one may end before them.
	if err == nil && span.To == "" && len(result.Events) < orUsual(q.Limit) {
		err = group.unknown
	}
	result.JobNames = d.jobNames(ctx, jobs)
	return result, err
}

// matches searches all the words that the page and the command line show.
func (e *LogEntry) matches(words search) bool {
	if len(words) == 0 {
		return true
	}
	by := ""
	if e.By != "" {
		by = "by " + e.By
	}
	return words.finds(e.Kind, e.Title, e.Region, e.Group, e.Hardware, e.Why, by, strings.Join(e.Instances, " "))
}
