package top

import (
	"strings"

	"charm.land/bubbles/v2/help"
	"charm.land/bubbles/v2/key"
)

// hint describes keys for the footer and the help page. The views match keys by name.
func hint(keys, action string) key.Binding {
	return key.NewBinding(key.WithKeys(keys), key.WithHelp(keys, action))
}

type helpSection struct {
	title string
	keys  []key.Binding
}

var (
	movingHelp = helpSection{"Moving", []key.Binding{
		hint("tab 1 2…", "choose a view"),
		hint("↑↓ j k", "select"),
		hint("g G", "first, last; also pgup, pgdn"),
		hint("←→", "nodes or links; on the map"),
		hint("/", "filter: n1 data !ack lost"),
		hint("s", "sort"),
		hint("esc", "go back, or clear the filter"),
		hint("q", "quit"),
	}}
	faultHelp = helpSection{"Faults, on the selection", []key.Binding{
		hint("l", "lose 5, 20, 50, then 100%"),
		hint("d", "delay 1, 10, 100ms, then 1s"),
		hint("p", "partition, and join again"),
		hint("r", "reset a TCP connection"),
		hint("a", "type any rule"),
		hint("x X", "remove its rules; all rules"),
	}}
	frameHelp = helpSection{"Frames and connections", []key.Binding{
		hint("enter", "the frame's fields"),
		hint("c", "the connection's ladder"),
		hint("f", "follow the latest, or hold"),
	}}
	mapHelp = helpSection{"Map", []key.Binding{
		hint("enter", "zoom into a block of nodes"),
		hint("t", "totals, or the last second"),
	}}
	paceHelp = helpSection{"A simulated run", []key.Binding{
		hint("space", "pause, and go on"),
		hint(".", "step to the next frame"),
		hint("- +", "slower, faster"),
		hint("n", "on to the end of the case"),
	}}
)

// hintLine has as many hints as fit.
func (t *theme) hintLine(hints []key.Binding, width int) string {
	line := help.Model{ShortSeparator: "  ", Styles: help.Styles{ShortKey: t.accent.Bold(true), ShortDesc: t.dim}}
	line.SetWidth(width - 2)
	return " " + line.ShortHelpView(hints) + " "
}

// drawHelp has two columns if there is room.
func (m *model) drawHelp(a area) string {
	const keyWidth, columnWidth = 8, 39
	list := help.Model{Styles: help.Styles{FullKey: m.theme.accent.Inline(false).Width(keyWidth)}}
	column := func(sections ...helpSection) (s string) {
		for _, section := range sections {
			s += bold.Render(section.title) + "\n" + list.FullHelpView([][]key.Binding{section.keys}) + "\n\n"
		}
		return unstyled.Width(min(columnWidth, a.inside().width)).PaddingLeft(1).Render(strings.TrimSuffix(s, "\n"))
	}
	left, right := column(movingHelp, faultHelp), column(frameHelp, mapHelp)
	if m.run != nil && !m.run.live {
		right = column(frameHelp, mapHelp, paceHelp)
	}
	columns := stack(left, right)
	if a.inside().width >= 2*columnWidth {
		columns = beside(left, right)
	}
	note := m.theme.dim.Inline(false).Width(a.inside().width).Padding(0, 1).Render("The counts take in every frame. Under load the list of frames skips some.")
	return m.theme.box(m.theme.scrollPane(m.help, "Help", strings.Split(stack(columns, note), "\n"), a), a)
}
