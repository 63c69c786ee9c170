package queue_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/internal/check/property"
)

func TestQueueAgreesWithASlice(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var q queue.Queue[int]
		var model []int
		for item, pop := range rapid.SliceOfN(rapid.IntRange(0, 2), 50, 200).Draw(t, "steps") {
			if pop != 1 || len(model) == 0 {
				q.Push(item)
				model = append(model, item)
			} else if got := q.Pop(); got != model[0] {
				t.Fatalf("popped %d, want %d", got, model[0])
			} else {
				model = model[1:]
			}
			for i, want := range model {
				if q.Len() != len(model) || *q.At(i) != want {
					t.Fatalf("item %d of %d is %d, want %v", i, q.Len(), *q.At(i), model)
				}
			}
		}
	})
}
