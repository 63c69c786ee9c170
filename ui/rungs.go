package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
)

const maxLadders = 4

// A Ladder is some frames of one conversation, ready to draw as text or on a page.
type Ladder struct {
	Left, Right string
	// Conn is zero unless it is a VI connection.
	Conn  int
	Rungs []Rung
}

// A Rung is one frame of a Ladder. Its text is safe to print.
type Rung struct {
	// Gap says how many frames before it are left out, if any are.
	Gap         string
	At          time.Duration
	Label, Note string
	Rightwards  bool
	Passage     Passage
}

// Passage is how far a Rung's arrow gets.
type Passage string

// The passages.
const (
	Arrives Passage = "arrives" // there and then
	Waits   Passage = "waits"
	Late    Passage = "late" // the arrival of one that waited, or of a copy
	Lost    Passage = "lost"
)

// Ladders chooses the frames around a run's faults: one Ladder for each
// conversation that has one or, if none has, for the last.
func Ladders(frames []trace.Frame) (ladders []Ladder) {
	frames = trace.Around(frames)
	for len(frames) > 0 && len(ladders) < maxLadders {
		like := frames[len(frames)-1]
		if first := slices.IndexFunc(frames, func(f trace.Frame) bool { return f.Faulted() }); first >= 0 {
			like = frames[first]
		} else if len(ladders) > 0 {
			break
		}
		var talk, rest []trace.Frame
		for _, f := range frames {
			if f.With(&like) {
				talk = append(talk, f)
			} else {
				rest = append(rest, f)
			}
		}
		ladders, frames = append(ladders, newLadder(talk)), rest
	}
	return ladders
}

// newLadder takes one or more frames of one conversation.
func newLadder(frames []trace.Frame) Ladder {
	first := &frames[0]
	l := Ladder{Left: min(first.From, first.To), Right: max(first.From, first.To), Conn: first.Match.Conn}
	shown := 0
	for _, f := range frames {
		rung := NewRung(&f)
		if !f.Late {
			if skipped := f.Number - shown - 1; skipped > 0 {
				rung.Gap = text.Count(skipped, "frame")
			}
			shown = f.Number
		}
		l.Rungs = append(l.Rungs, rung)
	}
	return l
}

// NewRung describes a frame, on a Ladder whose Left is the node with the lesser name.
func NewRung(f *trace.Frame) Rung {
	return Rung{At: number.Significant(f.At, 5), Label: label(f), Note: note(f), Rightwards: f.From <= f.To, Passage: passage(f)}
}

func passage(f *trace.Frame) Passage {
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
	case m.Type == wire.Data:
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
