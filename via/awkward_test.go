package via_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// These are legal settings and orders of events far from the usual.

func TestBackloggedUnreliableSenderKeepsItsConnection(t *testing.T) {
	config := withRules()
	config.Topology.Link.Rate = units.Mbit
	simulate(t, config, func(w *world) {
		a, b := w.pair(via.Unreliable, via.Config{})
		transfer(a, b, 2<<20)
		want("longer than the peer timeout", w.Now() > 15*time.Second, true)
	})
}

func TestIncompleteMessagesOfIdleVIsMakeWay(t *testing.T) {
	const size = 8<<20 + 1 // which takes a buffer of twice that
	simulate(t, withRules(faults.Rule{For: time.Second, Match: faults.Match{Type: faults.Data, Seq: new(faults.Seq(0))}, Drop: true}), func(w *world) {
		a, b := w.open(0, via.Unreliable, via.Config{}), w.open(1, via.Unreliable, via.Config{})
		d := a.over(make([]byte, size))
		for range 8 {
			w.connect(a.withVI(via.Unreliable), b.withVI(via.Unreliable))
			check(a.PostSend(d))
			must(a.SendWait(via.Forever))
		}
		w.Sleep(time.Second)
		w.connect(a.withVI(via.Unreliable), b.withVI(via.Unreliable))
		transfer(a, b, 2000)
	})
}

func TestUnreliableVISurvivesADeregisteredSend(t *testing.T) {
	for _, ahead := range []int{100_000, 64 * 1436} { // the second ends on a full batch of frames
		simulate(t, withRules(), func(w *world) {
			a, b := w.pair(via.Unreliable, via.Config{})
			first, second := a.over(make([]byte, ahead)), a.over(make([]byte, 5000))
			check(b.PostRecv(b.over(make([]byte, ahead))))
			check(a.PostSend(first))
			check(a.PostSend(second))
			check(second.Segments[0].Region.Deregister())
			must(a.SendWait(via.Forever))
			want("the second", errOf(a.SendWait(via.Forever)), error(via.ErrProtection))
			must(b.RecvWait(via.Forever))
			transfer(a, b, 5000)
		})
	}
}

func TestPausedPeerDoesNotSlowLaterRecovery(t *testing.T) {
	const pause = 5 * time.Second
	requireFired(t, simulate(t, withRules(
		faults.Rule{Pause: []string{"n2"}, At: time.Millisecond, For: pause},
		faults.Rule{From: []string{"n1"}, Match: faults.Match{Type: faults.Data}, At: pause + time.Second, Count: 1, Drop: true},
		faults.Rule{At: pause + 2*time.Second, Drop: true},
	), func(w *world) {
		a, b := w.pair(reliable, via.Config{})
		transfer(a, b, 8)
		sendAt := func(at time.Duration) (took time.Duration, err error) {
			w.Sleep(at - w.Now())
			check(b.PostRecv(&via.Descriptor{}))
			check(a.PostSend(&via.Descriptor{}))
			_, err = a.SendWait(via.Forever)
			return w.Now() - at, err
		}
		must(sendAt(2 * time.Millisecond))
		want("one lost frame is soon made good", must(sendAt(pause+time.Second)) < 20*time.Millisecond, true)
		took, err := sendAt(pause + 2*time.Second)
		want("silence is noticed in time", err != nil && took < 10200*time.Millisecond, true)
	}))
}

func TestShortPeerTimeoutHoldsOnAnIdleVI(t *testing.T) {
	simulate(t, withRules(faults.Rule{At: time.Millisecond, Drop: true}), func(w *world) {
		a, _ := w.pair(reliable, via.Config{PeerTimeout: 20 * time.Millisecond})
		check(a.PostRecv(&via.Descriptor{}))
		want("the receive", errOf(a.RecvWait(22*time.Millisecond)), error(via.ErrFlushed))
	})
}

