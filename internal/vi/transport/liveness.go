package transport

import (
	"time"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

const (
	// keepaliveEvery is also how soon a killed peer of an idle VI is noticed.
	keepaliveEvery = time.Second
	// keepaliveWait is how long a keepalive's answer may take before probes follow. An idle peer must first wake up.
	keepaliveWait = 10 * time.Millisecond
	// minUnanswered is how many probes must go unanswered before a timeout. Time alone is not enough, since this
	// process may have been suspended.
	minUnanswered = 8
)

// liveness probes a silent peer. The loss of the last data frames and a dead peer look alike, so one probe
// serves both. A probe carries no data, so a peer that is only slow is never sent a duplicate.
type liveness struct {
	heardAt    sched.Time
	askedAt    sched.Time
	unanswered int

	ask       wire.Type // the question to send, or 0
	extra     bool      // a probe is to follow that question
	answerDue bool
}

func (l *liveness) hear(now sched.Time) { l.heardAt, l.unanswered = now, 0 }

func (c *Conn) probeDeadline() sched.Time {
	// Whatever the round trip seems to be, enough probes must fit in the peer timeout.
	l, longest := &c.alive, min(maxBackOff, max(c.endpoint.config.PeerTimeout/(2*minUnanswered), time.Microsecond))
	switch {
	case c.out.inFlight > 0:
		// A full queue drops probes too. So the wait grows only to a quarter of the silence so far, which lets a starved
		// flow resume soon after the queue clears.
		wait := max(backOff(c.out.rtt.probeTimeout(), min(c.out.probes, 2)), l.askedAt.Sub(c.out.activeAt)/4)
		return max(c.out.activeAt, l.askedAt).Add(min(wait, longest))
	case l.unanswered > 0:
		return l.askedAt.Add(min(backOff(keepaliveWait, l.unanswered-1), longest))
	default:
		return l.heardAt.Add(min(keepaliveEvery, c.endpoint.config.PeerTimeout/4))
	}
}

func (c *Conn) expireProbe(now sched.Time) {
	l := &c.alive
	// Data that is never acknowledged ends a connection even while the peer's own frames arrive.
	silent := l.unanswered >= minUnanswered && now.Sub(l.heardAt) >= c.endpoint.config.PeerTimeout
	if silent || c.out.probes >= minUnanswered && c.stalled(now) {
		c.end(now, TimedOut, 0)
		return
	}
	l.ask = wire.Probe
	if c.out.inFlight > 0 {
		c.out.probes++
	} else if l.unanswered == 0 {
		l.ask = wire.Keepalive
	}
	l.askedAt = now
	l.unanswered++
	l.extra = needsExtraFrame(l.unanswered)
	c.wake()
}

// pollControl builds the frame other than data that an open connection owes, if any.
func (c *Conn) pollControl(now sched.Time, buffer []byte) wire.Frame {
	l := &c.alive
	switch {
	case l.ask == wire.Probe:
		if !l.extra {
			l.ask = 0
		}
		l.extra = false
		return c.buildAck(now, buffer, wire.Probe)
	case c.in.ackDue:
		return c.buildAck(now, buffer, wire.Ack)
	case l.answerDue:
		l.answerDue = false
		return c.begin(buffer, wire.KeepaliveAck, 0, 0)
	case l.ask == wire.Keepalive:
		l.ask = 0
		return c.begin(buffer, wire.Keepalive, 0, 0)
	}
	return nil
}
