package via

import (
	"fmt"
	"time"

	"github.com/vianet/vianet/internal/vi/transport"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// An Address is where a VI connects to, or from.
type Address struct {
	Host nic.Addr
	// Discriminator tells the waiters of one host apart. It is any bytes, up to
	// MaxDiscriminator of them.
	Discriminator string
}

func (a Address) String() string { return fmt.Sprintf("%s/%q", a.Host, a.Discriminator) }

// The first byte of a key keeps client/server requests apart from peer requests.
// wire.Handshake.Wanted reads both kinds.
const (
	serverKey = "s"
	peerKey   = "p"
)

// attempt is one try at connecting a VI. It stays the transport's Handler after the handshake, and then passes
// the calls on to the VI.
type attempt struct {
	*connection
	conn  *transport.Conn
	peer  *peerRequest // nil for client and server
	ended event

	over   bool
	err    error
	remote VIAttributes
}

func (vi *VI) beginAttempt() *attempt {
	vi.state, vi.attempt = ConnectPending, &attempt{connection: (*connection)(vi)}
	return vi.attempt
}

func (a *attempt) isOver() bool { return a.over }

func (a *attempt) vi() *VI { return (*VI)(a.connection) }

func (a *attempt) Established() {
	_, peer := a.conn.Remote()
	a.remote = attributesOf(peer)
	a.finish(nil)
	a.vi().state, a.vi().conn = Connected, a.conn
}

func (a *attempt) Ended(now sched.Time, cause transport.Cause, reason wire.Reason) {
	switch {
	case a.over:
		a.connection.Ended(now, cause, reason)
	case cause == transport.Rejected && reason == wire.LevelMismatch:
		a.finish(ErrInvalidReliability.because("the peer asked for another level"))
	case cause == transport.Rejected && reason == wire.TransferMismatch:
		a.finish(ErrInvalidMTU.because("the peer asked for another size"))
	case a.peer != nil && now < a.peer.dial.Deadline:
		a.conn = a.nic.endpoint.Connect(a.peer.dial, a) // what it accepted was stale
	case cause == transport.Rejected:
		a.finish(ErrRejected)
	case cause == transport.NoMatch:
		a.finish(ErrNoMatch)
	default:
		a.finish(ErrTimeout)
	}
}

// finish ends the attempt, and leaves the VI idle.
func (a *attempt) finish(err error) {
	a.over, a.err, a.vi().state = true, err, Idle
	if a.peer != nil {
		unlist(a.nic, a.nic.peers, peerKeyOf(a.peer.local, a.peer.remote), a)
	} else {
		a.vi().attempt = nil
	}
	a.nic.signalAll(&a.ended)
}

// wait blocks until the attempt has ended. The transport times the attempt out, but the first wait has that
// deadline too, or the simulator would take it for a deadlock.
func (a *attempt) wait(reason string) (VIAttributes, error) {
	a.nic.flush()
	for _, deadline := range [...]sched.Time{a.conn.HandshakeDeadline(), sched.Never} {
		a.nic.await(&a.ended, deadline, reason, a.isOver)
	}
	return a.remote, a.err
}

// withdraw ends the handshake that is under way, if there is one.
func (vi *VI) withdraw(err error) {
	if a := vi.attempt; a != nil && !a.over {
		a.conn.Close(vi.nic.scheduler.Now(), wire.Asked)
		a.finish(err)
	}
}

func (vi *VI) handshake(discriminator, key string) wire.Handshake {
	a := vi.attributes
	return wire.Handshake{
		Level: uint8(a.Reliability), RDMAWrite: a.RDMAWrite, RDMARead: a.RDMARead, MaxTransfer: uint32(a.MaxTransferSize),
		Key: []byte(key), Discriminator: []byte(discriminator),
	}
}

func attributesOf(h wire.Handshake) VIAttributes {
	return VIAttributes{Reliability: Reliability(h.Level), MaxTransferSize: int(h.MaxTransfer), RDMAWrite: h.RDMAWrite, RDMARead: h.RDMARead}
}

func checkDiscriminator(discriminator string) error {
	if len(discriminator) > MaxDiscriminator {
		return ErrInvalidParameter.because("a discriminator holds at most %d bytes", MaxDiscriminator)
	}
	return nil
}

// dial checks the arguments of a request, and describes it to the transport.
func (vi *VI) dial(local string, remote Address, key string, timeout time.Duration) (transport.Dial, error) {
	for _, err := range []error{vi.nic.usable(), vi.checkIdle(), checkDiscriminator(local), checkDiscriminator(remote.Discriminator)} {
		if err != nil {
			return transport.Dial{}, err
		}
	}
	if timeout == 0 {
		return transport.Dial{}, ErrInvalidParameter.because("a request needs a timeout above zero")
	}
	if remote.Host[0]&1 != 0 {
		return transport.Dial{}, ErrInvalidParameter.because("%s is a group of hosts", remote.Host)
	}
	handshake := vi.handshake(local, key)
	handshake.Retries = timeout < 0
	return transport.Dial{Remote: wire.Endpoint{Addr: remote.Host, Port: wire.AgentPort}, Handshake: handshake, Deadline: vi.nic.deadline(timeout)}, nil
}

// Connect asks the server at remote for a connection, and returns the
// attributes of the VI that accepts. The server is shown the local
// discriminator, which may be empty.
//
// There is no backlog. If nobody is in ConnectWait for that discriminator, the
// result is a prompt ErrNoMatch, unless the timeout is Forever: then Connect
// waits for the server. Otherwise it fails with ErrRejected or ErrTimeout.
func (vi *VI) Connect(local string, remote Address, timeout time.Duration) (VIAttributes, error) {
	n := vi.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	dial, err := vi.dial(local, remote, serverKey+remote.Discriminator, timeout)
	if err != nil {
		return VIAttributes{}, err
	}
	a := vi.beginAttempt()
	a.conn = n.endpoint.Connect(dial, a)
	return a.wait("a server to accept")
}
