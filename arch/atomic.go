package arch

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// CombineAtomic is Combine for each number of operands and its like in target,
// which must be as long. It updates a number of 4 or 8 bytes as package sync/atomic
// would, so target must be aligned for that. It returns how many bytes it has done.
func (f Format) CombineAtomic(op Op, target, operands []byte) (done int, err error) {
	size := f.Size()
	if err := op.Check(f); err != nil {
		return 0, err
	}
	if len(target) != len(operands) || len(target)%size != 0 {
		return 0, fmt.Errorf("cannot combine %d bytes of %s into %d", len(operands), f, len(target))
	}
	switch size {
	case 4:
		f.combine32(op, target, operands)
	case 8:
		f.combine64(op, target, operands)
	default:
		for ; done < len(target); done += size {
			if err := f.Combine(op, target[done:], operands[done:]); err != nil {
				return done, err
			}
		}
	}
	return len(target), nil
}

// combine32 and combine64 are not generic, since a generic version would call the atomic functions through
// pointers.
func (f Format) combine32(op Op, target, operands []byte) {
	for at := 0; at < len(target); {
		word := (*uint32)(unsafe.Pointer(&target[at]))
		old := atomic.LoadUint32(word)
		next := f.combineBits(op, uint64(f.order32(old)), uint64(f.order32(binary.NativeEndian.Uint32(operands[at:]))))
		if atomic.CompareAndSwapUint32(word, old, f.order32(uint32(next))) {
			at += 4
		}
	}
}

func (f Format) combine64(op Op, target, operands []byte) {
	for at := 0; at < len(target); {
		word := (*uint64)(unsafe.Pointer(&target[at]))
		old := atomic.LoadUint64(word)
		next := f.combineBits(op, f.order64(old), f.order64(binary.NativeEndian.Uint64(operands[at:])))
		if atomic.CompareAndSwapUint64(word, old, f.order64(next)) {
			at += 8
		}
	}
}

// order32 and order64 turn a word from the real processor's byte order to the format's, or back.
func (f Format) order32(word uint32) uint32 {
	if f.bigEndian != nativeIsBig {
		return bits.ReverseBytes32(word)
	}
	return word
}

func (f Format) order64(word uint64) uint64 {
	if f.bigEndian != nativeIsBig {
		return bits.ReverseBytes64(word)
	}
	return word
}
