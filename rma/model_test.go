package rma_test

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/sim"
)

const elements = 200 // in each rank's part

// A cell is a number and the step that wrote it.
type cell struct {
	number int64
	step   int
}

// A part is one rank's part of a window under both models at once. A step is a
// misuse if the two would disagree on what it reads, or if it spreads an old cell.
type part struct {
	config                   rma.WindowConfig
	unified, private, public [elements]cell
}

// A step is one call by one rank, with what the model expects of it.
type step struct {
	origin    int
	call      string
	op        arch.Op
	access    rma.Access
	allocated bool
	before    []int64 // the local slice
	after     []int64
	misuse    rma.Misuse
}

func drawStep(t *rapid.T, kind arch.Type, ranks int) step {
	number := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "") }
	s := step{
		origin: number(0, ranks-1), allocated: number(0, 1) == 0,
		call: rapid.SampledFrom([]string{"put", "get", "accumulate", "store", "load", "in", "out"}).Draw(t, "call"),
		op:   rapid.SampledFrom([]arch.Op{arch.Sum, arch.Min, arch.Max, arch.Replace}).Draw(t, "op"),
	}
	s.access = rma.Access{Rank: s.origin, Type: kind, Offset: number(0, 40)}
	blocks := rma.Strided{Blocks: 1, Length: []int{1, 100, number(0, 100)}[number(0, 2)]}
	if slices.Contains([]string{"put", "get", "accumulate"}, s.call) {
		s.access.Rank = number(0, ranks-1)
		if number(0, 1) == 0 {
			length := number(1, 16)
			blocks = rma.Strided{Blocks: number(1, 8), Length: length, Stride: length + number(0, 4), LocalStride: length + number(0, 4)}
			s.access.Strided = blocks
		}
	}
	s.before = make([]int64, (blocks.Blocks-1)*blocks.LocalStride+blocks.Length)
	first := number(0, 999)
	for i := range s.before {
		s.before[i] = int64((first + 37*i) % 1000)
	}
	return s
}

// pairs lists the index in the local slice and in the window of each element.
func (s *step) pairs() (pairs [][2]int) {
	blocks := s.access.Strided
	if blocks.Blocks == 0 {
		blocks = rma.Strided{Blocks: 1, Length: len(s.before)}
	}
	for block := range blocks.Blocks {
		for i := range blocks.Length {
			pairs = append(pairs, [2]int{block*blocks.LocalStride + i, s.access.Offset + block*blocks.Stride + i})
		}
	}
	return pairs
}

func (p *part) misuse(s *step, at int) rma.Misuse {
	oldPrivate, oldPublic := p.private[at].step != p.unified[at].step, p.public[at].step != p.unified[at].step
	switch {
	case s.call == "load" && oldPrivate:
		return rma.LoadWithoutIn
	case s.call == "out" && oldPrivate:
		return rma.PutErasedByOut
	case s.call == "in" && oldPublic:
		return rma.StoreErasedByIn
	case (s.call == "get" || s.call == "accumulate" && s.op != arch.Replace) && oldPublic:
		return rma.GetWithoutOut
	}
	return 0
}

func (p *part) apply(s *step, index int) {
	s.after = slices.Clone(s.before)
	for _, pair := range s.pairs() {
		if s.misuse = p.misuse(s, pair[1]); s.misuse != 0 && p.config.Check {
			return
		}
	}
	s.misuse = 0
	for _, pair := range s.pairs() {
		unified, private, public := &p.unified[pair[1]], &p.private[pair[1]], &p.public[pair[1]]
		seenPrivate, seenPublic := private.number, public.number
		if p.config.Model == rma.Unified {
			seenPrivate, seenPublic = unified.number, unified.number
		}
		switch written := (cell{s.before[pair[0]], index}); s.call {
		case "load":
			s.after[pair[0]] = seenPrivate
		case "get":
			s.after[pair[0]] = seenPublic
		case "in":
			*private = *public
		case "out":
			*public = *private
		case "store":
			*unified, *private = written, written
		case "accumulate":
			n := written.number
			written.number = map[arch.Op]int64{arch.Sum: seenPublic + n, arch.Min: min(seenPublic, n), arch.Max: max(seenPublic, n), arch.Replace: n}[s.op]
			fallthrough
		case "put":
			*unified, *public = written, written
		}
	}
}

