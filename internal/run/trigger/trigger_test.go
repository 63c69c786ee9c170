package trigger_test

import (
	"slices"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/run/trigger"
)

func TestOnlyTheLatestLineOfTheStartUpCounts(t *testing.T) {
	s := trigger.New([]faults.Rule{
		{Name: "cut", When: &faults.Trigger{Output: "lead"}, Until: &faults.Trigger{Output: "^$NODE is gone"}, Isolate: []string{"$NODE"}},
		{Until: &faults.Trigger{Output: "gone"}, Drop: true},
	})
	expect := func(got []faults.Signal, want ...faults.Signal) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	expect(s.Line("n1", "I lead"))
	expect(s.Line("n2", "I lead"))
	expect(s.Line("n3", "n2 is gone"))
	expect(s.Begin(), faults.Signal{Rule: "cut", Node: "n2"})
	expect(s.Line("n3", "I lead"))
	expect(s.Line("n3", "n1 is gone"), faults.Signal{Rule: "drop", Node: "n3", Until: true})
	expect(s.Line("n1", "news:\nn2 is gone\n"), faults.Signal{Rule: "cut", Node: "n1", Until: true})
	expect(s.Line("n1", "I lead, and n2 is gone"))
}
