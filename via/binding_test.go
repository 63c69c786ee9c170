package via_test

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// These test what a binding for another language needs.

func TestPeersKnowARegionByItsBase(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		client, server := w.pair(via.ReliableReception, via.Config{})
		const base = 0x7f00_0000_1000
		region := must(server.nic.RegisterAt(base, make([]byte, 8), via.MemAttributes{RDMAWrite: true}))
		want("address", region.Remote(3).Offset, base+3)
		write := func(address uint64) error {
			d := client.over([]byte("ab"))
			d.Op, d.Remote = via.OpWrite, via.RemoteAddress{Handle: region.Remote(0).Handle, Offset: address}
			check(client.PostSend(d))
			return errOf(client.SendWait(via.Forever))
		}
		check(write(base + 3))
		want("below the base", errors.Is(write(3), via.ErrRDMAProtection), true)
		want("memory", string(region.Bytes()), "\x00\x00\x00ab\x00\x00\x00")
	})
}

func TestShutdownFinishesSendsAndStoresNothing(t *testing.T) {
	requireFired(t, simulate(t, withRules(dropped(first("n1", faults.Data))), func(w *world) {
		completed := 0
		client, server := w.pair(via.ReliableDelivery, via.Config{Completed: func(*via.Descriptor, bool) { completed++ }})
		var buffers [2][]byte
		for i, e := range []*end{client, server} {
			buffers[i] = make([]byte, 100_000)
			check(e.PostRecv(e.over(buffers[i])))
			check(e.PostSend(e.over(noise(1, 100_000))))
		}
		check(client.nic.Shutdown(time.Second))
		must(server.RecvWait(via.Forever))
		want("arrived", bytes.Equal(buffers[1], noise(1, 100_000)), true)
		want("stored", bytes.Equal(buffers[0], make([]byte, 100_000)), true)
		want("the server's send", errOf(server.SendWait(via.Forever)), error(via.ErrFlushed))
		want("completions, all of them the server's", completed, 2)
	}))
}

// slowToLeave returns a pair whose client takes 100 ms to shut down, since its last send is held up.
func slowToLeave(t *testing.T, level via.Reliability, test func(w *world, client, server *end)) {
	outage := faults.Rule{From: []string{"n1"}, Match: faults.Match{Type: faults.Data, Seq: new(faults.Seq(0))}, Hold: 100 * time.Millisecond}
	requireFired(t, simulate(t, withRules(outage), func(w *world) {
		client, server := w.pair(level, via.Config{})
		check(server.PostRecv(server.over(make([]byte, 4))))
		check(client.PostSend(client.over([]byte("last"))))
		test(w, client, server)
		want("the last message", string(must(server.RecvWait(via.Forever)).Segments[0].Region.Bytes()), "last")
	}))
}

func TestNothingSucceedsAgainstANICThatIsShuttingDown(t *testing.T) {
	for _, level := range []via.Reliability{via.ReliableDelivery, via.ReliableReception} {
		for name, op := range map[string]via.Op{"send": via.OpSend, "write": via.OpWrite, "read": via.OpRead, "atomic": via.OpAtomic} {
			t.Run(level.String()+"/"+name, func(t *testing.T) {
				slowToLeave(t, level, func(w *world, client, server *end) {
					memory := make([]byte, 8)
					check(client.PostRecv(client.over(memory)))
					d := server.over([]byte{42})
					if op == via.OpAtomic {
						d = &via.Descriptor{Atomic: via.NewAtomic(via.AtomicAdd, int64(42))}
					}
					d.Op, d.Remote = op, client.region(memory).Remote(0)
					leaving := w.Go("exit", func() error { return client.nic.Shutdown(time.Second) })
					w.Sleep(time.Millisecond)
					check(server.PostSend(d))
					want("outcome", errOf(server.SendWait(via.Forever)), error(via.ErrFlushed))
					leaving.Wait()
					want("memory", [8]byte(memory), [8]byte{})
				})
			})
		}
	}
}

func TestShutdownDoesNotWaitForAResponseBehindARefusedMessage(t *testing.T) {
	slowToLeave(t, via.ReliableReception, func(w *world, client, server *end) {
		read := client.over(make([]byte, 8))
		read.Op, read.Remote = via.OpRead, server.region(make([]byte, 8)).Remote(0)
		check(client.PostSend(read))
		check(server.PostSend(server.over(nil)))
		start := w.Now()
		check(client.nic.Shutdown(time.Second))
		want("prompt", w.Now()-start < 200*time.Millisecond, true)
		want("the read", read.Err(), error(via.ErrPartial))
	})
}

