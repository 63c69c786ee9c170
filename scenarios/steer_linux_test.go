package scenarios_test

import (
	"context"
	"errors"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/workloads"
)

func TestSteeredRunTimesOut(t *testing.T) {
	testenv.Live(t)
	c := must.Get(scenarios.Parse("steered", []byte("timeout: 10ms"), scenarios.Overrides{})).Cases[0]
	options := scenarios.Options{Discard: true, Steer: func(ctx context.Context, _ *cluster.Cluster, _ func(workloads.Command) error) error {
		<-ctx.Done()
		return nil
	}}
	if _, err := c.Run(t.Context(), options); !errors.Is(err, scenarios.ErrNeedsLive) {
		t.Errorf("simulated: %v", err)
	}
	options.Live = true
	if r := must.Get(c.Run(t.Context(), options)); r.Failure == nil || r.Failure.Kind != node.Timeout {
		t.Errorf("live: %v", r.Failure)
	}
}
