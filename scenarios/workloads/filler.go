package workloads

import (
	"bytes"
	"math/rand/v2"

	"github.com/vianet/vianet/via"
)

// filler is the contents of all messages. Each starts at another offset, so
// messages differ from each other, and a sender never has to write one.
type filler []byte

const fillerOffsets = 4093

func newFiller(size int) filler {
	f := make(filler, size+fillerOffsets)
	_, _ = rand.NewChaCha8([32]byte{}).Read(f) // it never fails
	return f
}

func (f filler) offset(message int) int { return message % fillerOffsets }

func (f filler) is(message, size int, data []byte) bool {
	return bytes.Equal(data, f[f.offset(message):][:size])
}

// filled returns the segment that sends the filler of a message.
func (r *run) filled(message, size int) via.Segment {
	return r.source.Segment(r.filler.offset(message), size)
}
