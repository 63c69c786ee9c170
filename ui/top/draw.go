package top

import (
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

func blank(width int) string { return strings.Repeat(" ", max(width, 0)) }

// clip cuts s to a width, and marks the cut.
func clip(s string, width int) string { return ansi.Truncate(s, max(width, 0), "…") }

// fit makes s just so wide.
func fit(s string, width int) string {
	if has := ansi.StringWidth(s); has <= width {
		return s + blank(width-has)
	}
	s = clip(s, width)
	return s + blank(width-ansi.StringWidth(s))
}

// spread puts left and right at the two ends of a width. The left one gives way.
func spread(left, right string, width int) string {
	room := width - ansi.StringWidth(right)
	switch {
	case right == "":
		return fit(left, width)
	case room <= 0:
		return fit(right, width)
	}
	return fit(left, room-1) + " " + right
}

func centre(s string, width int) string { return fit(blank((width-ansi.StringWidth(s))/2)+s, width) }

// wrap breaks plain text into lines, and puts each in a tone.
func wrap(s string, in tone, width int) []string {
	lines := strings.Split(ansi.Wrap(s, max(width, 1), ""), "\n")
	for i := range lines {
		lines[i] = in.on(lines[i])
	}
	return lines
}

// An area is the room that something is drawn in.
type area struct{ width, height int }

// inside is the room within a pane's border.
func (a area) inside() area { return area{max(a.width-2, 0), max(a.height-2, 0)} }

// split gives the upper part the height that it needs, and the lower part the
// rest if that is enough for a pane.
func (a area) split(needed int) (upper, lower area) {
	const leastPane = 6
	if a.height-needed < leastPane {
		return a, area{a.width, 0}
	}
	return area{a.width, needed}, area{a.width, a.height - needed}
}

// middle puts lines in the middle of the area, flush with each other.
func (a area) middle(lines ...string) []string {
	widest := 0
	for _, line := range lines {
		widest = max(widest, ansi.StringWidth(line))
	}
	placed := make([]string, max(a.height-len(lines), 0)/2, a.height+len(lines))
	for _, line := range lines {
		placed = append(placed, blank((a.width-widest)/2)+line)
	}
	return placed
}

// A pane is a box with words in its border.
type pane struct {
	// title and remark are at the top left and right, and foot is at the bottom right.
	title, remark, foot string
	focused             bool
	lines               []string
}

// box draws a pane so that it fills the area exactly.
func (t *theme) box(p pane, a area) []string {
	if a.width < 2 || a.height < 2 {
		return slices.Repeat([]string{blank(a.width)}, max(a.height, 0))
	}
	border, title, in := t.line, bold, a.inside()
	if p.focused {
		border, title = t.accent, bold+t.accent
	}
	label := func(s string, room int) string {
		if s == "" || room < 4 {
			return ""
		}
		return " " + clip(s, room-2) + " "
	}
	edge := func(left, right string) string {
		left = label(left, in.width-2)
		room := in.width - ansi.StringWidth(left)
		right = label(right, room-3)
		if room -= ansi.StringWidth(right); room < 2 {
			return border.on(strings.Repeat("─", in.width))
		}
		return border.on("─") + left + border.on(strings.Repeat("─", room-2)) + right + border.on("─")
	}
	lines := append(make([]string, 0, a.height), border.on("╭")+edge(title.on(p.title), p.remark)+border.on("╮"))
	side := border.on("│")
	for i := range in.height {
		line := ""
		if i < len(p.lines) {
			line = p.lines[i]
		}
		lines = append(lines, side+fit(line, in.width)+side)
	}
	return append(lines, border.on("╰")+edge("", p.foot)+border.on("╯"))
}

// beside joins two blocks of one height.
func beside(left, right []string) []string {
	for i := range min(len(left), len(right)) {
		left[i] += right[i]
	}
	return left
}

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// bars draws one row, counted from the bottom, of a chart that is so many rows high.
// Anything above zero shows.
func bars(values []float64, peak float64, row, rows int) string {
	glyphs := make([]rune, len(values))
	for i, value := range values {
		level := 0
		if value > 0 {
			level = int(math.Ceil(value / max(peak, value) * float64(8*rows)))
		}
		glyphs[i] = eighths[min(max(level-8*row, 0), 8)]
	}
	return string(glyphs)
}

// spark draws values on one line. It stops short of the top, so that the lines of a table stay apart.
func spark(values []float64, peak float64, in tone) string {
	return in.on(bars(values, max(peak, highest(values))*8/6.99, 0, 1))
}

func highest(values []float64) (peak float64) {
	for _, value := range values {
		peak = max(peak, value)
	}
	return peak
}

// indented keeps lines off a pane's border.
func indented(lines []string) []string {
	for i := range lines {
		lines[i] = " " + lines[i]
	}
	return lines
}
