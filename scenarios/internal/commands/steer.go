package commands

import (
	"context"
	"errors"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads"
)

// Steer is scenarios.Options.Steer.
type Steer = func(ctx context.Context, on *cluster.Cluster, start func(workloads.Command) error) error

var errRunOver = errors.New("the run is over")

// steering is the state of a run's Steer.
type steering struct {
	// cancel is nil until it has been called.
	cancel   context.CancelFunc
	returned bool
}

// steered reports whether the run waits for its Steer.
func (r *run) steered() bool { return r.config.Steer != nil && !r.steering.returned }

// startSteering calls the run's Steer in a goroutine.
func (r *run) startSteering() {
	ctx, cancel := context.WithCancel(context.Background())
	r.steering.cancel = cancel
	r.Go(func() {
		err := r.config.Steer(ctx, r.cluster, r.postCommand)
		r.Post(func() error {
			r.steering.returned = true
			if err != nil {
				r.Report.Failure = &node.Failure{Kind: node.Error, Detail: err.Error()}
			}
			return nil
		})
	})
}

func (r *run) stopSteering() {
	if r.steering.cancel != nil {
		r.steering.cancel()
	}
}

// postCommand adds a command from another goroutine, and returns when the run has tried to start it.
func (r *run) postCommand(command workloads.Command) error {
	if len(command.Nodes) == 0 || len(command.Run) == 0 {
		return errors.New("a command needs a node and a program")
	}
	add := func() error {
		jobs := r.add(command)
		if r.config.Timeline {
			r.addToTimeline(jobs)
		}
		r.feedTriggers(jobs)
		return nil
	}
	// The run advances between any two events, so the second is taken only after that.
	if !r.Post(add) || !r.Post(func() error { return nil }) {
		return errRunOver
	}
	return nil
}
