package sim

import (
	"cmp"
	"context"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/sim/internal/stage"
	"github.com/vianet/vianet/watch"
)

var _ interface {
	watch.Network
	watch.Pacer
} = (*stage.Stage)(nil)

// runWatched runs the simulation in front of the Config's viewer.
func (s *simulation) runWatched(ctx context.Context) (Result, error) {
	s.stage = stage.New(s.fabric, s.network, s.config.Seed)
	defer s.stage.Close()
	done, err := s.config.Watch(s.stage)
	if err != nil {
		return Result{}, err
	}
	defer context.AfterFunc(ctx, func() {
		s.abandoned.Store(true)
		s.stage.Release()
	})()
	s.stage.Start()
	result, err := s.runGuarded(ctx)
	if result.Failure != nil && result.Failure.Kind == node.Stuck {
		s.stage.Close() // the fabric still belongs to that task
	} else {
		s.stage.Finish(s.now)
	}
	return result, cmp.Or(err, done())
}

// admitted waits until the viewers let the run go on to next. If they have
// changed the rules meanwhile, something else may be next, and it returns false.
func (s *simulation) admitted(next sched.Time) bool {
	now, proceed := s.stage.Admit(next)
	if !proceed {
		s.now, s.haltAt = now, now
	}
	return proceed
}
