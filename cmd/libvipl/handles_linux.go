package main

// #include "shell.h"
import "C"

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/vianet/vianet/via"
)

// All tables share one counter of handles, so a stale handle, or one of the wrong
// kind, is never found. The start and the step keep a small integer, or a handle that
// is off by one, from being valid.
const (
	firstHandle = 0x5649_0000
	handleStep  = 0x101
)

var (
	handlesMade atomic.Uintptr

	nics     table[*openNIC]
	tags     table[*via.Tag]
	vis      table[*openVI]
	cqs      table[*via.CQ]
	requests table[*via.Request]
)

// A table holds the objects of one kind by their handles.
type table[T any] struct {
	mu      sync.RWMutex
	entries map[C.word]*entry[T]
	// latest caches the last entry found, so that repeated calls with one handle take
	// no lock. It is set only under mu.
	latest atomic.Pointer[entry[T]]
}

type entry[T any] struct {
	handle C.word
	object T
	owner  *openNIC
}

func newHandle() C.word { return C.word(firstHandle + handleStep*handlesMade.Add(1)) }

func (t *table[T]) put(handle C.word, object T, owner *openNIC) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[C.word]*entry[T]{}
	}
	t.entries[handle] = &entry[T]{handle, object, owner}
}

// get returns nil and nil for a bad handle.
func (t *table[T]) get(handle C.word) (object T, owner *openNIC) {
	if e := t.latest.Load(); e != nil && e.handle == handle {
		return e.object, e.owner
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	e := t.entries[handle]
	if e == nil {
		return object, nil
	}
	t.latest.Store(e)
	return e.object, e.owner
}

func (t *table[T]) has(handle C.word) bool {
	_, owner := t.get(handle)
	return owner != nil
}

func (t *table[T]) remove(handle C.word) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.entries, handle)
	t.latest.Store(nil)
}

// with calls use with a handle's object, and returns the code of its error. It refuses a bad handle.
func (t *table[T]) with(handle C.word, use func(T) error) C.VIP_RETURN {
	object, owner := t.get(handle)
	if owner == nil {
		return invalid
	}
	return code(use(object))
}

// destroy calls end with a handle's object, and forgets the handle if that succeeds.
func (t *table[T]) destroy(handle C.word, end func(T) error) C.VIP_RETURN {
	result := t.with(handle, end)
	if result == success {
		t.remove(handle)
	}
	return result
}

func (t *table[T]) removeAllOf(owner *openNIC) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.Store(nil)
	maps.DeleteFunc(t.entries, func(_ C.word, e *entry[T]) bool { return e.owner == owner })
}

func (t *table[T]) all() (objects []T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, e := range t.entries {
		objects = append(objects, e.object)
	}
	return objects
}
