package msg

import (
	"fmt"

	"github.com/vianet/vianet/internal/base/text"
)

// leave waits until all ranks have returned. They report that up the tree, and rank 0 announces it back down.
func (c *Comm) leave() error {
	if open := c.openRequests(); open > 0 && c.err == nil {
		return fmt.Errorf("%w: rank %d returned without a Wait for %d of its requests", ErrInvalid, c.rank, open)
	}
	c.conns.leave()
	children := c.children()
	unreceived := c.gather(children)
	if c.err != nil {
		return c.err
	}
	if first := c.unexpected.first; first != nil {
		return c.errUnreceived(first.owner)
	}
	// All have returned, so no loss matters now. A child closes once it has heard.
	c.released = true
	for _, child := range children {
		c.startSend(child, leaveTag, nil)
	}
	for _, child := range children {
		for pc := c.conns.find(child); c.err == nil && !pc.closed; {
			c.progress(true)
		}
	}
	// No rank has reported an unreceived message, so these were still in flight.
	if c.rank == 0 && unreceived != 0 {
		return fmt.Errorf("%w: all have returned, and %s had no receive", ErrMismatch, text.Count(int(unreceived), "message"))
	}
	return nil
}

// gather returns once all ranks have called it, with the sum of unreceived over this rank's subtree. Each rank
// sends its parent that sum, or an empty message for 0.
func (c *Comm) gather(children []int) int64 {
	sum := []int64{c.unreceived}
	for _, child := range children {
		theirs := []int64{0}
		_ = c.step(leaveTag, nobody, nil, child, asBytes(theirs)) // c.err keeps the first error
		sum[0] += theirs[0]
	}
	if c.rank > 0 {
		var report []byte
		if sum[0] != 0 {
			report = asBytes(sum)
		}
		_ = c.step(leaveTag, parentOf(c.rank), report, parentOf(c.rank), nil)
	}
	return sum[0]
}

func (c *Comm) errUnreceived(a *arrival) error {
	what := fmt.Sprint("a message with tag ", a.tag)
	if a.tag < 0 {
		what = "the message of a collective"
	}
	return fmt.Errorf("%w: rank %d returned without receiving %s from %s", ErrMismatch, c.rank, what, c.host.peer(a.peerConn.peer))
}

// The tree joins each rank to the one without its highest bit, which an
// allreduce would connect it to anyway.
func parentOf(rank int) int { return rank - powerOfTwoIn(rank) }

func firstChildBit(rank int) int { return max(1, 2*powerOfTwoIn(rank)) }

func (c *Comm) children() (ranks []int) {
	for bit := firstChildBit(c.rank); c.rank+bit < c.size; bit *= 2 {
		ranks = append(ranks, c.rank+bit)
	}
	return ranks
}

func (c *Comm) neighbours() []int {
	if c.rank == 0 {
		return c.children()
	}
	return append(c.children(), parentOf(c.rank))
}
