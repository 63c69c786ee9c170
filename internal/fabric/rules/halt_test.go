package rules_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

func TestLateDriverMissesNoHalt(t *testing.T) {
	layout, err := topology.Build(topology.Config{Nodes: topology.Numbered(2)}, topology.LinkSettings{})
	if err != nil {
		t.Fatal(err)
	}
	engine, err := rules.NewEngine(layout, 0, 1, []faults.Rule{
		{Pause: []string{"n2"}, At: 50, For: 100},
		{Crash: []string{"n2"}, At: 10, For: 5, Period: 100},
		{Crash: []string{"n2"}, At: 212},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		now, next sched.Time
		want      faults.Health
	}{
		{0, 10, faults.Running},
		{20, 50, faults.Crashed}, // over already, but not yet seen
		{20, 50, faults.Running},
		{50, 110, faults.Paused},
		{110, 115, faults.Crashed},
		{115, 150, faults.Paused},
		{150, 210, faults.Running},
		{212, 215, faults.Dead},
	} {
		halts := engine.Halts(step.now)
		if got, next := halts[1].Health(), engine.NextHalt(step.now); got != step.want || next != step.next || halts[0] != nil {
			t.Errorf("at %d: health %d until %d, want %+v", step.now, got, next, step)
		}
	}
	for i, want := range []uint64{1, 3, 1} {
		if got := engine.Rules(0)[i]; got.Matched != want {
			t.Errorf("%s matched %d times, want %d", got.Name, got.Matched, want)
		}
	}
}

func TestRecordingKeepsHalts(t *testing.T) {
	for _, rule := range []faults.Rule{{Crash: []string{"n1"}}, {Pause: []string{"n1"}, At: 1, For: 2, Period: time.Second}} {
		if got, kept := rule.Recorded(); !kept || !reflect.DeepEqual(got, rule) {
			t.Errorf("%s is recorded as %s, %t", rule, got, kept)
		}
	}
}
