package fabric

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

var virtual = nic.Addr{0, 0, 0x5E, 0, 1, 7}

const vlan5 = "\x81\x00\x00\x05"

func ethernet(to, from nic.Addr, tags string, payload int) []byte {
	return slices.Concat(to[:], from[:], []byte(tags+"\x88\xb6"), make([]byte, payload))
}

// announce broadcasts a frame from the virtual address.
func (r *rig) announce(from int, tags string) {
	r.Send(r.now, from, ethernet(broadcast, virtual, tags, 50))
	r.drain()
}

// expectReached sends a frame to the virtual address, and checks which nodes get it.
func (r *rig) expectReached(from int, tags string, want ...int) {
	r.t.Helper()
	r.log = nil
	r.Send(r.now, from, ethernet(virtual, r.topology.Hosts[from].MAC, tags, 50))
	r.drain()
	var got []int
	for _, d := range r.log {
		got = append(got, d.node)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("a frame from node %d reached %v, want %v", from, got, want)
	}
}

func TestSwitchesLearnAddresses(t *testing.T) {
	r := newRig(t, topology.Config{Nodes: topology.Numbered(4), Shape: "ring", Link: gigabit})
	r.expectReached(3, "", 0, 1, 2)
	r.announce(0, "")
	r.expectReached(3, "", 0)
	r.announce(1, "")
	r.expectReached(3, "", 1)
	r.expectReached(1, "")

	r.expectReached(3, vlan5, 0, 1, 2)
	r.announce(2, vlan5)
	r.expectReached(3, vlan5, 2)
	r.expectReached(3, "", 1)

	r.Advance(r.now + sched.Time(ageingTime))
	r.expectReached(3, "", 0, 1, 2)
}

func TestSwitchesLearnOnlyFromFramesThatReachThem(t *testing.T) {
	r := newRig(t, topology.Config{Nodes: topology.Numbered(4), Shape: "line"}, faults.Rule{Down: names("s2 s3")})
	r.announce(0, "")
	r.announce(3, "")
	r.expectReached(1, "", 0)
	r.expectReached(2, "", 3)

	r = newRig(t, instant(3), faults.Rule{From: names("n2"), Drop: true})
	r.announce(0, "")
	r.announce(1, "")
	r.expectReached(2, "", 0)
}

func TestEachSideOfAPartitionKeepsItsOwner(t *testing.T) {
	r := newRig(t, instant(4), faults.Rule{Partition: [][]string{names("n1 n3"), names("n2 n4")}})
	r.announce(0, "")
	r.announce(1, "")
	r.expectReached(2, "", 0)
	r.expectReached(3, "", 1)
}

func TestNoNodeTakesAnothersOwnAddress(t *testing.T) {
	r := newRig(t, instant(3))
	r.Send(0, 2, ethernet(broadcast, r.topology.Hosts[1].MAC, "", 50))
	r.log = nil
	r.Send(0, 0, ethernet(r.topology.Hosts[1].MAC, r.topology.Hosts[0].MAC, "", 50))
	if len(r.log) != 1 || r.log[0].node != 1 {
		t.Errorf("delivered %v", r.log)
	}
}

func TestLearnedAddressesAreBounded(t *testing.T) {
	r := newRig(t, instant(3))
	r.announce(0, "")
	for i := range 3 * learnedAddresses {
		source := nic.Addr{6}
		binary.BigEndian.PutUint32(source[2:], uint32(i))
		r.Send(0, 1, ethernet(r.topology.Hosts[2].MAC, source, "", 0))
		r.log = r.log[:0]
	}
	entries := 0
	for range r.addresses.All() {
		entries++
	}
	if entries > 2*learnedAddresses {
		t.Errorf("the table has %d entries", entries)
	}
	r.expectReached(2, "", 0, 1)
}

func TestOneTagDoesNotCountAgainstTheMTU(t *testing.T) {
	r := newRig(t, instant(2))
	to, from := r.topology.Hosts[1].MAC, r.topology.Hosts[0].MAC
	r.Send(0, 0, ethernet(to, from, vlan5, 1500))
	r.expectCounters(trace.Counters{Sent: 1, Delivered: 1})
	r.Send(0, 0, ethernet(to, from, vlan5, 1501))
	r.Send(0, 0, ethernet(to, from, vlan5+vlan5, 1500))
	r.Send(0, 0, ethernet(to, from, "", 1501))
	r.expectCounters(trace.Counters{Sent: 4, Delivered: 1, Oversized: 3})
}
