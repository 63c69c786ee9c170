package trace

const (
	// An excerpt has this many faulted frames from each end of a run,
	edgeFaults = 4
	// and this many frames of the same conversation on each side of them.
	context = 3
)

// Around returns the first and last few faulted frames, the frames of the same
// conversation around each, and the last frames of all. It leaves out keepalives that
// nothing happened to.
func Around(frames []Frame) []Frame {
	var faulted []int
	for i := range frames {
		if frames[i].Faulted() {
			faulted = append(faulted, i)
		}
	}
	if len(faulted) > 2*edgeFaults {
		faulted = append(faulted[:edgeFaults], faulted[len(faulted)-edgeFaults:]...)
	}
	keep := map[int]bool{}
	// walk keeps the nearest frames in one direction that go with like.
	walk := func(i, step int, like *Frame) {
		for left := context; left > 0 && i >= 0 && i < len(frames); i += step {
			if f := &frames[i]; (like == nil || f.With(like)) && (f.Faulted() || !f.Match.Type.Idle()) {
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

	var excerpt []Frame
	for i := range frames {
		if keep[i] {
			excerpt = append(excerpt, frames[i])
		}
	}
	return excerpt
}
