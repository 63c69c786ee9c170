package fabric

import (
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/buffers"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/units"
)

func TestInstantLinksDeliverWithinSend(t *testing.T) {
	direct := instant(2)
	direct.Links = []topology.Link{{Endpoints: [2]string{"n2", "n1"}}}
	for _, c := range []topology.Config{instant(2), direct} {
		r := newRig(t, c)
		if r.data(5, 0, 1, 0); len(r.log) != 1 || r.log[0].node != 1 || !r.log[0].frame.Intact() {
			t.Errorf("delivered %v", r.log)
		}
	}
}

func TestStoreAndForwardIsNeverEarlyNorLate(t *testing.T) {
	r := newRig(t, star(3, gigabit))
	r.data(0, 0, 2, 0, 1)
	r.data(0, 1, 2, 2)
	if r.Advance(22*us - 1); len(r.log) != 0 || r.Next() != 22*us {
		t.Errorf("delivered %v early, next at %d", r.log, r.Next())
	}
	r.Advance(ms) // the driver is late
	r.expect(arrivals{{0, 22 * us}, {2, 23 * us}, {1, 24 * us}})
	if got := r.LinkCounters(2); got != [2]trace.LinkCounters{1: {Frames: 3, Bytes: 3 * frameSize}} {
		t.Errorf("the last link counted %+v", got)
	}
	if from, to := r.NodeCounters(0), r.NodeCounters(2); from.Sent != 2 || from.Delivered != 2 || to.Received != 3 {
		t.Errorf("the nodes counted %+v and %+v", from, to)
	}
}

func TestRoundingDoesNotDrift(t *testing.T) {
	r := newRig(t, star(2, topology.LinkSettings{Rate: 3 * units.Gbit})) // 333 1/3 ns a frame
	r.data(0, 0, 1, upTo(3000)...)
	r.drain()
	if first, last := r.log[0].at, r.log[2999].at; first != 668 || last != ms+334 {
		t.Errorf("delivered from %d to %d", first, last)
	}
}

func TestLimitBoundsTheQueueAndNotTheWire(t *testing.T) {
	link := gigabit
	link.Limit = 2
	r := newRig(t, star(2, link))
	r.data(0, 0, 1, 0, 1, 2)
	r.data(us, 0, 1, 3, 4)
	r.expect(arrivals{{0, 22 * us}, {1, 23 * us}, {3, 24 * us}})
	r.expectCounters(trace.Counters{Sent: 5, Delivered: 3, Overflowed: 2})
	if got := r.LinkCounters(0)[0].Overflowed; got != 2 {
		t.Errorf("the link counted %d", got)
	}
}

func TestASenderThatHeedsRoomFillsItsLinkAndLosesNothing(t *testing.T) {
	const depth = 32
	for _, limit := range []units.Limit{0, 1, 5, 100} {
		link := gigabit
		link.Limit = limit
		r, now := newRig(t, star(2, link)), sched.Time(0)
		var want arrivals
		for i := range 200 {
			room, retry := r.Room(now, 0)
			if i <= depth && room != depth-i || i == depth && retry != sched.Time(depth-depth/2)*us {
				t.Fatalf("limit %d: after %d frames, room for %d and retry at %d", limit, i, room, retry)
			}
			now = retry
			r.SendPaced(now, 0, frameOf(r.header(0, 1, i), frameSize))
			want = append(want, [2]sched.Time{sched.Time(i), sched.Time(22+i) * us})
		}
		r.expect(want)
	}
}

func TestReceiveRing(t *testing.T) {
	c := instant(2)
	c.Nodes[1].RxRing = topology.RxRing{Frames: 2, Interval: time.Millisecond}
	r := newRig(t, c)
	r.data(us, 0, 1, 0, 1, 2)
	r.data(ms-1, 0, 1, 3)
	r.data(ms-1, 1, 1, 4) // its own frames take no slot
	r.data(ms, 0, 1, 5, 6, 7)
	r.expect(arrivals{{0, us}, {1, us}, {4, ms - 1}, {5, ms}, {6, ms}})
	r.expectCounters(trace.Counters{Sent: 7, Delivered: 4, Overflowed: 3})
}

