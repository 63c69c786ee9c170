package trace

import (
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
)

// The bounds of a timeline.
const (
	MaxEvents = 20_000
	// MaxText is how many bytes of text it holds, give or take a line.
	MaxText = 8 << 20
	// MaxLine is the most bytes that are kept of one logged line.
	MaxLine = 2048
)

// Events are the timeline of a run, in the order of time. Of a run that exceeds the bounds, a
// timeline has the start, the end and what surrounds the landmarks, and a Cut stands for each gap.
type Events []Event

const (
	// An excerpt has this many landmarks from each end of a run,
	edgeLandmarks = 6
	// and this many events before and after each.
	eventsBefore, eventsAfter = 3, 8
)

// Excerpt returns the part around the faults and the failure, with a Cut for each gap.
func (t Events) Excerpt() Events {
	var landmarks []int
	for i, e := range t {
		if e.Kind.Landmark() {
			landmarks = append(landmarks, i)
		}
	}
	if len(landmarks) > 2*edgeLandmarks {
		landmarks = slices.Delete(landmarks, edgeLandmarks, len(landmarks)-edgeLandmarks)
	}
	keep := make([]bool, len(t))
	mark := func(from, to int) {
		for i := max(from, 0); i <= min(to, len(t)-1); i++ {
			keep[i] = true
		}
	}
	for _, i := range landmarks {
		mark(i-eventsBefore, i+eventsAfter)
	}
	mark(len(t)-1-eventsAfter, len(t))

	var excerpt Events
	for i, e := range t {
		if !keep[i] {
			e = Event{At: e.At, Kind: Cut, Count: max(e.Count, 1)}
		}
		excerpt = excerpt.Append(e)
	}
	return excerpt
}

// Append adds an event at the end. It joins a Cut to one before it, and gives a Cut its Text.
func (t Events) Append(e Event) Events {
	if e.Kind != Cut {
		return append(t, e)
	}
	if last := len(t) - 1; last >= 0 && t[last].Kind == Cut {
		return append(t[:last], NewCut(Event{At: t[last].At}, e.Count+t[last].Count))
	}
	return append(t, NewCut(e, e.Count))
}

// NewCut returns a Cut that stands for count events, with the time, node and command of the first.
func NewCut(first Event, count int) Event {
	return Event{At: first.At, Node: first.Node, Command: first.Command, Kind: Cut, Count: count, Text: text.Count(count, "line") + " left out"}
}

// String returns a line for each event, safe to print.
func (t Events) String() string {
	var lines strings.Builder
	for _, e := range t {
		lines.WriteString(e.String() + "\n")
	}
	return lines.String()
}
