package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/via"
)

// connectionsView lists pairs of VIs, the open ones first.
type connectionsView struct {
	*viewData
	list table[*connectionRow]
	// ladder is nil unless one is open.
	ladder *ladderView
}

func newConnectionsView(s *viewData) *connectionsView {
	v := &connectionsView{viewData: s}
	v.list.words = func(c *connectionRow) string {
		return strings.Join([]string{v.end(c, 0), v.end(c, 1), level(c), string(c.State), text.Printable(c.Discriminator)}, " ")
	}
	v.list.orders = []order[*connectionRow]{
		{"rate", func(c *connectionRow) float64 { return s.rate(&c.bytes) }},
		{"round trip", func(c *connectionRow) float64 { return float64(c.RoundTrip) }},
		{"resends", func(c *connectionRow) float64 { return float64(c.Resent) }},
	}
	return v
}

func (v *connectionsView) name() string { return "Connections" }

func (v *connectionsView) refresh() {
	if v.ladder != nil {
		v.ladder.refresh()
		return
	}
	ended := func(c *connectionRow) int {
		if c.open() {
			return 0
		}
		return 1
	}
	v.list.fill(slices.SortedFunc(slices.Values(v.connections), func(a, b *connectionRow) int {
		return cmp.Or(ended(a)-ended(b), a.Nodes[0]-b.Nodes[0], a.Nodes[1]-b.Nodes[1], cmp.Compare(a.Number, b.Number))
	}))
}

func (v *connectionsView) press(key string) bool {
	switch {
	case v.ladder != nil && (key == "esc" || key == "c" || key == "enter"):
		v.ladder = nil
	case v.ladder != nil:
		return v.ladder.press(key)
	case key == "enter" || key == "c":
		if c, ok := v.list.choose(); ok {
			v.ladder = v.ladderOf(c)
		}
	default:
		return v.list.press(key)
	}
	return true
}

func (v *connectionsView) ladderOf(c *connectionRow) *ladderView {
	like := trace.Frame{From: v.nodes[c.Nodes[0]].Name, To: v.nodes[c.Nodes[1]].Name, Match: faults.Match{Conn: int(c.Number)}}
	return &ladderView{viewData: v.viewData, like: like, run: v.log.run}
}

func (v *connectionsView) filtered() *filter {
	if v.ladder != nil {
		return nil
	}
	return &v.list.filter
}

func (v *connectionsView) target() (target, bool) {
	if v.ladder != nil {
		return conversationTarget(&v.ladder.like), true
	}
	if c, ok := v.list.choose(); ok {
		return conversationTarget(&v.ladderOf(c).like), true
	}
	return target{}, false
}

func (v *connectionsView) hints() []key.Binding {
	if v.ladder != nil {
		return v.ladder.hints()
	}
	return slices.Concat([]key.Binding{hint("c", "ladder")}, faultHints, []key.Binding{hint("s", "sort"), hint("/", "filter")})
}

func (v *connectionsView) draw(a area) string {
	if v.ladder != nil {
		return v.box(v.ladder.pane(a, true), a)
	}
	// If the list leaves room, the ladder of the selected connection goes below it.
	list, rest := a.split(len(v.connections) + tableMargin)
	if c, ok := v.list.selected(); ok && rest.height > 0 {
		ladder := v.ladderOf(c)
		ladder.refresh()
		return stack(v.box(v.pane(list), list), v.box(ladder.pane(rest, false), rest))
	}
	return v.box(v.pane(a), a)
}

func (v *connectionsView) pane(a area) pane {
	p := v.list.pane(v.theme, "Connections", v.columns(a), a, true, v.emptyMessage("No VI connection has been seen.", a)...)
	if open := v.openConnections(); len(v.connections) > 0 {
		p.remark = strings.TrimSpace(p.remark + "  " + v.dim.Render(fmt.Sprintf("%d open, %d ended", open, len(v.connections)-open)))
	}
	return p
}

func (v *connectionsView) end(c *connectionRow, side int) string {
	return fmt.Sprintf("%s:%d", v.nodeName(c.Nodes[side]), c.Ports[side])
}

func level(c *connectionRow) string {
	if c.Level == 0 {
		return "?"
	}
	return via.Reliability(c.Level).String()
}

func (v *connectionsView) columns(a area) []column[*connectionRow] {
	const wideTable = 130
	ends := 4
	for _, c := range v.list.rows[max(v.list.at-a.height, 0):min(v.list.at+a.height, len(v.list.rows))] {
		ends = max(ends, len(v.end(c, 0)), len(v.end(c, 1)))
	}
	// The two reliable levels differ in their second word.
	levelWidth, shorten := len("unreliable"), "reliable-"
	if a.width >= wideTable {
		levelWidth, shorten = len("reliable-reception"), ""
	}
	states := map[trace.State]lipgloss.Style{trace.Connecting: v.warn, trace.Connected: v.good, trace.Closed: v.dim, trace.Refused: v.bad, trace.Broken: v.bad}
	type row = *connectionRow
	return []column[row]{
		{title: "FROM", width: min(ends, a.width/6), cell: func(c row, _ int) string { return v.end(c, 0) }},
		{title: "TO", width: min(ends, a.width/6), cell: func(c row, _ int) string { return v.end(c, 1) }},
		{title: "#", width: 4, right: true, from: 90, cell: func(c row, _ int) string { return v.dim.Render(number.Compact(uint64(c.Number))) }},
		{title: "DISCRIMINATOR", width: a.width / 8, from: 110, cell: func(c row, _ int) string { return text.Printable(c.Discriminator) }},
		{title: "LEVEL", width: levelWidth, cell: func(c row, _ int) string { return strings.TrimPrefix(level(c), shorten) }},
		{title: "STATE", width: 10, cell: func(c row, _ int) string { return states[c.State].Render(text.Printable(string(c.State))) }},
		{title: "RTT", width: 6, right: true, cell: func(c row, _ int) string {
			if c.RoundTrip == 0 {
				return v.dim.Render("-")
			}
			return number.Duration(c.RoundTrip)
		}},
		{title: "RATE", width: 9, right: true, cell: func(c row, _ int) string { return v.speed(v.rate(&c.bytes)) }},
		{grow: 1, cell: func(c row, width int) string { return spark(v.rates(width, &c.bytes), 0, v.accent) }},
		{title: "FRAMES", width: 6, right: true, from: 90, cell: func(c row, _ int) string { return v.figure(c.Frames, unstyled) }},
		{title: "BYTES", width: 7, right: true, from: wideTable, cell: func(c row, _ int) string { return number.Size(float64(c.Bytes)) }},
		{title: "RESENT", width: 6, right: true, cell: func(c row, _ int) string { return v.figure(c.Resent, v.warn) }},
		{title: "LOST", width: 6, right: true, from: 76, cell: func(c row, _ int) string { return v.figure(c.Lost, v.bad) }},
	}
}
