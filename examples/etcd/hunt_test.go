package etcd_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/hunts"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
)

func needs(t *testing.T) {
	testenv.Live(t)
	testenv.Programs(t, "etcd", "python3")
}

func TestHuntFindsAnUnseatedLeader(t *testing.T) {
	hunts.Sample(t)
	needs(t)
	// Long partitions make the failure likely and leave it a wide margin. The seeds only bound a failing test.
	narrow := scenarios.Overrides{Case: "plain", Set: []string{"hunt={faults: partition, at: 0s..100ms, for: 2s}"}}
	hunts.Require(t, hunts.Live(t, "election.yaml", narrow, search.Options{Seeds: 300, ShrinkFor: time.Second}), "UNSEATED")
}

func findsNothing(t *testing.T, file, name string, seeds int) {
	t.Helper()
	needs(t)
	result := hunts.Live(t, file, scenarios.Overrides{Case: name}, search.Options{Seeds: seeds})
	if result.Found || result.Runs != seeds || result.Idle {
		t.Errorf("%+v", result)
	}
	for _, seen := range result.Unconfirmed {
		if strings.Contains(seen.Failure.Output, "has lost") {
			t.Errorf("seed %d lost a write, which no load excuses", seen.Seed)
		}
	}
}

func TestHuntsOfSoundCasesFindNothing(t *testing.T) {
	hunts.Sample(t)
	findsNothing(t, "election.yaml", "pre-vote", 4)
	findsNothing(t, "etcd.yaml", "durable", 4)
}

func TestFullHuntFindsAnUnseatedLeader(t *testing.T) {
	hunts.Full(t)
	needs(t)
	for _, seed := range []uint64{1, 1001, 2001, 3001, 4001} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { hunts.FindsAndReplays(t, "election.yaml", "plain", seed, "UNSEATED") })
	}
}

func TestFullHuntFindsNothingWithPreVote(t *testing.T) {
	hunts.Full(t)
	findsNothing(t, "election.yaml", "pre-vote", 100)
}

func TestFullHuntLosesNoWrite(t *testing.T) {
	hunts.Full(t)
	findsNothing(t, "etcd.yaml", "durable", 500)
}
