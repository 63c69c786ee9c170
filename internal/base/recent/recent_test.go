package recent_test

import (
	"testing"

	"github.com/vianet/vianet/internal/base/recent"
)

func TestKeepsWhatIsUsedAndForgetsTheRest(t *testing.T) {
	m := recent.Map[int, int]{Size: 10}
	m.Put(-1, 7)
	for key := range 1000 {
		m.Put(key, key)
		if value, _ := m.Get(-1); value != 7 {
			t.Fatalf("an entry in use was forgotten after %d others", key)
		}
	}
	m.Delete(-1)
	for _, key := range []int{-1, 0, 979} {
		if _, ok := m.Get(key); ok {
			t.Errorf("key %d is still there", key)
		}
	}
	if value, _ := m.Get(992); value != 992 {
		t.Error("one of the last 10 entries was forgotten")
	}
}
