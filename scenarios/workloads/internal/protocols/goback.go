package protocols

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/vianet/vianet/node"
)

const (
	// window is how many pieces one report covers, with a bit for each.
	window = 32
	// maxStarts stands in for "for ever", as maxTries does.
	maxStarts = 8
	// reorderTime lets a piece that is only late arrive before the next report.
	reorderTime = 2 * time.Millisecond
)

// Bulk sends one long message in pieces. After each window of them the sender
// requests a report of which are missing. Every piece and request names the
// start that it belongs to, and the receiver forgets the pieces of earlier ones.
//
// A timer only ever repeats a request for a report, which changes nothing.
type Bulk struct {
	// Message is known to both ends, so that the receiver can check it.
	Message []byte
	// Restart is the bug of a sender that answers any loss by starting the message again.
	Restart bool
}

func (p Bulk) pieces() int64 { return int64(len(p.Message)+maxPayload-1) / maxPayload }

func (p Bulk) piece(number int64) []byte {
	rest := p.Message[number*maxPayload:]
	return rest[:min(len(rest), maxPayload)]
}

// bulkSender is the state of the end that leads.
type bulkSender struct {
	Bulk
	*Link
	start, sent int64
}

// Lead sends.
func (p Bulk) Lead(l *Link) error {
	s, furthest := bulkSender{Bulk: p, Link: l}, int64(0)
	for first := int64(0); first < p.pieces(); {
		switch whole, err := s.sendWindow(first); {
		case err != nil:
			return unanswered(err, "the pieces from %d on do not get through", first)
		case whole:
			first += window
			furthest = max(furthest, first)
		case s.start+1 == maxStarts:
			return node.Failf(node.Timeout, "no progress after %d starts: %d pieces were sent, yet it never got past piece %d of %d",
				maxStarts, s.sent, furthest, p.pieces())
		default:
			first, s.start = 0, s.start+1
		}
	}
	l.node.Metric("pieces_sent", float64(s.sent))
	return nil
}

// sendWindow reports whether all of the window from piece first has arrived.
func (s *bulkSender) sendWindow(first int64) (whole bool, err error) {
	missing := int64(1)<<min(window, s.pieces()-first) - 1
	for range maxTries {
		for number := first; number < first+window; number++ {
			if missing&(1<<(number-first)) == 0 {
				continue
			}
			if err := s.send(message{kind: data, number: number, value: s.start, payload: s.piece(number)}); err != nil {
				return false, err
			}
			s.sent++
		}
		// A report echoes its request's payload, so that an old one is not taken for it.
		question := message{kind: request, number: first, value: s.start, payload: binary.AppendVarint(nil, s.sent)}
		report, err := s.ask(eager, s.sending(question), func(m message) bool { return bytes.Equal(m.payload, question.payload) })
		missing &= report.value
		if err != nil || missing == 0 || s.Restart {
			return missing == 0, err
		}
		s.node.Sleep(reorderTime)
	}
	return false, errNoAnswer
}

// Follow receives.
func (p Bulk) Follow(l *Link) error {
	arrived, start := make([]int64, (p.pieces()+window-1)/window), int64(0)
	return l.serve(func(m message) error {
		if m.value > start {
			start = m.value
			clear(arrived)
		}
		switch {
		case m.value < start:
		case m.kind == request:
			return l.send(message{kind: reply, value: ^arrived[m.number/window], payload: m.payload})
		case !bytes.Equal(m.payload, p.piece(m.number)):
			return node.Failf(node.WrongData, "piece %d is damaged", m.number)
		default:
			arrived[m.number/window] |= 1 << (m.number % window)
		}
		return nil
	})
}
