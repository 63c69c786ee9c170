package search

import (
	"testing"
	"time"
)

func TestJobsFitTheProcessorsAndTheMemory(t *testing.T) {
	const gibibyte = 1 << 30
	for name, test := range map[string]struct {
		processor time.Duration
		memory    int64
		want      int
	}{
		"mostly idle":  {time.Second, gibibyte / 100, 14},
		"idle":         {0, gibibyte / 100, maxJobs},
		"busy":         {20 * time.Second, gibibyte / 100, 1},
		"large":        {time.Second, gibibyte, 4},
		"hardly fits ": {time.Second, 7 * gibibyte, 1},
	} {
		if got := affordableJobs(2, 10*time.Second, test.processor, 8*gibibyte, test.memory); got != test.want {
			t.Errorf("%s: %d jobs, want %d", name, got, test.want)
		}
	}
}
