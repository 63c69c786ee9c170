package via_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

const modelMemory = 16 << 10

// operation is one descriptor of a random program.
type operation struct {
	Op           via.Op
	Offset, Size int
	Split        int  // where the local buffer is cut into two segments
	Flag         bool // immediate data, or the fetching form
	Pause        time.Duration
}

func (o operation) consumesReceive() bool { return o.Op == via.OpSend || o.Op == via.OpWrite && o.Flag }

var operations = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) operation {
	o := operation{
		Op:    rapid.SampledFrom([]via.Op{via.OpSend, via.OpWrite, via.OpRead, via.OpAtomic}).Draw(t, "op"),
		Size:  rapid.OneOf(rapid.IntRange(0, 64), rapid.IntRange(1400, 1450), rapid.IntRange(0, modelMemory)).Draw(t, "size"),
		Flag:  rapid.Bool().Draw(t, "flag"),
		Pause: rapid.SampledFrom([]time.Duration{0, 0, 0, time.Microsecond, 100 * time.Microsecond, 50 * time.Millisecond}).Draw(t, "pause"),
	}
	if o.Op == via.OpAtomic {
		o.Size, o.Offset = 0, 8*rapid.IntRange(0, 3).Draw(t, "word")
	} else {
		o.Offset = rapid.IntRange(0, modelMemory-o.Size).Draw(t, "offset")
	}
	o.Split = rapid.IntRange(0, o.Size).Draw(t, "split")
	return o
}), 0, 40)

func drawNetwork(t *rapid.T) (config sim.Config, cut bool) {
	chance := func(label string, most int) units.Chance {
		return units.Chance(rapid.IntRange(0, most).Draw(t, label)) * units.Percent
	}
	span := func(label string) time.Duration {
		return time.Duration(rapid.IntRange(0, 3000).Draw(t, label)) * time.Microsecond
	}
	config = withRules(
		faults.Rule{Loss: &faults.Loss{Rate: chance("loss", 30), Burst: rapid.IntRange(1, 4).Draw(t, "burst")}},
		faults.Rule{Duplicate: &faults.Duplicate{Rate: chance("duplicate", 50), After: span("after")}},
		faults.Rule{Reorder: new(chance("reorder", 50)), Gap: rapid.IntRange(1, 8).Draw(t, "gap")},
		faults.Rule{Corrupt: new(chance("corrupt", 20))},
		faults.Rule{Delay: new(span("delay")), Jitter: new(span("jitter"))},
	)
	if cut = rapid.IntRange(0, 3).Draw(t, "cut") == 3; cut {
		from := rapid.SampledFrom([][]string{nil, {"n1"}, {"n2"}}).Draw(t, "cut from")
		config.Faults = append(config.Faults, faults.Rule{Name: "cut", From: from, At: modelStart + 4*span("cut at"), Drop: true})
	}
	config.Seed = rapid.Uint64Range(0, 1<<53).Draw(t, "seed")
	config.Topology = topology.Config{Nodes: topology.Numbered(2), Link: topology.LinkSettings{MTU: rapid.SampledFrom([]int{1500, 576, 9000}).Draw(t, "mtu")}}
	return config, cut
}

// modelStart is when the operations begin, long after any handshake.
const modelStart = 20 * time.Second

// Both ends run random operations at once. Each must have the effect that it has
// in a sequential model, unless the link is cut: then some prefix of them must,
// and the rest must be reported as failed.
func TestReliableVIsFollowTheModel(t *testing.T) {
	broke := 0
	property.Check(t, func(t *rapid.T) {
		config, cut := drawNetwork(t)
		level := rapid.SampledFrom([]via.Reliability{via.ReliableDelivery, via.ReliableReception}).Draw(t, "level")
		firstSeq := rapid.SampledFrom([]uint32{0, math.MaxUint32 - 30}).Draw(t, "first seq")
		programs := [2][]operation{operations.Draw(t, "forwards"), operations.Draw(t, "backwards")}
		pair := (*world).pair
		if rapid.Bool().Draw(t, "callers drive") {
			pair = (*world).drivenPair
		}
		simulate(t, config, func(w *world) {
			a, b := pair(w, level, via.Config{FirstSeq: firstSeq})
			flows := [2]*modelFlow{newModelFlow(a, b, programs[0]), newModelFlow(b, a, programs[1])}
			w.Sleep(modelStart - w.Now())
			w.Parallel("flow", 2, func(i int) error {
				if !flows[i].run(w) {
					want("the link is cut", cut, true)
					want("state", flows[i].from.state(), via.Broken)
					w.Sleep(time.Second + time.Millisecond) // the error waits that long for messages that nobody dequeues
					want("error", flows[i].from.errors[len(flows[i].from.errors)-1].Code, via.ConnectionLost)
					broke++
				}
				return nil
			})
		})
	})
	if broke == 0 && !t.Failed() {
		t.Error("no connection broke, so half of the property went untested")
	}
}

