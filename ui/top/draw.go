package top

import (
	"math"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

func blank(width int) string { return strings.Repeat(" ", max(width, 0)) }

// clip cuts s to a width, and marks the cut.
func clip(s string, width int) string { return ansi.Truncate(s, max(width, 0), "…") }

// fit pads or cuts a line to exactly a width.
func fit(s string, width int) string {
	if has := lipgloss.Width(s); has <= width {
		return s + blank(width-has)
	}
	return lipgloss.PlaceHorizontal(width, lipgloss.Left, clip(s, width))
}

// spread puts left and right at the two ends of a width. If they do not fit, left is cut first.
func spread(left, right string, width int) string {
	switch room := width - lipgloss.Width(right); {
	case room == width:
		return fit(left, width)
	case room <= 0:
		return fit(right, width)
	default:
		return fit(left, room-1) + " " + right
	}
}

func centre(s string, width int) string {
	return lipgloss.PlaceHorizontal(width, lipgloss.Center, clip(s, width))
}

// wrap breaks plain text into styled lines.
func wrap(s string, style lipgloss.Style, width int) []string {
	return strings.Split(style.Inline(false).Render(ansi.Wrap(s, max(width, 1), "")), "\n")
}

// An area is a size in terminal cells.
type area struct{ width, height int }

// inside is the room within a pane's border.
func (a area) inside() area { return area{max(a.width-2, 0), max(a.height-2, 0)} }

// split gives the upper part the height that it needs, and the lower part the
// rest if that is enough for a pane.
func (a area) split(needed int) (upper, lower area) {
	const minPaneHeight = 6
	if a.height-needed < minPaneHeight {
		return a, area{a.width, 0}
	}
	return area{a.width, needed}, area{a.width, a.height - needed}
}

// middle centres lines in the area, as one left-aligned block. It measures them
// only once, which lipgloss.Place does not, and leaves the padding on the right to box.
func (a area) middle(lines ...string) []string {
	block := strings.Join(lines, "\n")
	width, height := lipgloss.Size(block)
	indent, top := blank((a.width-width)/2), max(a.height-height, 0)/2
	placed := make([]string, max(a.height, height))
	for i, line := range strings.Split(block, "\n") {
		placed[top+i] = indent + line
	}
	return placed
}

// A pane is a box with labels in its border.
type pane struct {
	// title and remark are at the top left and right, and foot is at the bottom right.
	title, remark, foot string
	focused             bool
	lines               []string
}

// box draws a pane so that it fills the area exactly. A Lip Gloss style cannot put
// labels in its border, so the border's parts are put together here.
func (t *theme) box(p pane, a area) string {
	if a.width < 2 || a.height < 2 {
		return stack(slices.Repeat([]string{blank(a.width)}, max(a.height, 0))...)
	}
	border, style, title, in := lipgloss.RoundedBorder(), t.line, bold, a.inside()
	if p.focused {
		style, title = t.accent, t.accent.Bold(true)
	}
	label := func(s string, room int) string {
		if s == "" || room < 4 {
			return ""
		}
		return " " + clip(s, room-2) + " "
	}
	edge := func(start, left, right, end string) string {
		left = label(left, in.width-2)
		right = label(right, in.width-lipgloss.Width(left)-3)
		fill := strings.Repeat(border.Top, max(in.width-lipgloss.Width(left+right)-2, 0))
		return style.Render(start+border.Top) + left + style.Render(fill) + right + style.Render(border.Top+end)
	}
	lines, side := append(p.lines, make([]string, in.height)...)[:in.height], style.Render(border.Left)
	for i := range lines {
		lines[i] = side + fit(lines[i], in.width) + side
	}
	return stack(edge(border.TopLeft, title.Render(p.title), p.remark, border.TopRight), stack(lines...), edge(border.BottomLeft, "", p.foot, border.BottomRight))
}

// stack joins blocks of one width from top to bottom, and skips the empty ones.
func stack(blocks ...string) string {
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n")
}

func beside(blocks ...string) string { return lipgloss.JoinHorizontal(lipgloss.Top, blocks...) }

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// bars draws one row of a bar chart that is rows high. Row 0 is the bottom one.
// A value above zero always gets a visible bar.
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
func spark(values []float64, peak float64, in lipgloss.Style) string {
	return in.Render(bars(values, max(peak, highest(values))*8/6.99, 0, 1))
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