func TestFramesThatGoNowhere(t *testing.T) {
	c := instant(2)
	c.Switches = names("s1")
	c.Links = []topology.Link{{Endpoints: [2]string{"n1", "s1"}, LinkSettings: topology.LinkSettings{MTU: 9000}}, {Endpoints: [2]string{"n2", "s1"}}}
	r := newRig(t, c)
	r.Send(0, 0, frameOf(r.header(0, 1, 0), 1514))
	r.Send(0, 0, frameOf(r.header(0, 1, 1), 1515))
	r.Send(0, 0, []byte{1, 2, 3})
	stray, forged := r.header(0, 1, 2), r.header(1, 1, 3)
	stray.Dst.Addr, forged.Dst.Port, forged.Type = nic.Addr{2}, wire.AgentPort, wire.Unlisten
	r.post(0, 0, stray)
	r.post(0, 0, forged)
	r.expect(arrivals{{0, 0}})
	r.expectCounters(trace.Counters{Sent: 5, Delivered: 1, Oversized: 1, Unroutable: 3})
}

func TestABroadcastReachesEachOtherNodeOnce(t *testing.T) {
	for _, shape := range topology.Shapes() {
		c := star(9, gigabit)
		c.Shape = shape
		r := newRig(t, c, faults.Rule{To: names("n9"), Drop: true})
		h := r.header(3, 0, 0)
		h.Dst.Addr = broadcast
		r.post(0, 3, h)
		r.drain()
		var got [9]int
		for _, d := range r.log {
			got[d.node]++
		}
		if got != [9]int{1, 1, 1, 0, 1, 1, 1, 1, 0} {
			t.Errorf("%s: the nodes got %v", shape, got)
		}
		r.expectCounters(trace.Counters{Sent: 8, Delivered: 7, Dropped: 1})
	}
}

func TestFlowsShareEqualPathsByPortAndNotByConnection(t *testing.T) {
	c := instant(2)
	c.Shape = "leaf-spine"
	r := newRig(t, c)
	cable, _ := r.topology.CableBetween("s1", "s3")
	h := r.header(0, 1, 0)
	for h.Conn = range 100 {
		r.post(0, 0, h)
	}
	before := r.LinkCounters(cable)[0].Frames
	for h.Src.Port = range 400 {
		r.post(0, 0, h)
	}
	if spread := r.LinkCounters(cable)[0].Frames - before; before%100 != 0 || spread < 160 || spread > 240 {
		t.Errorf("one spine took %d of 100 connections and %d of 400 ports", before, spread)
	}
}

func TestTrafficGoesRoundALinkThatIsDown(t *testing.T) {
	c := star(4, topology.LinkSettings{Delay: new(time.Microsecond)})
	c.Shape = "ring"
	r := newRig(t, c,
		faults.Rule{Down: names("s2 s1"), At: time.Millisecond, For: 2 * time.Millisecond},
		faults.Rule{Down: names("s3 s4"), At: 2 * time.Millisecond})
	r.data(0, 0, 1, 0)
	r.data(ms-us-1, 0, 1, 1) // on the link when it is cut
	r.data(ms, 0, 1, 2)      // the long way
	r.data(2*ms, 0, 1, 3)    // both ways are cut
	r.data(3*ms, 0, 1, 4)
	r.expect(arrivals{{0, 3 * us}, {2, ms + 5*us}, {4, 3*ms + 3*us}})
	r.expectRule(0, 3, 2)
	r.expectCounters(trace.Counters{Sent: 5, Delivered: 3, Dropped: 2})
}

func TestANodesOwnLinkGoesDownAndComesBack(t *testing.T) {
	r := newRig(t, instant(3))
	name, err := r.AddRule(0, faults.Rule{Down: names("n1 s1")})
	r.must(err)
	r.data(1, 0, 1, 0)
	r.data(1, 1, 0, 1)
	r.data(1, 1, 2, 2)
	r.expectRule(0, 2, 2)
	r.must(r.RemoveRule(2, name))
	r.data(2, 0, 1, 3)
	r.expect(arrivals{{2, 1}, {3, 2}})
}

