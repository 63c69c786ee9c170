package ring

import (
	"bytes"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/nic"
)

// pair returns both ends of a ring, with nothing else in its memory.
func pair(layout Layout) (*writer, *reader, []byte) {
	words := make([]uint64, layout.ringBytes(layout.Send)/8)
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
	r := layout.ring(memory, layout.Send)
	return &writer{ring: r}, &reader{r}, memory
}

func TestRingIsAQueueOfItsFullSize(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		layout := Layout{MTU: 300, Send: rapid.IntRange(1, 3*restartFrames).Draw(t, "size")}
		w, r, _ := pair(layout)
		var queue [][]byte
		serial, least := 0, rapid.SampledFrom([]int{0, 200, w.longest}).Draw(t, "least")
		batch := rapid.IntRange(0, layout.Send+1)
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				for range batch.Draw(t, "frames") {
					serial++
					frame := bytes.Repeat([]byte{byte(serial)}, max(serial*37%(w.longest+2), least))
					fits := len(queue) < layout.Send && len(frame) <= w.longest
					if w.put(frame) != fits {
						t.Fatalf("a frame of %d bytes after %d others: want %v", len(frame), len(queue), fits)
					} else if fits {
						queue = append(queue, frame)
					}
				}
				w.publish()
			},
			"take": func(t *rapid.T) {
				if r.pending() != len(queue) {
					t.Fatalf("%d frames wait, want %d", r.pending(), len(queue))
				}
				for range min(len(queue), batch.Draw(t, "frames")) {
					if frame, ok := r.take(nil); !ok || !bytes.Equal(frame, queue[0]) {
						t.Fatalf("got %v, want %v", frame, queue[0])
					}
					queue = queue[1:]
				}
				r.release()
			},
		})
	})
}

func TestRingThatIsKeptEmptyStaysAtItsStart(t *testing.T) {
	w, r, _ := pair(Layout{MTU: 50, Send: 1000})
	for range 2000 {
		w.put([]byte{1})
		r.take(nil)
		r.release()
	}
	if used := bytes.Count(w.data, []byte{1}); used != restartFrames {
		t.Errorf("%d cache lines were used", used)
	}
}

// FuzzScribbling writes over a ring between the steps of both sides. Each pair of
// bytes is a place and a value.
func FuzzScribbling(f *testing.F) {
	const written, read, entries = 0, cacheLine / 2, 4 * cacheLine / 2
	f.Add([]byte{written, 200, written, 3, read, 9, read, 0})
	f.Add([]byte{written, 4, entries + 4, 255, entries + 10, 4, entries + 15, 128})
	f.Fuzz(func(t *testing.T, scribbles []byte) {
		layout := Layout{MTU: 50, Send: 4}
		w, r, memory := pair(layout)
		buffer := make([]byte, nic.HeaderSize+layout.MTU)
		for i := 0; i+1 < len(scribbles); i += 2 {
			w.put(buffer)
			w.publish()
			place := 2 * int(scribbles[i])
			memory[place], memory[place+1] = scribbles[i+1], scribbles[i+1]>>7
			pending := r.pending()
			if pending < 0 || pending > layout.Send {
				t.Fatalf("%d frames wait in a ring of %d", pending, layout.Send)
			}
			for range pending {
				if frame, _ := r.take(buffer); &frame[:1][0] != &buffer[0] {
					t.Fatalf("a frame of %d bytes is not in the caller's buffer", len(frame))
				}
			}
			if r.release(); r.pending() != 0 {
				t.Fatal("frames keep coming with nobody writing")
			}
		}
	})
}
