package control

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

func TestSnapshotKeepsWhatItsJSONWouldLose(t *testing.T) {
	want := watch.Snapshot{
		Status: watch.Status{
			PID:   7,
			Rules: []faults.Status{{Name: "slow", State: faults.Ended, Rule: faults.Rule{Name: "slow", Delay: new(time.Duration(0))}}},
		},
		Pairs:       []trace.Pair{{From: 1, To: 2, Frames: 3}},
		Connections: []trace.Connection{{Discriminator: "\xff\x00"}},
	}
	sent, err := json.Marshal(PackSnapshot(want))
	if err != nil {
		t.Fatal(err)
	}
	var received Snapshot
	if err := json.Unmarshal(sent, &received); err != nil {
		t.Fatal(err)
	}
	if got := received.Unpack(&Address{PID: 7}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