func TestTheAgentAnswersThroughLinksAndRules(t *testing.T) {
	r := newRig(t, star(2, topology.LinkSettings{Delay: new(time.Microsecond)}),
		faults.Rule{From: names("n2"), Match: faults.Match{Type: faults.Pong}, Delay: new(time.Millisecond)})
	for to := range 2 {
		ping := r.header(0, to, to)
		ping.Type, ping.Dst.Port = wire.Ping, wire.AgentPort
		r.post(0, 0, ping)
	}
	r.expect(arrivals{{0, 0}, {1, ms + 4*us}})
	r.expectCounters(trace.Counters{Sent: 2, Delivered: 2})

	r.ClosePort(1, 1)
	r.data(2*ms, 0, 1, 0)
	if r.drain(); len(r.log) != 1 || r.log[0].node != 0 || r.log[0].frame.Type() != wire.Reset {
		t.Errorf("a closed port gave %v", r.log)
	}
}

func TestAFloodLeavesMemoryForOthers(t *testing.T) {
	r := newRig(t, star(3, gigabit))
	r.pool.limit = 100 * (packetSize + buffers.Smallest)
	r.data(0, 0, 2, upTo(1000)...)
	r.data(0, 1, 2, upTo(25)...)
	r.drain()
	r.CountUnplanned(2, 7)
	if flood, other := r.NodeCounters(0), r.NodeCounters(1); flood.Unplanned != 950 || other.Delivered != 25 {
		t.Errorf("the flood counted %+v, the other node %+v", flood, other)
	}
	r.expectCounters(trace.Counters{Sent: 1025, Delivered: 75, Unplanned: 957})
}

func TestSettledAndBusy(t *testing.T) {
	r := newRig(t, star(2, gigabit), faults.Rule{Match: seq(0), Duplicate: &faults.Duplicate{Rate: units.Always, After: time.Millisecond}})
	r.data(0, 0, 1, 0)
	r.Mark()
	keepalive := r.header(0, 1, 1)
	keepalive.Type = wire.Keepalive
	r.post(ms+20*us, 0, keepalive)
	if r.Settled() || !r.Busy() {
		t.Error("quiet while the copy is on its way")
	}
	if r.Advance(ms + 22*us); !r.Settled() || r.InFlight() != 1 {
		t.Error("a later frame holds up the mark")
	}
	if r.Busy() {
		t.Error("a keepalive makes the fabric busy")
	}
}

func TestLimitsBoundTheQueuesOfLinksAndRules(t *testing.T) {
	for _, limit := range []units.Limit{2, units.TimeLimit(time.Microsecond)} {
		link := instant(2)
		link.Links = []topology.Link{{Endpoints: [2]string{"n1", "n2"}, LinkSettings: gigabit}}
		link.Link.Limit = limit
		rule := faults.Rule{Rate: gigabit.Rate, Delay: gigabit.Delay, Limit: limit}
		for _, r := range []*rig{newRig(t, link), newRig(t, instant(2), rule)} {
			r.data(0, 0, 1, 0, 1, 2)
			r.data(us, 0, 1, 3, 4)
			r.expect(arrivals{{0, 11 * us}, {1, 12 * us}, {3, 13 * us}})
			r.expectCounters(trace.Counters{Sent: 5, Delivered: 3, Overflowed: 2})
		}
	}
}

func TestBackSetsOneDirection(t *testing.T) {
	c := star(2, gigabit)
	c.Link.Back = topology.Direction{Rate: 100 * units.Mbit, Limit: 1}
	c.Links = []topology.Link{{Endpoints: [2]string{"n1", "n2"}}}
	r := newRig(t, c)
	r.data(0, 0, 1, 0, 1)
	r.data(0, 1, 0, 2, 3)
	r.expect(arrivals{{0, 11 * us}, {1, 12 * us}, {2, 20 * us}})

	c.Links[0].Back.Loss = &faults.Loss{Rate: units.Always}
	c.Links[0].Rate = 500 * units.Mbit // a link's own setting beats the common one for the way back
	r = newRig(t, c)
	r.data(0, 0, 1, 0)
	r.data(0, 1, 0, 1)
	r.expect(arrivals{{0, 12 * us}})
	if rules := r.Rules(r.now); len(rules) != 1 || rules[0].Name != "n2-n1" || rules[0].Applied != 1 || r.now != 12*us {
		t.Errorf("at %d the rules are %+v", r.now, rules)
	}
}
