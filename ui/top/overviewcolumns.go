package top

import (
	"cmp"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/units"
)

// sharedWidths are the column widths that the node and link tables share, so that they line up.
type sharedWidths struct{ names, marks int }

func (v *overview) columns() ([]column[*nodeRow], []column[*linkRow]) {
	const longestName, longestMarks = 24, 15
	g := sharedWidths{names: max(v.nameWidth, len("NODE")), marks: len("FAULTS")}
	for _, l := range v.links {
		g.names = min(max(g.names, len(l.Endpoints[0])+len(l.Endpoints[1])+3), longestName)
	}
	for key := range v.marks {
		g.marks = min(max(g.marks, len(v.marked(key))), longestMarks)
	}
	return v.nodeColumns(g), v.linkColumns(g)
}

// rateColumns returns the two columns of a meter: its rate and its sparkline. All rows are scaled to one peak, so they can be compared.
func rateColumns[T any](s *viewData, title string, peak float64, colour lipgloss.Style, of func(T) *meter) (rate, chart column[T]) {
	return column[T]{title: title, width: 9, right: true, cell: func(row T, _ int) string { return s.speed(s.rate(of(row))) }},
		column[T]{grow: 1, cell: func(row T, width int) string { return spark(s.rates(width, of(row)), peak, colour) }}
}

func (v *overview) nodeColumns(g sharedWidths) []column[*nodeRow] {
	type row = *nodeRow
	peak := 0.0
	for _, n := range v.nodes {
		peak = max(peak, v.peak(&n.sent), v.peak(&n.received))
	}
	sends, sent := rateColumns(v.viewData, "SENDS", peak, v.accent, func(n row) *meter { return &n.sent })
	receives, received := rateColumns(v.viewData, "RECEIVES", peak, v.second, func(n row) *meter { return &n.received })
	return []column[row]{
		{title: "NODE", width: g.names, cell: func(n row, _ int) string { return text.Printable(n.Name) }},
		{title: "INTERFACE", width: 17, from: 115, cell: func(n row, _ int) string { return v.dim.Render(n.settings()) }},
		sends, sent, receives, received,
		{title: "FRAMES", width: 6, right: true, from: 95, cell: func(n row, _ int) string { return v.figure(n.Frames.Sent, unstyled) }},
		{title: "LOST", width: 8, right: true, cell: func(n row, _ int) string { return v.figure(n.Frames.Lost(), v.bad) }},
		{title: "FAULTS", width: g.marks, from: 60, cell: func(n row, _ int) string { return v.warn.Render(v.marked([2]string{n.Name})) }},
	}
}

func (v *overview) linkColumns(g sharedWidths) []column[*linkRow] {
	type row = *linkRow
	peak := 0.0
	for _, l := range v.links {
		peak = max(peak, v.peak(&l.from[0]), v.peak(&l.from[1]))
	}
	out, outChart := rateColumns(v.viewData, "──▶", peak, v.accent, func(l row) *meter { return &l.from[0] })
	back, backChart := rateColumns(v.viewData, "◀──", peak, v.second, func(l row) *meter { return &l.from[1] })
	return []column[row]{
		{title: "LINK", width: g.names, cell: func(l row, _ int) string { return l.name() }},
		{title: "SETTINGS", width: 17, from: 115, cell: func(l row, _ int) string { return v.dim.Render(l.settings()) }},
		out, outChart, back, backChart,
		{title: "FRAMES", width: 6, right: true, from: 95, cell: func(l row, _ int) string { return v.figure(l.From[0].Frames+l.From[1].Frames, unstyled) }},
		{title: "OVERFLOW", width: 8, right: true, cell: func(l row, _ int) string { return v.figure(l.overflowed(), v.bad) }},
		{title: "FAULTS", width: g.marks, from: 60, cell: func(l row, _ int) string { return v.warn.Render(v.marked(l.key())) }},
	}
}

func (n *nodeRow) settings() string {
	if n.Remote {
		return "remote"
	}
	return text.Printable(string(n.NIC)) + " " + n.IP.String()
}

func (l *linkRow) settings() string {
	var words []string
	if l.Rate > 0 {
		words = append(words, l.Rate.String())
	}
	if l.Delay > 0 {
		words = append(words, units.FormatDuration(l.Delay))
	}
	return cmp.Or(strings.Join(words, " "), "-")
}
