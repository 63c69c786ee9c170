package msg

import (
	"cmp"
	"math"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

const (
	// AnySource makes a receive match a message from any rank.
	AnySource = -1
	// AnyTag makes a receive match a message with any tag.
	AnyTag = -1
	// MaxTag is the largest tag. The least is 0.
	MaxTag = math.MaxInt32
)

// A Comm is one rank's communicator. It is for one task at a time. Messages are matched, and requests make
// progress, only while the rank is in one of its calls.
type Comm struct {
	host       *host
	rank, size int
	nic        *via.NIC
	conns      connTable

	self        peerConn
	polled      []*peerConn // those that are up, and have a Channel
	err         error
	errReported bool // a call has returned err
	released    bool // all ranks have returned
	// unreceived is how many more messages the rank has sent than received. Over all ranks it must sum to 0 at the
	// end.
	unreceived int64

	receives   list[request] // unmatched, oldest first
	unexpected list[arrival]

	requests      []*request
	started       uint64
	spareRequests []*request
	spareArrivals []*arrival
	spareSlots    []*slot
	pins          pins
	scratch       []uint64 // for what an allreduce receives
}

// Rank returns the rank's number, from 0 to Size-1.
func (c *Comm) Rank() int { return c.rank }

// Size returns how many ranks the cluster has.
func (c *Comm) Size() int { return c.size }

// Node returns the node that the rank runs on.
func (c *Comm) Node() *node.Node { return c.host.node }

// Send returns when data may be used again. That can be before the message is
// received, or only then: two ranks that exchange messages need SendRecv or StartSend.
func (c *Comm) Send(to, tag int, data []byte) error {
	_, err := c.StartSend(to, tag, data).Wait()
	return err
}

// Recv waits for a message from a rank or AnySource, with a tag or AnyTag. Of two
// messages from one rank that both match, it takes the one that was sent first.
//
// A message that is too long is taken all the same. It fills the buffer, and the
// error is ErrTruncated.
func (c *Comm) Recv(from, tag int, buffer []byte) (Status, error) {
	return c.StartRecv(from, tag, buffer).Wait()
}

// SendRecv is a Send and a Recv at once, so neither waits for the other. The two
// buffers must not overlap.
func (c *Comm) SendRecv(to, sendTag int, data []byte, from, recvTag int, buffer []byte) (Status, error) {
	if err := cmp.Or(c.checkSend(to, sendTag), c.checkRecv(from, recvTag), c.checkRoom(2)); err != nil {
		return Status{}, err
	}
	receive := c.startRecv(from, recvTag, buffer)
	_, sendErr := c.startSend(to, sendTag, data).Wait()
	status, err := receive.Wait()
	return status, cmp.Or(sendErr, err)
}

// StartSend is Send that does not block. Any error comes from the request's Wait.
func (c *Comm) StartSend(to, tag int, data []byte) Request {
	if err := c.checkSend(to, tag); err != nil {
		return Request{err: err}
	}
	return c.startSend(to, tag, data)
}

// StartRecv is Recv that does not block. Of two receives that both match a message,
// the one that was started first takes it. Any error comes from the request's Wait.
func (c *Comm) StartRecv(from, tag int, buffer []byte) Request {
	if err := c.checkRecv(from, tag); err != nil {
		return Request{err: err}
	}
	return c.startRecv(from, tag, buffer)
}

func (c *Comm) checkSend(to, tag int) error {
	return cmp.Or(checkRange("the destination", to, 0, c.size-1), checkRange("the tag", tag, 0, MaxTag))
}

func (c *Comm) checkRecv(from, tag int) error {
	return cmp.Or(checkRange("the source", from, AnySource, c.size-1), checkRange("the tag", tag, AnyTag, MaxTag))
}

func (c *Comm) startSend(to, tag int, data []byte) Request {
	send := c.newRequest(toSend, to, tag, data)
	if send.err != nil {
		return send
	}
	send.state.status = Status{Source: c.rank, Tag: tag, Length: len(data)}
	c.unreceived++
	if to == c.rank {
		c.sendToSelf(send.state)
	} else if pc, err := c.conns.to(to); err != nil {
		c.fail(err)
	} else {
		pc.outbox.Push(send.state)
		c.sendPending(pc)
	}
	return send
}

func (c *Comm) startRecv(from, tag int, buffer []byte) Request {
	receive := c.newRequest(unmatched, from, tag, buffer)
	if receive.err == nil {
		c.match(receive.state)
	}
	return receive
}
