package top

import (
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
)

// keptLines is how much of what nodes log is kept until the screen closes.
const keptLines = 10_000

// eventLine returns an event as the screen shows it.
func eventLine(e trace.Event) string {
	const longest = 500 // characters, which is wider than a screen
	e.Text = text.Shorten(e.Text, longest)
	return e.String()
}

// A nodeLog keeps the latest events of a run, which would tear the screen if they were printed.
type nodeLog struct {
	mu     sync.Mutex
	events []trace.Event
	total  int
}

func (b *nodeLog) add(e trace.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.events = last(append(b.events, e), keptLines)
	b.total++
}

func (b *nodeLog) write(node string, at time.Duration, words string) {
	b.add(trace.Event{At: at, Node: node, Kind: trace.Log, Text: words})
}

// latest returns at most n events, and how many came before them.
func (b *nodeLog) latest(n int) (events []trace.Event, earlier int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	events = slices.Clone(last(b.events, n))
	return events, b.total - len(events)
}
