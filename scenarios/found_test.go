package scenarios_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
)

// foundInFile describes a command that exited after printing output, as a saved file would.
func foundInFile(output string) *scenarios.Found {
	c := must.Get(scenarios.Parse("test.yaml", []byte("nodes: [alpha, beta]"), scenarios.Overrides{})).Cases[0]
	c.Found = c.FoundAs(exited(output))
	return must.Get(scenarios.Parse("test.yaml", c.YAML(), scenarios.Overrides{})).Cases[0].Found
}

func exited(output string) *node.Failure {
	return &node.Failure{Kind: node.Exit, Command: "check", Status: 1, Detail: "check exited with status 1", Output: output}
}

func TestFoundKnowsAFailureAgainWhateverItsNumbers(t *testing.T) {
	for _, c := range []struct{ found, same, other string }{
		{"starting\nlost 12 writes\n\n", "lost 1 write", "lost 12 reads"},
		{"failed on try 3", "failed on try 11\r\n", "failed on try 3 of the handshake"},
		{"balance -5, after 1.5ms", "balance 7, after 900µs", "deficit -5, after 1.5ms"},
		{"missing [4 9 17]", "missing [4]", "repeated [4 9 17]"},
		{"Jan  4 10:02:11 beta: stale", "Feb 14 09:00:00 alpha: stale", "Jan  4 10:02:11 beta: torn"},
		{`{"id":"8e9e05c5","err":"gap"}`, `{"id":"a1","err":"gap"}`, `{"id":"8e9e05c5","err":"fork"}`},
		{"/tmp/tmp.QzWxEcRvTb/db: torn write", "/scratch/me/tmp.aSdFgHjKlM/db: torn write", "/tmp/tmp.QzWxEcRvTb/db: stale read"},
		{`open "/home/ann/app/log": gap`, `open "/builds/app/log": gap`, `open "/home/ann/app/log": fork`},
		{"GET /cart from http://db/a/b failed", "GET /cart from http://db/a/b failed", "GET /cart from http://db/a/c failed"},
		{"Monday, January 4 9:02:11 AM gap", "Friday, June 25 1:00:00 PM gap", "Monday, January 4 9:02:11 AM fork"},
		{"10% done\r20% done\rstalled", "10% done\rstalled", "10% done\r20% done\rrefused"},
		{"10% done\rstalled", "stalled", "not stalled"},
		{"retry", "x\nretry\ny", "no retry"},
	} {
		if found := foundInFile(c.found); !found.Matches(exited(c.same)) || found.Matches(exited(c.other)) {
			t.Errorf("%s must match %q and not %q", found.Output, c.same, c.other)
		}
	}
}

func TestFoundMatchesItsOwnFailure(t *testing.T) {
	pieces := []string{"a", "writes", "1", "-", ".", " ", "  ", "\t", "\r", "\n", ",", ":", "/", `\S+`, "(", "\xff", "\x1b[0m", "\u00a0", "e\u0301", "\u2028", "alpha", strings.Repeat("long ", 30), strings.Repeat("x", 300)}
	property.Check(t, func(t *rapid.T) {
		output := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "output"), "")
		if found := foundInFile(output); !found.Matches(exited(output)) {
			t.Fatalf("%s does not match %q", found.Output, output)
		}
	})
}
