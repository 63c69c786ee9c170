package report

import (
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
)

const (
	// The logs of a page's cases share this many bytes, so that a browser opens it quickly.
	logBytes = 5 << 20
	// The markup of a row, and of one of its parts, takes about this many.
	rowBytes, partBytes = 150, 30
	longestSummary      = 100 // characters
)

var (
	// stamp matches a program's own date and time at the start of a line, with any process id before them.
	stamp   = regexp.MustCompile(`^\[?((\d[\w:/.-]*|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +){0,4}([\d-]+T)?\d\d:\d\d:\d\d[\d.,Z+:\]-]* +`)
	address = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b|\b[0-9a-f]{4}:[0-9a-f:]*:[0-9a-f]+\b`)
)

// A row is an event in the log.
type row struct {
	trace.Event
	// Stamp and Parts are the event's text, safe to show.
	Stamp string
	Parts []part
	// Key rows are shown at first. Similar counts the later rows that one stands for.
	Key     bool
	Similar int
	// Shared is set if several nodes logged this about another node, and none had before the first fault.
	Shared bool
	// InOutage is set if an outage was in force.
	InOutage bool
}

// A part is some of a row's text. If it ends with a node's address, Node names that node.
type part struct{ Text, Node string }

func newRows(events trace.Events, nodeAt map[string]string) []row {
	rows := make([]row, len(events))
	for i, e := range events {
		r := row{Event: e}
		line := prose(strings.ReplaceAll(e.Text, "\t", " "))
		r.Stamp = stamp.FindString(line)
		line = line[len(r.Stamp):]
		done := 0
		for _, found := range address.FindAllStringIndex(line, maxNamed) {
			if node := nodeAt[line[found[0]:found[1]]]; node != "" {
				r.Parts, done = append(r.Parts, part{line[done:found[1]], node}), found[1]
			}
		}
		r.Parts = append(r.Parts, part{Text: line[done:]})
		rows[i] = r
	}
	return rows
}

// Class returns the CSS classes of the row and of its mark.
func (r row) Class() string {
	if r.Key {
		return "is-" + string(r.Kind) + " is-key"
	}
	return "is-" + string(r.Kind)
}

// message returns the text without its stamp.
func (r row) message() string {
	var message strings.Builder
	for _, p := range r.Parts {
		message.WriteString(p.Text)
	}
	return message.String()
}

func (r row) summary() string { return text.Shorten(r.message(), longestSummary) }

// addRows keeps the key rows, and as many of the last of the others as there is room for.
func (t *timeline) addRows(rows []row, room int) {
	first := len(rows)
	for ; first > 0 && room > 0; first-- {
		r := rows[first-1]
		room -= rowBytes + partBytes*len(r.Parts) + len(html.EscapeString(r.message()))
	}
	var gap trace.Events
	for i, r := range rows {
		if r.Kind == trace.Cut || i < first && !r.Key {
			gap = gap.Append(trace.Event{At: r.At, Kind: trace.Cut, Count: max(r.Count, 1)})
			t.LeftOut += uint64(max(r.Count, 1))
			if i < len(rows)-1 {
				continue
			}
		}
		t.Rows, gap = append(t.Rows, newRows(gap, nil)...), nil
		if r.Kind == trace.Cut {
			continue
		}
		r.InOutage = slices.ContainsFunc(t.Outages, func(o *outage) bool { return o.covers(r.At) })
		t.Rows = append(t.Rows, r)
		if r.Node != "" {
			t.Nodes = append(t.Nodes, r.Node)
		}
	}
	slices.Sort(t.Nodes)
	t.Nodes = slices.Compact(t.Nodes)
}
