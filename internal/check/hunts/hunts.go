// Package hunts holds what the tests of the examples' live hunts share.
package hunts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
)

// Full skips a test unless VIANET_FULL_HUNTS is set. Such a test takes many minutes, and measures
// times and rates that hold only on an idle machine.
func Full(t *testing.T) {
	t.Helper()
	if os.Getenv("VIANET_FULL_HUNTS") == "" {
		t.Skip("set VIANET_FULL_HUNTS=1, on an idle machine")
	}
}

// Sample skips a test unless the tests are thorough.
func Sample(t *testing.T) {
	t.Helper()
	if !testenv.Thorough() {
		t.Skip("set VIANET_THOROUGH=1")
	}
}

// Live hunts the one case that the overrides leave of a file.
func Live(t *testing.T, file string, overrides scenarios.Overrides, options search.Options) search.Result {
	t.Helper()
	scenario, err := scenarios.Load(file, overrides)
	testenv.Must(t, err)
	c, err := scenario.Only()
	testenv.Must(t, err)
	start := time.Now()
	options.Run.Live = true
	options.Progress = func(p search.Progress) {
		if p.Stage == search.Noted {
			t.Logf("%v: %s", time.Since(start).Round(time.Second), p.Note)
		}
	}
	result, err := search.Hunt(t.Context(), c, options)
	testenv.Must(t, err)
	t.Logf("%d runs in %v; %d inconclusive", result.Runs, time.Since(start).Round(time.Second), result.Inconclusive)
	for _, seen := range result.Unconfirmed {
		t.Logf("seed %d failed only beside other runs: %v", seen.Seed, seen.Failure)
	}
	if result.Found {
		t.Logf("seed %d: %v\n%v\nreproduced %d of %d, minimal: %t", result.Seed, result.Failure, result.Case.Faults, result.Reproduced, result.Of, result.Minimal)
	}
	return result
}

// FindsAndReplays requires that a hunt from a seed ends within 3 minutes, with a failure that printed the
// given words. Its file must have at most two outages, and replay 9 times in 10.
func FindsAndReplays(t *testing.T, file, name string, seed uint64, printed string) {
	t.Helper()
	start := time.Now()
	result := Live(t, file, scenarios.Overrides{Case: name, Seed: &seed}, search.Options{})
	if took := time.Since(start); took > 3*time.Minute {
		t.Errorf("the hunt took %v", took)
	}
	Require(t, result, printed)
	if result.Faults > 2 || result.Unplaced {
		t.Errorf("it shrank only to %v", result.Case.Faults)
	}
	saved := filepath.Join(t.TempDir(), "bug.yaml")
	testenv.Must(t, (&scenarios.Scenario{}).Save(saved, result.Case))
	bug, err := scenarios.Load(saved, scenarios.Overrides{})
	testenv.Must(t, err)
	replays, err := bug.Run(t.Context(), scenarios.Options{Live: true, Replay: true, Repeat: 10, Discard: true})
	testenv.Must(t, err)
	missed := replays.Cases[0].Repeats.Unexpected
	t.Logf("its file replays %d times in 10", 10-missed)
	if missed > 1 {
		t.Fail()
	}
}

// Require ends the test unless the hunt found a failure that needs a fault, and that printed the given words.
func Require(t *testing.T, result search.Result, printed string) {
	t.Helper()
	if !result.Found || result.Faults == 0 || !strings.Contains(result.Failure.Output, printed) {
		t.Fatalf("the hunt did not find %q: %+v", printed, result)
	}
}
