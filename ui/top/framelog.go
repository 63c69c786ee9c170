package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/sequence"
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
	// summary and searched cache the frame's text. Most frames are never shown, so it is made on demand.
	summary, searched string
}

func (e *entry) summaryText() string {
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
		e.searched = strings.ToLower(fmt.Sprintln(e.From+">"+e.To, e.Match.Proto, e.summaryText(), sequence.NewRow(&e.Frame).Note, fate))
	}
	return e.searched
}

// A frameLog is the latest frames, in order.
type frameLog struct {
	entries []*entry
	// seen and skipped count all the frames that have come, and that were left out.
	seen, skipped uint64
	// run identifies the run of the latest frame.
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

// anyNode stands for the receiver of a frame that was lost and had no single destination.
const anyNode = "*"

// ends names a frame's nodes.
func (e *entry) ends() string { return text.Printable(e.From + " → " + cmp.Or(e.To, anyNode)) }