func TestShutdownCompletesItsOwnReads(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		client, server := w.pair(via.ReliableReception, via.Config{})
		read := client.over(make([]byte, 100_000))
		read.Op, read.Remote = via.OpRead, server.region(noise(1, 100_000)).Remote(0)
		check(client.PostSend(read))
		check(client.nic.Shutdown(time.Second))
		check(read.Err())
		want("intact", bytes.Equal(read.Segments[0].Region.Bytes(), noise(1, 100_000)), true)
	})
}

func TestNICsThatShutDownTogetherDoNotWaitForEachOther(t *testing.T) {
	for seed := range uint64(20) {
		config := withRules(lossOf(10))
		config.Seed = seed
		simulate(t, config, func(w *world) {
			client, server := w.pair(via.ReliableReception, via.Config{})
			w.Sleep(time.Second) // for the handshake's last frames
			var sends [2]*via.Descriptor
			for i, e := range []*end{client, server} {
				sends[i] = e.over(noise(1, 100_000))
				check(e.PostRecv(e.over(make([]byte, 100_000))))
				check(e.PostSend(sends[i]))
			}
			start := w.Now()
			other := w.Go("exit", func() error { return server.nic.Shutdown(5 * time.Second) })
			check(client.nic.Shutdown(5 * time.Second))
			other.Wait()
			want("prompt", w.Now()-start < time.Second, true)
			want("both failed", sends[0].Err() != nil && sends[1].Err() != nil, true)
		})
	}
}

func TestShutdownIsBounded(t *testing.T) {
	rule := dropped(first("n1", faults.Data))
	rule.Match.Nth = 0
	simulate(t, withRules(rule), func(w *world) {
		client, _ := w.pair(via.ReliableDelivery, via.Config{})
		check(client.PostSend(client.over(nil)))
		start := w.Now()
		check(client.nic.Shutdown(time.Second))
		want("lingered", (w.Now() - start).Round(100*time.Millisecond), time.Second)
	})
}

// bubble is the live scheduler on synctest's clock.
type bubble struct {
	sched.Scheduler
	origin time.Time
}

func (b bubble) Now() sched.Time { return sched.Time(time.Since(b.origin)) }
func (bubble) Yield()            { time.Sleep(time.Microsecond) }
func (b bubble) NewParker() sched.Parker {
	return parker{b, make(chan struct{}, 1)}
}

type parker struct {
	clock bubble
	wake  chan struct{}
}

func (p parker) Park(deadline sched.Time, _ string) {
	select {
	case <-p.wake:
	case <-time.After(min(deadline.Sub(p.clock.Now()), time.Hour)):
	}
}

func (p parker) Unpark() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// lateRounds counts how often a program that waits for a send, and then spins
// on a receive, is kept waiting for the background task.
func lateRounds(t *testing.T, config via.Config, rounds int) (late int) {
	synctest.Test(t, func(*testing.T) {
		clock := bubble{sched.Real(), time.Now()}
		loopback := emu.NewLoopback(clock, 10*time.Microsecond)
		config.Scheduler, config.Log = clock, func(string) {}
		var ends [2]*end
		for i := range ends {
			ends[i] = (&end{nic: must(via.Open(must(loopback.Open()), config))}).withVI(via.ReliableDelivery)
			defer ends[i].nic.Close()
			check(ends[i].ConnectPeer("", via.Address{}, via.Forever))
		}
		spinner, peer := ends[0], ends[1]
		must(spinner.PeerWait())
		must(peer.PeerWait())
		for range rounds {
			reply := &via.Descriptor{}
			check(spinner.PostRecv(reply))
			check(peer.PostRecv(&via.Descriptor{}))
			check(spinner.PostSend(&via.Descriptor{}))
			must(peer.RecvWait(via.Forever))
			must(spinner.SendWait(via.Forever))
			check(peer.PostSend(&via.Descriptor{}))
			start := clock.Now()
			for !reply.Done() {
				time.Sleep(10 * time.Microsecond)
			}
			if clock.Now().Sub(start) > 50*time.Microsecond {
				late++
			}
		}
	})
	return late
}

func TestASpinningProgramIsSeldomKeptWaiting(t *testing.T) {
	if late := lateRounds(t, via.Config{}, 20); late < 10 {
		t.Errorf("only %d of 20 rounds are late without Spinning, so this tests nothing", late)
	}
	if late := lateRounds(t, via.Config{Spinning: true}, 1000); late > 10 {
		t.Errorf("%d of 1000 rounds are late", late)
	}
}