func (r rank) perform(w *rma.Window, s step) {
	local := r.encode(s.access.Type, s.before...)
	if s.allocated {
		const skew = 3
		memory := must.Get(r.Alloc(skew + len(local)))
		defer func() { must.Do(r.Free(memory)) }()
		local = append(memory[skew:skew], local...)
	}
	offset := s.access.Offset * r.Format(s.access.Type).Size()
	err := map[string]func() error{
		"put":        func() error { return w.Put(local, s.access) },
		"get":        func() error { return w.Get(local, s.access) },
		"accumulate": func() error { return w.Accumulate(local, s.op, s.access) },
		"store":      func() error { return w.Store(local, offset) },
		"load":       func() error { return w.Load(local, offset) },
		"in":         func() error { return w.In(offset, len(local)) },
		"out":        func() error { return w.Out(offset, len(local)) },
	}[s.call]()
	misuse, found := errors.AsType[*rma.MisuseError](err)
	assert(err == nil && s.misuse == 0 || found && misuse.Misuse == s.misuse && misuse.Rank == s.access.Rank, "%+v: %v", s, err)
	after := r.decode(s.access.Type, local)
	assert(slices.Equal(after, s.after), "%+v gave %v", s, after)
}

func drawCluster(t *rapid.T) (sim.Config, arch.Type) {
	archs := rapid.SliceOfN(rapid.SampledFrom(arch.All()), 2, 4).Draw(t, "archs")
	kinds := append([]arch.Type{arch.LongDouble}, arch.Types()[1:]...)
	return sim.Config{Topology: machines(archs...), Faults: fivePercent, Seed: rapid.Uint64().Draw(t, "seed")}, rapid.SampledFrom(kinds).Draw(t, "type")
}

func TestCallsMatchASequentialModel(t *testing.T) {
	seen, lost := map[rma.Misuse]bool{}, false
	property.Check(t, func(t *rapid.T) {
		config, kind := drawCluster(t)
		parts, script := make([]part, len(config.Topology.Nodes)), make([]step, 40)
		for i := range parts {
			parts[i].config = rma.WindowConfig{Model: rapid.SampledFrom([]rma.Model{rma.Separate, rma.Unified}).Draw(t, "model"), Check: rapid.Bool().Draw(t, "check")}
		}
		for i := range script {
			script[i] = drawStep(t, kind, len(parts))
			parts[script[i].access.Rank].apply(&script[i], i+1)
			seen[script[i].misuse] = true
		}
		result := simulate(t, config, ranks(rma.Config{}, func(r rank) {
			own := parts[r.Rank()].config
			own.Size = elements * r.Format(kind).Size()
			w := must.Get(r.NewWindow(own))
			for _, s := range script {
				if s.origin == r.Rank() {
					r.perform(w, s)
				}
				must.Do(w.Fence())
			}
			must.Do(w.Free())
		}))
		lost = lost || result.Frames.Dropped > 0
	})
	if len(seen) != 5 || !lost {
		t.Errorf("the scripts had only the outcomes %v; frames were lost: %v", seen, lost)
	}
}

// contend has all ranks at once accumulate on the first two elements of one part,
// by both paths, and increment the other two under a lock, as its owner does locally.
func (r rank) contend(kind arch.Type, model rma.Model, owner, rounds int) {
	size := r.Format(kind).Size()
	w := must.Get(r.NewWindow(rma.WindowConfig{Size: 4 * size, Model: model, Check: true}))
	sums, guarded := rma.Access{Rank: owner, Type: kind}, rma.Access{Rank: owner, Type: kind, Offset: 2}
	for range rounds {
		must.Do(w.Accumulate(r.encode(kind, 1), arch.Sum, sums))
		must.Do(w.Accumulate(r.encode(kind, 2, 5), arch.Sum, sums))

		must.Do(w.Lock(owner, rma.Exclusive))
		for i := range 2 {
			one := rma.Access{Rank: owner, Type: kind, Offset: 2 + i}
			next := r.encode(kind, r.get(w, one, 1)[0]+1)
			if r.Rank() == owner {
				must.Do(errors.Join(w.Store(next, one.Offset*size), w.Out(one.Offset*size, size)))
			} else {
				must.Do(w.Put(next, one))
			}
		}
		must.Do(w.Unlock(owner))

		must.Do(w.Lock(owner, rma.Shared))
		both := r.get(w, guarded, 2)
		assert(both[0] == both[1], "a reader saw half an update: %v", both)
		must.Do(w.Unlock(owner))
	}
	must.Do(w.Fence())
	n, final := int64(rounds*r.Size()), r.get(w, sums, 4)
	assert(slices.Equal(final, []int64{3 * n, 5 * n, n, n}), "after %d turns: %v", n, final)
	must.Do(w.Free())
}

func TestContendingRanksLoseNoUpdate(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		config, kind := drawCluster(t)
		model, owner := rma.Model(rapid.IntRange(0, 1).Draw(t, "model")), rapid.IntRange(0, 1).Draw(t, "owner")
		simulate(t, config, ranks(rma.Config{}, func(r rank) { r.contend(kind, model, owner, 3) }))
	})
}
