// Package property runs property tests from the seed in VIANET_TEST_SEED, which
// is 1 unless set, so that a failure can be repeated. To search further:
//
//	go test ./via -rapid.seed=0 -rapid.checks=10000
package property

import (
	"cmp"
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// This runs before the command line is parsed, which therefore wins.
func init() {
	for name, value := range map[string]string{"rapid.seed": cmp.Or(os.Getenv("VIANET_TEST_SEED"), "1"), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// Check is rapid.Check.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
