package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/capture"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui"
	"github.com/vianet/vianet/watch"
)

// keptFrames is how far back the list of frames goes.
const keptFrames = 10_000

// An entry is a frame that the viewer has kept.
type entry struct {
	trace.Sighting
	// skipped counts all the frames that had been left out when this one came.
	skipped uint64
	// run tells runs apart, since each numbers its connections and frames afresh.
	run time.Time
	// summary and searched are made when first needed, which for most frames is never.
	summary, searched string
}

func (e *entry) says() string {
	if e.summary == "" {
		e.summary = text.Printable(capture.Summary(&e.Sighting))
	}
	return e.summary
}

func (e *entry) words() string {
	if e.searched == "" {
		fate := ""
		if e.Fate > trace.Delivered {
			fate = "lost"
		}
		e.searched = strings.ToLower(fmt.Sprintln(e.From+">"+e.To, e.Match.Proto, e.says(), ui.NewRung(&e.Frame).Note, fate))
	}
	return e.searched
}

// A frameLog is the latest frames, in order.
type frameLog struct {
	entries []*entry
	// seen and skipped count all the frames that have come, and that were left out.
	seen, skipped uint64
	// run is that of the latest.
	run time.Time
}

// add copies a batch. A feed keeps the first frames of a burst, so those it skipped count as coming after them.
func (l *frameLog) add(batch watch.Batch) {
	for _, f := range last(batch.Frames, keptFrames) {
		f.Data, f.Hits = slices.Clone(f.Data), slices.Clone(f.Hits)
		if f.Match.Seq != nil {
			f.Match.Seq = new(*f.Match.Seq)
		}
		l.entries = append(l.entries, &entry{Sighting: f, skipped: l.skipped, run: batch.Origin})
		l.run = batch.Origin
	}
	l.seen, l.skipped = l.seen+uint64(len(batch.Frames)), l.skipped+batch.Skipped
	l.entries = last(l.entries, keptFrames)
}

// take moves the entries of a later log to the end of this one.
func (l *frameLog) take(later frameLog) {
	later.entries = last(append(l.entries, later.entries...), keptFrames)
	*l = later
}

// ends names a frame's nodes. One that had no single receiver has a star for it.
func (e *entry) ends() string { return text.Printable(e.From + " → " + cmp.Or(e.To, "*")) }

// A frameRow is a frame or, if gap is not zero, so many that are missing before it.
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

// follow replaces the rows, and selects the last.
func (l *frameList) follow(rows []frameRow, log *frameLog) {
	l.rows, l.at, l.seen = rows, max(len(rows)-1, 0), log.seen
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
		return th.good.on("following")
	case log.seen > l.seen:
		return th.warn.on(fmt.Sprintf("held, %s newer", count(log.seen-l.seen)))
	}
	return th.warn.on("held")
}

func (l *frameList) hint() hint {
	if l.held {
		return hint{"f", "follow"}
	}
	return hint{"f", "hold"}
}

// fate is the tone of a frame.
func (t *theme) fate(f *trace.Frame) tone {
	switch {
	case f.Fate > trace.Delivered:
		return t.bad
	case f.Faulted():
		return t.warn
	}
	return ""
}

func timeColumn(th *theme) column[frameRow] {
	return column[frameRow]{title: "TIME", width: 12, right: true, cell: func(r frameRow, _ int) string {
		if r.gap > 0 {
			return ""
		}
		return th.dim.on(instant(r.At))
	}}
}
