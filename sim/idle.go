package sim

import (
	"time"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

const (
	// quiet is long enough for every idle connection to have asked after its
	// peer, and to have gone unanswered for over half of it if the peer is cut off.
	quiet = 3 * time.Second
	// lull is how long no task must have run before frames are looked at, so
	// that a busy run does not pay for it.
	lull = quiet / 30
)

// idleness follows the frames that move while every task waits. It tells
// connections that only stay alive, even over a link that flaps, from one that
// has work to do or is about to break.
type idleness struct {
	// since is when a task last ran, or a frame moved that does more than ask or answer.
	since sched.Time
	// probedAt is when the last probe left, and stalledAt when the run last looked like a deadlock.
	probedAt, stalledAt sched.Time
	// probing has the ends of connections that wait for an answer.
	probing map[connEnd]probes
	// resting has the ends that have sent a keepalive, and so have no data on its way.
	// It is true of the idleness that began at restingSince.
	resting      map[connEnd]bool
	restingSince sched.Time
}

type connEnd struct {
	local, remote wire.Endpoint
	conn          wire.ConnID
}

// probes are the times of those that one end has sent since its last answer.
type probes struct{ first, last sched.Time }

// sent is for a frame that leaves a node during a lull.
func (i *idleness) sent(now sched.Time, data []byte) {
	f, ok := i.upkeep(now, data)
	if !ok {
		return
	}
	if i.probing == nil {
		i.probing, i.resting = map[connEnd]probes{}, map[connEnd]bool{}
	}
	if i.restingSince != i.since {
		i.restingSince = i.since
		clear(i.resting)
	}
	switch end := (connEnd{f.Src(), f.Dst(), f.Conn().Requester()}); f.Type() {
	case wire.Keepalive:
		i.resting[end] = true
	case wire.Probe:
		asked, again := i.probing[end]
		if !again {
			asked.first = now
		}
		i.probing[end], i.probedAt = probes{asked.first, now}, now
	}
}

// delivered is for a frame that reaches a node during a lull. A probe acknowledges too.
func (i *idleness) delivered(now sched.Time, data []byte) {
	// A damaged frame is ignored by its receiver, and was looked at when it was sent.
	if f, isVI := wire.Parse(data); !isVI || !f.Intact() {
		return
	}
	f, ok := i.upkeep(now, data)
	if !ok || f.Type().Idle() {
		return
	}
	// An end that probes after its data may be led by the answer to resend it later.
	if end := (connEnd{f.Dst(), f.Src(), f.Conn().Requester()}); i.resting[end] {
		delete(i.probing, end)
	}
}

// upkeep returns a frame that only asks or answers, or that stays in its node, as
// the renewals of a wait for a connection do. Any other ends the idleness.
func (i *idleness) upkeep(now sched.Time, data []byte) (wire.Frame, bool) {
	f, isVI := wire.Parse(data)
	if isVI && (f.Type().Idle() || f.Type() == wire.Probe || f.Type() == wire.Ack || f.Src().Addr == f.Dst().Addr) {
		return f, true
	}
	i.since = now
	return nil, false
}

// unanswered reports whether an end has long been asking after its peer or its data.
func (i *idleness) unanswered(now sched.Time) bool {
	for end, asked := range i.probing {
		if now.Sub(asked.last) > quiet {
			delete(i.probing, end) // the connection has ended, or has nothing left to ask
		} else if now.Sub(asked.first) > quiet/2 {
			return true
		}
	}
	return false
}
