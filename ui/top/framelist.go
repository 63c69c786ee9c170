package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/ui/internal/sequence"
)

// A frameRow is a frame. If gap is not zero, the row instead marks that many frames missing before that frame.
type frameRow struct {
	*entry
	gap uint64
}

// A frameList is a table of frames that follows the latest until the user moves off it, and then holds still.
type frameList struct {
	table[frameRow]
	held bool
	// seen is the log's count when the rows were made.
	seen uint64
}

// follow replaces the rows, and selects the last. An overloaded feed skips all but
// lost and faulted frames, so the end of the list would suggest total loss. In
// that case follow selects the last ordinary frame before the skipping began.
func (l *frameList) follow(rows []frameRow, s *viewData) {
	l.rows, l.at, l.top, l.seen = rows, max(len(rows)-1, 0), 0, s.log.seen
	for i := len(rows) - 1; i >= 0 && !s.ended && rows[l.at].At-rows[i].At < sampleEvery; i-- {
		if row := rows[i]; row.gap == 0 && !notable(&row.Frame) {
			if row.skipped < s.log.skipped {
				l.at = i
			}
			return
		}
	}
}

func (l *frameList) press(key string) bool {
	before := l.at
	switch {
	case key == "f":
		l.held = !l.held
	case l.move(key, len(l.rows)):
		l.held = len(l.rows) > 0 && key != "end" && key != "G" && (l.held || l.at < before)
		// A gap cannot be selected, and always has a frame after it.
		if row, _ := l.selected(); row.gap > 0 && l.at < before && l.at > 0 {
			l.at--
		} else if row.gap > 0 {
			l.at, l.top = l.at+1, min(l.top, l.at)
		}
	default:
		return false
	}
	return true
}

func (l *frameList) state(th *theme, log *frameLog) string {
	switch {
	case !l.held:
		return th.good.Render("following")
	case log.seen > l.seen:
		return th.warn.Render(fmt.Sprintf("held, %s newer", number.Compact(log.seen-l.seen)))
	}
	return th.warn.Render("held")
}

func (l *frameList) hint() key.Binding {
	if l.held {
		return hint("f", "follow")
	}
	return hint("f", "hold")
}

// notable reports whether a frame was lost, or hit by a fault other than a delay. An overloaded feed keeps those.
func notable(f *trace.Frame) bool {
	return f.Fate > trace.Delivered || slices.ContainsFunc(f.Hits, func(h trace.Hit) bool { return h.Action != trace.Delay })
}

// note says which rules hit a frame. Delays come last, since the end may be cut off.
func (t *theme) note(f *trace.Frame) string {
	rest, delayed := *f, trace.Frame{}
	rest.Hits = nil
	for _, hit := range f.Hits {
		if hit.Action == trace.Delay {
			delayed.Hits = append(delayed.Hits, hit)
		} else {
			rest.Hits = append(rest.Hits, hit)
		}
	}
	notes := strings.Trim(sequence.NewRow(&rest).Note+", "+sequence.NewRow(&delayed).Note, ", ")
	return t.fate(f).Inherit(t.dim).Render(notes)
}

// fate is the style of a frame.
func (t *theme) fate(f *trace.Frame) lipgloss.Style {
	switch {
	case f.Fate > trace.Delivered:
		return t.bad
	case notable(f):
		return t.warn
	}
	return unstyled
}

func (l *frameList) timeColumn(th *theme) column[frameRow] {
	width := len("123.4567ms")
	if row, ok := l.selected(); ok {
		width = max(width, len(number.Instant(max(row.At, time.Second))))
	}
	return column[frameRow]{title: "TIME", width: width, right: true, cell: ofFrame(func(r frameRow) string { return th.dim.Render(number.Instant(r.At)) })}
}

// ofFrame makes a cell that a gap leaves empty.
func ofFrame(cell func(frameRow) string) func(frameRow, int) string {
	return func(r frameRow, _ int) string {
		if r.gap > 0 {
			return ""
		}
		return cell(r)
	}
}
