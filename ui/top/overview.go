package top

import (
	"slices"

	"charm.land/bubbles/v2/key"

	"github.com/vianet/vianet/internal/base/text"
)

// overview shows throughput, loss, nodes and links and, given room, a little of the other views.
type overview struct {
	*viewData
	nodeTable, linkTable table[*trafficRow]
	onLinks              bool

	heat   heatView
	faults *faultsView
	recent *framesView
}

func newOverview(s *viewData) *overview {
	newTable := func(loss string) table[*trafficRow] {
		return table[*trafficRow]{
			words: func(r *trafficRow) string { return r.Name + " " + r.address + " " + s.marked(r.ends) },
			orders: []order[*trafficRow]{
				{"traffic", func(r *trafficRow) float64 { return s.rate(&r.out) + s.rate(&r.back) }},
				{loss, func(r *trafficRow) float64 { return float64(r.lost) }},
			},
		}
	}
	return &overview{
		viewData: s, nodeTable: newTable("loss"), linkTable: newTable("overflow"),
		heat: heatView{viewData: s}, faults: newFaultsView(s), recent: newFramesView(s),
	}
}

// focused returns the table that takes the keys.
func (v *overview) focused() *table[*trafficRow] {
	if v.onLinks {
		return &v.linkTable
	}
	return &v.nodeTable
}

func (v *overview) name() string { return "Overview" }

func (v *overview) refresh() {
	v.nodeTable.fill(v.nodes)
	v.linkTable.fill(v.links)
}

func (v *overview) press(key string) bool {
	nodes, links := &v.nodeTable, &v.linkTable
	switch {
	case key == "left", key == "right":
		v.onLinks = !v.onLinks && len(v.links) > 0
	case !v.onLinks && (key == "down" || key == "j") && nodes.at >= len(nodes.rows)-1 && len(links.rows) > 0:
		v.onLinks, links.at = true, 0
	case v.onLinks && (key == "up" || key == "k") && links.at == 0:
		v.onLinks = false
	default:
		return v.focused().press(key)
	}
	return true
}

func (v *overview) filtered() *filter { return &v.focused().filter }

func (v *overview) target() (target, bool) {
	switch row, ok := v.focused().choose(); {
	case !ok:
		return target{}, false
	case v.onLinks:
		return linkTarget(row.ends), true
	default:
		return v.groupTarget([]string{row.Name}, nil), true
	}
}

func (v *overview) hints() []key.Binding {
	other := "links"
	if v.onLinks {
		other = "nodes"
	}
	return append(slices.Clone(faultHints), hint("→", other), hint("s", "sort"), hint("/", "filter"))
}

func (v *overview) draw(a area) string {
	const lossWidth, chartHeight = 30, len(causes) + 2
	if a.width < wide {
		top := min(max(chartHeight, a.height/4), a.height/2)
		nodes, links := v.needs()
		if _, frames := a.split(top + nodes + links); frames.height == 0 {
			top = max(top, a.height-nodes-links)
		}
		return stack(v.charts(area{a.width, top}, min(max(lossWidth, a.width/3), a.width/2)), v.tables(area{a.width, a.height - top}))
	}
	side, top := a.width*3/10, min(max(chartHeight, a.height/4), a.height)
	rest := a.height - top
	rules := min(max(len(v.rules), 3)+tableMargin, rest/3)
	v.faults.refresh()
	right := stack(v.box(v.heat.pane(area{side, rest - rules}, false), area{side, rest - rules}), v.box(v.faults.pane(area{side, rules}, false), area{side, rules}))
	return stack(v.charts(area{a.width, top}, side), beside(v.tables(area{a.width - side, rest}), right))
}

func (v *overview) charts(a area, lossWidth int) string {
	if v.suggestsTraffic() && a.width < wide && v.latest.Frames.Lost() == 0 {
		return v.box(v.throughputPane(a), a) // the commands are long
	}
	left, right := area{a.width - lossWidth, a.height}, area{lossWidth, a.height}
	return beside(v.box(v.throughputPane(left), left), v.box(v.lossPane(right), right))
}

// needs returns the heights that would show every node and every link.
func (v *overview) needs() (nodes, links int) {
	return max(len(v.nodes), 1) + tableMargin, max(len(v.links), 1) + tableMargin
}

// tables shares the height between nodes and links, and gives any that is left to the latest frames.
func (v *overview) tables(a area) string {
	nodes, links := v.needs()
	_, rest := a.split(nodes + links)
	if rest.height == 0 {
		links = min(links, max(a.height-nodes, a.height/2))
		nodes = a.height - links
	}
	nodeColumns := v.columns(v.nodes, headings{"NODE", "INTERFACE", "SENDS", "RECEIVES", "LOST"})
	linkColumns := v.columns(v.links, headings{"LINK", "SETTINGS", "──▶", "◀──", "OVERFLOW"})
	upper, lower := area{a.width, nodes}, area{a.width, links}
	tables := stack(
		v.box(v.nodeTable.pane(v.theme, "Nodes", nodeColumns, upper, !v.onLinks), upper),
		v.box(v.linkTable.pane(v.theme, "Links", linkColumns, lower, v.onLinks, v.dim.Render("There are none.")), lower))
	if rest.height > 0 {
		v.recent.refresh()
		tables = stack(tables, v.box(v.recent.listPane(rest, false), rest))
	}
	return tables
}

// headings are the titles in which the tables of nodes and links differ.
type headings struct{ name, settings, out, back, lost string }

// columns gives both tables the same widths, so that they line up. The charts of
// a table are scaled to one peak, so that they can be compared.
func (v *overview) columns(rows []*trafficRow, h headings) []column[*trafficRow] {
	const longestName, longestMarks = 24, 15
	names, marks, peak := max(v.nameWidth, len("NODE")), len("FAULTS"), 0.0
	for _, l := range v.links {
		names = min(max(names, len(l.ends[0])+len(l.ends[1])+3), longestName)
	}
	for key := range v.marks {
		marks = min(max(marks, len(v.marked(key))), longestMarks)
	}
	for _, r := range rows {
		peak = max(peak, v.peak(&r.out), v.peak(&r.back))
	}
	type row = *trafficRow
	return []column[row]{
		{title: h.name, width: names, cell: func(r row, _ int) string { return text.Printable(r.Name) }},
		{title: h.settings, width: 17, from: 115, cell: func(r row, _ int) string { return v.dim.Render(r.settings) }},
		{title: h.out, width: 9, right: true, cell: func(r row, _ int) string { return v.speed(v.rate(&r.out)) }},
		{grow: 1, cell: func(r row, width int) string { return spark(v.rates(width, &r.out), peak, v.accent) }},
		{title: h.back, width: 9, right: true, cell: func(r row, _ int) string { return v.speed(v.rate(&r.back)) }},
		{grow: 1, cell: func(r row, width int) string { return spark(v.rates(width, &r.back), peak, v.second) }},
		{title: "FRAMES", width: 6, right: true, from: 95, cell: func(r row, _ int) string { return v.figure(r.frames, unstyled) }},
		{title: h.lost, width: 8, right: true, cell: func(r row, _ int) string { return v.figure(r.lost, v.bad) }},
		{title: "FAULTS", width: marks, from: 60, cell: func(r row, _ int) string { return v.warn.Render(v.marked(r.ends)) }},
	}
}
