package ui

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/via/wire"
)

const (
	ladderWidth = 38 // between the rails
	maxLadders  = 4
)

// ladders draws the frames around a run's faults: one diagram for each
// conversation that has one or, if none has, for the last.
func ladders(frames []trace.Frame) (lines []string) {
	frames = trace.Around(frames)
	for drawn := 0; len(frames) > 0; drawn++ {
		first := slices.IndexFunc(frames, func(f trace.Frame) bool { return f.Faulted() })
		if drawn > 0 && first < 0 || drawn == maxLadders {
			break
		}
		like := frames[len(frames)-1]
		if first >= 0 {
			like = frames[first]
		}
		var talk, rest []trace.Frame
		for _, f := range frames {
			if f.With(&like) {
				talk = append(talk, f)
			} else {
				rest = append(rest, f)
			}
		}
		lines, frames = append(append(lines, ""), ladder(talk)...), rest
	}
	return lines
}

func ladder(frames []trace.Frame) []string {
	left, right := min(frames[0].From, frames[0].To), max(frames[0].From, frames[0].To)
	row := func(time, middle, note string) string {
		return strings.TrimRight(fmt.Sprintf("%10s  │%s│  %s", time, middle, note), " ")
	}
	heading := fmt.Sprintf("%10s  %-*s %s", "", ladderWidth, left, right)
	if conn := frames[0].Match.Conn; conn != 0 {
		heading += fmt.Sprint("  connection ", conn)
	}
	lines := []string{heading}
	shown := 0
	for _, f := range frames {
		if skipped := f.Number - shown - 1; skipped > 0 && !f.Late {
			lines = append(lines, row("", centre(fmt.Sprintf("(%s)", plural(skipped, "frame")), " ", ladderWidth), ""))
		}
		if !f.Late {
			shown = f.Number
		}
		lines = append(lines, row(fmt.Sprint(round(f.At, 100_000)), arrow(&f, label(&f), f.From == left), note(&f)))
	}
	return lines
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

// arrow reaches the far rail only if the frame arrived there and then.
func arrow(f *trace.Frame, label string, rightwards bool) string {
	const short = 3
	heads, line, width := [2]string{"◀", "▶"}, "─", ladderWidth-1
	waits := slices.ContainsFunc(f.Hits, func(h trace.Hit) bool { return h.Action == trace.Hold || h.Action == trace.Reorder })
	switch {
	case f.Late:
		line = "╌"
	case f.Fate > trace.Delivered:
		heads, width = [2]string{"✕", "✕"}, width-short
	case waits || f.Fate == trace.InFlight:
		heads, width = [2]string{"…", "…"}, width-short
	}
	shaft, gap := centre(" "+label+" ", line, width), strings.Repeat(" ", ladderWidth-1-width)
	if rightwards {
		return shaft + heads[1] + gap
	}
	return gap + heads[0] + shaft
}

func centre(s, fill string, width int) string {
	room := max(width-utf8.RuneCountInString(s), 0)
	return strings.Repeat(fill, room/2) + s + strings.Repeat(fill, room-room/2)
}

var fateNotes = map[trace.Fate]string{
	trace.Overflowed: "overflowed", trace.Unplanned: "lost unplanned", trace.Oversized: "over the MTU",
}

func note(f *trace.Frame) string {
	var notes []string
	for _, hit := range f.Hits {
		notes = append(notes, fmt.Sprintf("%s by %s", hit.Action, text.Printable(hit.Rule)))
	}
	switch {
	case f.Late:
		notes = append(notes, "arrives late")
	case f.Fate == trace.Dropped && !slices.ContainsFunc(f.Hits, func(h trace.Hit) bool { return h.Action == trace.Drop }):
		notes = append(notes, "no way through")
	case fateNotes[f.Fate] != "":
		notes = append(notes, fateNotes[f.Fate])
	}
	return strings.Join(notes, ", ")
}
