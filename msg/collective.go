package msg

import (
	"cmp"
	"fmt"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/vianet/vianet/internal/base/mix"
)

// Collectives use the tags below AnyTag. Two ranks receive each other's collective messages in order whatever
// the tag. The tag is a hash of the call's arguments, so that the receiver can detect a mismatch.
const (
	anyCollective = -2
	leaveTag      = -3
	barrierTag    = -4

	nobody = -1
	// stepRequests is the most that a collective has under way: a send and a receive.
	stepRequests = 2
	// splitAbove is the size in bytes from which halving the data pays for its extra step.
	splitAbove = 16 << 10
)

// A Number is what a collective can carry. It is Go's own, so a node's arch has no bearing on it.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint | ~float32 | ~float64
}

// An Op combines two numbers.
type Op uint8

// The operations.
const (
	Sum Op = iota + 1
	Product
	Min
	Max
)

// Barrier blocks until every rank has called it. All ranks must call it,
// Broadcast and Allreduce in the same order.
func (c *Comm) Barrier() error { return allreduce[byte](c, barrierTag, nil, Sum) }

// Broadcast replaces each rank's values with those of root. All must pass equally many.
func Broadcast[T Number](c *Comm, root int, values []T) error {
	if err := cmp.Or(checkRange("the root", root, 0, c.size-1), c.checkRoom(stepRequests)); err != nil {
		return err
	}
	tag, place := signature(values, 0, root), (c.rank-root+c.size)%c.size
	if place > 0 {
		_ = c.step(tag, nobody, nil, (parentOf(place)+root)%c.size, asBytes(values)) // c.err keeps the first error
	}
	for bit := firstChildBit(place); place+bit < c.size; bit *= 2 {
		_ = c.step(tag, (c.rank+bit)%c.size, asBytes(values), nobody, nil)
	}
	return c.err
}

// Allreduce replaces each of the values with op over that value of all ranks,
// which must pass equally many. Every rank gets the same bits, floats included.
func Allreduce[T Number](c *Comm, values []T, op Op) error {
	if err := checkRange("the operation", int(op), int(Sum), int(Max)); err != nil {
		return err
	}
	return allreduce(c, signature(values, op, 0), values, op)
}

// allreduce runs on the largest power of two of ranks. Each rank beyond it first sends its values to one of
// those, and gets the result back.
func allreduce[T Number](c *Comm, tag int, values []T, op Op) error {
	if err := c.checkRoom(stepRequests); err != nil {
		return err
	}
	core := powerOfTwoIn(c.size)
	if c.rank >= core {
		_ = c.step(tag, c.rank-core, asBytes(values), nobody, nil) // c.err keeps the first error
		return c.step(tag, nobody, nil, c.rank-core, asBytes(values))
	}
	extra := c.rank + core
	if extra < c.size {
		reduceWith(c, tag, nobody, nil, extra, values, op)
	}
	reduceFrom(c, tag, 1, values, op)
	if extra < c.size {
		_ = c.step(tag, extra, asBytes(values), nobody, nil)
	}
	return c.err
}

// reduceFrom reduces over the ranks that differ from this one in the given bit or higher ones. Two partners
// exchange short vectors whole. Long vectors are split and each partner reduces one half, so a rank sends about
// twice the vector's size however many ranks there are.
func reduceFrom[T Number](c *Comm, tag, bit int, values []T, op Op) {
	if bit == powerOfTwoIn(c.size) {
		return
	}
	partner, own, other := c.rank^bit, values, values
	split := len(asBytes(values)) > splitAbove
	if split {
		own, other = values[:len(values)/2], values[len(values)/2:]
		if partner < c.rank {
			own, other = other, own
		}
	}
	reduceWith(c, tag, partner, other, partner, own, op)
	reduceFrom(c, tag, 2*bit, own, op)
	if split {
		_ = c.step(tag, partner, asBytes(own), partner, asBytes(other)) // c.err keeps the first error
	}
}

// reduceWith sends data to rank to, receives a vector from rank from, and combines that into own.
func reduceWith[T Number](c *Comm, tag, to int, data []T, from int, own []T, op Op) {
	if words := len(asBytes(own))/8 + 1; words > len(c.scratch) {
		c.scratch = make([]uint64, words)
	}
	theirs := unsafe.Slice((*T)(unsafe.Pointer(&c.scratch[0])), len(own))
	if c.step(tag, to, asBytes(data), from, asBytes(theirs)) != nil {
		return
	}
	// Partners take the operands in the same order, which decides between two NaNs.
	if from < c.rank {
		combine(op, own, theirs, own)
	} else {
		combine(op, own, own, theirs)
	}
}

func combine[T Number](op Op, result, a, b []T) {
	a, b = a[:len(result)], b[:len(result)]
	switch op {
	case Sum:
		for i := range result {
			result[i] = a[i] + b[i]
		}
	case Product:
		for i := range result {
			result[i] = a[i] * b[i]
		}
	case Min:
		for i := range result {
			result[i] = min(a[i], b[i])
		}
	case Max:
		for i := range result {
			result[i] = max(a[i], b[i])
		}
	}
}

// step sends to one rank and receives from one, either of which may be nobody.
// Any error fails the rank, since the others could not finish the collective.
func (c *Comm) step(tag, to int, data []byte, from int, buffer []byte) error {
	var send Request
	if to != nobody {
		send = c.startSend(to, tag, data)
	}
	err := send.err
	if from != nobody && err == nil {
		err = c.expect(tag, from, buffer)
	}
	if to != nobody && err == nil {
		_, err = send.Wait()
	}
	if err != nil {
		c.fail(err)
	}
	return c.reportErr()
}

func (c *Comm) expect(tag, from int, buffer []byte) error {
	status, err := c.startRecv(from, anyCollective, buffer).Wait()
	switch {
	case c.err != nil || status == Status{}:
		return cmp.Or(c.err, err)
	case status.Tag == tag && (status.Length == len(buffer) || tag == leaveTag):
		return nil
	case tag == leaveTag || status.Tag == leaveTag:
		return fmt.Errorf("%w: of rank %d and %s, one has returned and the other is in a collective", ErrMismatch, c.rank, c.host.peer(from))
	}
	return fmt.Errorf("%w: rank %d and %s are in different collectives, or passed different arguments", ErrMismatch, c.rank, c.host.peer(from))
}

// signature returns the tag of a collective with these arguments.
func signature[T Number](values []T, op Op, root int) int {
	hash := mix.Pair(mix.Pair(uint64(len(values)), uint64(root)), uint64(reflect.TypeFor[T]().Kind())<<8|uint64(op))
	return barrierTag - 1 - int(hash>>34)
}

func asBytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// powerOfTwoIn returns the largest power of two that is at most n, or 0.
func powerOfTwoIn(n int) int { return 1 << bits.Len(uint(n)) >> 1 }
