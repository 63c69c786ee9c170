// Package protocols holds four small protocols over an unreliable VI. Each can
// run with a bug that a real transport once had. docs/gallery.md tells their stories.
//
// They run live as well as simulated, so a timer that fires early because the
// machine is busy must not change how one ends. Each says why it does not.
package protocols

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// A Protocol has two ends.
type Protocol interface {
	// Lead returns when the work is done.
	Lead(*Link) error
	// Follow answers until it is done, or the Link fails because its NIC has closed.
	Follow(*Link) error
}

// kind tells the messages of a protocol apart.
type kind uint64

const (
	data kind = iota
	ack
	request
	reply
)

// A message has a number and a value, whose meanings are its protocol's.
type message struct {
	kind          kind
	number, value int64
	payload       []byte
}

const (
	headerSize = 24
	maxPayload = 1024
	slotSize   = headerSize + maxPayload
	// postedReceives holds any protocol's burst, and maxTries more messages.
	postedReceives = MaxBurst + maxTries
)

// A Link carries messages over an unreliable VI: each arrives once or never, in any order.
type Link struct {
	node     *node.Node
	vi       *via.VI
	memory   *via.Region
	outgoing via.Descriptor
}

// NewLink posts receives on a VI that is yet to be connected.
func NewLink(n *node.Node, nic *via.NIC, vi *via.VI) (*Link, error) {
	memory, err := nic.Register(make([]byte, (1+postedReceives)*slotSize), via.MemAttributes{})
	receives := make([]via.Descriptor, postedReceives)
	for i := 0; i < len(receives) && err == nil; i++ {
		receives[i].Segments = []via.Segment{memory.Segment((1+i)*slotSize, slotSize)} // the first slot is for sending
		err = vi.PostRecv(&receives[i])
	}
	return &Link{node: n, vi: vi, memory: memory}, err
}

func (l *Link) send(messages ...message) error {
	for _, m := range messages {
		encoded := l.memory.Bytes()[:0]
		for _, field := range [...]uint64{uint64(m.kind), uint64(m.number), uint64(m.value)} {
			encoded = binary.BigEndian.AppendUint64(encoded, field)
		}
		encoded = append(encoded, m.payload...)
		l.outgoing.Segments = append(l.outgoing.Segments[:0], l.memory.Segment(0, len(encoded)))
		if err := l.vi.PostSend(&l.outgoing); err != nil {
			return err
		}
		if _, err := l.vi.SendWait(via.Forever); err != nil {
			return err
		}
	}
	return nil
}

func (l *Link) receive(timeout time.Duration) (message, error) {
	d, err := l.vi.RecvWait(timeout)
	if err != nil {
		return message{}, err
	}
	if d.Length < headerSize {
		return message{}, node.Failf(node.Protocol, "a message of %d bytes has no header", d.Length)
	}
	encoded := l.memory.Bytes()[d.Segments[0].Offset:][:d.Length]
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(encoded[8*i:])) }
	m := message{kind: kind(field(0)), number: field(1), value: field(2), payload: bytes.Clone(encoded[headerSize:])}
	return m, l.vi.PostRecv(d)
}

// serve hands every message to handle, until either fails.
func (l *Link) serve(handle func(message) error) error {
	for {
		m, err := l.receive(via.Forever)
		if err == nil {
			err = handle(m)
		}
		if err != nil {
			return err
		}
	}
}

// A timer says how long to wait for an answer. The wait doubles with each try.
type timer struct {
	first, longest time.Duration
	// grace is added to a wait that ends late. The machine may have stalled, and
	// then the peer has had no time to answer yet.
	grace time.Duration
}

// eager gives up after 1.5 s. A stall costs it one try, however long that is.
var eager = timer{first: time.Millisecond, longest: 25 * time.Millisecond}

// maxTries stands in for "for ever". Random loss of 20% does not come near it.
const maxTries = 64

var errNoAnswer = errors.New("no answer")

// sending returns a function for ask that sends the same message on each try.
func (l *Link) sending(m message) func() error { return func() error { return l.send(m) } }

// ask repeats a request until it is answered, and returns the first message that answers it.
func (l *Link) ask(t timer, question func() error, answers func(message) bool) (message, error) {
	for try, wait := 0, t.first; try < maxTries; try, wait = try+1, min(2*wait, t.longest) {
		if err := question(); err != nil {
			return message{}, err
		}
		deadline := l.node.Now() + wait
		m, err := l.await(deadline, answers)
		if now := l.node.Now(); errors.Is(err, via.ErrTimeout) && t.grace > 0 && now > deadline {
			m, err = l.await(now+t.grace, answers)
		}
		if !errors.Is(err, via.ErrTimeout) {
			return m, err
		}
	}
	return message{}, errNoAnswer
}

// await returns the first message that answers, or via.ErrTimeout at the deadline.
func (l *Link) await(deadline time.Duration, answers func(message) bool) (message, error) {
	for {
		if m, err := l.receive(max(deadline-l.node.Now(), 0)); err != nil || answers(m) {
			return m, err
		}
	}
}

// unanswered turns a timeout from ask into a failure, and returns other errors as they are.
func unanswered(err error, format string, args ...any) error {
	if errors.Is(err, errNoAnswer) {
		return node.Failf(node.Timeout, "no progress after %d tries: "+format, append([]any{maxTries}, args...)...)
	}
	return err
}
