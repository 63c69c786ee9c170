package protocols

import (
	"time"

	"github.com/vianet/vianet/via"
)

// LateReply streams messages to a receiver that has asked for them:
//
//	receiver: request    repeated until a reply comes
//	sender:   reply      to each request, with the number of the first message
//	receiver: ack        repeated until data comes
//	sender:   data ...   one at a time, each until it is acknowledged
//
// On a network that keeps order, all replies come before the first data, however
// many requests there were.
type LateReply struct {
	Count int
	// Interval is the pause after each message.
	Interval time.Duration
	// Rewind is the bug of a receiver that obeys a reply even after the handshake.
	Rewind bool
}

// Lead sends.
func (p LateReply) Lead(l *Link) error {
	for {
		m, err := l.receive(via.Forever)
		if err != nil {
			return err
		} else if m.kind == ack {
			return p.stream(l)
		}
		if err := l.send(message{kind: reply, number: 0}); err != nil {
			return err
		}
	}
}

func (p LateReply) stream(l *Link) error {
	for number := range int64(p.Count) {
		wanted := number
		_, err := l.ask(eager, l.sending(message{kind: data, number: number}), func(m message) bool {
			if m.kind == ack {
				wanted = m.number
			}
			return wanted > number
		})
		if err != nil {
			return unanswered(err, "the sender is at message %d, and the receiver waits for message %d", number, wanted)
		}
		l.node.Sleep(p.Interval)
	}
	return nil
}

// Follow connects and receives.
func (p LateReply) Follow(l *Link) error {
	is := func(k kind) func(message) bool { return func(m message) bool { return m.kind == k } }
	accepted, err := l.ask(eager, l.sending(message{kind: request}), is(reply))
	if err != nil {
		return unanswered(err, "the connect request has no reply")
	}
	next := accepted.number
	handle := func(m message) error {
		switch {
		case m.kind == reply && p.Rewind:
			next = m.number
			return nil
		case m.kind == reply:
			return nil
		case m.number == next:
			next++
		}
		return l.send(message{kind: ack, number: next})
	}
	first, err := l.ask(eager, l.sending(message{kind: ack, number: next}), is(data))
	if err != nil {
		return unanswered(err, "no data follows the handshake")
	}
	if err := handle(first); err != nil {
		return err
	}
	return l.serve(handle)
}
