package conform

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/vianet/vianet/via"
)

// Each function is tested plain and fetching, on every type that it applies to.
var atomicFunctions = slices.Concat(
	bothForms("Add", func(a *atomics) {
		a.integers(via.AtomicAdd, 40, 2, 42)
		apply(a, via.AtomicAdd, int32(5), -7, -2)
		apply(a, via.AtomicAdd, int64(5), -7, -2)
		apply(a, via.AtomicAdd, int32(math.MaxInt32), 1, math.MinInt32)
		apply(a, via.AtomicAdd, uint32(math.MaxUint32), 2, 1)
		apply(a, via.AtomicAdd, int64(math.MaxUint32), 1, 1<<32)
		apply(a, via.AtomicAdd, uint64(math.MaxUint64), 2, 1)
		a.floats(via.AtomicAdd, 1.5, -0.25, 1.25)
	}),
	bothForms("Min", func(a *atomics) { a.extreme(via.AtomicMin) }),
	bothForms("Max", func(a *atomics) { a.extreme(via.AtomicMax) }),
	bothForms("And", func(a *atomics) {
		a.integers(via.AtomicAnd, 0xC0000000_C000000C, 0xA0000000_A000000A, 0x80000000_80000008)
	}),
	bothForms("Or", func(a *atomics) {
		a.integers(via.AtomicOr, 0xC0000000_C000000C, 0xA0000000_A000000A, 0xE0000000_E000000E)
	}),
	bothForms("Xor", func(a *atomics) {
		a.integers(via.AtomicXor, 0xC0000000_C000000C, 0xA0000000_A000000A, 0x60000000_60000006)
	}),
	bothForms("Swap", func(a *atomics) {
		a.integers(via.AtomicSwap, 0x11223344_55667788, 0x99AABBCC_DDEEFF00, 0x99AABBCC_DDEEFF00)
		a.floats(via.AtomicSwap, 1.5, -2.75, -2.75)
	}),
	bothForms("CompareAndSwap", func(a *atomics) {
		swapsIfEqual(a, int32(-5), 5, 9)
		swapsIfEqual(a, uint32(1<<31), 0, 9)
		swapsIfEqual(a, int64(1<<40+1), 1, -9)
		swapsIfEqual(a, uint64(1<<63), 0, 1<<40)
		swapsIfEqual(a, float32(1.5), 1.25, -9)
		swapsIfEqual(a, float64(1.5), 1.5+1e-15, -9)
	}),
)

var atomicRules = []test{
	// Threads add to one counter, and no value is fetched twice or missed.
	{name: "ExactlyOnce", run: func(t *fixture) {
		const total = stressThreadCount * stressMessages
		e := t.blank(8)
		t.tap.doubled.Store(true)
		var fetched [total]atomic.Bool
		t.threads(stressThreadCount, func(int) {
			for range stressMessages {
				e.send(e.atomic(0, via.NewAtomic(via.AtomicAdd, uint64(1)).Fetching()))
				old, valid := via.Fetched[uint64](must(e.SendWait(waitTimeout)))
				equal(fmt.Sprint("the value ", old, " is new"), valid && old < total && !fetched[old].Swap(true), true)
			}
		})
		t.sync()
		equal("the counter", lastWord(e.window.Bytes()), total)
	}},
	// The target adds to the counter itself, and calls nothing, until the last remote addition has landed.
	{name: "AgainstTheTarget", run: func(t *fixture) {
		const remote, step = 500, 1 << 40
		e := t.blank(8)
		t.both(func() {
			for range remote {
				e.send(e.atomic(0, via.NewAtomic(via.AtomicAdd, uint64(step))))
			}
		}, func() {
			var local uint64
			t.spin("the remote additions", func() bool {
				local++
				return atomic.AddUint64(word(e.window.Bytes()), 1) >= remote*step
			})
			equal("the counter", lastWord(e.window.Bytes()), remote*step+local)
		})
	}},
	// An answer that is lost comes again unchanged, and holds a fenced send back meanwhile.
	{name: "LostAnswer", run: func(t *fixture) {
		e := t.blank(8)
		in := e.ready()
		var add, fenced *via.Descriptor
		t.both(func() {
			t.tap.withhold(0)
			add, fenced = e.send(e.atomic(0, via.NewAtomic(via.AtomicAdd, uint64(5)).Fetching())), e.send(&via.Descriptor{Fence: true})
		}, func() {
			t.spin("the answer to be sent again", func() bool { return t.nic.Stats().Resent > 0 })
			e.stillWaiting()
		})
		t.both(func() {
			t.tap.heal()
			e.sent(add, nil)
			e.sent(fenced, nil)
			fetches(add, uint64(0))
		}, func() {
			e.expect(in, nil)
			equal("the counter", lastWord(e.window.Bytes()), 5)
		})
	}},
	{name: "InOrderWithWrites", level: reception, run: func(t *fixture) {
		e := t.blank(8)
		e.send(e.write(0, encode(int64(40))))
		e.send(e.atomic(0, via.NewAtomic(via.AtomicAdd, int64(2))))
		read := e.send(e.read(0, 8))
		for range 3 {
			must(e.SendWait(waitTimeout))
		}
		sameBytes("the number read", contents(read), encode(int64(42)))
	}},
	faultTest("NeedsWrite", delivery, refusedWrite(plainAdd, viForbidsWrite), refusedWrite(plainAdd, windowForbidsWrite)),
	faultTest("FetchNeedsRead", delivery, refusedWrite(fetchingAdd, viForbidsRead), refusedWrite(fetchingAdd, windowForbidsRead)),
	faultTest("Protected", reception,
		refusedWrite(plainAdd, retagWindow),
		refusedWrite(fetchingAdd, deregisterWindow),
		refusedWrite(func(e *end) *via.Descriptor { return e.atomic(len(e.window.Bytes()), addOne) }, nil)),
	faultTest("Misaligned", reception, refusedWrite(func(e *end) *via.Descriptor { return e.atomic(4, addOne) }, nil)),
	faultTest("Malformed", delivery,
		badTransfer(func(e *end) *via.Descriptor { return e.atomic(0, via.NewAtomic(via.AtomicXor, 1.5)) }, via.ErrFormat),
		badTransfer(func(e *end) *via.Descriptor { return e.atomic(0, via.Atomic{}) }, via.ErrFormat),
		badTransfer(func(e *end) *via.Descriptor { return withImmediate(plainAdd(e), 1) }, via.ErrFormat)),
	faultTest("NeedsReliability", via.Unreliable, badTransfer(plainAdd, via.ErrFormat)),
}

