package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/state"
)

func TestDoubtAboutALaterJobDoesNotPutOffAnEarlierOne(t *testing.T) {
	launches := func(others ...balancer.Job) int {
		s := newScene(t)
		s.own(50, balancer.WorkerIdle, "", "light")
		return s.plan(append([]balancer.Job{s.due(job("first", 9000, 600), 15*time.Hour)}, others...)...).launched
	}
	alone := launches()
	between(t, "for 1,500 hours of measured work in 15", alone, 50, 65)
	unknown := balancer.Job{ID: "later", Group: "light", Priority: 50, Queued: 15000, Due: newScene(t).now.Add(60 * time.Hour)}
	between(t, "with a job behind it that has never run", launches(unknown), alone, 2*alone)
}

func TestAShortfallOfUnderHalfAMachineWaitsUntilItsLastHours(t *testing.T) {
	launches := func(hours int) int {
		s := newScene(t)
		s.own(2, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(job("a", 6*(2*hours+2), 600), time.Duration(hours)*time.Hour)).launched
	}
	between(t, "for two hours of work too many in twelve", launches(12), 0, 0)
	between(t, "in two", launches(2), 1, 3)
}

func TestLicencesThatWillBeSpareTomorrowAreWaitedFor(t *testing.T) {
	decide := func(owned, most int) result {
		s := newScene(t) // it is 20:00
		s.edit(func(g *balancer.Group) { g.Max = &most })
		s.rules.Studio = []balancer.StudioClass{{Workers: "own-*", Start: "19:00", Duration: balancer.Duration(13 * time.Hour)}}
		s.rules.Limits = map[string]balancer.LimitRule{"renderer": {Owned: owned, CostPerHour: 0.66}}
		s.own(100, balancer.WorkerBusy, "a", "light")
		j := s.due(job("a", 6*2000, 600), 23*time.Hour)
		j.Limits, j.Running, j.Completed = []string{"renderer"}, 100, 500
		return s.plan(j)
	}
	// The night does 1,200 of the 2,000 hours.
	between(t, "with no licence owned", decide(0, 1000).launched, 33, 45)
	between(t, "with 100, where the max lets only 50 use them", decide(100, 50).launched, 20, 36)
	between(t, "with 400, which are enough at any hour", decide(400, 1000).launched, 33, 45)
	r := decide(100, 1000)
	between(t, "with 100, which the day has to spare", r.launched, 0, 0)
	mentions(t, r.reason("due"), "at Tue 08:00", "leaves its licences free")
	between(t, "the dollars that 800 hours at $1.50 are expected to cost", int(r.Jobs[0].Cost), 1150, 1400)
}

func TestASoldOutPoolIsReplacedInFull(t *testing.T) {
	spot := offer("cpu", 1)
	spot.Spot = true
	s := newScene(t, spot, offer("cpu", 2))
	s.look()
	s.state.Brakes.Put(s.market.Offers[0].Key, state.Brake{Refusal: balancer.RefusedCapacity, Cooling: state.At(s.now.Add(time.Minute))})
	between(t, "on demand, for 720 hours of work in 12", s.plan(s.due(job("a", 6*720, 600), 12*time.Hour)).Launch[1], 60, 66)
}

func TestATaskThatOnlyAFastMachineEndsInTimeGetsOne(t *testing.T) {
	fast := offer("fast", 3)
	fast.Speed = 2
	for in, wantsFast := range map[time.Duration]bool{70 * time.Minute: true, 20 * time.Hour: false} {
		s := newScene(t, offer("slow", 1), fast)
		if r := s.plan(s.due(job("a", 3, 80*60), in)); r.launched == 0 || (r.Launch[1] == r.launched) != wantsFast {
			t.Errorf("due in %v: launches %v", in, r.Launch)
		}
	}
}

