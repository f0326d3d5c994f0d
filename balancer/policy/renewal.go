package policy

import (
	"github.com/render-balancer/balancer/balancer/playout"
	"github.com/render-balancer/balancer/balancer/tuning"
)

// beforeRenewal is the change that spends today's budget on the work that tomorrow's could
// not pay for. A night lies in two days, and what the first does not spend is gone at midnight.
//
// For example, a night's work costs $800, and the budget is $500 a day. At an even pace from
// 20:00 to 08:00, two thirds would fall after midnight, and the last jobs would be late.
func (s *sizer) beforeRenewal(short shortfall) (need, keep int) {
	fewest := -len(s.have)
	if s.Cover == playout.Never {
		return fewest, fewest
	}
	renews, later := s.Budgets[0].Renews, 0.0
	for _, run := range short.runs {
		if run.Stop > renews {
			later += run.Loads * run.Seconds
		}
	}
	if later == 0 {
		return fewest, fewest
	}
	change := func(doubts float64) int {
		work := short.work + doubts*short.doubt - tuning.NightShare*s.Cover*later
		work = min(max(work, 0), short.work, s.Budgets[0].Left()/s.q.WorkPrice(s.q.Head))
		return fewest + int(s.machinesFor(work, renews))
	}
	// The gap between the two keeps a wavering estimate from costing boots.
	return min(change(tuning.BudgetDoubt), s.most), min(change(2*tuning.BudgetDoubt), 0)
}
