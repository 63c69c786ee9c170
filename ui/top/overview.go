package top

import (
	"slices"

	"charm.land/bubbles/v2/key"

	"github.com/vianet/vianet/internal/base/text"
)

// overview shows throughput, loss, nodes and links and, given room, a little of the other views.
type overview struct {
	*viewData
	nodeTable table[*nodeRow]
	linkTable table[*linkRow]
	onLinks   bool

	heat   heatView
	faults *faultsView
	recent *framesView
}

func newOverview(s *viewData) *overview {
	v := &overview{viewData: s, heat: heatView{viewData: s}, faults: newFaultsView(s), recent: newFramesView(s)}
	v.nodeTable.words = func(n *nodeRow) string { return n.Name + " " + n.IP.String() + " " + s.marked([2]string{n.Name}) }
	v.nodeTable.orders = []order[*nodeRow]{
		{"traffic", func(n *nodeRow) float64 { return s.rate(&n.sent) + s.rate(&n.received) }},
		{"loss", func(n *nodeRow) float64 { return float64(n.Frames.Lost()) }},
	}
	v.linkTable.words = func(l *linkRow) string { return l.name() + " " + s.marked(l.key()) }
	v.linkTable.orders = []order[*linkRow]{
		{"traffic", func(l *linkRow) float64 { return s.rate(&l.from[0]) + s.rate(&l.from[1]) }},
		{"overflow", func(l *linkRow) float64 { return float64(l.overflowed()) }},
	}
	return v
}

func (l *linkRow) name() string { return text.Printable(l.Endpoints[0] + " ─ " + l.Endpoints[1]) }

func (l *linkRow) key() [2]string { return linkKey(l.Endpoints[0], l.Endpoints[1]) }

func (l *linkRow) overflowed() uint64 { return l.From[0].Overflowed + l.From[1].Overflowed }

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
	case v.onLinks:
		return links.press(key)
	default:
		return nodes.press(key)
	}
	return true
}

func (v *overview) filtered() *filter {
	if v.onLinks {
		return &v.linkTable.filter
	}
	return &v.nodeTable.filter
}

func (v *overview) target() (target, bool) {
	if v.onLinks {
		if link, ok := v.linkTable.choose(); ok {
			return linkTarget(link.Endpoints), true
		}
	} else if node, ok := v.nodeTable.choose(); ok {
		return v.groupTarget([]string{node.Name}, nil), true
	}
	return target{}, false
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
	nodeColumns, linkColumns := v.columns()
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
