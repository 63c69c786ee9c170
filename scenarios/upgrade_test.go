package scenarios_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/scenarios"
)

const slowFlow = "workload: {name: heartbeat, pattern: incast, count: 20, interval: 10ms, reliability: unreliable}\n"

func TestAPlacedReorderOfVersion1StillWaitsAMillisecond(t *testing.T) {
	const placed = "faults: [{from: n2, to: n1, match: {type: data, conn: 1, seq: 5, attempt: 1}, reorder: 100%, gap: 3}]"
	for version, want := range map[string]scenarios.Outcome{"version: 1\n": scenarios.Pass, "": scenarios.Fail} {
		run, recording := record(t, filepath.Join(t.TempDir(), "r.yaml"), version+slowFlow+placed, scenarios.Options{})
		if within := recording.Faults[0].Within; run.Outcome != want || (within == time.Millisecond) != (want == scenarios.Pass) {
			t.Errorf("%q: got %s, within %v", version, run.Outcome, within)
		}
	}
}

func TestARecordingOfSlowReorderedTrafficPlacesEachWait(t *testing.T) {
	run, recording := record(t, filepath.Join(t.TempDir(), "r.yaml"), slowFlow+"faults: [{match: {type: data}, reorder: 50%}]", scenarios.Options{})
	again := replay(t, recording, false)
	if run.Failure == nil || recording.Faults[0].Within <= time.Millisecond || again.Digest != run.Digest || strings.Contains(string(recording.YAML()), "50%") {
		t.Errorf("%+v was replayed as %+v, from\n%s", run.Frames, again.Frames, recording.YAML())
	}
}

// The two nodes of a ring race, so version 1 drew for one of their connections as this one does not.
func TestARecordingOfVersion1KeepsItsDraws(t *testing.T) {
	const ring = "workload: {name: stream, pattern: ring, count: 10, size: 100}\nfound: {kind: timeout}\n"
	digest := func(head, keys string) string {
		c := mustParse(t, head+ring+"faults: [{jitter: 1ms"+keys+"}]", scenarios.Overrides{}).Cases[0]
		return replay(t, mustParse(t, string(c.YAML()), scenarios.Overrides{}).Cases[0], false).Digest
	}
	if old := digest("version: 1\n", ""); old != digest("", ", legacy_draws: true") || old == digest("", "") {
		t.Error("a recording of version 1 does not draw by the bare conn")
	}
}