var addOne = via.NewAtomic(via.AtomicAdd, uint64(1))

func plainAdd(e *end) *via.Descriptor    { return e.atomic(0, addOne) }
func fetchingAdd(e *end) *via.Descriptor { return e.atomic(0, addOne.Fetching()) }

func (e *end) atomic(offset int, operation via.Atomic) *via.Descriptor {
	return e.rdma(via.OpAtomic, offset, &via.Descriptor{Atomic: operation})
}

// atomics is a connection on which each node works on a number in the other's
// window. Every frame arrives twice, so a function that ran twice would show.
type atomics struct {
	*end
	fetching bool
}

func bothForms(name string, run func(*atomics)) []test {
	form := func(fetching bool) func(*fixture) {
		return func(t *fixture) {
			t.tap.doubled.Store(true)
			run(&atomics{t.blank(24), fetching})
		}
	}
	return []test{{name: name, run: form(false)}, {name: "Fetch" + name, level: reception, run: form(true)}}
}

func encode[T via.Number](value T) []byte {
	return must(binary.Append(nil, binary.NativeEndian, value))
}

// changes checks that an operation turns before into after, and nothing around it.
func changes[T via.Number](a *atomics, operation via.Atomic, before, after T) {
	surrounded := func(value T) []byte {
		memory := pattern(1, len(a.window.Bytes()))
		copy(memory[8:], encode(value))
		return memory
	}
	copy(a.window.Bytes(), surrounded(before))
	a.t.sync()
	if a.fetching {
		fetches(a.do(a.atomic(8, operation.Fetching())), before)
	} else {
		_, valid := via.Fetched[T](a.do(a.atomic(8, operation)))
		equal("a plain atomic fetched a value", valid, false)
	}
	a.t.sync()
	sameBytes(fmt.Sprintf("the window where the %T %v must become %v", before, before, after), a.window.Bytes(), surrounded(after))
}

func fetches[T via.Number](d *via.Descriptor, want T) {
	got, valid := via.Fetched[T](d)
	equal("the atomic fetched a value", valid, true)
	equal(fmt.Sprintf("the %T fetched", want), got, want)
}

func apply[T via.Number](a *atomics, function via.AtomicFunc, before, operand, after T) {
	changes(a, via.NewAtomic(function, operand), before, after)
}

// integers applies a function to each integer type. Those of 32 bits take the low halves.
func (a *atomics) integers(function via.AtomicFunc, before, operand, after uint64) {
	apply(a, function, int32(before), int32(operand), int32(after))
	apply(a, function, uint32(before), uint32(operand), uint32(after))
	apply(a, function, int64(before), int64(operand), int64(after))
	apply(a, function, before, operand, after)
}

func (a *atomics) floats(function via.AtomicFunc, before, operand, after float64) {
	apply(a, function, float32(before), float32(operand), float32(after))
	apply(a, function, before, operand, after)
}

// extreme uses pairs that would be in the other order as any other type of their size.
func (a *atomics) extreme(function via.AtomicFunc) {
	picks(a, function, int32(-1), 1)
	picks(a, function, uint32(1), 1<<31)
	picks(a, function, int64(-1<<40), 1)
	picks(a, function, uint64(1), 1<<63)
	picks(a, function, float32(-2.5), -1.5)
	picks(a, function, float64(-2.5), -1.5)
	a.floats(function, 1.5, math.NaN(), 1.5)
}

func picks[T via.Number](a *atomics, function via.AtomicFunc, low, high T) {
	want := low
	if function == via.AtomicMax {
		want = high
	}
	apply(a, function, low, high, want)
	apply(a, function, high, low, want)
}

func swapsIfEqual[T via.Number](a *atomics, target, other, replacement T) {
	changes(a, via.CompareAndSwap(target, replacement), target, replacement)
	changes(a, via.CompareAndSwap(other, replacement), target, target)
}
