package forward

import (
	"context"
	"slices"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/sched"
)

// settler is one call of Settle or Drain. It waits until the frames that were in the rings
// have been taken, and then until the fabric is done with them. With several devices
// it waits for the rings again, since a frame may leave by one and come in by another.
type settler struct {
	ctx             context.Context
	arrived         []uint32 // of each ring
	backlog         []backlog
	marked, crossed bool
	// drain makes it wait for the rings alone.
	drain bool
	done  chan struct{}
}

// Settle returns once every frame that a node has sent so far has been
// delivered or lost.
func (l *Loop) Settle(ctx context.Context) error {
	return l.await(&settler{ctx: ctx}, nil)
}

// Drain returns once the fabric has taken in every frame that some nodes have
// sent so far. It does not wait for frames that links or rules hold.
func (l *Loop) Drain(ctx context.Context, nodes []int) error {
	return l.await(&settler{ctx: ctx, drain: true}, nodes)
}

func (l *Loop) await(s *settler, drained []int) error {
	s.done = make(chan struct{})
	err := l.do(func(*fabric.Fabric, sched.Time) error {
		if err := l.noteArrivals(s); err != nil {
			return err
		}
		s.backlog = slices.DeleteFunc(l.emuPorts.backlog(), func(b backlog) bool {
			return s.drain && !slices.Contains(drained, b.emuPort.node)
		})
		l.settling = append(l.settling, s)
		return nil
	})
	if err != nil {
		return err
	}
	select {
	case <-s.done:
		return nil
	case <-s.ctx.Done():
		l.waiter.Wake() // so that the next settler gets its turn
		return s.ctx.Err()
	}
}

// checkSettled serves settlers in turn, since the fabric can track only one Mark at a time.
// A drain needs no Mark, so it does not wait for a turn.
func (l *Loop) checkSettled() {
	markTaken := false
	l.settling = slices.DeleteFunc(l.settling, func(s *settler) bool {
		switch {
		case s.ctx.Err() != nil:
			return true
		case (s.drain || !markTaken) && l.settled(s):
			close(s.done)
			return true
		}
		markTaken = markTaken || !s.drain
		return false
	})
}

func (l *Loop) noteArrivals(s *settler) error {
	err := l.countRxRings()
	s.arrived = s.arrived[:0]
	for _, in := range l.rings {
		s.arrived = append(s.arrived, in.arrived)
	}
	return err
}

func (l *Loop) settled(s *settler) bool {
	for i, arrived := range s.arrived {
		if !l.rings[i].reached(arrived) {
			return false
		}
	}
	s.arrived = nil // the counts wrap
	s.backlog = slices.DeleteFunc(s.backlog, backlog.cleared)
	if len(s.backlog) > 0 || l.balancer.to != nil {
		return false
	}
	if s.drain {
		return true
	}
	if !s.marked {
		s.marked = true
		l.fabric.Mark()
	}
	if !l.fabric.Settled() {
		return false
	}
	if len(l.devices) < 2 || s.crossed {
		return true
	}
	s.crossed = true
	return l.noteArrivals(s) != nil || l.settled(s)
}
