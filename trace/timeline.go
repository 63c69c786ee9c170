package trace

import (
	"slices"
	"time"
)

// MaxBuckets bounds a Timeline.
const MaxBuckets = 512

// A Timeline counts frames by when they ended. However long a run is, its
// timeline stays small: when the buckets run out, they double in width.
type Timeline struct {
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
func (t *Timeline) Width() time.Duration { return 1 << t.Doublings }

// At returns the bucket for a time since the start of the run. It is valid
// until the timeline is next changed.
func (t *Timeline) At(at time.Duration) *Bucket {
	at = max(at, 0)
	for at>>t.Doublings >= MaxBuckets {
		t.Widen()
	}
	i := int(at >> t.Doublings)
	if missing := i + 1 - len(t.Buckets); missing > 0 {
		t.Buckets = append(t.Buckets, make([]Bucket, missing)...)
	}
	return &t.Buckets[i]
}

// Widen joins the buckets in pairs.
func (t *Timeline) Widen() {
	for i, b := range t.Buckets {
		if i%2 == 1 {
			a := t.Buckets[i/2]
			b = Bucket{a.Frames + b.Frames, a.Bytes + b.Bytes, a.Lost + b.Lost, a.Disturbed + b.Disturbed}
		}
		t.Buckets[i/2] = b
	}
	t.Buckets = t.Buckets[:(len(t.Buckets)+1)/2]
	t.Doublings++
}

// Clone returns a timeline that shares nothing with t.
func (t *Timeline) Clone() Timeline { return Timeline{slices.Clone(t.Buckets), t.Doublings} }

// A Link counts the faults on the link between two nodes or switches. A rule
// between nodes acts on the sender's link.
type Link struct {
	Ends [2]string
	Lost uint64
	// Affected frames were held, reordered, copied, corrupted or shaped there.
	Affected uint64
}
