package rma_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/via"
)

const (
	deathAt     = 10 * time.Millisecond
	peerTimeout = 3 * time.Second
)

// survive has a rank die while it holds a lock on the third, and the other two make a call.
func survive(t *testing.T, dead int, holds rma.LockMode, call func(rank, *rma.Window)) {
	config := alike(3)
	config.Faults = []faults.Rule{{Name: "death", At: deathAt, Crash: []string{fmt.Sprint("n", dead+1)}}}
	survivors := 0
	simulate(t, config, func(n *node.Node) error {
		r := rank{must.Get(rma.Open(n, rma.Config{NIC: via.Config{PeerTimeout: peerTimeout}})), n}
		w := r.window(arch.Int64, 100)
		if r.Rank() == dead {
			must.Do(w.Lock(2, holds))
			n.Sleep(time.Hour)
		}
		r.get(w, rma.Access{Rank: dead}, 1)
		n.Sleep(2 * deathAt)
		call(r, w)
		assert(n.Now() < 2*peerTimeout, "the call took until %v", n.Now())
		survivors++
		n.Barrier()
		return nil
	})
	if survivors != 2 {
		t.Errorf("%d ranks came through", survivors)
	}
}

func TestDeadRankIsAnErrorInBoundedTime(t *testing.T) {
	data := make([]byte, 800)
	for dead := range 2 {
		to := rma.Access{Rank: dead, Type: arch.Int64}
		rows := to
		rows.Strided = rma.Strided{Blocks: 100, Length: 1, LocalStride: 2}
		for name, call := range map[string]func(rank, *rma.Window) error{
			"put":        func(_ rank, w *rma.Window) error { return w.Put(data, to) },
			"get":        func(r rank, w *rma.Window) error { return w.Get(must.Get(r.Alloc(1600)), rows) },
			"atomic":     func(_ rank, w *rma.Window) error { return w.Accumulate(data[:8], arch.Sum, to) },
			"accumulate": func(_ rank, w *rma.Window) error { return w.Accumulate(data, arch.Sum, to) },
			"its lock":   func(_ rank, w *rma.Window) error { return w.Lock(dead, rma.Shared) },
			"held lock":  func(_ rank, w *rma.Window) error { return w.Lock(2, rma.Shared) },
			"fence":      func(_ rank, w *rma.Window) error { return w.Fence() },
		} {
			t.Run(fmt.Sprint(name, " ", dead), func(t *testing.T) {
				survive(t, dead, rma.Exclusive, func(r rank, w *rma.Window) {
					for range 2 {
						err := call(r, w)
						lost, _ := errors.AsType[*rma.PeerError](err)
						failure, _ := errors.AsType[*node.Failure](err)
						assert(lost != nil && lost.Rank == dead && failure.Kind == node.ConnectionLost, "%v", err)
					}
				})
			})
		}
	}
}

func TestDeadReaderGivesUpItsLock(t *testing.T) {
	survive(t, 1, rma.Shared, func(r rank, w *rma.Window) {
		must.Do(errors.Join(w.Lock(2, rma.Exclusive), w.Unlock(2)))
		assert(r.node.Now() > time.Second, "the reader's lock kept nobody out")
	})
}

func TestCloseReportsADeadRank(t *testing.T) {
	survive(t, 1, rma.Shared, func(r rank, _ *rma.Window) {
		refused(r.Close(), "out of reach")
		refused(r.Close(), "closed")
	})
}

func TestRanksThatDisagreeDoNotHang(t *testing.T) {
	for want, second := range map[string]func(*node.Node) error{
		"connect-timeout on n1: rma: rank 1 on n2": func(*node.Node) error { return nil },
		"connection-lost on n1: rma: rank 1 on n2": func(n *node.Node) error {
			must.Get(rma.Open(n, rma.Config{}))
			n.Sleep(time.Millisecond)
			return nil
		},
		"called Close": ranks(rma.Config{}, func(rank) {}),
	} {
		result, err := sim.Run(alike(2), func(n *node.Node) error {
			if n.Index() == 1 {
				return second(n)
			}
			world, err := rma.Open(n, rma.Config{})
			if err == nil {
				_, err = world.NewWindow(rma.WindowConfig{})
			}
			return err
		})
		if err != nil || result.Failure == nil {
			t.Fatal("no failure:", want, err)
		}
		refused(result.Failure, want)
	}
}
