package top

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"charm.land/bubbles/v2/key"

	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/ui/internal/sequence"
)

// ladderView draws the frames of one conversation as arrows between its two nodes.
type ladderView struct {
	*viewData
	like trace.Frame
	run  time.Time
	list frameList
}

func (v *ladderView) refresh() {
	if !v.list.held {
		v.list.follow(v.rungs(v.log.entries), v.viewData)
	}
}

// holdAt stops the ladder at a frame of a list that is held. The log may have
// moved on since, and the ladder then has only the frames of that list.
func (v *ladderView) holdAt(e *entry, held []frameRow) {
	entries := v.log.entries
	if !slices.Contains(entries, e) {
		entries = nil
		for _, row := range held {
			if row.gap == 0 {
				entries = append(entries, row.entry)
			}
		}
	}
	v.list.follow(v.rungs(entries), v.viewData)
	v.list.at, v.list.held = slices.Index(v.list.rows, frameRow{entry: e}), true
}

// rungs returns the rows of the conversation. Frames are numbered when sent but listed when they
// arrive or are lost, so they can be out of order. Only a number that is absent altogether is a gap.
func (v *ladderView) rungs(entries []*entry) (rows []frameRow) {
	var conversation []*entry
	var numbers []int
	for _, e := range entries {
		if e.With(&v.like) && e.run.Equal(v.run) {
			conversation, numbers = append(conversation, e), append(numbers, e.Number)
		}
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	marked := make([]bool, len(numbers))
	for _, e := range conversation {
		i, _ := slices.BinarySearch(numbers, e.Number)
		missing := e.Number - 1
		if i > 0 {
			missing -= numbers[i-1]
		}
		if missing > 0 && !marked[i] {
			rows, marked[i] = append(rows, frameRow{e, uint64(missing)}), true
		}
		rows = append(rows, frameRow{entry: e})
	}
	return rows
}

func (v *ladderView) press(key string) bool { return v.list.press(key) }

func (v *ladderView) hints() []key.Binding {
	return append([]key.Binding{hint("esc", "back"), v.list.hint()}, faultHintsFor(v.like.Transport.Proto)...)
}

func (v *ladderView) pane(a area, focused bool) pane {
	const width = sequence.Width + 2
	heading := sequence.NewHeading(&v.like)
	left, right := cmp.Or(heading.Left, anyNode), heading.Right
	rail := v.line.Render("│")
	columns := []column[frameRow]{
		v.list.timeColumn(v.theme),
		{title: spread(left, right, width), width: width, cell: func(r frameRow, _ int) string {
			if r.gap > 0 {
				return rail + centre(v.dim.Render("⋯ "+number.Of(r.gap, "frame")+" not seen"), sequence.Width) + rail
			}
			return rail + v.fate(&r.Frame).Render(sequence.NewRow(&r.Frame).Arrow()) + rail
		}},
		{width: min(max(a.width-width-17, 0), 20), grow: 1, cell: ofFrame(func(r frameRow) string { return v.note(&r.Frame) })},
		{grow: 3, from: 130, cell: ofFrame(func(r frameRow) string { return v.dim.Render(r.summaryText()) })},
	}
	title := fmt.Sprintf("Ladder of %s and %s", left, right)
	if heading.Title != "" {
		title += ", " + heading.Title
	}
	p := v.list.pane(v.theme, title, columns, a, focused, v.dim.Render("None of its frames is among the latest that were seen."))
	if focused {
		p.remark = v.list.state(v.theme, v.log)
	}
	return p
}
