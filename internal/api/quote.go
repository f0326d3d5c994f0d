package api

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/engine"
	"github.com/render-balancer/balancer/balancer/fleet"
	"github.com/render-balancer/balancer/balancer/plan"
)

// The bounds of a quote.
const (
	mostFrames   = 10_000_000
	longestFrame = 30 * oneDay
)

// quoting lets one quote plan at a time, so that a burst from submitters leaves
// the cycle a processor and holds only one copy of the state.
var quoting = semaphore.NewWeighted(1)

// QuoteQuery describes a job that has not been submitted.
type QuoteQuery struct {
	Group     string `query:"group" required:"true" doc:"The farm's group."`
	Frames    int    `query:"frames" required:"true" doc:"How many tasks it has."`
	FrameTime string `query:"frame_time" required:"true" doc:"How long one task takes, such as 30m or 1h15m."`
	Due       string `query:"due" doc:"When it must be done, such as +8h or 09:30. Left out, the configuration's rules decide."`
	Priority  string `query:"priority" doc:"A number; 50 if left out."`
	Project   string `query:"project" maxLength:"500"`
	Name      string `query:"name" maxLength:"500" doc:"For the rules that go by a job's name."`
	Limits    string `query:"limits" maxLength:"500" doc:"The licence limits that it holds, with commas between."`

	CPUs     float64 `query:"cpus" doc:"What one task needs."`
	MemoryGB float64 `query:"memory_gb" doc:"What one task needs."`
	GPUs     float64 `query:"gpus" doc:"What one task needs."`
	DiskGB   float64 `query:"disk_gb" doc:"What one task needs."`
}

// Quote is what the planner expects of a job, beside the jobs that are queued now.
// It assumes that the job's ceiling and its project's budget allow it, and warns if not.
type Quote struct {
	AsOf time.Time `json:"as_of" doc:"The cycle whose farm and prices it rests on."`
	Zone string    `json:"time_zone" doc:"The configured zone."`
	Choice
	Faster   *Choice           `json:"faster,omitempty" doc:"The same job with an earlier due time. Left out if it could not keep one."`
	Cheaper  *Choice           `json:"cheaper,omitempty" doc:"The same job with a later due time. Left out if that would save nothing."`
	Warnings []balancer.Reason `json:"warnings" doc:"The bounds on money that it would pass, and anything else to know before submitting."`
	Reasons  []balancer.Reason `json:"reasons" doc:"Why it would get no more machines."`
}

// Choice is one way to render a job.
type Choice struct {
	Cost         float64    `json:"cost" doc:"In rented machines and licences."`
	Finish       time.Time  `json:"finish,omitzero" doc:"Left out if nothing would finish it; the reasons say why."`
	LatestFinish time.Time  `json:"latest_finish,omitzero" doc:"Nine jobs of ten are done before this."`
	Due          time.Time  `json:"due,omitzero" doc:"The due time that gives this result."`
	Late         bool       `json:"late" doc:"It is likely to miss that."`
	Cure         *plan.Cure `json:"cure,omitempty" doc:"The cheapest change that would bring it in on time."`
	MakesLate    []string   `json:"makes_late,omitempty" doc:"Some of the jobs that are on time now, and would be late behind it."`
}

// Quote implements Queries. It holds up the cycle only to copy the latest decision.
func (d Backend) Quote(ctx context.Context, q *QuoteQuery) (*Quote, error) {
	now := Now(d.Config())
	job, err := q.job(now)
	if err != nil {
		return nil, err
	}
	if job.Group, err = spell("group", q.Group, d.Config().Groups); err != nil {
		return nil, err
	}
	if err := quoting.Acquire(ctx, 1); err != nil {
		return nil, Fail(ErrUnavailable, "the balancer is too busy with other quotes: %v", err)
	}
	defer quoting.Release(1)
	var trial *quoteTrial
	if err := d.Decision(ctx, func(decision *engine.Decision) { trial = newQuoteTrial(decision, job) }); err != nil {
		return nil, err
	}
	if trial == nil {
		return nil, errFarmUnknown
	}
	if err := checkRentable(trial.view, &job); err != nil {
		return nil, err
	}
	return trial.quote(now), nil
}

// job checks the query, and returns the job that it describes.
func (q *QuoteQuery) job(now time.Time) (balancer.Job, error) {
	j := balancer.Job{
		ID: quotedJob, Name: q.Name, Project: q.Project, Queued: q.Frames, Quoted: true,
		Needs:  balancer.Resources{CPUs: q.CPUs, MemoryGB: q.MemoryGB, GPUs: q.GPUs, DiskGB: q.DiskGB},
		Limits: strings.FieldsFunc(q.Limits, func(r rune) bool { return r == ',' || r == ' ' }),
	}
	if q.Group == "" {
		return j, Fail(ErrRefused, "say which group the job is for")
	}
	if q.Frames < 1 || q.Frames > mostFrames {
		return j, Fail(ErrRefused, "frames is %d; write a number from 1 to %d", q.Frames, mostFrames)
	}
	end, err := ParseTime("+"+strings.TrimSpace(q.FrameTime), now)
	if j.TaskSeconds = end.Sub(now).Seconds(); err != nil || j.TaskSeconds <= 0 || j.TaskSeconds > longestFrame.Seconds() {
		return j, Fail(ErrRefused, "the frame time is %.60q; write a length with its unit, such as 90s, 30m or 1h15m, and at most 30 days", q.FrameTime)
	}
	wrong := func(n float64) bool { return !(n >= 0) || math.IsInf(n, 0) }
	if j.Priority, err = strconv.ParseFloat(cmp.Or(q.Priority, "50"), 64); err != nil || wrong(j.Priority) {
		return j, Fail(ErrRefused, "the priority is %.60q; write a number, 0 or more", q.Priority)
	}
	if slices.ContainsFunc([]float64{q.CPUs, q.MemoryGB, q.GPUs, q.DiskGB}, wrong) {
		return j, Fail(ErrRefused, "cpus, memory, gpus and disk must be numbers, 0 or more")
	}
	if q.Due != "" {
		if j.Due, err = ParseTime(q.Due, now); err != nil {
			return j, err
		} else if !j.Due.After(now) {
			return j, Fail(ErrRefused, "the due time %.60q has passed; write a later one, such as +8h", q.Due)
		}
	}
	return j, nil
}

// checkRentable refuses a job for which nothing could ever be rented.
func checkRentable(v *fleet.View, j *balancer.Job) error {
	limits := map[string]bool{}
	for name := range v.Catalog.Rules.Limits {
		limits[name] = true
	}
	for _, l := range v.Farm.Limits {
		limits[l.Name] = true
	}
	for _, name := range j.Limits {
		if _, err := spell("limit", name, limits); err != nil {
			return err
		}
	}
	switch g := v.Catalog.Group(j.Group); {
	case g == nil:
		return Fail(ErrUnavailable, "group %s is new in the configuration; ask again after the next cycle", j.Group)
	case len(g.Offers) == 0:
		return Fail(ErrRefused, "group %s has no offer, so nothing can be rented for it; add one under regions.NAME.offers", g.Name)
	case !slices.ContainsFunc(g.Offers, func(o *catalog.Offer) bool { return o.Size.Holds(j.Needs) }):
		return Fail(ErrRefused, "no offer of group %s has the cpus, memory, gpus and disk that one task needs; ask for less, or add a larger offer", g.Name)
	}
	return nil
}
