package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/render-balancer/balancer/balancer"
)

var errInjected = errors.New("injected fault")

// io does one piece of I/O for a process, as the world's faults let it.
func (p *process) io(op string, effect func()) error {
	f := fine
	if !p.dead && p.fault != nil {
		f = p.fault(p, op)
	}
	if *story && (f != fine || op == "create" || op == "terminate") {
		log := p.logger()
		log.Debug().Int("fault", int(f)).Msg(op)
	}
	if p.dead = p.dead || f == crashes; p.dead || f == fails {
		return errInjected
	}
	p.calls[op]++
	effect()
	if p.dead = p.dead || f == crashesAfter; p.dead || f == losesReply {
		return errInjected
	}
	return nil
}

type storePort struct {
	*process
	balancer.StoreReader
}

func (s storePort) Load(ctx context.Context, kinds ...string) (records []balancer.Record, err error) {
	return records, errors.Join(s.io("load", func() { records, err = s.StoreReader.Load(ctx, kinds...) }), err)
}

func (s storePort) Write(ctx context.Context, records []balancer.Record) (err error) {
	injected := s.io("write", func() {
		if err = s.lease.Write(ctx, records); err == nil {
			s.writes += len(records)
			s.noteWrite(records)
		}
	})
	return errors.Join(injected, err)
}

func (s storePort) Lost() <-chan struct{}       { return s.lease.Lost() }
func (storePort) Release(context.Context) error { return nil }

type farmPort struct{ *process }

func (p *process) farm() balancer.Farm {
	if p.enrols {
		return enrollingFarm{farmPort{p}}
	}
	return farmPort{p}
}

func (f farmPort) DrainMode() balancer.DrainMode { return f.mode }

func (f farmPort) Snapshot(context.Context) (s balancer.Snapshot, err error) {
	err = f.io("snapshot", func() {
		f.watch()
		s.Limits = f.limits
		for _, j := range f.jobs {
			s.Jobs = append(s.Jobs, f.showJob(j))
		}
		for _, k := range f.workers {
			if k.on != nil && k.on.hidden {
				continue
			}
			shown := k.Worker
			if f.now.Before(k.cutOff) {
				shown.State, shown.Job = balancer.WorkerOffline, ""
			}
			s.Workers = append(s.Workers, shown)
		}
		if f.seen != nil {
			f.seen(&s)
		}
		if len(s.Jobs) == len(f.jobs) {
			f.trulyRead = f.now
		}
	})
	if err == nil {
		f.snapshots, f.read = f.snapshots+1, f.trulyRead
	}
	return s, err
}

func (w *world) showJob(j *job) balancer.Job {
	shown := j.Job
	if w.timed {
		shown.Finished, shown.FinishedOn = j.took, j.tookOn
		for _, k := range w.workers {
			if k.task == j {
				shown.Elapsed, shown.ElapsedOn = append(shown.Elapsed, w.now.Sub(k.began).Seconds()), append(shown.ElapsedOn, k.Name)
			}
		}
	}
	return shown
}

func (f farmPort) each(op string, names []string, do func(*worker)) (balancer.Failed, error) {
	return nil, f.io(op, func() {
		for _, k := range slices.Clone(f.workers) {
			if slices.Contains(names, k.Name) {
				f.checkFarmCall(op, k)
				do(k)
			}
		}
	})
}

func (f farmPort) Drain(_ context.Context, names []string) (balancer.Failed, error) {
	return f.each("drain", names, func(k *worker) { k.Draining = true })
}

func (f farmPort) Resume(_ context.Context, names []string) (balancer.Failed, error) {
	return f.each("resume", names, func(k *worker) { k.Draining = false })
}

func (f farmPort) Remove(_ context.Context, names []string) (balancer.Failed, error) {
	return f.each("remove", names, func(k *worker) {
		f.drop(k)
		f.workers = slices.DeleteFunc(f.workers, func(other *worker) bool { return other == k })
		if !k.dead() {
			k.on.joined = false // a live worker registers again
		}
	})
}

type cloudPort struct {
	*process
	balancer.Provider // the calls that a cycle never makes
	account           string
}

func (c *cloudPort) Configure(_ context.Context, setup balancer.Setup) (balancer.Abilities, error) {
	var settings struct{ Account string }
	err := json.Unmarshal(setup.Settings, &settings)
	c.account = settings.Account
	return c.can, err
}

