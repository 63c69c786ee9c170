package msg

import "fmt"

// MaxRequests is how many requests a rank can have started and not yet waited for.
const MaxRequests = 1 << 15

// A Status describes a message. For a send, Source is the rank itself.
type Status struct {
	Source, Tag int
	// Length is the message's, also if that was more than the buffer took.
	Length int
}

// A Request is a send or a receive under way. Its buffer must be left alone until
// Wait has returned, and each needs one Wait before its rank returns.
type Request struct {
	comm   *Comm
	state  *request
	serial uint64
	err    error // why it never started
}

var errSpent = fmt.Errorf("%w: the request has been waited for, or was never started", ErrInvalid)

// Wait blocks until the request is done. All the rank's requests move on meanwhile.
func (r Request) Wait() (Status, error) {
	if err := r.check(); err != nil {
		return Status{}, err
	}
	c, s := r.comm, r.state
	for s.state != done && c.err == nil {
		c.progress(true)
	}
	if s.state != done {
		return Status{}, c.reportErr()
	}
	status, err := s.status, s.err
	*s = request{id: s.id}
	c.spareRequests = append(c.spareRequests, s)
	return status, err
}

// Done reports whether Wait would return at once. It moves all the rank's requests
// on, and lets other tasks run and time pass, so a loop may poll it.
func (r Request) Done() bool {
	if r.check() != nil {
		return true
	}
	for r.state.state != done && r.comm.err == nil {
		if !r.comm.progress(false) {
			return r.comm.err != nil
		}
	}
	return true
}

func (r Request) check() error {
	if r.err == nil && (r.state == nil || r.state.serial != r.serial) {
		return errSpent
	}
	return r.err
}

type state uint8

const (
	// A send:
	toSend state = iota + 1
	offered
	toFinish
	writing
	// A receive:
	unmatched
	toGrant
	granted

	done
)

// request is what lies behind a Request, and is used again after its Wait.
type request struct {
	id     uint32 // its place in Comm.requests, by which packets name it
	serial uint64
	state  state

	peer, tag int
	data      []byte
	listed    element[request] // while it is unmatched

	remoteID uint32
	pin      *pin
	writes   int // that have not completed

	status Status
	err    error
}

func (c *Comm) newRequest(first state, peer, tag int, data []byte) Request {
	if err := c.checkRoom(1); err != nil {
		return Request{err: err}
	}
	if len(c.spareRequests) == 0 {
		r := &request{id: uint32(len(c.requests))}
		c.requests, c.spareRequests = append(c.requests, r), append(c.spareRequests, r)
	}
	c.started++
	r := pop(&c.spareRequests)
	r.serial, r.state, r.peer, r.tag, r.data = c.started, first, peer, tag, data
	return Request{comm: c, state: r, serial: r.serial}
}

func (c *Comm) openRequests() int { return len(c.requests) - len(c.spareRequests) }

// checkRoom returns why the rank cannot start so many requests, if it cannot.
func (c *Comm) checkRoom(count int) error {
	if c.err == nil && c.openRequests()+count > MaxRequests {
		return fmt.Errorf("%w: rank %d can have at most %d requests without their Wait", ErrInvalid, c.rank, MaxRequests)
	}
	return c.reportErr()
}

func (r *request) complete() {
	if r.pin != nil {
		r.pin.release()
	}
	r.state, r.pin = done, nil
}
