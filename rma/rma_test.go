package rma_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/via"
)

func refused(err error, words string) {
	assert(err != nil && strings.Contains(err.Error(), words), "got %v, want an error with %q", err, words)
}

func TestBadCallsAreRefusedAndHarmNothing(t *testing.T) {
	const huge = int(^uint(0) >> 1)
	simulate(t, sim.Config{Topology: machines(arch.AMD64, arch.I386)}, ranks(rma.Config{}, func(r rank) {
		w, other, data := r.window(arch.Byte, 64), 1-r.Rank(), bytes.Repeat([]byte{1}, 48)
		for _, a := range []rma.Access{
			{Rank: -1}, {Rank: 2}, {Offset: -1}, {Offset: 17}, {Offset: huge}, {Type: arch.Int64, Offset: 3}, {Type: arch.Int64, Offset: huge/8 + 1},
			{Strided: rma.Strided{Blocks: 2, Length: 25}},
			{Strided: rma.Strided{Blocks: 2, Length: 2, Stride: 63}},
			{Strided: rma.Strided{Blocks: 2, Length: 2, LocalStride: 47}},
			{Strided: rma.Strided{Blocks: 3, Length: 1, Stride: huge}},
			{Strided: rma.Strided{Blocks: huge, Length: huge}},
		} {
			for _, err := range []error{w.Put(data, a), w.Get(data, a), w.Accumulate(data, arch.Sum, a)} {
				assert(errors.Is(err, rma.ErrRange), "%+v: %v", a, err)
			}
		}
		for _, err := range []error{w.Load(data, 17), w.Store(data, -1), w.In(huge, huge), w.Out(0, -1), w.Lock(2, rma.Shared)} {
			assert(errors.Is(err, rma.ErrRange), "%v", err)
		}
		refused(w.Put(data, rma.Access{Strided: rma.Strided{Blocks: 2, Length: 4, Stride: 3}}), "overlap")
		for _, partial := range []rma.Strided{{Length: 4}, {Blocks: 4}, {Stride: 4}, {LocalStride: 4}, {Length: 4, Stride: 8}} {
			refused(w.Put(data, rma.Access{Strided: partial}), "both Blocks and Length")
			refused(w.Get(data, rma.Access{Strided: partial}), "both Blocks and Length")
			refused(w.Accumulate(data, arch.Sum, rma.Access{Strided: partial}), "both Blocks and Length")
		}
		refused(w.Put(data, rma.Access{Strided: rma.Strided{Blocks: -1, Length: 4}}), "negative")
		refused(w.Put(data[:7], rma.Access{Type: arch.Int32}), "whole number")
		refused(w.Put(data, rma.Access{Type: 99}), "no type-99")
		refused(w.Put(data, rma.Access{Rank: other, Type: arch.LongDouble, Raw: true}), "x87 in 12 bytes")
		refused(w.Accumulate(data, arch.Xor, rma.Access{Type: arch.Float32}), "no xor")
		refused(w.Accumulate(data, 0, rma.Access{}), "no operation 0")
		refused(w.Unlock(other), "no lock")
		refused(w.Lock(other, 0), "Shared or Exclusive")
		must.Do(w.Lock(other, rma.Shared))
		refused(w.Lock(other, rma.Exclusive), "already")
		refused(w.Fence(), "holding a lock")
		refused(r.Close(), "holding a lock")
		must.Do(w.Unlock(other))
		refused(r.Free(data), "not as Alloc")
		_, err := r.NewWindow(rma.WindowConfig{Size: -1})
		refused(err, "out of range")

		must.Do(w.Fence())
		assert(slices.Max(r.get(w, rma.Access{Rank: other}, 64)) == 0, "a refused call wrote to the window")
		must.Do(w.Free())
		refused(w.Put(data, rma.Access{}), "freed")
		refused(w.Load(data, 0), "freed")
	}))
}

func TestNumberThatCannotBeConvertedChangesNothing(t *testing.T) {
	simulate(t, sim.Config{Topology: machines(arch.AArch64, arch.AMD64)}, ranks(rma.Config{}, func(r rank) {
		const long = arch.LongDouble
		w, numbers := r.window(long, 2), r.encode(long, 1, 1)
		var errs []error
		if r.Rank() == 0 {
			numbers[16] = 1 // the last bit of the second quad
			must.Do(w.Store(numbers, 0))
			errs = []error{w.Put(numbers, rma.Access{Rank: 1, Type: long}), w.Accumulate(numbers, arch.Sum, rma.Access{Rank: 1, Type: long})}
		}
		must.Do(w.Fence())
		if r.Rank() == 1 {
			numbers = r.encode(long, 7, 7)
			errs = []error{w.Get(numbers, rma.Access{Type: long})}
			assert(slices.Equal(r.decode(long, numbers), []int64{7, 7}), "Get wrote part of its result")
			assert(slices.Max(r.get(w, rma.Access{Rank: 1, Type: long}, 2)) == 0, "part of a refused access was written")

			must.Do(w.Store([]byte{8: 1}, 0)) // an exponent, and no leading bit
			refused(w.Accumulate(numbers, arch.Sum, rma.Access{Rank: 1, Type: long}), "not a valid number of x87")
		}
		for _, err := range errs {
			_, typed := errors.AsType[*arch.ConversionError](err)
			assert(typed, "%v", err)
			refused(err, "from IEEE quad to x87 in 16 bytes")
		}
	}))
}

