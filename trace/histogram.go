package trace

import (
	"slices"
	"time"
)

// MaxBuckets bounds a Histogram.
const MaxBuckets = 512

// A Histogram counts frames by when they ended. However long a run is, its
// histogram stays small: when the buckets run out, they double in width.
type Histogram struct {
	// Buckets follow each other from the start of the run.
	Buckets []Bucket
	// Doublings is how often their width has doubled, from a nanosecond.
	Doublings uint8
}

// A Bucket counts the frames of one stretch of time.
type Bucket struct {
	// Frames and Bytes were delivered.
	Frames, Bytes uint64
	Lost          uint64
	// Disturbed counts the times that a rule held, reordered, copied or corrupted a frame.
	Disturbed uint64
}

// Width is the time that each bucket covers.
func (h *Histogram) Width() time.Duration { return 1 << h.Doublings }

// At returns the bucket for a time since the start of the run. It is valid
// until the histogram is next changed.
func (h *Histogram) At(at time.Duration) *Bucket {
	at = max(at, 0)
	for at>>h.Doublings >= MaxBuckets {
		h.Widen()
	}
	i := int(at >> h.Doublings)
	if missing := i + 1 - len(h.Buckets); missing > 0 {
		h.Buckets = append(h.Buckets, make([]Bucket, missing)...)
	}
	return &h.Buckets[i]
}

// Widen joins the buckets in pairs.
func (h *Histogram) Widen() {
	for i, b := range h.Buckets {
		if i%2 == 1 {
			a := h.Buckets[i/2]
			b = Bucket{a.Frames + b.Frames, a.Bytes + b.Bytes, a.Lost + b.Lost, a.Disturbed + b.Disturbed}
		}
		h.Buckets[i/2] = b
	}
	h.Buckets = h.Buckets[:(len(h.Buckets)+1)/2]
	h.Doublings++
}

// Clone returns a histogram that shares nothing with h.
func (h *Histogram) Clone() Histogram { return Histogram{slices.Clone(h.Buckets), h.Doublings} }

// A Link counts the faults on the link between two nodes or switches. A rule
// between nodes acts on the sender's link.
type Link struct {
	Ends [2]string
	Lost uint64
	// Affected frames were held, reordered, copied, corrupted or shaped there.
	Affected uint64
}
