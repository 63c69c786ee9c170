// Package timeline keeps the timeline of a run within bounds, under either driver.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/trace"
)

// What is left after thinning. Each event may be followed by a Cut, so this is under half of the bounds.
const (
	keptEvents = trace.MaxEvents * 2 / 5
	keptText   = trace.MaxText * 2 / 5
)

// A Timeline takes events in the order of their times. When it is full, it keeps those that are nearest
// to the start, the end or a landmark. It measures that among the events of one source, so that a
// command that logs without end does not crowd out one that logs little.
type Timeline struct {
	entries   []entry
	textBytes int
	// landmarks counts those so far, and counts the events of each source since the latest.
	landmarks int
	counts    map[source]int
}

// A source is one command's output, or the other events of a node.
type source struct {
	node, command string
	logged        bool
}

type entry struct {
	trace.Event
	source source
	// It is the nth event of its source since this many landmarks.
	nth, landmarks int
}

// Add adds an event at the end.
func (t *Timeline) Add(e trace.Event) {
	if len(t.entries) >= trace.MaxEvents || t.textBytes >= trace.MaxText {
		t.thin()
	}
	if e.Kind.Landmark() {
		t.landmarks, t.counts = t.landmarks+1, nil
	}
	if t.counts == nil {
		t.counts = map[source]int{}
	}
	from := source{e.Node, e.Command, e.Kind == trace.Log}
	t.entries = append(t.entries, entry{e, from, t.counts[from], t.landmarks})
	t.counts[from]++
	t.textBytes += len(e.Text)
}

// Events returns the timeline with times that count from origin.
func (t *Timeline) Events(origin time.Duration) trace.Events {
	events := make(trace.Events, len(t.entries))
	for i, e := range t.entries {
		events[i] = e.Event
		events[i].At -= origin
	}
	return events
}

// thin replaces all but the nearest entries with a Cut for each gap in a source.
func (t *Timeline) thin() {
	keep := t.nearest()
	kept, cuts := t.entries[:0], map[source]int{}
	for i, e := range t.entries {
		switch open, inGap := cuts[e.source]; {
		case keep[i]:
			delete(cuts, e.source)
			kept = append(kept, e)
		case inGap:
			kept[open].Count += max(e.Count, 1)
		default:
			cuts[e.source] = len(kept)
			e.Kind, e.Count = trace.Cut, max(e.Count, 1)
			kept = append(kept, e)
		}
	}
	t.textBytes = 0
	for i, e := range kept {
		if e.Kind == trace.Cut {
			kept[i].Event = trace.NewCut(e.Event, e.Count)
		}
		t.textBytes += len(kept[i].Text)
	}
	clear(t.entries[len(kept):])
	t.entries = kept
}

// nearest marks the entries to keep.
func (t *Timeline) nearest() []bool {
	type rank struct{ index, toLandmark, toEnd int }
	ranks := make([]rank, 0, len(t.entries))
	last := map[source]*entry{} // before the next landmark
	for i := len(t.entries) - 1; i >= 0; i-- {
		e := &t.entries[i]
		if e.Kind == trace.Cut {
			continue
		}
		end := last[e.source]
		if end == nil || end.landmarks != e.landmarks {
			end, last[e.source] = e, e
		}
		ranks = append(ranks, rank{i, min(e.nth, end.nth-e.nth), min(i, len(t.entries)-1-i)})
	}
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(a.toLandmark-b.toLandmark, a.toEnd-b.toEnd) })
	keep := make([]bool, len(t.entries))
	room := keptText
	for _, r := range ranks[:min(len(ranks), keptEvents)] {
		if room -= len(t.entries[r.index].Text); room < 0 {
			break
		}
		keep[r.index] = true
	}
	return keep
}

// Line returns the text of an event for a line of the given length, of which start is the beginning.
func Line(start string, length int) string {
	if length <= trace.MaxLine {
		return strings.TrimSuffix(start, "\r")
	}
	end := min(len(start), trace.MaxLine)
	for least := end - utf8.UTFMax + 1; end > least && end < len(start) && !utf8.RuneStart(start[end]); {
		end--
	}
	return fmt.Sprintf("%s... (%s left out)", start[:end], text.Count(length-end, "byte"))
}

// Logged calls add with an event for each line of a Go program's message.
func Logged(node, message string, add func(trace.Event)) {
	for line := range strings.SplitSeq(strings.TrimSuffix(message, "\n"), "\n") {
		add(trace.Event{Node: node, Kind: trace.Log, Text: strings.Clone(Line(line, len(line)))})
	}
}

// Started returns the event of a Go program that starts.
func Started(node string) trace.Event {
	return trace.Event{Node: node, Kind: trace.Start, Text: "starts its program"}
}

// Finished returns the event of a Go program that has returned.
func Finished(node string) trace.Event {
	return trace.Event{Node: node, Kind: trace.Exit, Text: "finishes its program"}
}

// Failed returns the event of a run's failure.
func Failed(failure *node.Failure) trace.Event {
	summary, _, _ := strings.Cut(failure.Detail, "\n")
	return trace.Event{Node: failure.Node, Kind: trace.Failure, Text: fmt.Sprintf("FAILS (%s): %s", failure.Kind, Line(summary, len(summary)))}
}