func TestTransfersLargerThanAnyBuffer(t *testing.T) {
	config := sim.Config{Topology: machines(arch.PPC64, arch.I386), Faults: fivePercent}
	simulate(t, config, ranks(rma.Config{}, func(r rank) {
		const size = 300_001
		w, other, sent, back := r.window(arch.Byte, size), rma.Access{Rank: 1 - r.Rank()}, must.Get(r.Alloc(size)), make([]byte, size)
		must.Get(rand.NewChaCha8([32]byte{byte(r.Rank())}).Read(sent))
		must.Do(errors.Join(w.Put(sent, other), w.Get(back, other)))
		assert(bytes.Equal(sent, back), "other bytes came back")

		// More blocks than the pipeline has room for, and more operands than one call, which ends inside a block.
		numbers := make([]int64, 500*7)
		for i := range numbers {
			numbers[i] = int64(i)
		}
		other.Type, other.Strided = arch.LongDouble, rma.Strided{Blocks: 500, Length: 7, Stride: 8}
		w = r.window(other.Type, 500*8)
		must.Do(w.Accumulate(r.encode(other.Type, numbers...), arch.Sum, other))
		assert(slices.Equal(r.get(w, other, len(numbers)), numbers), "other numbers came back")
	}))
}

func TestLocksAreGrantedInOrderAndSharedOnesTogether(t *testing.T) {
	simulate(t, alike(4), ranks(rma.Config{}, func(r rank) {
		w := r.window(arch.Byte, 0)
		r.node.Sleep(time.Duration(r.Rank()) * time.Millisecond)
		must.Do(w.Lock(1, []rma.LockMode{rma.Shared, rma.Shared, rma.Exclusive, rma.Shared}[r.Rank()]))
		at := r.node.Now().Truncate(time.Millisecond)
		assert(at == []time.Duration{0, 1, 11, 21}[r.Rank()]*time.Millisecond, "granted at %v", at)
		r.node.Sleep(10 * time.Millisecond)
		must.Do(w.Unlock(1))
	}))
}

func TestCacheEvictsAndInvalidates(t *testing.T) {
	for name, c := range map[string]struct {
		config rma.Config
		want   rma.CacheStats
	}{
		"roomy":     {rma.Config{}, rma.CacheStats{Hits: 3, Misses: 4, Invalidations: 1}},
		"small":     {rma.Config{CacheEntries: 2}, rma.CacheStats{Hits: 2, Misses: 5, Evictions: 2, Invalidations: 1}},
		"small NIC": {rma.Config{NIC: via.Config{Limits: via.Limits{Regions: 5}}}, rma.CacheStats{Hits: 2, Misses: 5, Evictions: 2, Invalidations: 1}},
		"stale":     {rma.Config{MissUnmaps: true}, rma.CacheStats{Hits: 4, Misses: 3}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, alike(1), ranks(c.config, func(r rank) {
				w, data := r.window(arch.Byte, 1000), bytes.Repeat([]byte{7}, 1000)
				must.Do(w.Store(data, 0))
				arrays := [][]byte{must.Get(r.Alloc(1000)), must.Get(r.Alloc(1000)), must.Get(r.Alloc(1000))}
				for _, i := range []int{0, 1, 0, 2, 0, 1} {
					must.Do(w.Get(arrays[i], rma.Access{}))
				}
				must.Do(r.Free(arrays[1]))
				refused(r.Free(arrays[1]), "freed")
				fresh := must.Get(r.Alloc(1000))
				must.Do(w.Get(fresh, rma.Access{}))
				assert(bytes.Equal(fresh, data) != c.config.MissUnmaps, "the fresh array starts with %d", fresh[0])
				assert(r.CacheStats() == c.want, "%+v", r.CacheStats())
			}))
		})
	}
}

func TestSecondTaskIsRefused(t *testing.T) {
	simulate(t, alike(1), ranks(rma.Config{}, func(r rank) {
		w, errs := r.window(arch.Byte, 1), make([]error, 2)
		r.node.Parallel("user", 2, func(i int) error {
			errs[i] = w.Fence()
			return nil
		})
		refused(errors.Join(errs...), "two tasks")
	}))
}

func TestSixtyFourRanksAddUp(t *testing.T) {
	simulate(t, sim.Config{Topology: machines(slices.Repeat(arch.All(), 16)...)}, ranks(rma.Config{}, func(r rank) {
		w, counter := r.window(arch.LongDouble, 1), rma.Access{Rank: 63, Type: arch.LongDouble}
		must.Do(errors.Join(w.Accumulate(r.encode(counter.Type, int64(r.Rank())), arch.Sum, counter), w.Fence()))
		assert(r.get(w, counter, 1)[0] == 63*64/2, "a wrong sum")
	}))
}

// Any one of the arrays, the bounce buffer and the second window fits on the NIC, but no two do.
func TestIdleRegistrationsMakeWayOnASmallNIC(t *testing.T) {
	const size = 100 << 12
	limits := via.Limits{RegionBytes: size, RegisteredBytes: 5 * size / 2}
	simulate(t, alike(1), ranks(rma.Config{NIC: via.Config{Limits: limits}}, func(r rank) {
		w, array, plain := r.window(arch.Byte, size), must.Get(r.Alloc(size)), make([]byte, size)
		for i, local := range [][]byte{plain[:size*3/4], plain, array, plain, array} {
			local[0] = byte(1 + i)
			must.Do(w.Put(local, rma.Access{}))
			first := []byte{0}
			must.Do(w.Load(first, 0))
			assert(first[0] == local[0], "put %d left %d", i, first[0])
		}
		r.window(arch.Byte, size)
	}))
}
