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
	completion, err := c.links.cq.Wait(timeout)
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
	for _, l := range c.polled {
		if l.closed || c.err != nil {
			continue
		}
		packet, err := l.channel.Receive()
		if err != nil {
			c.lose(l, err)
		} else if packet != nil {
			c.handlePacket(l, packet)
			c.pump(l)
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
	l := c.links.find(int(d.ID))
	switch {
	case l == nil: // the bell, for a rank that has given up
		c.fail(c.links.giveUp(nil))
		return
	case completion.VI == c.links.bell:
		if l.up = true; l.channel != nil {
			c.polled = append(c.polled, l)
		}
	case err != nil:
		c.lose(l, nil)
	case completion.IsRecv:
		c.handlePacket(l, bytesOf(d.Segments[0])[:d.Length])
		if err := l.vi.PostRecv(d); err != nil {
			c.fail(err)
		}
	default:
		c.sent(l)
	}
	c.pump(l)
}

func (c *Comm) handlePacket(l *link, packet []byte) {
	if len(packet) > 0 && (kind(packet[0]) < eager || kind(packet[0]) > credit) {
		c.fail(&HeaderError{Rank: c.rank, Peer: c.host.peer(l.peer), Type: packet[0]})
	} else if problem := c.obey(l, packet); problem != "" {
		c.fail(fmt.Errorf("%w: rank %d got %s from %s", ErrProtocol, c.rank, problem, c.host.peer(l.peer)))
	}
}

// obey acts on a packet of a known kind, or else says what is wrong with it.
func (c *Comm) obey(l *link, packet []byte) (problem string) {
	config := &c.host.config
	if len(packet) < headerSize || len(packet) > config.packetSize() {
		return fmt.Sprintf("a packet of %d bytes", len(packet))
	}
	h, body := parseHeader(packet), packet[headerSize:]
	l.credits, l.eagerLeft, l.owedCredits = l.credits+h.credits, l.eagerLeft+h.eagers, l.owedCredits+1
	if l.credits > config.Credits || l.eagerLeft > config.eagerWindow() {
		return "credits that it had not spent"
	}
	switch control, ok := parseControl(body); {
	case h.kind == credit:
	case l.held > config.eagerWindow() || l.unexpected.length > config.eagerWindow()+MaxRequests:
		return "more messages than it has room for"
	case h.kind == eager:
		c.arrive(l, envelope{tag: h.tag, length: len(body), data: body})
	case !ok:
		return "a malformed step of a rendezvous"
	case h.kind == offer:
		c.arrive(l, envelope{tag: h.tag, length: control.length, offered: true, sendID: control.from})
	case !c.continueRendezvous(l, h.kind, control):
		return "a step of a rendezvous that is not under way"
	}
	return ""
}

// lose takes the end of a link's connection. A peer closes only once all ranks
// have returned, which a rank that has returned learns through the tree.
func (c *Comm) lose(l *link, channelErr error) {
	l.closed = true
	if c.released || c.links.leaving && !slices.Contains(c.neighbours(), l.peer) {
		return
	}
	err := c.lost(l.peer, nil)
	if channelErr != nil {
		err = fmt.Errorf("%w; their Channel failed: %w", err, channelErr)
	}
	c.fail(c.links.giveUp(err))
}

func (c *Comm) lost(peer int, cause error) error {
	return &LostError{Rank: c.rank, Peer: c.host.peer(peer), Cause: cause}
}

// tell returns the rank's failure, if it has one, for a call to pass to the program.
func (c *Comm) tell() error {
	c.told = c.err != nil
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