// modelFlow is one direction: a program, and what the model says that it does.
type modelFlow struct {
	from, to *end
	program  []operation
	target   *via.Region
}

func newModelFlow(from, to *end, program []operation) *modelFlow {
	for _, o := range program {
		if o.consumesReceive() {
			check(to.PostRecv(to.over(make([]byte, o.Size))))
		}
	}
	return &modelFlow{from, to, program, to.region(make([]byte, modelMemory))}
}

// run reports whether every operation succeeded.
func (f *modelFlow) run(w *world) bool {
	for i, o := range f.program {
		w.Sleep(o.Pause)
		check(f.from.PostSend(f.descriptor(i, o)))
	}
	model, intact := make([]byte, modelMemory), true
	for i, o := range f.program {
		d, err := f.from.SendWait(via.Forever)
		want("order of completion", d.ID, uint64(i))
		intact = intact && err == nil
		remote := model[o.Offset:][:o.Size]
		switch o.Op {
		case via.OpWrite:
			copy(remote, noise(uint64(i), o.Size))
		case via.OpRead:
			want("read", err != nil || bytes.Equal(d.Segments[0].Region.Bytes()[:o.Size], remote), true)
		case via.OpAtomic:
			old := binary.NativeEndian.Uint64(model[o.Offset:])
			binary.NativeEndian.PutUint64(model[o.Offset:], old+uint64(i)+1)
			fetched, ok := via.Fetched[uint64](d)
			want("fetched", ok, o.Flag && err == nil)
			want(fmt.Sprint("old value of operation ", i), !ok || fetched == old, true)
		case via.OpSend:
		}
		if o.consumesReceive() {
			f.checkReceive(i, o, err == nil)
		}
	}
	want("memory", !intact || bytes.Equal(f.target.Bytes(), model), true)
	return intact
}

func (f *modelFlow) descriptor(i int, o operation) *via.Descriptor {
	d := &via.Descriptor{Op: o.Op, ID: uint64(i), Remote: f.target.Remote(o.Offset), Immediate: uint32(i)}
	if o.Op == via.OpAtomic {
		if d.Atomic = via.NewAtomic(via.AtomicAdd, uint64(i)+1); o.Flag {
			d.Atomic = d.Atomic.Fetching()
		}
		return d
	}
	local := f.from.region(noise(uint64(i), o.Size+1))
	d.Segments = []via.Segment{local.Segment(0, o.Split), local.Segment(o.Split, o.Size-o.Split)}
	d.HasImmediate = o.Flag && o.Op != via.OpRead
	return d
}

func (f *modelFlow) checkReceive(i int, o operation, sent bool) {
	d, err := f.to.RecvWait(via.Forever)
	if err != nil {
		want("a send succeeded, but not its receive", sent, false)
		want("state", f.to.state(), via.Broken)
		return
	}
	want("length", d.Length, o.Size)
	want("remote write", d.RemoteWrite, o.Op == via.OpWrite)
	want("has immediate data", d.HasImmediate, o.Flag)
	want("immediate data", !o.Flag || d.Immediate == uint32(i), true)
	want("intact", o.Op == via.OpWrite || o.Size == 0 || bytes.Equal(d.Segments[0].Region.Bytes(), noise(uint64(i), o.Size)), true)
}

// Whatever the network does, an unreliable message arrives whole and once, or not at all.
func TestUnreliableVIsNeverDamageOrRepeat(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		config, _ := drawNetwork(t)
		sizes := rapid.SliceOfN(rapid.IntRange(1, 6000), 1, 60).Draw(t, "sizes")
		simulate(t, config, func(w *world) {
			a, b := w.pair(via.Unreliable, via.Config{FirstSeq: math.MaxUint32 - 30})
			for i, size := range sizes {
				check(b.PostRecv(b.over(make([]byte, 6000))))
				check(b.PostRecv(b.over(make([]byte, 6000))))
				d := a.over(noise(uint64(i), size))
				d.HasImmediate, d.Immediate = true, uint32(i)
				check(a.PostSend(d))
			}
			seen := map[uint32]bool{}
			for d, _ := b.RecvWait(time.Second); d != nil; d, _ = b.RecvWait(time.Second) {
				want("seen before", seen[d.Immediate], false)
				seen[d.Immediate] = true
				want("intact", bytes.Equal(d.Segments[0].Region.Bytes()[:d.Length], noise(uint64(d.Immediate), sizes[d.Immediate])), true)
			}
		})
	})
}
