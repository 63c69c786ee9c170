package flows

import "github.com/vianet/vianet/internal/base/recent"

// A guardedMap is a bounded map in which new entries cannot evict those that
// have been confirmed. So a port scan or a SYN flood evicts only its own entries.
type guardedMap[K comparable, V any] struct {
	confirmed, tentative recent.Map[K, V]
}

func newGuardedMap[K comparable, V any](size int) guardedMap[K, V] {
	return guardedMap[K, V]{recent.Map[K, V]{Size: size}, recent.Map[K, V]{Size: size}}
}

func (m *guardedMap[K, V]) get(key K) (V, bool) {
	if value, known := m.confirmed.Get(key); known {
		return value, true
	}
	return m.tentative.Get(key)
}

func (m *guardedMap[K, V]) put(key K, value V, confirmed bool) {
	if confirmed {
		m.confirmed.Put(key, value)
	} else {
		m.tentative.Put(key, value)
	}
}

func (m *guardedMap[K, V]) confirm(key K) {
	if value, known := m.tentative.Get(key); known {
		m.tentative.Delete(key)
		m.confirmed.Put(key, value)
	}
}

func (m *guardedMap[K, V]) delete(key K) {
	m.confirmed.Delete(key)
	m.tentative.Delete(key)
}
