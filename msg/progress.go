package msg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vianet/vianet/via"
)

// progress handles one event, and reports whether there was one. It blocks only if asked to.
func (c *Comm) progress(block bool) bool {
	if c.pollChannels() {
		return true
	}
	timeout := via.Forever
	if !block || len(c.polled) > 0 {
		timeout = 0
	}
	completion, err := c.conns.cq.Wait(timeout)
	switch {
	case err == nil:
		c.handleCompletion(completion)
	case !errors.Is(err, via.ErrTimeout):
		c.fail(err)
	}
	return err == nil
}

// pollChannels takes the channels in turn, so that a busy one starves no other.
func (c *Comm) pollChannels() (found bool) {
	for _, pc := range c.polled {
		if pc.closed || c.err != nil {
			continue
		}
		packet, err := pc.channel.Receive()
		if err != nil {
			c.lose(pc, err)
		} else if packet != nil {
			c.handlePacket(pc, packet)
			c.sendPending(pc)
		}
		found = found || err != nil || packet != nil
	}
	return found
}

func (c *Comm) handleCompletion(completion via.Completion) {
	d, err := completion.Dequeue()
	if d == nil {
		c.fail(err)
		return
	}
	pc := c.conns.find(int(d.ID))
	switch {
	case pc == nil: // the doorbell, for a rank that has given up
		c.fail(c.conns.giveUp(nil))
		return
	case completion.VI == c.conns.doorbell:
		pc.up = true
		if pc.channel != nil {
			c.polled = append(c.polled, pc)
		}
	case err != nil:
		c.lose(pc, nil)
	case completion.IsRecv:
		c.handlePacket(pc, bytesOf(d.Segments[0])[:d.Length])
		if err := pc.vi.PostRecv(d); err != nil {
			c.fail(err)
		}
	default:
		c.sent(pc)
	}
	c.sendPending(pc)
}

func (c *Comm) handlePacket(pc *peerConn, packet []byte) {
	if len(packet) > 0 && (kind(packet[0]) < eager || kind(packet[0]) > credit) {
		c.fail(&HeaderError{Rank: c.rank, Peer: c.host.peer(pc.peer), Type: packet[0]})
	} else if problem := c.applyPacket(pc, packet); problem != "" {
		c.fail(fmt.Errorf("%w: rank %d got %s from %s", ErrProtocol, c.rank, problem, c.host.peer(pc.peer)))
	}
}

// applyPacket acts on a packet of a known kind, or else says what is wrong with it.
func (c *Comm) applyPacket(pc *peerConn, packet []byte) (problem string) {
	config := &c.host.config
	if len(packet) < headerSize || len(packet) > config.packetSize() {
		return fmt.Sprintf("a packet of %d bytes", len(packet))
	}
	h, body := parseHeader(packet), packet[headerSize:]
	pc.credits, pc.eagerLeft, pc.owedCredits = pc.credits+h.credits, pc.eagerLeft+h.eagers, pc.owedCredits+1
	if pc.credits > config.Credits || pc.eagerLeft > config.eagerWindow() {
		return "credits that it had not spent"
	}
	switch control, ok := parseControl(body); {
	case h.kind == credit:
	case pc.held > config.eagerWindow() || pc.unexpected.length > config.eagerWindow()+MaxRequests:
		return "more messages than it has room for"
	case h.kind == eager:
		c.arrive(pc, envelope{tag: h.tag, length: len(body), data: body})
	case !ok:
		return "a malformed step of a rendezvous"
	case h.kind == offer:
		c.arrive(pc, envelope{tag: h.tag, length: control.length, offered: true, sendID: control.from})
	case !c.continueRendezvous(pc, h.kind, control):
		return "a step of a rendezvous that is not under way"
	}
	return ""
}

// lose handles the end of a connection. That is no failure if this rank has returned and the peer is not its
// neighbour in the tree: the peer may have heard first that all have returned.
func (c *Comm) lose(pc *peerConn, channelErr error) {
	pc.closed = true
	if c.released || c.conns.leaving && !slices.Contains(c.neighbours(), pc.peer) {
		return
	}
	err := c.lost(pc.peer, nil)
	if channelErr != nil {
		err = fmt.Errorf("%w; their Channel failed: %w", err, channelErr)
	}
	c.fail(c.conns.giveUp(err))
}

func (c *Comm) lost(peer int, cause error) error {
	return &LostError{Rank: c.rank, Peer: c.host.peer(peer), Cause: cause}
}

// reportErr returns the rank's failure, if it has one, and notes that the program has seen it.
func (c *Comm) reportErr() error {
	c.errReported = c.err != nil
	return c.err
}

// fail makes all calls fail from now on, and gives the program its buffers back.
func (c *Comm) fail(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	for _, r := range c.requests {
		if r.pin != nil {
			_ = r.pin.region.Deregister() // requests may share it
		}
	}
}
