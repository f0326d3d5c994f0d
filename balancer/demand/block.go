package demand

import (
	"slices"

	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
)

// Stopped jobs block those behind them once their work would pass the bound by
// this share of it, and by so many dollars.
const blockShare, blockDollars = 0.25, 10

// farOver reports whether other jobs' machines would take its bound well past its limit. What
// they have added to it already counts, or each job in turn could add as much again. The
// reserve blocks nothing, since it holds for all the jobs behind as well.
func (s *Stop) farOver() bool {
	over := s.Needs - s.Has
	if s.dry {
		over = s.queued - s.Left()
	}
	return s.Code != explain.Reserve && s.queued > blockDollars && over+max(0, s.Spent-s.Limit) > max(blockShare*s.Limit, blockDollars)
}

// block remembers the first stopped job of each class. Any later one adds nothing.
func (p *purses) block(stop *Stop) {
	j := stop.Job
	if !slices.ContainsFunc(p.blockers[j.Group], func(s *Stop) bool { return s.Job.class.queue == j.class.queue && slices.Equal(s.Job.Pools, j.Pools) }) {
		p.blockers[j.Group] = append(p.blockers[j.Group], stop)
	}
}

// unblocked returns a job's offers without those whose workers would take a
// stopped job ahead of it, and the last such job. The farm hands out tasks, so
// only the size of a machine or its pools can keep it off that job.
func (p *purses) unblocked(j *Job) (q *Queue, ahead *Stop) {
	q = j.class.queue
	for _, stop := range p.blockers[j.Group] {
		other := stop.Job
		if p.Enrols && len(other.Pools) > 0 && (len(j.Pools) == 0 || !hasName(other.Pools, j.Pools[0])) {
			stop.avoided = true
			continue
		}
		open := q
		if q = p.queueOf(j.Group, func(o *catalog.Offer) bool { return open.Has(o) && !other.Fits(o) }); len(q.Offers) == 0 {
			stop.Blocks++
			return q, stop
		}
	}
	return q, nil
}

// avoid takes their last machines from the stopped jobs whose pools our workers
// must leave. All workers of an offer are in the same pools.
func (p *purses) avoid() {
	for _, g := range p.Groups {
		for _, stop := range p.blockers[g] {
			if j := stop.Job; stop.avoided && j.Queue != nil {
				j.Queue.remove(j)
				j.cut(0, Bound{Kind: ByMoney, Money: stop})
				j.Queue, stop.Workers = nil, 0
			}
		}
	}
}
