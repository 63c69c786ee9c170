package sim

import (
	"cmp"
	"context"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/sim/internal/gate"
	"github.com/vianet/vianet/watch"
)

var _ interface {
	watch.Network
	watch.Pacer
} = (*gate.Gate)(nil)

// runWatched runs the simulation with the Config's viewer attached.
func (s *simulation) runWatched(ctx context.Context) (Result, error) {
	s.gate = gate.New(s.fabric, s.network, s.config.Seed)
	defer s.gate.Close()
	done, err := s.config.Watch(s.gate)
	if err != nil {
		return Result{}, err
	}
	defer context.AfterFunc(ctx, func() {
		s.abandoned.Store(true)
		s.gate.Release()
	})()
	s.gate.Start()
	result, err := s.runGuarded(ctx)
	if result.Failure != nil && result.Failure.Kind == node.Stuck {
		s.gate.Close() // the fabric still belongs to that task
	} else {
		s.gate.Finish(s.now)
	}
	return result, cmp.Or(err, done())
}

// admitted waits until the viewers let the run go on to next. If they have
// changed the rules meanwhile, something else may be next, and it returns false.
func (s *simulation) admitted(next sched.Time) bool {
	now, proceed := s.gate.Admit(next)
	if !proceed {
		s.now, s.haltAt = now, now
	}
	return proceed
}
