package top

import (
	"slices"
	"strconv"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/viewport"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/ui/internal/sequence"
)

// framesView lists frames, and opens the fields or the ladder of one.
type framesView struct {
	*viewData
	list frameList
	// only, unless nil, picks the frames of a list that is part of another view.
	only func(*entry) bool
	// applied is the filter that the rows were made with.
	applied filter
	// fields and ladder are nil unless they are open.
	fields *viewport.Model
	ladder *ladderView
}

func newFramesView(s *viewData) *framesView { return &framesView{viewData: s} }

func (v *framesView) name() string { return "Frames" }

func (v *framesView) refresh() {
	if v.ladder != nil {
		v.ladder.refresh()
	}
	wanted := v.list.filter
	if !slices.Equal(wanted, v.applied) {
		v.list.held, v.applied = false, wanted
	}
	if v.list.held {
		return
	}
	rows, skipped := v.list.rows[:0], uint64(0)
	for _, e := range v.log.entries {
		if v.only != nil && !v.only(e) || !wanted.empty() && !wanted.passes(e.words()) {
			continue
		}
		if e.skipped > skipped && len(rows) > 0 && v.only == nil {
			rows = append(rows, frameRow{e, e.skipped - skipped})
		}
		rows, skipped = append(rows, frameRow{entry: e}), e.skipped
	}
	v.list.follow(rows, v.viewData)
}

func (v *framesView) press(key string) bool {
	row, selected := v.list.selected()
	switch {
	case v.ladder != nil && (key == "esc" || key == "c"):
		v.ladder = nil
	case v.ladder != nil:
		return v.ladder.press(key)
	case key == "c" && selected:
		v.ladder = &ladderView{viewData: v.viewData, like: row.Frame, run: row.run}
		if v.list.held {
			v.ladder.holdAt(row.entry, v.list.rows)
		}
	case v.fields == nil && key == "enter" && selected:
		v.fields, v.list.held = new(viewport.New()), true
	case v.fields == nil:
		return v.list.press(key)
	case key == "esc" || key == "enter":
		v.fields = nil
	case key == "left":
		v.list.press("up")
	case key == "right":
		v.list.press("down")
	default:
		return scroll(v.fields, key)
	}
	return true
}

func (v *framesView) filtered() *filter {
	if v.ladder != nil || v.fields != nil {
		return nil
	}
	return &v.list.filter
}

func (v *framesView) target() (target, bool) {
	if v.ladder != nil {
		return conversationTarget(&v.ladder.like), true
	}
	if row, ok := v.list.selected(); ok {
		return conversationTarget(&row.Frame), true
	}
	return target{}, false
}

func (v *framesView) hints() []key.Binding {
	switch {
	case v.ladder != nil:
		return v.ladder.hints()
	case v.fields != nil:
		return []key.Binding{hint("esc", "back"), hint("←→", "other frames"), hint("↑↓", "scroll"), hint("c", "ladder")}
	}
	hints := faultHints
	if row, ok := v.list.selected(); ok {
		hints = faultHintsFor(row.Transport.Proto)
	}
	return append([]key.Binding{hint("enter", "fields"), hint("c", "ladder"), hint("/", "filter"), v.list.hint()}, hints...)
}

func (v *framesView) draw(a area) string {
	opened := func(a area) string {
		if v.ladder != nil {
			return v.box(v.ladder.pane(a, true), a)
		}
		return v.box(v.fieldsPane(a), a)
	}
	closed := v.ladder == nil && v.fields == nil
	switch {
	case a.width >= wide:
		side := area{a.width / 3, a.height}
		if v.ladder != nil {
			side.width = a.width / 2
		}
		list := area{a.width - side.width, a.height}
		return beside(v.box(v.listPane(list, v.ladder == nil), list), opened(side))
	case closed:
		return v.box(v.listPane(a, true), a)
	}
	return opened(a)
}

func (v *framesView) listPane(a area, focused bool) pane {
	ends := 2*v.nameWidth + 3
	columns := []column[frameRow]{
		v.list.timeColumn(v.theme),
		{title: "NODES", width: min(ends, a.width/4), cell: ofFrame(func(r frameRow) string { return v.fate(&r.Frame).Render(r.ends()) })},
		{title: "SIZE", width: 5, right: true, from: 90, cell: ofFrame(func(r frameRow) string { return v.dim.Render(strconv.Itoa(r.Size)) })},
		{title: "FRAME", width: min(a.width/2, 50), grow: 1, cell: func(r frameRow, width int) string {
			if r.gap > 0 {
				return v.dim.Render("⋯ " + number.Of(r.gap, "frame") + " skipped")
			}
			return spread(v.fate(&r.Frame).Render(r.summaryText()), clip(v.note(&r.Frame), width*2/3), width)
		}},
	}
	p := v.list.pane(v.theme, "Frames", columns, a, focused, v.emptyMessage("No frame has been seen.", a)...)
	remarks := []string{p.remark, v.dim.Render(number.Compact(v.log.skipped) + " skipped")}
	if focused {
		remarks = append(remarks, v.list.state(v.theme, v.log))
	}
	p.remark = strings.TrimSpace(strings.Join(remarks, "  "))
	return p
}

func (v *framesView) fieldsPane(a area) pane {
	const nameWidth = 16
	row, ok := v.list.selected()
	if !ok {
		return pane{title: "Fields"}
	}
	width := a.inside().width - 2
	heading := row.ends() + " at " + number.Instant(row.At) + ", " + number.Of(row.Size, "byte")
	if title := sequence.NewHeading(&row.Frame).Title; title != "" {
		heading += ", " + title
	}
	lines := wrap(heading, bold, width)
	if note := sequence.NewRow(&row.Frame).Note; note != "" {
		lines = append(lines, wrap(note, v.fate(&row.Frame), width)...)
	}
	layer := ""
	for _, field := range capture.Fields(&row.Sighting) {
		if field.Layer != layer {
			layer = field.Layer
			lines = append(lines, v.accent.Render(text.Printable(layer)))
		}
		name := text.Printable(field.Name)
		for _, part := range wrap(text.Printable(field.Value), unstyled, width-nameWidth-3) {
			lines, name = append(lines, "  "+v.dim.Render(fit(name, nameWidth))+" "+part), ""
		}
	}
	lines = indented(lines)
	if v.fields == nil {
		return pane{title: "Fields", lines: lines}
	}
	return v.scrollPane(v.fields, "Fields", lines, a)
}
