package top

import (
	"image/color"

	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/ui/internal/number"
)

// Nothing is said by colour alone, since Bubble Tea removes colours where they are not wanted.
var (
	unstyled = lipgloss.NewStyle()
	bold     = unstyled.Bold(true)
	inverse  = bold.Reverse(true)
)

// fg returns a style for one line of text. Inline spares Render the work on borders and margins.
func fg(colour lipgloss.ANSIColor) lipgloss.Style { return unstyled.Foreground(colour).Inline(true) }

// A theme is the styles for one kind of terminal background.
type theme struct {
	accent, second, good, warn, bad, dim, line lipgloss.Style
	// selection is the background of the selected row, or nil for none.
	selection color.Color
	// ramp runs from little traffic to much.
	ramp [4]lipgloss.Style
}

var (
	darkTheme = theme{
		accent: fg(75), second: fg(141), good: fg(78), warn: fg(215), bad: fg(203), dim: fg(246), line: fg(240),
		selection: lipgloss.ANSIColor(236), ramp: [4]lipgloss.Style{fg(32), fg(39), fg(38), fg(80)},
	}
	lightTheme = theme{
		accent: fg(25), second: fg(91), good: fg(28), warn: fg(130), bad: fg(160), dim: fg(242), line: fg(248),
		selection: lipgloss.ANSIColor(254), ramp: [4]lipgloss.Style{fg(74), fg(32), fg(26), fg(25)},
	}
	// neutralTheme can be read on both. It is used until the terminal reports its background.
	neutralTheme = theme{
		accent: fg(32), second: fg(134), good: fg(35), warn: fg(172), bad: fg(167), dim: fg(244), line: fg(243),
		ramp: [4]lipgloss.Style{fg(67), fg(32), fg(31), fg(37)},
	}
)

// highlight gives a line the background of the selection. A style around the line
// would end at the first styled part within it, so each cell is set instead.
func (t *theme) highlight(line string, width int) string {
	canvas := lipgloss.NewCanvas(width, 1).Compose(lipgloss.NewLayer(line))
	for x := range width {
		if cell := canvas.CellAt(x, 0); cell.Width > 0 {
			cell.Style.Bg = t.selection
		}
	}
	return canvas.Render()
}

// figure writes a count in a style, or faintly if it is zero.
func (t *theme) figure(n uint64, in lipgloss.Style) string {
	if n == 0 {
		in = t.dim
	}
	return in.Render(number.Compact(n))
}

// speed writes bytes a second, or a faint dash for none.
func (t *theme) speed(perSecond float64) string {
	if perSecond == 0 {
		return t.dim.Render("-")
	}
	return number.ByteRate(perSecond)
}
