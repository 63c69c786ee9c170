package fabric

import (
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric/observe"
	"github.com/vianet/vianet/trace"
)

func TestAPortScanLeavesRealConnectionsListed(t *testing.T) {
	r := newRig(t, instant(2))
	r.watch(1)
	r.conn(40000, 80).open()
	r.conn(40001, 80).open().send(0, trace.RST, 0, 0)
	for range 2 {
		r.conn(40002, 53).send(0, 0, 0, 1)
	}
	for port := range uint16(observe.MaxConnections) {
		r.conn(50000, 1000+port).refuse()
		r.conn(50000, 10000+port).send(0, trace.SYN, -1, 0)
		r.conn(50000, 20000+port).send(0, trace.ACK, 0, 0)
		r.conn(50000, 1000+port).send(0, 0, 0, 1)
	}
	all := r.connections()
	var got [][2]int
	for _, c := range all {
		if c.Established() {
			got = append(got, [2]int{c.Port, c.Conn})
		}
	}
	if want := [][2]int{{80, 1}, {80, 2}, {53, 0}}; !slices.Equal(got, want) || len(all) > observe.MaxConnections {
		t.Errorf("of %d connections, the established have ports and numbers %v, want %v", len(all), got, want)
	}
}

func TestARoundTripEndsAtTheSegmentsOwnAcknowledgement(t *testing.T) {
	r := newRig(t, instant(2))
	r.watch(1)
	c := r.conn(40000, 80).open()
	acknowledge := func(after time.Duration, next uint32) {
		ack := c.segment(1, trace.ACK, 0, nil)
		ack.Ack += next
		r.now = r.now.Add(after)
		r.Send(r.now, 1, ack.Frame())
	}
	expect := func(roundTrip time.Duration, resent uint64) {
		t.Helper()
		if got := r.connections()[0]; got.Proto != faults.TCP || got.RoundTrip != roundTrip || got.Resent != resent {
			t.Errorf("got %+v, want a round trip of %v and %d resent", got, roundTrip, resent)
		}
	}
	c.write(0, 10)
	acknowledge(3*time.Millisecond, 10)
	expect(3*time.Millisecond, 0)
	c.write(10, 10)
	c.write(10, 10)
	acknowledge(time.Second, 20) // of either copy
	expect(3*time.Millisecond, 1)
	c.send(0, trace.FIN|trace.ACK, 20, 0)
	acknowledge(time.Millisecond, 20)
	acknowledge(time.Millisecond, 21)
	expect(2*time.Millisecond, 1)
}
