package top

import (
	"slices"
	"strings"

	"charm.land/bubbles/v2/key"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
)

// faultsView lists the rules.
type faultsView struct {
	*viewData
	list table[*ruleRow]
}

func newFaultsView(s *viewData) *faultsView {
	v := &faultsView{viewData: s}
	v.list.words = func(r *ruleRow) string { return r.Name + " " + ruleText(r.Rule) }
	v.list.orders = []order[*ruleRow]{{"applied", func(r *ruleRow) float64 { return float64(r.Applied) }}}
	return v
}

// ruleText writes a rule without its name and its outer braces.
func ruleText(rule faults.Rule) string {
	rule.Name = ""
	return strings.TrimSuffix(strings.TrimPrefix(rule.String(), "{"), "}")
}

func (v *faultsView) name() string          { return "Faults" }
func (v *faultsView) refresh()              { v.list.fill(v.rules) }
func (v *faultsView) press(key string) bool { return v.list.press(key) }
func (v *faultsView) filtered() *filter     { return &v.list.filter }

// target is the whole network for a new rule, and the selected rule for removal.
func (v *faultsView) target() (target, bool) {
	name := ""
	if rule, ok := v.list.choose(); ok {
		name = rule.Name
	}
	return target{ruleName: &name}, true
}

func (v *faultsView) hints() []key.Binding {
	return []key.Binding{hint("x", "remove"), hint("X", "remove all"), hint("a", "add"), hint("l", "loss on all"), hint("d", "delay on all"), hint("/", "filter")}
}

// draw shows the list, then the selected rule in full, and then the frames that it has hit.
func (v *faultsView) draw(a area) string {
	rule, ok := v.list.selected()
	if !ok {
		return v.box(v.pane(a, true), a)
	}
	detail := pane{title: text.Printable(rule.Name), lines: indented(wrap(ruleText(rule.Rule), unstyled, a.inside().width-2))}
	middle := area{a.width, min(len(detail.lines)+2, a.height/2)}
	list, rest := area{a.width, a.height - middle.height}.split(len(v.rules) + tableMargin)
	upper := stack(v.box(v.pane(list, true), list), v.box(detail, middle))
	if rest.height == 0 {
		return upper
	}
	hit := framesView{viewData: v.viewData, only: func(e *entry) bool {
		return slices.ContainsFunc(e.Hits, func(h trace.Hit) bool { return h.Rule == rule.Name })
	}}
	hit.refresh()
	p := hit.listPane(rest, false)
	p.title = "Frames that it hit"
	if len(hit.list.rows) == 0 {
		p.lines = rest.inside().middle(v.dim.Render("None is among the latest that were seen."))
	}
	return stack(upper, v.box(p, rest))
}

func (v *faultsView) pane(a area, focused bool) pane {
	names := 4
	for _, r := range v.list.rows {
		names = max(names, len(r.Name))
	}
	type row = *ruleRow
	columns := []column[row]{
		{title: "RULE", width: min(names, a.width/3), cell: func(r row, _ int) string { return text.Printable(r.Name) }},
		{title: "MATCHED", width: 7, right: true, from: 70, cell: func(r row, _ int) string { return v.figure(r.Matched, unstyled) }},
		{title: "APPLIED", width: 7, right: true, cell: func(r row, _ int) string { return v.figure(r.Applied, v.bad) }},
		{width: min(a.width/8, briefHistory), from: 70, cell: func(r row, width int) string { return spark(v.rates(width, &r.applied), 0, v.bad) }},
		{title: "DOES", grow: 1, cell: func(r row, _ int) string { return ruleText(r.Rule) }},
	}
	return v.list.pane(v.theme, "Faults", columns, a, focused, wrap("No rules. Select a node, a link or a connection, and press l, d or p.", v.dim, a.inside().width-4)...)
}
