package feed

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/vianet/vianet/sched"
)

// overfill puts more numbered records than a ring holds, and returns them.
func overfill(t *testing.T) (w *RingWriter, r *RingReader, records []byte) {
	t.Helper()
	memory := make([]byte, 2*Chunk)
	w, r = NewLosslessWriter(memory), NewRingReader(memory)
	for i := range 3000 {
		record := bytes.Repeat([]byte{byte(i)}, 1000)
		if !w.Wants(0, false) {
			t.Fatalf("record %d was refused", i)
		}
		w.Put(record[:10], record[10:])
		records = append(records, record...)
	}
	w.Flush()
	return w, r, records
}

func TestALosslessRingKeepsWhatDoesNotFit(t *testing.T) {
	w, r, want := overfill(t)
	if !w.Behind() {
		t.Error("a full ring is not behind")
	}
	var got []byte
	for range 100 {
		var skipped uint64
		if got, skipped = r.Take(got, 100_000); skipped != 0 {
			t.Fatalf("%d were skipped", skipped)
		}
		w.Flush()
	}
	if !bytes.Equal(got, want) || w.Behind() {
		t.Errorf("read %d bytes of %d, and behind is %v", len(got), len(want), w.Behind())
	}
}

func TestRecordsThatDieWithTheWriterCountAsSkipped(t *testing.T) {
	_, r, want := overfill(t)
	r.WriterGone = true
	got, skipped := r.Take(nil, math.MaxInt)
	if _, again := r.Take(nil, math.MaxInt); len(got)+1000*int(skipped) != len(want) || again != 0 {
		t.Errorf("read %d bytes of %d, with %d and then %d skipped", len(got), len(want), skipped, again)
	}
}

func TestOnlyAReaderThatMakesNoProgressIsStuck(t *testing.T) {
	w, r, _ := overfill(t)
	var now sched.Time
	stuckAfter := func(d, step time.Duration) (stuck bool) {
		for end := now.Add(d); now < end; {
			now = now.Add(step)
			stuck = w.stuck(now)
		}
		return stuck
	}
	if stuckAfter(time.Hour, time.Hour) {
		t.Error("the time for which the writer was suspended counted")
	}
	for range 3 {
		r.Take(nil, 1)
		if stuckAfter(StallTimeout*9/10, time.Millisecond) {
			t.Error("a slow reader is stuck")
		}
	}
	if !stuckAfter(StallTimeout/5, time.Millisecond) {
		t.Error("a reader that has stopped is not stuck")
	}
}
