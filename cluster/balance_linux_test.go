package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/nic"
)

func TestNodeThatCrowdsASharedRingMovesToItsOwn(t *testing.T) {
	t.Parallel()
	const spares = 4
	c := testenv.Cluster(t, testenv.Nodes(16+spares+1)) // n1 shares with n17, and so on
	sink, to := open(t, c, "n15"), open(t, c, "n16")
	node := func(number int) nic.Device { return open(t, c, fmt.Sprint("n", number)) }

	// The move, which comes while frames are still being sent, keeps them in order.
	crowd := func(flooder nic.Device) {
		t.Helper()
		burst := testenv.Frames(flooder.Info(), sink.Info(), 6000)
		whileStopped(t, c, func() { testenv.Send(t, flooder, burst[:4000]) })
		for batch := range slices.Chunk(burst[4000:], 100) {
			testenv.Send(t, flooder, batch)
			time.Sleep(100 * time.Microsecond)
		}
		settled(t, c)
		testenv.Expect(t, sink, burst)
	}
	floodHarmsOnlyItself := func(number int) {
		t.Helper()
		flooder, quiet := node(number), node(number+16)
		crowd(flooder)
		must(t, c.Begin(1, nil))
		few := testenv.Frames(quiet.Info(), to.Info(), 10)
		whileStopped(t, c, func() {
			testenv.Send(t, flooder, testenv.Frames(flooder.Info(), sink.Info(), 10000))
			testenv.Send(t, quiet, few)
		})
		status := settled(t, c)
		if lost := status.Frames.Unplanned; lost == 0 || status.Nodes[number-1].Frames.Unplanned != lost || status.Nodes[number+15].Frames.Delivered != 10 {
			t.Fatalf("%+v", status)
		}
		testenv.Expect(t, to, few)
		testenv.Receive(t, sink, 0)
	}

	floodHarmsOnlyItself(1)
	for number := 2; number <= spares; number++ {
		crowd(node(number))
	}
	time.Sleep(time.Second) // after which a silent node gives up its ring
	floodHarmsOnlyItself(spares + 1)
}
