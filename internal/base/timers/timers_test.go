package timers_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/base/timers"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/sched"
)

func TestHeapAgreesWithAList(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var heap timers.Heap[int]
		var all [24]timers.Timer[int]
		var at [len(all)]sched.Time
		for i := range all {
			all[i].Owner, at[i] = i, sched.Never
		}
		for range 200 {
			i := rapid.IntRange(0, len(all)-1).Draw(t, "timer")
			if at[i] = sched.Time(rapid.IntRange(0, 9).Draw(t, "at")); at[i] == 9 {
				at[i] = sched.Never
			}
			heap.Set(&all[i], at[i], uint64(i))
			first := 0
			for i := range all {
				if heap.At(&all[i]) != at[i] {
					t.Fatalf("timer %d is set for %d, want %d", i, heap.At(&all[i]), at[i])
				}
				if at[i] < at[first] {
					first = i
				}
			}
			if heap.Next() != at[first] {
				t.Fatalf("next is %d, want %d", heap.Next(), at[first])
			}
			if at[first] != sched.Never && rapid.IntRange(0, 3).Draw(t, "pop") == 3 {
				if got := heap.Pop(); got != first {
					t.Fatalf("popped %d, want %d", got, first)
				}
				at[first] = sched.Never
			}
		}
	})
}
