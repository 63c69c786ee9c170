package trace

import (
	"maps"
	"slices"
)

const (
	// An excerpt has this many faulted frames from each end of a run,
	edgeFaults = 4
	// and this many frames of the same conversation on each side of them.
	context = 3
)

// An Entry points to a Frame, or to something cheaper that stands for one.
type Entry[F any] interface {
	*F
	Faulted() bool
	Idle() bool
	With(other *F) bool
}

// Around returns the first and last few faulted frames, the frames of the same
// conversation around each, and the last frames of all. It leaves out keepalives that
// nothing happened to.
func Around[F any, E Entry[F]](frames []F) []F {
	var faulted []int
	for i := range frames {
		if E(&frames[i]).Faulted() {
			faulted = append(faulted, i)
		}
	}
	if len(faulted) > 2*edgeFaults {
		faulted = append(faulted[:edgeFaults], faulted[len(faulted)-edgeFaults:]...)
	}
	keep := map[int]bool{}
	// walk keeps the nearest frames in one direction that go with like.
	walk := func(i, step int, like *F) {
		for left := context; left > 0 && i >= 0 && i < len(frames); i += step {
			if f := E(&frames[i]); (like == nil || f.With(like)) && (f.Faulted() || !f.Idle()) {
				keep[i] = true
				left--
			}
		}
	}
	for _, i := range faulted {
		keep[i] = true
		walk(i-1, -1, &frames[i])
		walk(i+1, 1, &frames[i])
	}
	walk(len(frames)-1, -1, nil)

	var excerpt []F
	for _, i := range slices.Sorted(maps.Keys(keep)) {
		excerpt = append(excerpt, frames[i])
	}
	return excerpt
}
