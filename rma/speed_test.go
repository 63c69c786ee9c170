package rma_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/check/allocs"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/sim"
)

const bulk = 64 << 10

// steadyCalls are by the first of three ranks. The second is alike, and the third is not.
var steadyCalls = map[string]func(w *rma.Window, memory []byte) error{
	"Put8":   func(w *rma.Window, m []byte) error { return w.Put(m[:8], rma.Access{Rank: 1}) },
	"Put64K": func(w *rma.Window, m []byte) error { return w.Put(m, rma.Access{Rank: 1}) },
	"Get64K": func(w *rma.Window, m []byte) error { return w.Get(m, rma.Access{Rank: 1}) },
	"GetTile": func(w *rma.Window, m []byte) error {
		return w.Get(m, rma.Access{Rank: 1, Strided: rma.Strided{Blocks: 32, Length: 256, Stride: 1024}})
	},
	"GetSwapped64K": func(w *rma.Window, m []byte) error { return w.Get(m, rma.Access{Rank: 2, Type: arch.Int64}) },
	"GetLongDouble": func(w *rma.Window, m []byte) error { return w.Get(m[:160], rma.Access{Rank: 2, Type: arch.LongDouble}) },
	"Add8": func(w *rma.Window, m []byte) error {
		return w.Accumulate(m[:8], arch.Sum, rma.Access{Rank: 1, Type: arch.Int64})
	},
	"Add8K": func(w *rma.Window, m []byte) error {
		return w.Accumulate(m[:8<<10], arch.Sum, rma.Access{Rank: 1, Type: arch.Float64})
	},
	"LockUnlock": func(w *rma.Window, _ []byte) error {
		must.Do(w.Lock(1, rma.Exclusive))
		return w.Unlock(1)
	},
}

// steadily measures each call once it has warmed up, with the simulator that carries it.
func steadily(tb testing.TB, name string, measure func(round func())) {
	simulate(tb, sim.Config{Topology: machines(arch.AMD64, arch.AMD64, arch.PPC64)}, ranks(rma.Config{}, func(r rank) {
		w, memory := r.window(arch.Byte, bulk), must.Get(r.Alloc(bulk))
		if r.Rank() == 0 {
			round := func() { must.Do(steadyCalls[name](w, memory)) }
			for range 20 {
				round()
			}
			measure(round)
		}
	}))
}

func TestSteadyCallsAllocateNothing(t *testing.T) {
	for name := range steadyCalls {
		t.Run(name, func(t *testing.T) { steadily(t, name, func(round func()) { allocs.None(t, 50, round) }) })
	}
}

func BenchmarkCalls(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(steadyCalls)) {
		b.Run(name, func(b *testing.B) {
			steadily(b, name, func(round func()) {
				for b.Loop() {
					round()
				}
			})
		})
	}
}
