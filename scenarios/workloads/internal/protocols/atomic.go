package protocols

import (
	"time"

	"github.com/vianet/vianet/node"
)

// FetchAdd adds 1 to a remote counter Count times, one request after another,
// and checks the old value that each brings back.
//
// Any needless retry would set off its bug, so its timer is far longer than a
// busy machine's delays, and outlasts a stall of any length.
type FetchAdd struct {
	Count int
	// Rerun is the bug of a responder that takes a repeated request for a new one.
	Rerun bool
}

var patient = timer{first: time.Second, longest: time.Second, grace: 250 * time.Millisecond}

// Lead requests.
func (p FetchAdd) Lead(l *Link) error {
	for number := range int64(p.Count) {
		add := message{kind: request, number: number, value: 1}
		m, err := l.ask(patient, l.sending(add), func(m message) bool { return m.number == number })
		if err != nil {
			return unanswered(err, "add %d has no reply", number)
		}
		if m.value != number {
			return node.Failf(node.WrongData, "after %d adds of 1 the counter is %d: an add ran twice", number+1, m.value+1)
		}
	}
	return nil
}

// Follow keeps the counter.
func (p FetchAdd) Follow(l *Link) error {
	var counter int64
	saved := message{kind: reply, number: -1}
	return l.serve(func(m message) error {
		if m.number > saved.number || p.Rerun {
			saved.number, saved.value = m.number, counter
			counter += m.value
		}
		return l.send(saved)
	})
}
