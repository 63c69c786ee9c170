package vianettest

import (
	"context"
	"regexp"
	"slices"
	"sync"

	"github.com/vianet/vianet/trace"
)

// keptLines is how many of a node's latest lines a new wait looks back over, at least.
const keptLines = 10_000

// lines holds what the nodes have logged lately, for one goroutine to wait on.
type lines struct {
	mu    sync.Mutex
	count int
	// recent is by node, so that one which logs without end does not crowd out the others.
	recent map[string][]line
	// returned has the number of the line that each search last gave.
	returned map[searchKey]int
	// waiter sees each line as it comes, and so misses none. It is nil unless somebody waits.
	waiter *waiter
}

type line struct {
	trace.Event
	number int // from 1
}

type searchKey struct{ node, pattern string }

type waiter struct {
	node    string
	pattern *regexp.Regexp
	found   chan line
}

func (w *waiter) wants(l line) bool {
	return (w.node == "" || w.node == l.Node) && w.pattern.MatchString(l.Text)
}

func (l *lines) add(e trace.Event) {
	if e.Kind != trace.Log {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent == nil {
		l.recent = map[string][]line{}
	}
	l.count++
	latest, recent := line{e, l.count}, l.recent[e.Node]
	if len(recent) == 2*keptLines {
		recent = slices.Delete(recent, 0, keptLines)
	}
	l.recent[e.Node] = append(recent, latest)
	if l.waiter != nil && l.waiter.wants(latest) {
		l.waiter.found <- latest
		l.waiter = nil
	}
}

func (l *lines) await(ctx context.Context, node string, pattern *regexp.Regexp) (trace.Event, error) {
	key, w := searchKey{node, pattern.String()}, &waiter{node, pattern, make(chan line, 1)}
	found, ok := l.lookBack(w, l.returned[key])
	if !ok {
		select {
		case found = <-w.found:
		case <-ctx.Done():
			return trace.Event{}, ctx.Err()
		}
	}
	if l.returned == nil {
		l.returned = map[searchKey]int{}
	}
	l.returned[key] = found.number
	return found.Event, nil
}

// lookBack returns the latest line after a number that w wants. If there is none, w gets the next.
func (l *lines) lookBack(w *waiter, after int) (latest line, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, recent := range l.recent {
		for i := len(recent) - 1; i >= 0 && recent[i].number > after; i-- {
			if w.wants(recent[i]) {
				latest, ok, after = recent[i], true, recent[i].number
			}
		}
	}
	if !ok {
		l.waiter = w
	}
	return latest, ok
}
