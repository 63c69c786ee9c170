package via

import (
	"encoding/binary"
	"math"
	"sync/atomic"

	"github.com/vianet/vianet/internal/vi/wire"
)

// AtomicFunc is what an atomic does to the number at its target.
type AtomicFunc uint8

// The functions. And, Or and Xor are for integers only. Integers wrap. Min and
// Max leave the target alone if either float is a NaN.
const (
	AtomicAdd AtomicFunc = iota + 1
	AtomicMin
	AtomicMax
	AtomicAnd
	AtomicOr
	AtomicXor
	AtomicSwap
	atomicCompareAndSwap
)

// Number is a type that atomics work on.
type Number interface {
	int32 | uint32 | int64 | uint64 | float32 | float64
}

// Atomic is the operation of an OpAtomic descriptor, which has no segments. It
// is an extension of VIA.
//
// An atomic runs exactly once, whatever the network does. Its target must be
// aligned to its size, and is in the target machine's byte order. It needs a
// reliable level and RDMAWrite; the fetching form also needs permission to
// read. It is atomic with respect to the target's own use of sync/atomic.
type Atomic struct {
	function         AtomicFunc
	format           numberFormat
	fetch            bool
	operand, compare uint64
	result           uint64
}

// NewAtomic returns the operation that combines the target with operand.
func NewAtomic[T Number](function AtomicFunc, operand T) Atomic {
	format, bits := toBits(operand)
	return Atomic{function: function, format: format, operand: bits}
}

// CompareAndSwap returns the operation that sets the target to replacement if
// it has exactly the bits of old.
func CompareAndSwap[T Number](old, replacement T) Atomic {
	a := NewAtomic(atomicCompareAndSwap, replacement)
	_, a.compare = toBits(old)
	return a
}

// Fetching returns the form of a that also brings back the target's old value.
func (a Atomic) Fetching() Atomic {
	a.fetch = true
	return a
}

// Fetched returns the old value that a completed descriptor brought back. It
// reports false unless d is a fetching atomic on a T that has succeeded.
func Fetched[T Number](d *Descriptor) (T, bool) {
	format, _ := toBits(T(0))
	if !d.Done() || d.Err() != nil || d.Op != OpAtomic || !d.Atomic.fetch || d.Atomic.format != format {
		return 0, false
	}
	return fromBits[T](format, d.Atomic.result), true
}

// numberFormat is a Number on the wire.
type numberFormat uint8

const (
	formatInt32 numberFormat = iota + 1
	formatUint32
	formatFloat32
	formatInt64
	formatUint64
	formatFloat64
)

func (f numberFormat) size() int {
	if f <= formatFloat32 {
		return 4
	}
	return 8
}

func toBits[T Number](value T) (numberFormat, uint64) {
	switch any(T(0)).(type) {
	case int32:
		return formatInt32, uint64(uint32(value))
	case uint32:
		return formatUint32, uint64(value)
	case float32:
		return formatFloat32, uint64(math.Float32bits(float32(value)))
	case int64:
		return formatInt64, uint64(value)
	case uint64:
		return formatUint64, uint64(value)
	default:
		return formatFloat64, math.Float64bits(float64(value))
	}
}

func fromBits[T Number](format numberFormat, bits uint64) T {
	switch format {
	case formatFloat32:
		return T(math.Float32frombits(uint32(bits)))
	case formatFloat64:
		return T(math.Float64frombits(bits))
	default:
		return T(bits)
	}
}

func (a *Atomic) valid() bool {
	bitwise := a.function >= AtomicAnd && a.function <= AtomicXor
	float := a.format == formatFloat32 || a.format == formatFloat64
	return a.function >= AtomicAdd && a.function <= atomicCompareAndSwap &&
		a.format >= formatInt32 && a.format <= formatFloat64 && (!bitwise || !float)
}

// encode puts a into m, and returns the size of its number.
func (a *Atomic) encode(m *wire.Message) int {
	m.Function, m.Format, m.Fetch = uint8(a.function), uint8(a.format), a.fetch
	m.Operand, m.Compare = a.operand, a.compare
	return a.format.size()
}

func (a *Atomic) decodeResult(response []byte) { a.result = binary.BigEndian.Uint64(response) }

func (vi *VI) receiveAtomic(m *wire.Message) {
	a := Atomic{function: AtomicFunc(m.Function), format: numberFormat(m.Format), operand: m.Operand, compare: m.Compare}
	if !a.valid() {
		vi.violated()
		return
	}
	memory, ok := vi.target(m, a.format.size(), true, m.Fetch)
	if !ok || !aligned(memory, uintptr(len(memory))) {
		vi.refuseRDMA(WriteRefused)
		return
	}
	if old := a.apply(memory); m.Fetch {
		var response [8]byte
		binary.BigEndian.PutUint64(response[:], old)
		vi.respond(response[:])
	}
}

// apply updates the number in memory, and returns its old bits.
func (a *Atomic) apply(memory []byte) uint64 {
	for len(memory) == 4 {
		target := word[uint32](memory)
		if old := atomic.LoadUint32(target); atomic.CompareAndSwapUint32(target, old, uint32(a.next(uint64(old)))) {
			return uint64(old)
		}
	}
	for {
		target := word[uint64](memory)
		if old := atomic.LoadUint64(target); atomic.CompareAndSwapUint64(target, old, a.next(old)) {
			return old
		}
	}
}

// next returns the bits that replace old.
func (a *Atomic) next(old uint64) uint64 {
	switch a.function {
	case AtomicAnd:
		return old & a.operand
	case AtomicOr:
		return old | a.operand
	case AtomicXor:
		return old ^ a.operand
	case AtomicSwap:
		return a.operand
	case atomicCompareAndSwap:
		if old == a.compare {
			return a.operand
		}
		return old
	default:
		return arithmetic[a.format](*a, old)
	}
}

var arithmetic = [...]func(Atomic, uint64) uint64{
	formatInt32: calculate[int32], formatUint32: calculate[uint32], formatFloat32: calculate[float32],
	formatInt64: calculate[int64], formatUint64: calculate[uint64], formatFloat64: calculate[float64],
}

func calculate[T Number](a Atomic, old uint64) uint64 {
	target, operand := fromBits[T](a.format, old), fromBits[T](a.format, a.operand)
	switch {
	case a.function == AtomicAdd:
		_, sum := toBits(target + operand)
		return sum
	case a.function == AtomicMin && operand < target, a.function == AtomicMax && operand > target:
		return a.operand
	}
	return old
}
