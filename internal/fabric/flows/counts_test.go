package flows

import "testing"

func TestCountsSurviveEviction(t *testing.T) {
	var counts Counts
	for round := 1; round <= 3; round++ {
		for cable := range 4 * len(counts.slots) {
			if got := counts.Nth(&Frame{}, nil, cable); got != round {
				t.Fatalf("cable %d has had %d frames, want %d", cable, got, round)
			}
		}
	}
}
