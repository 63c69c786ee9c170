// Package sequence lays traced frames out as ladder diagrams, also called sequence diagrams.
package sequence

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
)

const maxLadders = 4

// A Ladder is some frames of one conversation, ready to draw as text or on a page.
type Ladder struct {
	Left, Right string
	// Conn is zero unless it is a VI connection.
	Conn int
	Rows []Row
}

// A Row is one frame of a Ladder. Its text is safe to print.
type Row struct {
	// Gap says how many frames before it are left out, if any are.
	Gap         string
	At          time.Duration
	Label, Note string
	Rightwards  bool
	Delivery    Delivery
}

// Delivery says whether and when a Row's frame arrived, which decides how its arrow is drawn.
type Delivery string

// The kinds of delivery.
const (
	Arrives Delivery = "arrives" // at once
	Waits   Delivery = "waits"   // held or still in flight
	Late    Delivery = "late"    // a held frame or a copy arrives
	Lost    Delivery = "lost"
)

// Ladders returns a diagram for each conversation that had a fault, or for the last conversation if none
// did. It shows only the frames near the faults.
func Ladders(frames []trace.Frame) (ladders []Ladder) {
	frames = trace.Around(frames)
	for len(frames) > 0 && len(ladders) < maxLadders {
		sample := frames[len(frames)-1]
		if first := slices.IndexFunc(frames, func(f trace.Frame) bool { return f.Faulted() }); first >= 0 {
			sample = frames[first]
		} else if len(ladders) > 0 {
			break
		}
		var conversation, rest []trace.Frame
		for _, f := range frames {
			if f.With(&sample) {
				conversation = append(conversation, f)
			} else {
				rest = append(rest, f)
			}
		}
		ladders, frames = append(ladders, newLadder(conversation)), rest
	}
	return ladders
}

// newLadder takes one or more frames of one conversation.
func newLadder(frames []trace.Frame) Ladder {
	first := &frames[0]
	l := Ladder{Left: min(first.From, first.To), Right: max(first.From, first.To), Conn: first.Match.Conn}
	shown := 0
	for _, f := range frames {
		row := NewRow(&f)
		if !f.Late {
			if skipped := f.Number - shown - 1; skipped > 0 {
				row.Gap = text.Count(skipped, "frame")
			}
			shown = f.Number
		}
		l.Rows = append(l.Rows, row)
	}
	return l
}

// NewRow describes a frame, on a Ladder whose Left is the node with the lesser name.
func NewRow(f *trace.Frame) Row {
	return Row{At: number.Significant(f.At, 5), Label: label(f), Note: note(f), Rightwards: f.From <= f.To, Delivery: delivery(f)}
}

func delivery(f *trace.Frame) Delivery {
	held := slices.ContainsFunc(f.Hits, func(h trace.Hit) bool { return h.Action == trace.Hold || h.Action == trace.Reorder })
	switch {
	case f.Late:
		return Late
	case f.Fate > trace.Delivered:
		return Lost
	case held || f.Fate == trace.InFlight:
		return Waits
	}
	return Arrives
}

func label(f *trace.Frame) string {
	m := f.Match
	var name string
	switch {
	case m.Type == faults.Data:
		name = fmt.Sprint("data ", *m.Seq)
	case m.Type != 0:
		name = m.Type.String()
	case m.Proto != "":
		name = fmt.Sprintf("%s %d, %d bytes", m.Proto, m.Nth, f.Size)
	default:
		name = fmt.Sprintf("%d bytes", f.Size)
	}
	if m.Attempt > 1 {
		name += fmt.Sprint(", try ", m.Attempt)
	}
	return name
}

var fateNotes = map[trace.Fate]string{
	trace.Overflowed: "overflowed", trace.Unplanned: "lost unplanned", trace.Oversized: "over the MTU", trace.Unroutable: "no route",
}

func note(f *trace.Frame) string {
	var notes []string
	for _, hit := range f.Hits {
		notes = append(notes, fmt.Sprintf("%s by %s", hit.Action, text.Printable(hit.Rule)))
	}
	switch {
	case f.Late:
		notes = append(notes, "arrives late")
	case fateNotes[f.Fate] != "":
		notes = append(notes, fateNotes[f.Fate])
	}
	return strings.Join(notes, ", ")
}
