package sequence

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/vianet/vianet/trace"
)

// Width is the number of columns between the two vertical lines of a text diagram.
const Width = 38

// Lines draws the frames around a run's faults.
func Lines(frames []trace.Frame) (lines []string) {
	for _, l := range Ladders(frames) {
		lines = append(append(lines, ""), l.lines()...)
	}
	return lines
}

func (l Ladder) lines() []string {
	row := func(time, middle, note string) string {
		return strings.TrimRight(fmt.Sprintf("%10s  │%s│  %s", time, middle, note), " ")
	}
	lines := []string{strings.TrimRight(fmt.Sprintf("%10s  %-*s %s  %s", "", Width, l.Left, l.Right, l.Title), " ")}
	for _, r := range l.Rows {
		if r.Gap != "" {
			lines = append(lines, row("", centre("("+r.Gap+")", " ", Width), ""))
		}
		lines = append(lines, row(r.At.String(), r.Arrow(), r.Note))
	}
	return lines
}

// Arrow draws the row's arrow. It reaches the receiver's line only if the frame arrived.
func (r Row) Arrow() string {
	const short = 3
	heads, line, width := [2]string{"◀", "▶"}, "─", Width-1
	switch r.Delivery {
	case Arrives:
	case Late:
		line = "╌"
	case Lost:
		heads, width = [2]string{"✕", "✕"}, width-short
	case Waits:
		heads, width = [2]string{"…", "…"}, width-short
	}
	label := " " + r.Label + " "
	if len(label) > width { // a segment far into its stream
		label = strings.NewReplacer(" data ", " ", " PSH,", ",", " PSH ", " ").Replace(label)
	}
	shaft, gap := centre(label[:min(len(label), width)], line, width), strings.Repeat(" ", Width-1-width)
	if r.Rightwards {
		return shaft + heads[1] + gap
	}
	return gap + heads[0] + shaft
}

func centre(s, fill string, width int) string {
	room := max(width-utf8.RuneCountInString(s), 0)
	return strings.Repeat(fill, room/2) + s + strings.Repeat(fill, room-room/2)
}
