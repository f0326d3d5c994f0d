package fleet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/render-balancer/balancer/balancer"
	"github.com/render-balancer/balancer/balancer/catalog"
	"github.com/render-balancer/balancer/balancer/explain"
	"github.com/render-balancer/balancer/balancer/state"
)

const (
	// doubtFor is how long an offer stays doubted after its rest, unless a launch succeeds.
	// A cycle is added for each offer of its group, so that all can be tried in that time.
	doubtFor = time.Hour
	// soldOutFor is how long nothing but capacity refusals may go on before they are a problem.
	soldOutFor = time.Hour
)

// refusals says what follows from each kind of refusal. One with a hint does not pass by itself.
var refusals = map[balancer.RefusalKind]struct {
	code balancer.Code
	rest time.Duration
	hint string
}{
	balancer.RefusedThrottled: {explain.RefusedThrottled, 30 * time.Second, ""},
	balancer.RefusedCapacity:  {explain.RefusedCapacity, 2 * time.Minute, ""},
	balancer.RefusedQuota:     {explain.RefusedQuota, 5 * time.Minute, "ask the cloud for a higher quota, or lower the offer's max"},
	balancer.RefusedConfig:    {explain.RefusedConfig, 5 * time.Minute, "run balancer check --live"},
}

// rest books a refusal, so that the next best offer steps in, and returns its kind.
func rest(s *state.State, now state.Time, o *state.Origin, refusal balancer.Refusal) balancer.RefusalKind {
	kind := refusal.Kind
	if _, known := refusals[kind]; !known {
		kind = balancer.RefusedConfig
	}
	b := s.Brakes.Ensure(o.Offer)
	b.Cooling, b.Refusal, b.Message = now.Add(refusals[kind].rest), kind, refusal.Message
	if kind != balancer.RefusedThrottled {
		b.SoldOut.Run(kind == balancer.RefusedCapacity, o.Launched)
	}
	return kind
}

// refuseLaunch books the refusal of what is left of a launch.
func (n *Notes) refuseLaunch(s *state.State, now state.Time, l *state.Launch, refusal balancer.Refusal) {
	kind := rest(s, now, &l.Origin, refusal)
	text := fmt.Sprintf("%s refused %d %s (%s: %s)", l.Region, l.Outstanding(), l.Hardware, kind, refusal.Message)
	n.launchEvent(now, "refused", l, l.Outstanding(), text)
	if it := refusals[kind]; it.hint != "" {
		n.Problem(balancer.Problem{Code: it.code, Subject: offerSubject(l.Region, l.Group, l.Hardware), Text: text, Hint: it.hint})
	}
}

// refuseMachine handles a machine that the cloud turns out unable to start after
// it has answered the launch. That is a refusal, and no fault of the image.
func (r *reconciler) refuseMachine(m *Machine) {
	if m.failure == nil && !m.listed {
		if failure, failed := m.site.Failures[m.Token]; failed {
			m.failure = &failure
		}
	}
	if m.failure == nil || !m.InService() || m.Joined != 0 {
		return
	}
	kind := rest(r.State, r.Now, &m.Origin, *m.failure)
	move(m.Instance, stepEnd, r.Now, reason(explain.LaunchFailed, "the cloud could not start it (%s: %s)", kind, m.failure.Message))
	m.Judged, m.Overruled = true, true
	r.event(r.Now, "refused", m.Instance, m.Why)
}

// applyRefusal limits an offer that was refused.
func (r *reconciler) applyRefusal(o *catalog.Offer, b *state.Brake) {
	supply, it, subject := &r.Supply[o.Index], refusals[b.Refusal], offerSubject(o.Region.Name, o.Group.Name, o.Machine())
	b.Cooling = min(b.Cooling, r.Now.Add(it.rest))
	message := cmp.Or(b.Message, "no message")
	refused := b.Cooling.Add(-it.rest)
	if b.Cooling != 0 && refused.Since(b.SoldOut) >= soldOutFor && r.Now.Since(b.Cooling) < r.boot {
		r.Problem(balancer.Problem{
			Code: explain.RefusedCapacity, Subject: subject, Hint: "offer other hardware or zones, or run balancer check --live: a mistake in the set-up can look like this",
			Text: fmt.Sprintf("%s has been sold out at every try for %s (%s)", o, explain.FormatDuration(refused.Since(b.SoldOut)), message),
		})
	}
	switch {
	case b.Cooling == 0:
	case r.Now < b.Cooling:
		why := reason(it.code, "%s refused %s (%s: %s) and is asked again in %s", o.Region.Name, o.Machine(), b.Refusal, message, explain.FormatDuration(b.Cooling.Since(r.Now)))
		if supply.limit(0, why); it.hint != "" {
			r.Problem(balancer.Problem{Code: it.code, Subject: subject, Text: why.Text, Hint: it.hint})
		}
	case r.Now.Since(b.Cooling) >= doubtFor+time.Duration(len(o.Group.Offers))*r.Catalog.Rules.Interval:
		b.Cooling, b.Refusal, b.Message, b.SoldOut = 0, "", "", 0
	case b.Refusal != balancer.RefusedThrottled && supply.Allowed > 1:
		supply.Refused = refused
		supply.Why = reason(it.code, "%s refused %s a short time ago, so working instances make way for only one until a launch succeeds", o.Region.Name, o.Machine())
	}
}
