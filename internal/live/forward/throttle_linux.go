package forward

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// A throttle says whose frames one round of the loop leaves in their rings, so that
// a viewer with backpressure can catch up.
type throttle int

const (
	unthrottled throttle = iota
	// trickle holds nothing for one round, so that programs see a slow network and not an outage.
	trickle
	// holdWindowed holds TCP and VI frames, whose senders then wait. Other senders
	// would go on, and the burst that followed would overflow their receivers.
	holdWindowed
	holdAll
)

const (
	trickleEvery = 10 * time.Millisecond
	// throttleSleep is how long a throttled loop waits before it looks at the viewers again.
	throttleSleep = 500 * time.Microsecond
)

// throttling is what the loop remembers of its throttled rounds.
type throttling struct {
	// last is when the previous round began, or 0 if that was not throttled.
	last        sched.Time
	nextTrickle sched.Time
	// total is the time spent throttled in the run that began at origin.
	total  time.Duration
	origin sched.Time
}

// Throttled returns how long viewers have slowed the present run. Only a job may call it.
func (l *Loop) Throttled() time.Duration {
	if l.throttling.origin != l.fabric.Observer().Origin() {
		return 0
	}
	return l.throttling.total
}

func (l *Loop) nextThrottle() throttle {
	t := unthrottled
	for _, ring := range l.feeds {
		if !ring.Behind() {
			continue
		}
		t = max(t, holdWindowed)
		if ring.FarBehind() {
			t = holdAll
		}
	}
	state := &l.throttling
	if t == unthrottled {
		state.last = 0
		return t
	}
	now := sched.Real().Now()
	if state.last != 0 {
		state.total, state.origin = l.Throttled()+now.Sub(state.last), l.fabric.Observer().Origin()
	}
	state.last = now
	if t == holdWindowed && now >= state.nextTrickle {
		state.nextTrickle = now.Add(trickleEvery)
		return trickle
	}
	return t
}

// holds reports whether a ring's frames must wait. They never do in a ring that is
// half full, since the kernel drops what does not fit, or while a node moves between
// two rings, since one of those is not read meanwhile.
func (l *Loop) holds(t throttle, in *rxRing, device bool) bool {
	switch {
	case t < holdWindowed || !in.ring.Ready() || in.ring.HalfFull() || l.balancer.to != nil:
		return false
	case t == holdAll:
		return true
	case device:
		return false
	}
	return windowed(in.ring.Head())
}

func windowed(frame []byte) bool {
	const ipv4Protocol, ipv6NextHeader = nic.HeaderSize + 9, nic.HeaderSize + 6
	if len(frame) <= ipv4Protocol {
		return false
	}
	switch binary.BigEndian.Uint16(frame[nic.HeaderSize-2:]) {
	case wire.EtherType:
		return true
	case unix.ETH_P_IP:
		return frame[ipv4Protocol] == unix.IPPROTO_TCP
	case unix.ETH_P_IPV6:
		return frame[ipv6NextHeader] == unix.IPPROTO_TCP
	}
	return false
}

// waitThrottled is the wait between two rounds while a viewer is behind.
func (l *Loop) waitThrottled(t throttle) {
	now := sched.Real().Now()
	deadline := min(now.Add(throttleSleep), l.fabric.Next())
	if !(sources{l}).Ready() {
		l.waiter.Wait(deadline)
		return
	}
	// The waiter would return at once for the frames that are held.
	for i, in := range l.rings {
		if in.ring.Ready() && !l.holds(t, in, i >= len(l.rxRings)) {
			return
		}
	}
	time.Sleep(deadline.Sub(now))
}
