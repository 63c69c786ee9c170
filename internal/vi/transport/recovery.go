package transport

import (
	"encoding/binary"
	"math"
	"math/bits"
	"time"

	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

const (
	minReorderWait = 5 * time.Microsecond
	maxReorderWait = 2 * time.Millisecond
	// eagerAttempts is how many times a frame is sent before its resends back off.
	eagerAttempts = 6
)

// recovery finds lost frames by time, as RACK does: a frame is lost when one
// that left after it has arrived, and a reordering allowance has passed.
type recovery struct {
	arrived  bitmap                    // frames acknowledged ahead of a hole
	flight   queue.Queue[transmission] // oldest first, with stale entries
	lost     queue.Queue[wire.Seq]     // with stale entries
	inFlight int

	echo         sched.Time    // the latest stamp known to have arrived
	echoRTT      time.Duration // and its round trip
	reorderExtra time.Duration // learnt from needless resends

	lossAt     sched.Time // when the allowance of the oldest suspect runs out
	resendAt   sched.Time // resends wait until then; Never if they need not
	activeAt   sched.Time // the last transmission or news of one
	progressAt sched.Time // when oldest last moved
	probes     int        // sent since the last news

	rtt    roundTrip
	window congestionWindow
}

type transmission struct {
	seq   wire.Seq
	stamp sched.Time
}

func (s *sender) markInFlight(now sched.Time, seq wire.Seq, frame *sentFrame) {
	s.flight.Push(transmission{seq, frame.stamp})
	s.inFlight++
	s.activeAt = now
}

// takeLost returns a frame that is due to be sent again, or nil.
func (s *sender) takeLost() (wire.Seq, *sentFrame) {
	for s.resendAt == sched.Never && s.lost.Len() > 0 {
		seq := s.lost.Pop()
		if frame := s.frame(seq); frame != nil {
			frame.lost = false
			return seq, frame
		}
	}
	return 0, nil
}

func (c *Conn) handleAck(now sched.Time, f wire.Frame) {
	feedback, words, ok := f.Feedback()
	if !ok || len(words)%8 != 0 {
		c.endpoint.Stats.Damaged++
		return
	}
	if f.Type() == wire.Probe {
		c.in.echo = max(c.in.echo, feedback.Stamp)
		c.in.ackDue = true
	}
	c.acknowledge(now, feedback, words)
}

// acknowledge applies the peer's feedback, and the bitmap in words, to the frames in flight.
func (c *Conn) acknowledge(now sched.Time, feedback wire.Feedback, words []byte) {
	s := &c.out
	if !c.reliable || s.next.Before(feedback.Next) || feedback.Echo > s.stamp {
		return
	}
	if feedback.Echo > s.echo {
		s.echo, s.echoRTT = feedback.Echo, max(1, now.Sub(feedback.Echo))
		s.activeAt, s.probes = now, 0
		s.rtt.sample(s.echoRTT)
		s.window.sample(s.echoRTT)
	}
	for base := feedback.Next &^ 63; len(words) > 0; base, words = base+64, words[8:] {
		for news := binary.BigEndian.Uint64(words) &^ *s.arrived.word(base); news != 0; news &= news - 1 {
			s.arrive(base+wire.Seq(bits.TrailingZeros64(news)), feedback.Echo)
		}
	}
	for s.oldest.Before(feedback.Next) {
		s.arrive(s.oldest, feedback.Echo)
		s.arrived.unset(s.oldest)
		s.oldest++
		s.progressAt, s.activeAt, s.probes = now, now, 0
		if s.frames.Pop().last {
			c.completeOldest()
			if c.state != open {
				return
			}
		}
	}
	c.detectLosses(now)
}

// arrive notes that seq has reached the peer, by an acknowledgement with the given echo.
func (s *sender) arrive(seq wire.Seq, echo sched.Time) {
	frame := s.frame(seq)
	if frame == nil {
		return
	}
	s.arrived.set(seq)
	s.window.delivered++
	if !frame.lost {
		s.inFlight--
	}
	if frame.lost || frame.attempt > 1 && echo != 0 && s.echo < frame.stamp {
		// The frame had been taken for lost but was only late, so allow more time for reordering.
		s.reorderExtra = min(2*s.reorderExtra+minReorderWait, maxReorderWait)
	}
}

func (c *Conn) detectLosses(now sched.Time) {
	s := &c.out
	s.lossAt = sched.Never
	for ; s.flight.Len() > 0; s.flight.Pop() {
		oldest := s.flight.At(0)
		frame := s.frame(oldest.seq)
		if frame == nil {
			continue
		}
		if oldest.stamp >= s.echo {
			break
		}
		allowance := max(s.rtt.smoothed/4, minReorderWait) + s.reorderExtra
		if at := oldest.stamp.Add(s.echoRTT + allowance); now < at {
			s.lossAt = at
			break
		}
		if frame.attempt == math.MaxUint16 || frame.attempt >= eagerAttempts && c.stalled(now) {
			c.end(now, TimedOut, 0)
			return
		}
		if needsExtraFrame(int(frame.attempt)) {
			c.alive.ask = wire.Probe // which goes ahead of the resend
		}
		s.lose(now, oldest.seq, frame)
	}
	s.window.update(s.echo, s.stamp)
}

func (s *sender) lose(now sched.Time, seq wire.Seq, frame *sentFrame) {
	frame.lost = true
	s.inFlight--
	s.lost.Push(seq)
	s.window.lose(frame.stamp)
	s.reorderExtra -= s.reorderExtra / 64
	if frame.attempt >= eagerAttempts {
		// The pause grows linearly. If it doubled, a flow that lost often in an incast would stay idle long after the
		// others finished.
		pause := min(s.rtt.probeTimeout()*time.Duration(frame.attempt-eagerAttempts+1), maxBackOff)
		s.resendAt = min(s.resendAt, now.Add(pause))
	}
}

// stalled reports whether the oldest frame has been stuck for the peer timeout.
func (c *Conn) stalled(now sched.Time) bool {
	return c.out.frames.Len() > 0 && now.Sub(c.out.progressAt) >= c.endpoint.config.PeerTimeout
}

// roundTrip smooths round-trip times as TCP does.
type roundTrip struct {
	smoothed, deviation time.Duration
}

func (r *roundTrip) sample(rtt time.Duration) {
	if r.smoothed == 0 {
		r.smoothed, r.deviation = rtt, rtt/2
		return
	}
	rtt = min(rtt, 4*r.smoothed+time.Millisecond) // a peer that was descheduled is not a longer path
	r.deviation += ((r.smoothed - rtt).Abs() - r.deviation) / 4
	r.smoothed += (rtt - r.smoothed) / 8
}

// probeTimeout is how long to wait for an acknowledgement. An estimate that is too short costs only a probe.
func (r *roundTrip) probeTimeout() time.Duration {
	if r.smoothed == 0 {
		return time.Millisecond
	}
	return r.smoothed + max(2*r.deviation, minReorderWait) + ackDelay
}
