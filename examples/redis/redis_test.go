package redis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/hunts"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
)

func TestMain(m *testing.M) {
	cluster.Init()
	m.Run()
}

func needs(t *testing.T) {
	testenv.Live(t)
	testenv.Programs(t, "redis-server", "redis-sentinel", "python3")
}

func TestHuntFindsLostWrites(t *testing.T) {
	hunts.Sample(t)
	needs(t)
	// Long partitions make the failure likely and leave it a wide margin. The seeds only bound a failing test.
	narrow := scenarios.Overrides{Set: []string{"hunt={faults: partition, spare: client, at: 0s..100ms, for: 5s, most: 1, output: LOST}"}}
	hunts.Require(t, hunts.Live(t, "sentinel.yaml", narrow, search.Options{Seeds: 300, ShrinkFor: time.Second}), "LOST")
}

func TestFullHuntFindsLostWritesBlind(t *testing.T) {
	hunts.Full(t)
	needs(t)
	for _, seed := range []uint64{1, 1001, 2001, 3001, 4001} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { hunts.FindsAndReplays(t, "sentinel.yaml", "", seed, "LOST") })
	}
}
