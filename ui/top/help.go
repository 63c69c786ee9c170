package top

type helpSection struct {
	title string
	keys  []hint
}

var (
	movingHelp = helpSection{"Moving", []hint{
		{"tab 1 2…", "choose a view"},
		{"↑↓ j k", "select"},
		{"g G", "first, last; also pgup, pgdn"},
		{"←→", "nodes or links; on the map"},
		{"/", "filter: n1 data !ack lost"},
		{"s", "sort"},
		{"esc", "go back, or clear the filter"},
		{"q", "quit"},
	}}
	faultHelp = helpSection{"Faults, on the selection", []hint{
		{"l", "lose 5, 20, 50, then 100%"},
		{"d", "delay 1, 10, 100ms, then 1s"},
		{"p", "partition, and join again"},
		{"a", "type any rule"},
		{"x X", "remove its rules; all rules"},
	}}
	frameHelp = helpSection{"Frames and connections", []hint{
		{"enter", "the frame's fields"},
		{"c", "the connection's ladder"},
		{"f", "follow the latest, or hold"},
	}}
	mapHelp = helpSection{"Map", []hint{
		{"enter", "zoom into a block of nodes"},
		{"t", "totals, or the last second"},
	}}
	paceHelp = helpSection{"A simulated run", []hint{
		{"space", "pause, and go on"},
		{".", "step to the next frame"},
		{"- +", "slower, faster"},
		{"n", "on to the end of the case"},
	}}
)

// helpLines has two columns if there is room.
func (m *model) helpLines() []string {
	const keyWidth, columnWidth = 9, 39
	column := func(sections ...helpSection) (lines []string) {
		for _, section := range sections {
			lines = append(lines, fit(" "+bold.on(section.title), columnWidth))
			for _, h := range section.keys {
				lines = append(lines, fit(" "+m.theme.accent.on(fit(h.key, keyWidth))+h.does, columnWidth))
			}
			lines = append(lines, blank(columnWidth))
		}
		return lines[:len(lines)-1]
	}
	left, right := []helpSection{movingHelp, faultHelp}, []helpSection{frameHelp, mapHelp}
	if m.run != nil && !m.run.live {
		right = append(right, paceHelp)
	}
	lines := column(append(left, right...)...)
	if m.inside().width >= 2*columnWidth {
		lines = beside(column(left...), column(right...))
	}
	const remark = "The counts take in every frame. Under load the list of frames skips some."
	return append(append(lines, ""), indented(wrap(remark, m.theme.dim, m.width-4))...)
}
