package workloads

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

const (
	// A message starts with its thread and its number.
	labelSize = 8
	// A receive is posted for every message before the first is sent.
	maxPostedReceives = 1 << 20
	maxPostedBytes    = units.GiB
	// straggle is how long the receiver waits after the closing barrier, by
	// which every frame is already in its ring.
	straggle = 100 * time.Millisecond
)

func init() {
	register(workload{
		name:     "multivisend",
		defaults: Config{Threads: 64, Messages: 100, Size: 64},
		connects: true,
		validate: validateMultivisend,
		inPair:   always,
		program:  multivisend,
	})
}

func validateMultivisend(c Config) error {
	switch {
	case c.Size < labelSize:
		return yamldoc.Errorf("size", "%d bytes cannot hold a message's thread and number", c.Size).
			Hintf("the least is %d", labelSize)
	case c.Messages > maxPostedReceives/c.Threads:
		return yamldoc.Errorf("messages", "%d threads of %d messages are too many", c.Threads, c.Messages).
			Hintf("a receive is posted for each first, so threads times messages is at most %d", maxPostedReceives)
	case c.Size > maxPostedBytes/units.Size(c.Threads*c.Messages):
		return yamldoc.Errorf("size", "%d messages of %s are too much", c.Threads*c.Messages, c.Size).
			Hintf("a receive is posted for each first, so together they take at most %s", maxPostedBytes)
	}
	return nil
}

// multivisend has many threads of the first node send on one VI to the second.
func multivisend(r *run) error {
	total := r.Threads * r.Messages
	var labels []via.Descriptor
	p, err := r.connectPair(
		func(*via.VI) (err error) {
			_, labels, err = r.slots(r.Threads, labelSize)
			return err
		},
		func(vi *via.VI) error {
			_, err := r.receives(vi, total, int(r.Size))
			return err
		})
	if err != nil {
		return err
	}
	start := r.node.Now()
	if p.client != nil {
		r.node.Parallel("thread", r.Threads, func(thread int) error { return r.sendAll(p.client, thread, labels[thread].Segments[0]) })
	}
	r.rate("messages_per_second", total, r.finish(start))
	if p.server != nil {
		if err := r.checkAll(p.server); err != nil {
			return err
		}
	}
	r.node.Barrier()
	return nil
}

// sendAll sends one thread's messages. The send queue is first in, first out,
// so a thread gets back whichever descriptor is oldest, and goes on with that one.
func (r *run) sendAll(vi *via.VI, thread int, label via.Segment) (err error) {
	d := &via.Descriptor{Segments: []via.Segment{label, {}}}
	for number := range r.Messages {
		label := d.Segments[0].Region.Bytes()[d.Segments[0].Offset:]
		binary.BigEndian.PutUint32(label, uint32(thread))
		binary.BigEndian.PutUint32(label[4:], uint32(number))
		d.Segments[1] = r.filled(thread*r.Messages+number, int(r.Size)-labelSize)
		if err := vi.PostSend(d); err != nil {
			return err
		}
		if d, err = vi.SendWait(via.Forever); err != nil {
			return node.Failf(node.ConnectionLost, "thread %d could not send message %d: %v", thread, number, err)
		}
	}
	return nil
}

// checkAll looks through what has arrived. A loss is reported before a wrong
// order, since it is the worse of the two.
func (r *run) checkAll(vi *via.VI) error {
	seen, next := make([]bool, r.Threads*r.Messages), make([]int, r.Threads)
	var disorder error
	for arrived := range seen {
		d, err := r.receive(vi, straggle)
		if errors.Is(err, via.ErrTimeout) {
			lost := slices.Index(seen, false)
			return node.Failf(node.MessageLost, "thread %d, message %d never arrived (%d of %d lost)",
				lost/r.Messages, lost%r.Messages, len(seen)-arrived, len(seen))
		} else if err != nil {
			return node.Failf(node.ConnectionLost, "after %d of %d messages: %v", arrived, len(seen), err)
		}
		data := contents(d)
		if len(data) != int(r.Size) {
			return node.Failf(node.WrongData, "a message has %d bytes in place of %d", len(data), r.Size)
		}
		thread, number := int(binary.BigEndian.Uint32(data)), int(binary.BigEndian.Uint32(data[4:]))
		id := thread*r.Messages + number
		switch {
		case thread >= r.Threads || number >= r.Messages || !r.filler.is(id, len(data)-labelSize, data[labelSize:]):
			return node.Failf(node.WrongData, "thread %d, message %d is damaged", thread, number)
		case seen[id]:
			return node.Failf(node.WrongData, "thread %d, message %d arrived twice", thread, number)
		case number < next[thread] && disorder == nil:
			disorder = node.Failf(node.OutOfOrder, "thread %d, message %d arrived after message %d", thread, number, next[thread]-1)
		}
		seen[id], next[thread] = true, max(next[thread], number+1)
	}
	return disorder
}
