package search_test

import (
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
)

func TestHuntFindsTheGallerysBugsAndNotItsCures(t *testing.T) {
	for _, bug := range []struct {
		scenario, failing, detail string
		faults, exhaustive        int
		set                       []string
	}{
		{"lost-ack", "last-ack", "7 of 8 messages are acknowledged", 1, 2, nil},
		{"lost-ack", "no-linger", "resent without end", 1, 1, nil},
		{"late-connect-reply", "late", "the receiver waits for message 0", 1, 2, nil},
		{"double-atomic", "lost-reply", "an add ran twice", 1, 1, nil},
		{"go-back-0", "lossy", "no progress after 8 starts", 16, 1, []string{"workload.size=64KiB"}},
	} {
		t.Run(bug.scenario+"/"+bug.failing, func(t *testing.T) {
			t.Parallel()
			hunt := func(name string, options search.Options) search.Result {
				overrides := scenarios.Overrides{Case: name, Set: append([]string{"faults=null"}, bug.set...)}
				return must.Get(search.Hunt(t.Context(), must.Get(scenarios.Load(bug.scenario, overrides)).Cases[0], options))
			}
			find := hunt(bug.failing, search.Options{}).Find
			if find == nil || find.Faults < 1 || find.Faults > bug.faults {
				t.Fatalf("found %+v", find)
			}
			written := caseOf(string(find.Case.YAML()))
			if again := must.Get(written.Run(t.Context(), scenarios.Options{Replay: true})); !again.OK || !strings.Contains(again.Failure.Detail, bug.detail) {
				t.Errorf("its file gives %v", again.Failure)
			}
			for _, options := range []search.Options{{Seeds: 200}, {Exhaustive: bug.exhaustive}} {
				if result := hunt("cured", options); result.Found || result.Runs < 50 {
					t.Errorf("cured: %+v: %+v", result, result.Find)
				}
			}
		})
	}
}

func TestHuntKeepsToTheFaultsThatACaseAllows(t *testing.T) {
	// One drop would do, but the case has only holds, and it takes two to outlast the timer.
	c := caseOf(`{workload: {name: double-atomic, variant: rerun}, faults: [{name: slow, match: {type: data, every: 3}, hold: 600ms},
  {name: slower, from: n2, match: {type: data}, hold: 600ms}]}`)
	find := must.Get(search.Hunt(t.Context(), c, search.Options{Seeds: 1})).Find
	if find == nil || find.Faults != 2 || find.Case.Faults[0].Drop {
		t.Errorf("%+v", find)
	}
}
