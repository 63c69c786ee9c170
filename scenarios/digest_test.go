package scenarios_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

var pin = flag.Bool("pin", false, "write the present digests to testdata/digests.txt")

// A change that should alter no simulated run must leave this test green.
func TestDigestsArePinned(t *testing.T) {
	const pinned = "testdata/digests.txt"
	scenario, err := scenarios.Load("testdata/digests.yaml", scenarios.Overrides{})
	testenv.Must(t, err)
	result, err := scenario.Run(context.Background(), scenarios.Options{})
	testenv.Must(t, err)
	var got strings.Builder
	for _, run := range result.Cases {
		if !run.OK {
			t.Fatalf("%s: %s, with %v", run.Name, run.Outcome, run.Failure)
		}
		for _, rule := range run.Rules {
			if rule.Applied == 0 {
				t.Fatalf("%s: %v does nothing", run.Name, rule.Rule)
			}
		}
		fmt.Fprintln(&got, run.Digest, run.Name)
	}
	if *pin {
		testenv.Must(t, os.WriteFile(pinned, []byte(got.String()), 0o644))
	}
	want, err := os.ReadFile(pinned)
	testenv.Must(t, err)
	if got.String() != string(want) {
		t.Errorf("got\n%swant\n%sIf the runs are meant to change, say why in the commit, and run: go test ./scenarios -run Pinned -pin", &got, want)
	}
}
