package flows

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/property"
)

func TestAStreamCountsEachByteLikeAnArray(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var s stream
		var counts [120]uint16
		for range rapid.IntRange(1, 40).Draw(t, "segments") {
			f := Frame{Seq: faults.Seq(rapid.IntRange(0, 99).Draw(t, "start")), Length: uint16(rapid.IntRange(1, 20).Draw(t, "length"))}
			if rapid.Bool().Draw(t, "in order") {
				f.Seq = min(s.high(), 99)
			}
			var mixed []span
			if f.Attempt, mixed = s.send(f.Seq, f.Seq+faults.Seq(f.Length)); mixed != nil {
				f.mixed = &mixed
			}
			for at := range faults.Seq(len(counts)) {
				want := uint16(0)
				if at >= f.Seq && at < f.Seq+faults.Seq(f.Length) {
					counts[at]++
					want = counts[at]
				}
				if got := f.AttemptAt(at); got != want {
					t.Fatalf("byte %d is on attempt %d, want %d", at, got, want)
				}
			}
			for i := 1; i < len(s.spans); i++ {
				if s.spans[i-1].count() == s.spans[i].count() {
					t.Fatalf("spans %d and %d of %x were not merged", i-1, i, s.spans)
				}
			}
		}
	})
}

func TestALongLossyStreamIsBoundedAndPasses32Bits(t *testing.T) {
	const segment = 60_000
	s := stream{base: 1 << 31}
	for start := faults.Seq(0); start < 5<<30; start += segment {
		if got := s.offset(s.base + uint32(start)); got != int64(start) {
			t.Fatalf("byte %d is taken for byte %d", start, got)
		}
		first, _ := s.send(start, start+segment)
		second, _ := s.send(start, start+1)
		if first != 1 || second != 2 || len(s.spans) > maxSpans {
			t.Fatalf("at byte %d: attempts %d and %d, with %d spans", start, first, second, len(s.spans))
		}
	}
}
