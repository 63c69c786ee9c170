package msg_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/allocs"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

func TestAllreduceOver64Nodes(t *testing.T) {
	job{nodes: 64, rules: lossy}.pass(t, func(c *msg.Comm) {
		values := []int32{1, int32(c.Rank())}
		must.Do(msg.Allreduce(c, values, msg.Sum))
		want("sums", [2]int32(values), [2]int32{64, 63 * 64 / 2})
	})
}

// Sums of floats depend on their order.
func TestAllreduceGivesEveryRankTheSameFloats(t *testing.T) {
	var first []float32
	job{nodes: 11}.pass(t, func(c *msg.Comm) {
		values := make([]float32, 5000)
		for i := range values {
			values[i] = float32(c.Node().Rand().NormFloat64())
		}
		must.Do(msg.Allreduce(c, values, msg.Sum))
		if first == nil {
			first = values
		}
		want("the same", slices.Equal(values, first), true)
	})
}

func TestAMessageCanExceedTheLargestTransfer(t *testing.T) {
	data := noise(1, via.MaxTransferSize+1001)
	job{nodes: 2}.pass(t, func(c *msg.Comm) {
		if c.Rank() == 0 {
			must.Do(c.Send(1, 0, data))
			return
		}
		buffer := make([]byte, len(data))
		must.Get(c.Recv(0, 0, buffer))
		want("intact", bytes.Equal(buffer, data), true)
	})
}

// Both ranks are far past their credits and their eager window, and each waits
// first for the message that the other sent last.
func TestFlowControlCannotDeadlock(t *testing.T) {
	const count = 200
	job{nodes: 2, config: msg.Config{Credits: 4}}.pass(t, func(c *msg.Comm) {
		var sends []msg.Request
		for tag := range count {
			sends = append(sends, c.StartSend(1-c.Rank(), tag, []byte{byte(tag)}))
		}
		buffer := []byte{0}
		for tag := count - 1; tag >= 0; tag-- {
			must.Get(c.Recv(1-c.Rank(), tag, buffer))
			want("contents", buffer[0], byte(tag))
		}
		for _, send := range sends {
			must.Get(send.Wait())
		}
	})
}

func TestARankKeepsABoundedNumberOfMessages(t *testing.T) {
	const credits = 5
	sent := 0
	job{nodes: 2, config: msg.Config{Credits: credits}}.pass(t, func(c *msg.Comm) {
		if c.Rank() == 0 {
			for ; sent < 100; sent++ {
				must.Do(c.Send(1, 0, nil))
			}
			must.Do(c.Send(1, 1, nil))
			return
		}
		last := c.StartRecv(0, 1, nil)
		for c.Node().Now() < 50*time.Millisecond {
			want("the last has come", last.Done(), false)
		}
		want("messages that no receive has taken", sent, 4*credits)
		for range 100 {
			must.Get(c.Recv(0, 0, nil))
		}
		must.Get(last.Wait())
	})
}

func TestARankCanBeReachedWhileItComputes(t *testing.T) {
	job{nodes: 4}.pass(t, func(c *msg.Comm) {
		switch c.Rank() {
		case 0:
			must.Do(c.Send(3, 0, nil))
			want("the send waited", c.Node().Now() > time.Second, false)
		case 3:
			c.Node().Sleep(30 * time.Second)
			must.Get(c.Recv(0, 0, nil))
		}
	})
}

func TestAllRanksCanCallOnOneAtOnce(t *testing.T) {
	job{nodes: 16, config: msg.Config{Ranks: 4}, rules: lossy}.pass(t, func(c *msg.Comm) {
		if c.Rank() > 0 {
			must.Do(c.Send(0, c.Rank(), nil))
			return
		}
		for rank := 1; rank < c.Size(); rank++ {
			want("tag", must.Get(c.Recv(rank, msg.AnyTag, nil)).Tag, rank)
		}
	})
}

// The NIC has enough VIs for each rank, but not for all that a node asks for at once.
func TestAllRanksCanCallOnAllAtOnce(t *testing.T) {
	job{nodes: 2, config: msg.Config{Ranks: 6, NIC: via.Config{Limits: via.Limits{VIs: 12}}}}.pass(t, func(c *msg.Comm) {
		var requests []msg.Request
		for rank := range c.Size() {
			requests = append(requests, c.StartSend(rank, 0, nil), c.StartRecv(rank, 0, nil))
		}
		for _, request := range requests {
			must.Get(request.Wait())
		}
	})
}

func TestCollectivesAndWildcardsKeepApart(t *testing.T) {
	job{nodes: 1, config: msg.Config{Ranks: 2}}.pass(t, func(c *msg.Comm) {
		anything := c.StartRecv(msg.AnySource, msg.AnyTag, nil)
		must.Do(c.Barrier())
		must.Do(c.Send(1-c.Rank(), msg.MaxTag, nil))
		must.Do(c.Barrier())
		want("status", must.Get(anything.Wait()), msg.Status{Source: 1 - c.Rank(), Tag: msg.MaxTag})
	})
}

func TestANodeCanRunOneJobAfterAnother(t *testing.T) {
	barrier := ranksOf(msg.Config{Ranks: 2}, func(c *msg.Comm) { must.Do(c.Barrier()) })
	job{nodes: 3, rules: lossy}.succeed(t, func(n *node.Node) error {
		must.Do(barrier(n))
		return barrier(n)
	})
}

func TestSteadyCallsAllocateNothing(t *testing.T) {
	const warmUp, rounds = 100, 100
	job{nodes: 2}.pass(t, func(c *msg.Comm) {
		small, large, sums := make([]byte, 64), make([]byte, 4000), make([]float64, 8)
		round := func() {
			must.Get(c.SendRecv(1-c.Rank(), 0, small[:32], 1-c.Rank(), 0, small[32:]))
			must.Get(c.SendRecv(1-c.Rank(), 0, large[:2000], 1-c.Rank(), 0, large[2000:]))
			must.Do(msg.Allreduce(c, sums, msg.Sum))
			must.Do(msg.Broadcast(c, 0, small))
		}
		// The count covers both ranks, and comes after one more round.
		for range warmUp + c.Rank()*(rounds+1) {
			round()
		}
		if c.Rank() == 0 {
			allocs.None(t, rounds, round)
		}
	})
}

// Rank 0's cached buffers fill its NIC, which then needs room for more of them, and for a new peer.
func TestCachedBuffersMakeWayOnASmallNIC(t *testing.T) {
	const size = 30_000
	job{nodes: 4, config: msg.Config{NIC: via.Config{Limits: via.Limits{Regions: 6}}}}.pass(t, func(c *msg.Comm) {
		for round := range 8 {
			switch buffer := make([]byte, size); c.Rank() {
			case 0:
				must.Get(c.Recv(1, 0, buffer))
				want("intact", bytes.Equal(buffer, noise(round, size)), true)
			case 1:
				must.Do(c.Send(0, 0, noise(round, size)))
			}
		}
		switch c.Rank() {
		case 0:
			must.Get(c.Recv(3, 0, nil))
		case 3:
			c.Node().Sleep(time.Second)
			must.Do(c.Send(0, 0, nil))
		}
	})
}
