// Package buffers pools the memory for frames. The whole process shares the pools, so a buffer is often
// still in the CPU cache when it is reused.
package buffers

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Smallest is the least capacity of a buffer.
const Smallest = 128

// pools hold the first bytes of buffers, by size class. Unlike a slice, a pointer
// goes into an interface without allocating.
var pools [32]sync.Pool

func class(size int) int { return bits.Len(uint(max(size, Smallest) - 1)) }

// Capacity returns the capacity of what Get would return, which is a power of two.
func Capacity(size int) int { return 1 << class(size) }

// Get returns a buffer of the given length, with old bytes in it.
func Get(size int) []byte {
	c := class(size)
	if first, ok := pools[c].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<c)[:size]
	}
	return make([]byte, size, 1<<c)
}

// Clone returns a buffer with a copy of data.
func Clone(data []byte) []byte {
	buffer := Get(len(data))
	copy(buffer, data)
	return buffer
}

// Put takes back what Get or Clone returned, at any length.
func Put(buffer []byte) { pools[bits.Len(uint(cap(buffer)))-1].Put(unsafe.SliceData(buffer)) }
