// Package recent is a map that forgets old entries, for state that a peer can
// make without limit.
package recent

import "iter"

// Map keeps at least the Size entries that were last used, and at most twice
// as many. What it forgets depends only on the order of calls.
type Map[K comparable, V any] struct {
	Size       int
	young, old map[K]V
}

// Get returns the value of key, and counts as a use.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, ok := m.young[key]
	if ok {
		return value, true
	}
	if value, ok = m.old[key]; ok {
		m.Put(key, value)
	}
	return value, ok
}

// Put sets the value of key.
func (m *Map[K, V]) Put(key K, value V) {
	if len(m.young) >= m.Size {
		clear(m.old)
		m.young, m.old = m.old, m.young
	}
	if m.young == nil {
		m.young = map[K]V{}
	}
	m.young[key] = value
}

// All yields every entry once, in no particular order.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, value := range m.young {
			if !yield(key, value) {
				return
			}
		}
		for key, value := range m.old {
			if _, renewed := m.young[key]; !renewed && !yield(key, value) {
				return
			}
		}
	}
}

// Delete forgets key.
func (m *Map[K, V]) Delete(key K) {
	delete(m.young, key)
	delete(m.old, key)
}
