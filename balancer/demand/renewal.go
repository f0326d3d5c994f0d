package demand

import (
	"math"

	"github.com/render-balancer/balancer/balancer/ledger"
	"github.com/render-balancer/balancer/balancer/playout"
)

// Budget is a bound on money, with the days or months to come if it has any.
type Budget struct {
	ledger.Balance
	Renews float64 // when it starts again, or Never
	every  float64
}

func (w *Work) readBudgets() {
	for _, b := range w.money.Periods {
		w.Budgets = append(w.Budgets, w.budget(b))
	}
}

func (w *Work) budget(b ledger.Balance) *Budget {
	if b.Period == 0 {
		return &Budget{b, playout.Never, 1}
	}
	return &Budget{b, b.Until.Sub(w.Now.Std()).Seconds(), b.Period.Seconds()}
}

// renewals is how often it starts again before some time.
func (b *Budget) renewals(before float64) float64 {
	return max(0, math.Ceil((before-b.Renews)/b.every))
}

// By is the most that can be spent from now until some time, by a fleet that costs so much a second.
func (b *Budget) By(at, rate float64) float64 {
	n := b.renewals(at)
	if n == 0 {
		return b.Left()
	}
	return b.Left() + (n-1)*b.Limit + min(b.Limit, rate*(at-b.Renews-(n-1)*b.every))
}

// When is the time by which such a fleet can have spent an amount above what is left, or Never.
func (b *Budget) When(amount, rate float64) float64 {
	if b.Limit == 0 {
		return playout.Never
	}
	whole := math.Ceil((amount-b.Left())/b.Limit) - 1
	return b.Renews + whole*b.every + (amount-b.Left()-whole*b.Limit)/rate
}

// renewedLeft is the most that the budgets will have left before the last job is due. A
// budget that runs out in the evening is no cap on work for the morning.
func (w *Work) renewedLeft() float64 {
	last, left := 0.0, playout.Never
	for n := 0; len(w.Budgets) > 0 && n < len(w.Order) && last < playout.Never; n++ {
		if due := w.Order[n].DueAt; due.IsZero() {
			last = playout.Never
		} else {
			last = max(last, due.Sub(w.Now.Std()).Seconds())
		}
	}
	for _, b := range w.Budgets {
		if b.Renews < last {
			left = min(left, b.Limit)
		} else {
			left = min(left, b.Left())
		}
	}
	return left
}

// measureCover compares the money that the shortest budget has yet to bring with what due
// times will need after it has started again.
func (w *Work) measureCover() {
	if w.Cover = playout.Never; len(w.Budgets) == 0 {
		return
	}
	b := w.Budgets[0]
	var needs [32]float64 // by the renewals that come before a job's latest start
	for _, j := range w.Order {
		if n := b.renewals(j.Start); j.Queue != nil && j.Alone.Short > 0 && n > 0 && n < float64(len(needs)) {
			needs[int(n)] += j.Alone.Short * j.Seconds * j.Queue.WorkPrice(j)
		}
	}
	sum := 0.0
	for n, need := range needs {
		if sum += need; sum > 0 {
			w.Cover = min(w.Cover, float64(n)*b.Limit/sum)
		}
	}
}
