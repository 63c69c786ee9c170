package forward

import (
	"context"
	"slices"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/sched"
)

// settler waits first for the rings to give up the frames that they held, and
// then for the fabric to be done with them.
type settler struct {
	ctx     context.Context
	arrived []uint32 // of each inlet; nil once they have all been taken
	backlog []backlog
	done    chan struct{}
}

// Settle returns once every frame that a node has sent so far has been
// delivered or lost.
func (l *Loop) Settle(ctx context.Context) error {
	s := &settler{ctx: ctx, done: make(chan struct{})}
	err := l.Do(func(*fabric.Fabric, sched.Time) error {
		// The kernel's count includes a frame that it is still copying, which
		// would hide later ones from a look at the ring.
		if err := l.countInlets(); err != nil {
			return err
		}
		for _, in := range l.inlets {
			s.arrived = append(s.arrived, in.arrived)
		}
		s.backlog = l.channels.backlog()
		l.settling = append(l.settling, s)
		return nil
	})
	if err != nil {
		return err
	}
	select {
	case <-s.done:
		return nil
	case <-ctx.Done():
		l.waiter.Wake() // for the next in line
		return ctx.Err()
	}
}

// checkSettled serves settlers in turn, since the fabric has one mark.
func (l *Loop) checkSettled() {
	for ; len(l.settling) > 0; l.settling = l.settling[1:] {
		if s := l.settling[0]; s.ctx.Err() == nil {
			if !l.settled(s) {
				return
			}
			close(s.done)
		}
	}
}

func (l *Loop) settled(s *settler) bool {
	for i, arrived := range s.arrived {
		if int32(l.inlets[i].taken-arrived) < 0 {
			return false
		}
	}
	if s.backlog = slices.DeleteFunc(s.backlog, backlog.cleared); len(s.backlog) > 0 {
		return false
	}
	if s.arrived != nil {
		s.arrived = nil
		l.fabric.Mark()
	}
	return l.fabric.Settled()
}