func (c *cloudPort) HardwareTypes(_ context.Context, shapes []balancer.Shape) (list []balancer.Hardware, _ error) {
	for _, shape := range shapes[:min(len(shapes), 100*len(c.prices))] {
		h := balancer.Hardware{ID: shape.Hardware}
		if price, ok := c.prices[shape.Hardware]; ok {
			h.CostPerHour = &price
		}
		list = append(list, h)
	}
	return list, nil
}

func (c *cloudPort) show(m *machine) balancer.Instance {
	shown := m.Instance
	if !c.can.Tags {
		shown.Tags = nil
	}
	return shown
}

func (c *cloudPort) GetActiveInstances(context.Context, balancer.ListRequest) (l balancer.Listing, err error) {
	err = c.io("list "+c.account, func() {
		for _, m := range c.machines {
			if m.account == c.account && !c.now.Before(m.visible) && (m.alive() || ((m.Reclaimed || m.Failure != nil) && c.now.Sub(m.ended) < 10*time.Minute)) {
				l.Instances = append(l.Instances, c.show(m))
			}
		}
		if l.Room = c.room; c.listed != nil {
			l.Instances = c.listed(l.Instances)
		}
		if c.listing != nil {
			c.listing(&l)
		}
	})
	return l, err
}

func (c *cloudPort) CreateInstances(_ context.Context, req balancer.CreateRequest) (result balancer.CreateResult, err error) {
	err = c.io("create", func() {
		earlier, replay := c.tokens[req.Token]
		c.checkCreate(req, earlier, replay)
		if result = earlier.result; replay && c.can.Tokens {
			return
		}
		result = balancer.CreateResult{}
		count := req.Count
		if c.soldOut[req.Hardware] {
			count = 0
		} else if c.stock != nil {
			count = c.stock(count)
		}
		if count < req.Count {
			result.Refused = &balancer.Refusal{Kind: balancer.RefusedCapacity, Message: "sold out"}
		}
		for range count {
			result.Instances = append(result.Instances, c.show(c.build(req)))
		}
		c.tokens[req.Token] = launch{req, result}
		c.checkCaps(req, len(result.Instances))
	})
	if err != nil {
		return balancer.CreateResult{}, err
	}
	for _, m := range c.machines {
		m.provable = m.provable || m.Tags[balancer.TagLaunch] == req.Token
	}
	return result, nil
}

func (c *cloudPort) build(req balancer.CreateRequest) *machine {
	c.serial++
	m := &machine{
		account: c.account, group: req.Group, ours: true, provable: c.can.Tags, launched: c.now, boots: c.now.Add(time.Minute),
		Instance: balancer.Instance{
			ID: fmt.Sprint("i-", c.serial), State: balancer.StateRunning, Hostname: fmt.Sprint("host", c.serial), Addresses: []string{fmt.Sprintf("fd00::%x", c.serial)},
			Hardware: req.Hardware, Image: req.Image, Spot: req.Spot, Tags: req.Tags,
		},
	}
	if req.Hardware == "dud" {
		m.boots = time.Time{}
	}
	if c.born != nil {
		c.born(m)
	}
	c.machines = append(c.machines, m)
	return m
}

func (c *cloudPort) TerminateInstances(_ context.Context, ids []string) (balancer.Failed, error) {
	failed := balancer.Failed{}
	return failed, c.io("terminate", func() {
		for _, m := range c.machines {
			if m.account != c.account || !m.alive() || !slices.Contains(ids, m.ID) {
				continue
			}
			if c.checkTerminate(m, c.read); m.locked {
				failed[m.ID] = "protected"
			} else {
				c.kill(m, 0)
			}
		}
	})
}

// enrollingFarm is a farm that is asked to put new workers into their group.
type enrollingFarm struct{ farmPort }

func (f enrollingFarm) Enrol(_ context.Context, enrolments []balancer.Enrolment) (balancer.Failed, error) {
	asked := map[string]balancer.Enrolment{}
	for _, e := range enrolments {
		asked[e.Worker] = e
	}
	return f.each("enrol", slices.Collect(maps.Keys(asked)), func(k *worker) {
		e := asked[k.Name]
		k.Groups = []string{e.Group}
		k.Pools = slices.DeleteFunc(append(slices.Clone(k.Pools), e.Pools...), func(pool string) bool { return slices.Contains(e.Leave, pool) })
	})
}
