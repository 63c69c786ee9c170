package top

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/ui/internal/number"
)

// keptLines is how much of what nodes log is kept until the screen closes.
const keptLines = 10_000

type logLine struct {
	node  string
	at    time.Duration
	words string
}

func (l logLine) String() string {
	const longest = 500 // characters, which is wider than a screen
	return text.Printable(fmt.Sprintf("%s %s: %s", number.Duration(l.at), l.node, text.Shorten(l.words, longest)))
}

// A nodeLog keeps the latest lines that nodes log, which would tear the screen if they were printed.
type nodeLog struct {
	mu    sync.Mutex
	lines []logLine
	total int
}

func (b *nodeLog) write(node string, at time.Duration, words string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = last(append(b.lines, logLine{node, at, words}), keptLines)
	b.total++
}

// latest returns at most n lines, and how many came before them.
func (b *nodeLog) latest(n int) (lines []logLine, earlier int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines = slices.Clone(last(b.lines, n))
	return lines, b.total - len(lines)
}
