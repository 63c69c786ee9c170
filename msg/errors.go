package msg

import (
	"errors"
	"fmt"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// Errors are wrapped with detail, so test with errors.Is. The first two fail only
// the call that returns them. After any other, all of the rank's calls fail alike.
var (
	// ErrInvalid is a call with a wrong argument.
	ErrInvalid = errors.New("msg: invalid call")
	// ErrTruncated is a message that was longer than its receive's buffer.
	ErrTruncated = errors.New("msg: the buffer is too small")
	// ErrMismatch is a collective that two ranks did not call alike, or a message
	// that had no receive by the time that all had returned.
	ErrMismatch = errors.New("msg: the ranks disagree")
	// ErrProtocol is a packet of a known type that makes no sense.
	ErrProtocol = errors.New("msg: bad packet")
)

// A Peer is a rank, and where it runs.
type Peer struct {
	Rank int
	Node string
}

func (p Peer) String() string { return fmt.Sprintf("rank %d on %s", p.Rank, p.Node) }

// A HeaderError is a packet whose header has an unknown type.
type HeaderError struct {
	// Rank read the packet, which came from Peer.
	Rank int
	Peer Peer
	Type byte
}

func (e *HeaderError) Error() string {
	return fmt.Sprintf("msg: rank %d read a header of unknown type %d from %s", e.Rank, e.Type, e.Peer)
}

// A LostError says that Rank has no connection to Peer. That peer is dead or out
// of reach, or has itself lost one and given up.
type LostError struct {
	Rank int
	Peer Peer
	// Cause is set if the two never connected.
	Cause error
}

func (e *LostError) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("msg: rank %d could not connect to %s: %v", e.Rank, e.Peer, e.Cause)
	}
	return fmt.Sprintf("msg: rank %d lost %s, which is dead, out of reach or has given up", e.Rank, e.Peer)
}

func (e *LostError) Unwrap() error { return e.Cause }

// classify gives a rank's error the kind of failure that a scenario can expect.
func classify(err error) error {
	_, header := errors.AsType[*HeaderError](err)
	lost, isLost := errors.AsType[*LostError](err)
	switch {
	case header || errors.Is(err, ErrProtocol):
		return node.Failf(node.Protocol, "%v", err)
	case errors.Is(err, ErrInvalid) || errors.Is(err, ErrTruncated) || errors.Is(err, ErrMismatch):
		return node.Failf(node.Misuse, "%v", err)
	case isLost && errors.Is(lost.Cause, via.ErrTimeout):
		return node.Failf(node.ConnectTimeout, "%v", err)
	case isLost:
		return node.Failf(node.ConnectionLost, "%v", err)
	}
	return err
}

func checkRange(what string, value, least, most int) error {
	if value < least || value > most {
		return fmt.Errorf("%w: %s is %d, and must be from %d to %d", ErrInvalid, what, value, least, most)
	}
	return nil
}
