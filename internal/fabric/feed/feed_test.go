package feed

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/sched"
)

func TestARingKeepsWholeRecordsAndCountsTheRest(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		memory := make([]byte, 128+rapid.IntRange(64, 300).Draw(t, "size"))
		w, r := NewRingWriter(memory, Sampler{}), NewRingReader(memory)
		var want, got []byte
		var refused, skipped uint64
		take := func(most int) {
			var more uint64
			got, more = r.Take(got, most)
			skipped += more
		}
		t.Repeat(map[string]func(*rapid.T){
			"flush": func(*rapid.T) { w.Flush() },
			"take":  func(t *rapid.T) { take(rapid.IntRange(0, 400).Draw(t, "most")) },
			"put": func(t *rapid.T) {
				record, before := rapid.SliceOfN(rapid.Byte(), 30, 100).Draw(t, "record"), w.count
				if w.Wants(0, rapid.Bool().Draw(t, "notable")) {
					w.Put(record[:10], record[10:])
				}
				if w.count == before {
					refused++
				} else {
					want = append(want, record...)
				}
			},
		})
		w.Flush()
		if take(len(memory)); !bytes.Equal(got, want) || skipped != refused {
			t.Fatalf("read %x and %d skips, want %x and %d", got, skipped, want, refused)
		}
	})
}

func TestASamplerSavesRoomForNotableFrames(t *testing.T) {
	for _, c := range []struct{ most, plain, notable int }{{0, 9900, 100}, {1, 1, 0}, {1600, 1200, 100}} {
		s, taken := NewSampler(c.most), map[bool]int{}
		for i := range 10_000 {
			if notable := i%100 == 99; s.Takes(sched.Time(i)*sched.Time(100*time.Microsecond), notable) {
				taken[notable]++
			}
		}
		// The notable frames that come early in a period take the place of plain ones.
		if taken[true] != c.notable || taken[false] > c.plain || taken[false] < c.plain*98/100 {
			t.Errorf("at most %d: took %v", c.most, taken)
		}
	}
}
