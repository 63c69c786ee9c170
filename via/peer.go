package via

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/vianet/vianet/internal/vi/transport"
	"github.com/vianet/vianet/internal/vi/wire"
)

// peerRequest is the state of a peer-to-peer attempt.
//
// The peer with the higher address sends the request, and the other sends an Invite. So there is only one
// connection, whichever calls first, and the fabric gives it the same number in every run. If two peers on one
// host have the same address, both send requests, and the higher connection ID wins.
type peerRequest struct {
	local, remote Address
	dial          transport.Dial
	accepting     *transport.Conn
}

func (a Address) compare(b Address) int {
	return cmp.Or(bytes.Compare(a.Host[:], b.Host[:]), cmp.Compare(a.Discriminator, b.Discriminator))
}

// peerKeyOf names the peer at local that waits for remote.
func peerKeyOf(local, remote Address) string {
	return peerKey + string(remote.Host[:]) + string([]byte{byte(len(local.Discriminator))}) + local.Discriminator + remote.Discriminator
}

// ConnectPeer starts to connect to the VI that names this one's address as its
// remote, whichever of the two calls first. It does not block: collect the
// outcome with PeerDone or PeerWait, or withdraw with Disconnect.
func (vi *VI) ConnectPeer(local string, remote Address, timeout time.Duration) error {
	n := vi.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	own := Address{Host: n.Addr(), Discriminator: local}
	dial, err := vi.dial(local, remote, peerKeyOf(remote, own), timeout)
	if err != nil {
		return err
	}
	key := peerKeyOf(own, remote)
	if err := n.listen(key); err != nil {
		return err
	}
	dial.Handshake.Retries, dial.Invite = true, own.compare(remote) < 0
	a := vi.beginAttempt()
	a.peer = &peerRequest{local: own, remote: remote, dial: dial}
	a.conn = n.endpoint.Connect(dial, a)
	n.peers[key] = append(n.peers[key], a)
	n.flush()
	return nil
}

// PeerDone returns the outcome of ConnectPeer, once, with the attributes of the
// peer's VI. Until there is one it returns ErrNotDone. A failure, which is
// ErrTimeout, ErrInvalidReliability or ErrInvalidMTU, leaves the VI idle.
func (vi *VI) PeerDone() (VIAttributes, error) { return vi.collectPeer(false) }

// PeerWait is PeerDone that blocks, for at most the timeout given to ConnectPeer.
func (vi *VI) PeerWait() (VIAttributes, error) { return vi.collectPeer(true) }

func (vi *VI) collectPeer(block bool) (VIAttributes, error) {
	n := vi.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.alive(vi.destroyed); err != nil {
		return VIAttributes{}, err
	}
	a := vi.attempt
	if a == nil || a.peer == nil {
		return VIAttributes{}, ErrInvalidState.because("the VI has no peer request")
	}
	if !block && !n.awaitFor(&a.ended, 0, "", a.isOver) {
		return VIAttributes{}, ErrNotDone
	}
	remote, err := a.wait("its peer to connect")
	if vi.attempt == a {
		vi.attempt = nil
	}
	return remote, err
}

func (n *NIC) invited(key string) {
	for _, a := range n.peers[key] {
		a.conn.RetryNow()
	}
}

// offerToPeer gives a request to a pending peer whose own request has the lower priority, and reports whether
// there is one.
func (n *NIC) offerToPeer(key string, conn *transport.Conn) bool {
	if from, _ := conn.Remote(); n.peers[key] == nil || from.Addr != n.peers[key][0].peer.remote.Host {
		return false
	}
	for _, a := range n.peers[key] {
		p := a.peer
		if a.conn != p.accepting && cmp.Or(p.remote.compare(p.local), cmp.Compare(conn.ID().Requester(), a.conn.ID())) > 0 {
			a.acceptPeer(conn)
			return true
		}
	}
	return false
}

// acceptPeer gives up the attempt's own request for the peer's.
func (a *attempt) acceptPeer(conn *transport.Conn) {
	now := a.nic.scheduler.Now()
	a.conn.Close(now, wire.Asked)
	_, peer := conn.Remote()
	if err := a.attributes.mismatch(attributesOf(peer)); err != nil {
		if errors.Is(err, ErrInvalidReliability) {
			conn.Reject(wire.LevelMismatch)
		} else {
			conn.Reject(wire.TransferMismatch)
		}
		a.finish(err)
		return
	}
	a.conn, a.peer.accepting = conn, conn
	conn.Accept(now, a.peer.dial.Deadline, a.vi().handshake("", ""), a)
}
