package search_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/search"
)

func TestShrinkingKeepsToOneOfTwoFailuresOfAKind(t *testing.T) {
	for _, fail := range []func(string) error{errors.New, func(s string) error { return node.Failf(node.WrongData, "%s", s) }} {
		options := burst(20, func(arrived []uint32) error {
			switch lost := 20 - len(arrived); {
			case lost >= 3:
				return fail(fmt.Sprintf("gave up after %d tries", lost))
			case lost > 0:
				return fail("a retry left stale data")
			}
			return nil
		})
		result := must.Get(search.Shrink(t.Context(), caseOf("faults: [{match: {type: data, every: 2}, drop: true}]"), options))
		if result.Faults != 3 || result.Failure.Detail != "gave up after 3 tries" {
			t.Errorf("%d faults give %v", result.Faults, result.Failure)
		}
	}
}
