package via_test

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"go.uber.org/goleak"

	"github.com/vianet/vianet/internal/check/allocs"
	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// loopbackPair connects two handles of a loopback NIC under real threads. Both
// queues of each end report to one CQ if withCQs is set.
func loopbackPair(level via.Reliability, withCQs bool) (ends [2]*end, cqs [2]*via.CQ) {
	loopback := emu.NewLoopback(sched.Real(), 0)
	for i := range ends {
		handle := must(via.Open(must(loopback.Open()), via.Config{Log: func(string) {}}))
		if withCQs {
			cqs[i] = must(handle.NewCQ(1024))
		}
		ends[i] = &end{nic: handle, VI: must(handle.NewVI(via.VIAttributes{Reliability: level, RDMAWrite: true}, cqs[i], cqs[i]))}
	}
	var server sync.WaitGroup
	server.Go(func() { check(must(ends[1].nic.ConnectWait("test", via.Forever)).Accept(ends[1].VI)) })
	must(ends[0].Connect("", ends[1].address("test"), via.Forever))
	server.Wait()
	return ends, cqs
}

func TestManyThreadsShareOneVIAndOneCQ(t *testing.T) {
	const threads, messages = 64, 200
	for _, level := range []via.Reliability{via.Unreliable, via.ReliableDelivery} {
		t.Run(level.String(), func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			ends, cqs := loopbackPair(level, true)
			from, to := ends[0], ends[1]
			for i := range threads * messages {
				d := to.over(make([]byte, 8))
				d.ID = uint64(i)
				check(to.PostRecv(d))
			}
			var arrivals [threads * messages]uint64
			var group sync.WaitGroup
			for thread := range uint64(threads) {
				group.Go(func() {
					for message := range uint64(messages) {
						check(from.PostSend(from.over(binary.BigEndian.AppendUint64(nil, thread<<32|message))))
						must(must(cqs[0].Wait(via.Forever)).Dequeue())
					}
				})
				group.Go(func() {
					for range messages {
						d := must(must(cqs[1].Wait(via.Forever)).Dequeue())
						arrivals[d.ID] = binary.BigEndian.Uint64(d.Segments[0].Region.Bytes())
					}
				})
			}
			group.Wait()
			var next [threads]uint64
			for _, label := range arrivals {
				thread, message := label>>32, label&0xFFFFFFFF
				if message != next[thread] {
					t.Fatalf("thread %d: message %d came in place of %d", thread, message, next[thread])
				}
				next[thread]++
			}
			check(from.nic.Close())
			check(to.nic.Close())
		})
	}
}

func TestCloseWakesEveryWaiterAndLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for round := range 50 {
		ends, _ := loopbackPair(reliable, false)
		e := ends[0]
		cq := must(e.nic.NewCQ(1))
		client, peer := (&end{nic: e.nic}).withVI(reliable), (&end{nic: e.nic}).withVI(reliable)
		check(e.PostRecv(&via.Descriptor{}))
		check(peer.ConnectPeer("here", e.address("nowhere"), via.Forever))
		var group sync.WaitGroup
		for _, wait := range []func() error{
			func() error { return errOf(e.RecvWait(via.Forever)) },
			func() error { return errOf(cq.Wait(via.Forever)) },
			func() error { return errOf(e.nic.ConnectWait("nobody", via.Forever)) },
			func() error { return errOf(client.Connect("", e.address("nowhere"), via.Forever)) },
			func() error { return errOf(peer.PeerWait()) },
		} {
			group.Go(func() {
				if err := wait(); !errors.Is(err, via.ErrInvalidParameter) {
					t.Errorf("a waiter got %v", err)
				}
			})
		}
		time.Sleep(time.Duration(round%5) * 300 * time.Microsecond) // to close before, during and after they block
		check(e.nic.Close())
		group.Wait()
		check(ends[1].nic.Close())
	}
}

func TestHandlerMayCloseItsNIC(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ends, _ := loopbackPair(reliable, false)
	closed := make(chan error)
	check(ends[1].nic.OnError(func(*via.AsyncError) { closed <- ends[1].nic.Close() }))
	check(ends[0].nic.Close())
	check(<-closed)
}

// Under the race detector this also shows that the flag publishes the data.
func TestWriteLandsWhileTheTargetOnlySpins(t *testing.T) {
	ends, _ := loopbackPair(reliable, false)
	from, to := ends[0], ends[1]
	defer from.nic.Close()
	defer to.nic.Close()
	words := make([]uint64, 10_000)
	target := to.region(bytesOf(words))
	for round := uint64(1); round <= 20; round++ {
		source := make([]uint64, len(words))
		for i := range source {
			source[i] = round
		}
		d := from.over(bytesOf(source))
		d.Op, d.Remote = via.OpWrite, target.Remote(0)
		check(from.PostSend(d))
		for atomic.LoadUint64(&words[len(words)-1]) != round {
			sched.Real().Yield()
		}
		for i, word := range words[:len(words)-1] {
			if word != round {
				t.Fatalf("round %d: word %d is %d after the last has landed", round, i, word)
			}
		}
		must(from.SendWait(via.Forever))
	}
}

func TestSteadyPathAllocatesNothing(t *testing.T) {
	ends, _ := loopbackPair(reliable, false)
	from, to := ends[0], ends[1]
	defer from.nic.Close()
	defer to.nic.Close()
	send, receive := from.over(make([]byte, 40_000)), to.over(make([]byte, 40_000))
	exchange := func() {
		check(to.PostRecv(receive))
		check(from.PostSend(send))
		must(to.RecvWait(via.Forever))
		must(from.SendWait(via.Forever))
	}
	allocs.None(t, 1000, exchange)
}

func bytesOf(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
}
