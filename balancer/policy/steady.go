package policy

import (
	"slices"

	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// forSteadyWork is the change that keeps the backlog short, where jobs come round the
// clock and each has a due time of its own. To rent only for what would be late lets
// the backlog grow until the next large job starts a rush on dear machines and licences.
// A small fleet that runs sooner does the same work on cheap ones.
func (s *sizer) forSteadyWork() int {
	fewest := -len(s.have)
	if !widest(s.q) {
		return fewest
	}
	arriving := s.q.Group.Known.SteadyWork()
	if arriving == 0 {
		return fewest
	}
	notice := s.notice()
	if notice <= 0 {
		return fewest
	}
	backlog, studio := 0.0, s.q.Head.StudioSpeed()
	for _, j := range s.q.Group.Jobs {
		if j.Queue != nil && j.Need < 2*notice {
			backlog += j.Loads * j.Seconds
		}
	}
	// The studio keeps a reserve of work, as a share of what it does in the notice, so
	// that it does not stand idle in a lull. The fleet is for the backlog beyond that. It
	// is larger if more work arrives than the studio does, and smaller if less.
	machines := func(reserve float64) float64 {
		beyond, excess := backlog/notice-reserve*studio, arriving-studio
		speed := tuning.Clear*beyond + tuning.Follow*excess + min(excess, 0)
		return max(0, min(speed, tuning.MostClear*beyond)) / s.best.Power()
	}
	spare := 0.0
	if s.owned < playout.Never {
		spare = s.owned / s.best.Workers
	}
	change := func(share float64) int {
		return fewest + int(max(machines(share*tuning.Reserve), min(spare, machines(share*tuning.SpareReserve))))
	}
	// The gap between the two keeps a wavering backlog from costing boots.
	return max(min(change(tuning.KeepReserve), 0), min(change(1), s.most))
}

// notice is the median time that the group's due jobs were given, from their submission.
// It is 0 if most are due together, as for dailies: a lull follows that.
func (s *sizer) notice() float64 {
	var notices, needs []float64
	for _, j := range s.q.Group.Jobs {
		if j.Need < playout.Never && !j.Submitted.IsZero() {
			notices, needs = append(notices, j.Need+s.Now.Std().Sub(j.Submitted).Seconds()), append(needs, j.Need)
		}
	}
	slices.Sort(notices)
	slices.Sort(needs)
	n := len(needs)
	if n == 0 || needs[n-1-n/4]-needs[n/4] < tuning.Stagger*notices[n/2] {
		return 0
	}
	return notices[n/2]
}