func TestHardwareIsTriedOnceHoweverManyRegionsOfferIt(t *testing.T) {
	offers := []balancer.Offer{offer("usual", 1), offer("other", 1.1)}
	s := newScene(t, offers...)
	s.rules.Regions["second"] = balancer.Region{Provider: "fake", Offers: offers}
	r, others := s.plan(job("a", 100, 3600)), 0
	for _, o := range s.market.Offers {
		if o.Hardware == "other" {
			others += r.Launch[o.Index]
		}
	}
	between(t, "of the dearer hardware", others, tried, tried)
}

func TestNoMachineIsKeptReadyForJobsThatNobodyWaitsFor(t *testing.T) {
	s := newScene(t)
	for n := range 30 {
		s.now = s.now.Add(time.Minute)
		j := job(fmt.Sprint("past", n), 100, 30)
		j.Submitted, j.WaitCostPerHour = s.now, new(0.0)
		s.plan(j)
	}
	s.restart()
	s.rent(100, time.Hour, balancer.WorkerIdle, "")
	between(t, "released", s.plan().released, 100, 100)
}

func TestTheReasonNamesTheJobThatSetsThePace(t *testing.T) {
	reason := func(firstHours, secondHours int) string {
		s := newScene(t) // it is 20:00
		s.own(10, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(job("first", 6*firstHours, 600), 3*time.Hour), s.due(job("second", 6*secondHours, 600), 12*time.Hour)).reason("due")
	}
	mentions(t, reason(200, 150), "job first is done by Mon 22:", "due at Mon 23:00")
	mentions(t, reason(40, 900), "job second is done by Tue 0", "due at Tue 08:00")
}

func TestAShortJobIsNotLeftInLineForTheStudioUntilItsLastMinutes(t *testing.T) {
	// The studio starts the job's last task in about 65 minutes.
	launches := func(due time.Duration, ahead, own int) int {
		s := newScene(t)
		s.own(10, balancer.WorkerIdle, "", "light", "fx")
		first := job("first", ahead, 30)
		first.Group, first.Priority = "fx", 60
		return s.plan(first, s.due(job("a", own, 30), due)).launched
	}
	between(t, "behind other work, with 10 minutes to spare", launches(75*time.Minute, 1200, 100), 1, 3)
	between(t, "with 35", launches(100*time.Minute, 1200, 100), 0, 0)
	between(t, "with 10, where it has the studio already", launches(75*time.Minute, 0, 1300), 0, 0)
}

func TestAShortJobWithNoStudioAimsToEndSeveralBootsEarly(t *testing.T) {
	s := newScene(t)
	r := s.plan(s.due(job("a", 6000, 20), time.Hour))
	between(t, "minutes in hand", int(r.Jobs[0].Due.Sub(r.Jobs[0].Finish).Minutes()), 18, 25)
}

func TestACapThatLeavesNoRoomToCatchUpEndsPatience(t *testing.T) {
	launches := func(most int) int {
		s := newScene(t)
		s.edit(func(g *balancer.Group) { g.Max = &most })
		s.own(50, balancer.WorkerIdle, "", "light")
		return s.plan(s.due(balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 5400, TaskSeconds: 600}, 14*time.Hour)).launched
	}
	between(t, "for some 900 hours of work in 14, with a max of 1,000", launches(1000), 0, 10)
	between(t, "with a max of 30", launches(30), 25, 30)
}

func TestACapThatFasterMachinesLeaveRoomUnderDoesNotEndPatience(t *testing.T) {
	fast := offer("fast", 8)
	fast.Speed = 4
	s := newScene(t, offer("cheap", 1.5), fast)
	s.edit(func(g *balancer.Group) { g.Max = new(30) })
	s.own(50, balancer.WorkerIdle, "", "light")
	r := s.plan(s.due(balancer.Job{ID: "a", Group: "light", Priority: 50, Queued: 5400, TaskSeconds: 600}, 14*time.Hour))
	between(t, "for some 900 hours of work in 14", r.launched, 0, 10)
}
