package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
)

// A list is the state that Raft replicates.
type list struct {
	mu    sync.Mutex
	words []string
}

// Apply adds a word only once, so that a client may repeat a request whose fate it does not know.
func (l *list) Apply(entry *raft.Log) any {
	l.mu.Lock()
	defer l.mu.Unlock()
	if word := string(entry.Data); !slices.Contains(l.words, word) {
		l.words = append(l.words, word)
	}
	return nil
}

func (l *list) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.words, " ")
}

func (l *list) Snapshot() (raft.FSMSnapshot, error) { return snapshot(l.String()), nil }

func (l *list) Restore(from io.ReadCloser) error {
	saved, err := io.ReadAll(from)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.words = strings.Fields(string(saved))
	return err
}

type snapshot string

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := io.WriteString(sink, string(s)); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
