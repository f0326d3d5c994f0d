package plan

import (
	"github.com/render-balancer/balancer/balancer/demand"
	"github.com/render-balancer/balancer/balancer/playout"
)

// price gives each job its expected cost. It is given each queue's workers, and what
// the boots of the new ones cost.
func (p *planner) price(rented map[*demand.Queue]*demand.Rented, boots map[*demand.Queue]float64) {
	type account struct {
		used   float64 // worker-seconds on the granted machines
		booted float64 // machines that are yet to be launched for the jobs so far
		spare  float64 // the work that owned licences are waiting for
	}
	accounts := map[*demand.Queue]*account{}
	for _, g := range p.Groups {
		for n, q := range g.Queues {
			accounts[q] = &account{spare: p.bids[g.Index].Sizes[n].SpareWork}
			for _, j := range q.Jobs {
				accounts[q].used += p.fates[j.Place].OnRented
			}
		}
		for _, m := range g.Machines {
			if m.Job != nil {
				licence, _ := m.Job.Licence()
				p.fates[m.Job.Place].cost += (m.Cost/demand.Hour + licence*m.Working) * m.Free
			}
		}
	}
	for q, a := range accounts {
		r := rented[q]
		for _, j := range q.Jobs {
			f := &p.fates[j.Place]
			if f.OnRented > 0 {
				licence, owned := j.Licence()
				f.cost += f.OnRented * (r.Price + licence*demand.PaidShare(r.Count, owned) + boots[q]/a.used)
			}
			if f.Short == 0 || f.Last == playout.Never {
				continue
			}
			work, machines := f.Short*j.Seconds, min(f.Short, max(1, j.Pace()-j.StudioSpeed()))
			if j.Loads > 0 { // it takes over the machines of the jobs ahead
				machines = max(0, machines-a.booted)
				a.booted += machines
			}
			free := min(work, a.spare)
			f.cost, a.spare = f.cost+(work+q.Boot*machines)*q.WorkPrice(j)-free*q.LicencePrice(j), a.spare-free
		}
	}
}

// waitForMoney puts off the jobs for which a budget lacks money: until the budget has
// brought it in, or until the studio has done the work instead. Money goes to the jobs
// in the farm's order.
func (p *planner) waitForMoney() {
	var cost, work float64 // of the jobs so far
	rate := 0.0            // the most that their groups can spend in a second
	counted := map[*demand.Group]bool{}
	for n := 0; len(p.Budgets) > 0 && n < len(p.Order); n++ {
		j, f := p.Order[n], &p.fates[n]
		if cost += f.cost; f.cost == 0 || j.Queue == nil || f.Finish == playout.Never {
			continue
		}
		own, price := f.cost, j.Queue.WorkPrice(j)
		if work += own / price; !counted[j.Group] {
			counted[j.Group], rate = true, rate+price*max(j.Queue.Top.Fastest, 1)
		}
		lag := j.Queue.Boot + j.Seconds // from having the money to having a task done
		for _, b := range p.Budgets {
			unpaid := cost - b.By(f.Finish-lag, rate)
			if unpaid <= 0 {
				continue
			}
			paidBy, paid := b.When(cost, rate)+lag, own
			if speed, its := j.StudioSpeed(), min(own, unpaid); speed > 0 {
				// Its own part needs the workers that can run it. The jobs ahead can have any.
				if instead := f.Finish + its/price/speed + (unpaid-its)*work/cost/j.Group.StudioSpeed; instead < paidBy {
					paidBy, paid = instead, own-its
				}
			}
			if paidBy > f.paidBy {
				f.unpaid, f.budget, f.paidBy, f.cost = unpaid, b, paidBy, paid
			}
		}
	}
}
