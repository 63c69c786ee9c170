package flows

import (
	"math"
	"slices"
	"sort"

	"github.com/vianet/vianet/faults"
)

// maxSpans bounds the memory of a stream. It allows for 256 separate losses in flight.
const maxSpans = 512

// maxOffset leaves a span's end room for one more segment. A stream that passes
// it, as forged sequence numbers soon can, is counted from 0 again.
const maxOffset = 1<<48 - 1<<32

// A stream is one direction of a TCP connection. It knows how often each byte has been sent.
type stream struct {
	started bool
	// base is the sequence number of byte 0, and ack the latest acknowledgement sent in this direction.
	base, ack uint32
	// syns and fins count the segments with those flags.
	syns, fins uint16
	// spans cover the stream from byte 0 to the highest sent. Neighbours differ in their counts.
	spans []span
}

// A span is some bytes that have been sent equally often. It starts where the one
// before it ends. The end has 48 bits, and the count the other 16.
type span uint64

func newSpan(end faults.Seq, count uint16) span { return span(end)<<16 | span(count) }

func (s span) end() faults.Seq { return faults.Seq(s >> 16) }
func (s span) count() uint16   { return uint16(s) }

func increment(count uint16) uint16 { return min(count, math.MaxUint16-1) + 1 }

// high returns the offset after the highest byte that has been sent.
func (s *stream) high() faults.Seq {
	if len(s.spans) == 0 {
		return 0
	}
	return s.spans[len(s.spans)-1].end()
}

// offset returns the place in the stream that a sequence number stands for, which
// is the nearest to the bytes being sent. It is negative before byte 0.
func (s *stream) offset(seq uint32) int64 {
	high := s.high()
	return int64(high) + int64(int32(seq-s.base-uint32(high)))
}

// send counts the bytes from start up to end. It returns how often the first has
// now been sent and, if the others differ from it, the spans of them all.
func (s *stream) send(start, end faults.Seq) (attempt uint16, mixed []span) {
	high, last := s.high(), len(s.spans)-1
	if start == high && last >= 0 && s.spans[last].count() == 1 {
		s.spans[last] = newSpan(end, 1)
		return 1, nil
	}
	if end > high {
		s.spans = append(s.spans, newSpan(end, 0))
	}
	from := s.split(start)
	to := s.split(end)
	for i := from; i < to; i++ {
		s.spans[i] = newSpan(s.spans[i].end(), increment(s.spans[i].count()))
	}
	attempt = s.spans[from].count()
	if slices.ContainsFunc(s.spans[from:to], func(other span) bool { return other.count() != attempt }) {
		mixed = slices.Clone(s.spans[from:to])
	}
	for i := min(to, len(s.spans)-1); i >= max(from-1, 1); i-- {
		if s.spans[i-1].count() == s.spans[i].count() {
			s.spans = slices.Delete(s.spans, i-1, i)
		}
	}
	for len(s.spans) > maxSpans {
		// The oldest bytes were acknowledged long ago. Should one come again, its count still rises.
		s.spans[1] = newSpan(s.spans[1].end(), max(s.spans[0].count(), s.spans[1].count()))
		s.spans = s.spans[1:]
	}
	return attempt, mixed
}

// split makes a span start at the offset, and returns its index.
func (s *stream) split(at faults.Seq) int {
	i := spanOf(s.spans, at)
	if at == 0 || i > 0 && s.spans[i-1].end() == at {
		return i
	}
	s.spans = slices.Insert(s.spans, i, newSpan(at, s.spans[i].count()))
	return i + 1
}

// spanOf returns the index of the span that holds a byte.
func spanOf(spans []span, at faults.Seq) int {
	return sort.Search(len(spans), func(i int) bool { return spans[i].end() > at })
}

// AttemptAt returns how often a byte of the stream has been sent, counting this
// TCP segment. It is 0 if the segment does not hold the byte.
func (f *Frame) AttemptAt(at faults.Seq) uint16 {
	switch {
	case at < f.Seq || at >= f.Seq+faults.Seq(f.Length):
		return 0
	case f.mixed == nil:
		return f.Attempt
	}
	return (*f.mixed)[spanOf(*f.mixed, at)].count()
}
