package protocols

import "github.com/vianet/vianet/via"

// MaxBurst is the most messages that LostAck sends.
const MaxBurst = 64

// LostAck sends a burst of messages until all are acknowledged. An ack counts
// all that have come in order, so each makes up for those lost before it.
// Nothing makes up for the last, unless the receiver repeats it.
//
// The whole burst leaves before any timer runs, so the receiver's first Count
// frames answer it whatever the timing.
type LostAck struct {
	Count int
	// IgnoreDuplicates is the bug of a receiver that answers only what is new.
	IgnoreDuplicates bool
	// NoLinger is the bug of a receiver that leaves as soon as it has everything.
	NoLinger bool
}

// Lead sends.
func (p LostAck) Lead(l *Link) error {
	burst := make([]message, p.Count)
	for i := range burst {
		burst[i] = message{kind: data, number: int64(i)}
	}
	acked := 0
	_, err := l.ask(eager, func() error { return l.send(burst[acked:]...) }, func(m message) bool {
		acked = max(acked, int(m.number))
		return acked == p.Count
	})
	return unanswered(err, "%d of %d messages are acknowledged, and the rest are resent without end", acked, p.Count)
}

// Follow receives.
func (p LostAck) Follow(l *Link) error {
	for next := int64(0); !p.NoLinger || next < int64(p.Count); {
		m, err := l.receive(via.Forever)
		if err != nil {
			return err
		}
		if m.number == next {
			next++
		} else if m.number < next && p.IgnoreDuplicates {
			continue
		}
		if err := l.send(message{kind: ack, number: next}); err != nil {
			return err
		}
	}
	return nil
}