func TestConnectWithinAMillisecond(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		a, b := w.open(0, reliable, via.Config{}), w.open(1, reliable, via.Config{})
		waiter := must(b.nic.PostConnectWait("x"))
		server := w.Go("server", func() error {
			request := must(waiter.Wait(via.Forever))
			w.Sleep(800 * time.Microsecond)
			return request.Accept(b.VI)
		})
		must(a.Connect("", b.address("x"), 900*time.Microsecond))
		server.Wait()
	})
}

func TestBriefPeerFindsOneThatHasLongWaited(t *testing.T) {
	for waits := range 2 {
		simulate(t, withRules(), func(w *world) {
			early, late := w.open(waits, reliable, via.Config{}), w.open(1-waits, reliable, via.Config{})
			check(early.ConnectPeer("p", late.address("p"), via.Forever))
			w.Sleep(970 * time.Millisecond)
			check(late.ConnectPeer("p", early.address("p"), 100*time.Microsecond))
			must(late.PeerWait())
			must(early.PeerWait())
		})
	}
}

func TestPeerKeepsItsOwnTimeoutWhileItAccepts(t *testing.T) {
	requireFired(t, simulate(t, withRules(faults.Rule{Match: faults.Match{Type: faults.ConnectAccept}, Drop: true}), func(w *world) {
		a, b := w.open(0, reliable, via.Config{}), w.open(1, reliable, via.Config{})
		check(a.ConnectPeer("p", b.address("p"), 50*time.Millisecond))
		check(b.ConnectPeer("p", a.address("p"), via.Forever))
		want("the outcome", errOf(a.PeerWait()), error(via.ErrTimeout))
		want("when", w.Now(), 50*time.Millisecond)
	}))
}

func addOne(target *via.Region) *via.Descriptor {
	return &via.Descriptor{Op: via.OpAtomic, Remote: target.Remote(0), Atomic: via.NewAtomic(via.AtomicAdd, int32(1)).Fetching()}
}

func TestAtomicNeedsNoRoomInTheTransferSize(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		a, b := w.open(0, reliable, via.Config{}), w.open(1, reliable, via.Config{})
		for _, e := range []*end{a, b} {
			check(e.SetAttributes(via.VIAttributes{Reliability: reliable, MaxTransferSize: 1, RDMAWrite: true, RDMARead: true}))
		}
		w.connect(a, b)
		check(a.PostSend(addOne(b.region(make([]byte, 64)))))
		must(a.SendWait(via.Forever))
	})
}

func TestAtomicThatRanIsNotCalledFlushed(t *testing.T) {
	simulate(t, withRules(dropped(dataFrame("n1", 0))), func(w *world) {
		a, b := w.pair(via.ReliableReception, via.Config{})
		target := b.region(make([]byte, 64))
		check(a.PostSend(addOne(target)))
		check(a.PostSend(&via.Descriptor{Op: via.OpWrite}))
		want("the atomic", errOf(a.SendWait(via.Forever)), error(via.ErrPartial))
		want("the write", errOf(a.SendWait(via.Forever)), error(via.ErrRDMAProtection))
		want("it ran once", bytes.Count(target.Bytes(), []byte{1}), 1)
	})
}

func TestLastWordOfAWriteIsNeverSplit(t *testing.T) {
	const room = 1424
	for size := room + 1; size <= room+8; size++ {
		requireFired(t, simulate(t, withRules(faults.Rule{Match: faults.Match{Type: faults.Data, Seq: new(faults.Seq(1))}, Hold: time.Millisecond}), func(w *world) {
			a, b := w.pair(reliable, via.Config{})
			target := b.region(make([]byte, size))
			d := a.over(bytes.Repeat([]byte{1}, size))
			d.Op, d.Remote = via.OpWrite, target.Remote(0)
			check(a.PostSend(d))
			w.Sleep(500 * time.Microsecond)
			want("bytes still to land", bytes.Count(target.Bytes(), []byte{0}), 8)
		}))
	}
}
