package top

import "github.com/charmbracelet/x/ansi"

// A tone is the escape sequence that starts a style. Nothing is said by colour
// alone, since Bubble Tea takes colours out where they are not wanted.
type tone string

func (t tone) on(s string) string {
	if s == "" || t == "" {
		return s
	}
	return string(t) + s + ansi.ResetStyle
}

var (
	bold    = tone(ansi.Style{}.Bold().String())
	reverse = tone(ansi.Style{}.Reverse(true).String())
)

func ink(colour ansi.IndexedColor) tone { return tone(ansi.Style{}.ForegroundColor(colour).String()) }

func paper(colour ansi.IndexedColor) tone { return tone(ansi.Style{}.BackgroundColor(colour).String()) }

// A theme suits one kind of background.
type theme struct {
	accent, second, good, warn, bad, dim, line tone
	// band lies behind the selected row.
	band tone
	// ramp runs from little traffic to much.
	ramp [4]tone
}

var (
	darkTheme = theme{
		accent: ink(75), second: ink(141), good: ink(78), warn: ink(215), bad: ink(203), dim: ink(246), line: ink(240),
		band: paper(236), ramp: [4]tone{ink(32), ink(39), ink(38), ink(80)},
	}
	lightTheme = theme{
		accent: ink(25), second: ink(91), good: ink(28), warn: ink(130), bad: ink(160), dim: ink(242), line: ink(248),
		band: paper(254), ramp: [4]tone{ink(74), ink(32), ink(26), ink(25)},
	}
	// neutralTheme can be read on both. It serves until the terminal says which it is, if it ever does.
	neutralTheme = theme{
		accent: ink(32), second: ink(134), good: ink(35), warn: ink(172), bad: ink(167), dim: ink(244), line: ink(243),
		ramp: [4]tone{ink(67), ink(32), ink(31), ink(37)},
	}
)

// figure writes a count in a tone, or faintly if it is zero.
func (t *theme) figure(n uint64, in tone) string {
	if n == 0 {
		in = t.dim
	}
	return in.on(count(n))
}

// speed writes bytes a second, or a faint dash for none.
func (t *theme) speed(perSecond float64) string {
	if perSecond == 0 {
		return t.dim.on("-")
	}
	return byteRate(perSecond)
}
