package fabric

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

var (
	often   = new(30 * units.Percent)
	shaping = []faults.Rule{
		{Delay: new(50 * time.Microsecond)},
		{Delay: new(20 * time.Microsecond), Jitter: new(40 * time.Microsecond)},
		{Jitter: new(time.Millisecond), For: 30 * time.Microsecond, Period: 70 * time.Microsecond},
		{Rate: 100 * units.Mbit, Match: faults.Match{Every: 3}},
		{Link: names("n1 s1"), Jitter: new(30 * time.Microsecond), Count: 5},
	}
	disorder = []faults.Rule{{Reorder: often}, {Reorder: often, Gap: 1}, {Hold: 40 * time.Microsecond, Match: faults.Match{Every: 4}}}
	damage   = []faults.Rule{
		{Loss: &faults.Loss{Rate: *often, Burst: 3}},
		{Duplicate: &faults.Duplicate{Rate: *often}},
		{Duplicate: &faults.Duplicate{Rate: *often, After: 20 * time.Microsecond}},
		{Corrupt: often},
		{Down: names("n1 s1"), For: 20 * time.Microsecond, Period: 50 * time.Microsecond},
		{Down: names("s1 s2"), For: 15 * time.Microsecond, Period: 40 * time.Microsecond},
		{Partition: [][]string{{"n2"}, {"n3"}}},
	}
)

func drawNetwork(t *rapid.T) topology.Config {
	c := star(4, rapid.SampledFrom([]topology.LinkSettings{{}, gigabit, {Rate: 7 * units.Gbit}}).Draw(t, "link"))
	c.Shape = rapid.SampledFrom(names("line ring mesh")).Draw(t, "shape")
	return c
}

// stir sends numbered frames from the first node to the third, and adds and
// removes rules meanwhile. It returns the numbers in the order that they arrive.
func stir(t *rapid.T, r *rig, rules []faults.Rule, frames int, also func(now sched.Time)) (order []int) {
	now := sched.Time(0)
	for i := range frames {
		now += sched.Time(rapid.IntRange(0, 10_000).Draw(t, "pause"))
		switch current := r.Rules(r.now); {
		case i%8 == 0:
			_, err := r.AddRule(now, rapid.SampledFrom(rules).Draw(t, "rule"))
			r.must(err)
		case i%20 == 19:
			r.must(r.RemoveRule(now, current[rapid.IntRange(0, len(current)-1).Draw(t, "removed")].Name))
		}
		r.data(now, 0, 2, i)
		also(now)
		r.checkBalance()
	}
	r.drain()
	if !slices.IsSortedFunc(r.log, func(a, b delivery) int { return int(a.at - b.at) }) {
		t.Fatal("time went backwards")
	}
	for _, d := range r.log {
		if len(d.frame) >= wire.HeaderSize {
			order = append(order, int(d.frame.Seq()))
		}
	}
	return order
}

func TestShapingKeepsOrder(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		if got := stir(t, newRig(t, drawNetwork(t)), shaping, 80, func(sched.Time) {}); !slices.Equal(got, upTo(80)) {
			t.Fatalf("delivered %v", got)
		}
	})
}

func TestReorderingLosesNothing(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		got := stir(t, newRig(t, drawNetwork(t)), slices.Concat(disorder, shaping), 80, func(sched.Time) {})
		if slices.Sort(got); !slices.Equal(got, upTo(80)) {
			t.Fatalf("delivered %v", got)
		}
	})
}

func TestEveryFrameIsAccountedFor(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		c := drawNetwork(t)
		c.Link.Limit, c.RxRing = 3, topology.RxRing{Frames: 5, Interval: 30 * time.Microsecond}
		r := newRig(t, c)
		r.pool.limit = rapid.SampledFrom([]int{memoryLimit, 4000}).Draw(t, "memory")
		node := rapid.IntRange(0, 3)
		stir(t, r, slices.Concat(damage, disorder, shaping), 80, func(now sched.Time) {
			h := r.header(node.Draw(t, "source"), node.Draw(t, "to"), 0)
			h.Type, h.Dst.Port = wire.Type(rapid.IntRange(0, 20).Draw(t, "type")), uint16(node.Draw(t, "port"))
			if rapid.Bool().Draw(t, "broadcast") {
				h.Dst.Addr = broadcast
			}
			frame := frameOf(h, 60)
			if rapid.Bool().Draw(t, "garbled") {
				frame = append(append(frame[:12], 0x08, 0), rapid.SliceOfN(rapid.Byte(), 0, 30).Draw(t, "bytes")...)
			}
			r.Send(now, node.Draw(t, "from"), frame)
		})
	})
}

func TestRunsThatMustBeTheSame(t *testing.T) {
	run := func(t rapid.TB, rules ...faults.Rule) []delivery {
		c := star(4, gigabit)
		c.Shape = "ring"
		r := newRig(t, c, rules...)
		for i := range 100 {
			r.data(sched.Time(i)*3*us, i%3, 3, i)
		}
		r.drain()
		return r.log
	}
	never, none := new(units.Chance(0)), new(time.Duration(0))
	idle := faults.Rule{Loss: &faults.Loss{}, Reorder: never, Duplicate: &faults.Duplicate{}, Corrupt: never, Delay: none, Jitter: none}
	if !reflect.DeepEqual(run(t, idle), run(t)) {
		t.Error("0% differs from no rule")
	}
	all := slices.Concat(damage, disorder, shaping)
	want := run(t, all...)
	property.Check(t, func(t *rapid.T) {
		if !reflect.DeepEqual(run(t, rapid.Permutation(all).Draw(t, "rules")...), want) {
			t.Fatal("the order of the rules changed the run")
		}
	})
}
