package timeline

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/trace"
)

func TestAFloodKeepsTheEndsTheLandmarksAndQuietNodes(t *testing.T) {
	const lines = 200_000
	var timeline Timeline
	for i := range lines {
		at := time.Duration(i)
		switch i {
		case 50_000:
			timeline.Add(trace.Event{At: at, Kind: trace.RuleStart, Text: "starts"})
		case 90_000:
			timeline.Add(trace.Event{At: at, Node: "quiet", Kind: trace.Log, Text: "+switch-master"})
		case 130_000:
			timeline.Add(trace.Event{At: at, Kind: trace.RuleEnd, Text: "ends"})
		}
		timeline.Add(trace.Event{At: at, Node: "loud", Kind: trace.Log, Text: fmt.Sprint(i)})
	}
	events := timeline.Events(0)
	kept, accounted := map[string]bool{}, 0
	for _, e := range events {
		kept[e.Text] = true
		accounted += max(e.Count, 1)
		if e.Kind == trace.Cut && (e.Node != "loud" || e.Text != fmt.Sprint(e.Count, " lines left out")) {
			t.Errorf("a cut is %+v", e)
		}
	}
	want := []string{"starts", "+switch-master", "ends"}
	for _, around := range []int{0, 50_000, 130_000, lines} {
		for i := max(around-1000, 0); i < min(around+1000, lines); i++ {
			want = append(want, fmt.Sprint(i))
		}
	}
	for _, text := range want {
		if !kept[text] {
			t.Fatalf("%q was left out", text)
		}
	}
	ordered := slices.IsSortedFunc(events, func(a, b trace.Event) int { return int(a.At - b.At) })
	if len(events) > trace.MaxEvents || accounted != lines+3 || !ordered {
		t.Errorf("%d events account for %d of %d; in order: %v", len(events), accounted, lines+3, ordered)
	}
	excerpt := events.Excerpt()
	if shown := excerpt.String(); len(excerpt) > 60 || !strings.Contains(shown, "| 49999\n") || !strings.Contains(shown, "| 130000\n") {
		t.Errorf("the excerpt is\n%s", shown)
	}
}

func TestAFloodOfLandmarksIsBounded(t *testing.T) {
	const count = 3 * trace.MaxEvents
	var timeline Timeline
	for i := range count {
		timeline.Add(trace.Event{At: time.Duration(i), Node: fmt.Sprint("n", i%250), Kind: trace.Crash})
	}
	events := timeline.Events(0)
	if first, last := events[0], events[len(events)-1]; len(events) > trace.MaxEvents || first.Kind != trace.Crash || last.At != count-1 {
		t.Errorf("%d events, from %v to %v", len(events), first, last)
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	line := "x" + strings.Repeat("é", trace.MaxLine)
	if got, want := Line(line, len(line)), line[:trace.MaxLine-1]+"... (2050 bytes left out)"; got != want {
		t.Errorf("the line ends with %q", got[trace.MaxLine-9:])
	}
}

func TestLongLinesAreBounded(t *testing.T) {
	var timeline Timeline
	line, size := strings.Repeat("x", trace.MaxLine), 0
	for range trace.MaxEvents {
		timeline.Add(trace.Event{Kind: trace.Log, Text: line})
	}
	for _, e := range timeline.Events(0) {
		size += len(e.Text)
	}
	if size < keptText/2 || size > trace.MaxText+trace.MaxLine {
		t.Errorf("it holds %d bytes", size)
	}
}
