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
	Incidental() bool
	With(other *F) bool
	Resends(earlier *F) bool
}

// Around returns the first and last few faulted frames, the frames of the same
// conversation around each, their TCP retransmissions, and the last frames of all. It leaves
// out keepalives that nothing happened to. Of faulted broadcasts it keeps only the first.
func Around[F any, E Entry[F]](frames []F) []F {
	var faulted []int
	keep := map[int]bool{}
	for i := range frames {
		switch f := E(&frames[i]); {
		case !f.Faulted():
		case !f.Incidental():
			faulted = append(faulted, i)
		case len(keep) == 0:
			keep[i] = true
		}
	}
	if len(faulted) > 2*edgeFaults {
		faulted = append(faulted[:edgeFaults], faulted[len(faulted)-edgeFaults:]...)
	}
	// walk keeps the nearest frames in one direction that go with like.
	walk := func(i, step int, like *F) {
		for left := context; left > 0 && i >= 0 && i < len(frames); i += step {
			if f := E(&frames[i]); (like == nil || f.With(like)) && !f.Incidental() && (f.Faulted() || !f.Idle()) {
				keep[i] = true
				left--
			}
		}
	}
	for _, i := range faulted {
		keep[i] = true
		walk(i-1, -1, &frames[i])
		walk(i+1, 1, &frames[i])
		if again, found := retransmission[F, E](frames, i); found {
			walk(again, 1, &frames[i])
		}
	}
	walk(len(frames)-1, -1, nil)

	var excerpt []F
	for _, i := range slices.Sorted(maps.Keys(keep)) {
		excerpt = append(excerpt, frames[i])
	}
	return excerpt
}

// retransmission finds the sending of frames[lost] that got through, or else the last try.
func retransmission[F any, E Entry[F]](frames []F, lost int) (index int, found bool) {
	for i := lost + 1; i < len(frames); i++ {
		if f := E(&frames[i]); f.With(&frames[lost]) && f.Resends(&frames[lost]) {
			index, found = i, true
			if !f.Faulted() {
				break
			}
		}
	}
	return index, found
}
