package sim_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/via"
)

func run(t *testing.T, config sim.Config, program node.Program) sim.Result {
	t.Helper()
	config.Topology.Nodes = topology.Numbered(2)
	result, err := sim.Run(config, program)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// connected returns a VI to the other node, with one receive posted.
func connected(n *node.Node, config via.Config) *via.VI {
	vi := must.Get(must.Get(n.OpenNIC(config)).NewVI(via.VIAttributes{Reliability: via.ReliableDelivery}, nil, nil))
	must.Get(0, vi.PostRecv(&via.Descriptor{}))
	must.Get(0, vi.ConnectPeer("", via.Address{Host: n.Hosts()[1-n.Index()].Addr}, time.Second))
	must.Get(vi.PeerWait())
	return vi
}

func waitForEachOther(config via.Config) node.Program {
	return func(n *node.Node) error {
		_, err := connected(n, config).RecvWait(via.Forever)
		return err
	}
}

func TestFailures(t *testing.T) {
	cut := func(at time.Duration) sim.Config {
		return sim.Config{Faults: []faults.Rule{{Name: "cut", From: []string{"n1"}, At: at, Drop: true}}, Timeout: 5 * time.Minute}
	}
	onFirst := func(program node.Program) node.Program {
		return func(n *node.Node) error {
			if n.Index() == 0 {
				return program(n)
			}
			n.Barrier()
			return nil
		}
	}
	for name, test := range map[string]struct {
		config  sim.Config
		program node.Program
		want    string
	}{
		"error": {program: onFirst(func(*node.Node) error { return errors.New("no") }), want: "error on n1: no"},
		"own kind": {
			program: onFirst(func(*node.Node) error { return fmt.Errorf("wrapped: %w", node.Failf(node.WrongData, "byte %d", 3)) }),
			want:    "wrong-data on n1: byte 3",
		},
		"unknown kind": {program: onFirst(func(*node.Node) error { return node.Failf("split", "two") }), want: "error on n1: split: two"},
		"panic in a task": {
			program: onFirst(func(n *node.Node) error { n.Go("t", func() error { panic("boom") }); return nil }),
			want:    "panic on n1: boom\n",
		},
		"panic in a handler": {
			program: func(n *node.Node) error {
				vi := connected(n, via.Config{})
				must.Get(0, vi.RecvNotify(func(*via.Descriptor) { panic("boom") }))
				if n.Index() == 0 {
					must.Get(0, vi.PostSend(&via.Descriptor{}))
				}
				n.Sleep(time.Second)
				return nil
			},
			want: "panic on n2: boom\n",
		},
		"Goexit": {program: onFirst(func(*node.Node) error { runtime.Goexit(); return nil }), want: "exit on n1: main called runtime.Goexit"},
		"deadlock on a lock": {
			program: onFirst(func(n *node.Node) error {
				lock := n.NewMutex()
				n.Parallel("thread", 4, func(int) error { lock.Lock(); return nil })
				return nil
			}),
			want: "more wait for a lock; on n1, main waits for thread",
		},
		"deadlock with keepalives": {
			program: waitForEachOther(via.Config{}),
			want:    "deadlock: on n1, main waits for a message; on n2, main waits for a message",
		},
		"deadlock while waiting for a connection": {
			program: func(n *node.Node) error {
				_, err := must.Get(n.OpenNIC(via.Config{})).ConnectWait("nobody", via.Forever)
				return err
			},
			want: "deadlock: on n1, main waits for a connection request",
		},
		"no deadlock before a rule starts": {config: cut(30 * time.Second), program: waitForEachOther(via.Config{}), want: "connection-lost"},
		"no deadlock while a peer is silent": {
			config: cut(time.Millisecond), program: waitForEachOther(via.Config{PeerTimeout: time.Minute}), want: "connection-lost",
		},
		"no deadlock while a request waits": {
			config: cut(0),
			program: onFirst(func(n *node.Node) error {
				vi := must.Get(must.Get(n.OpenNIC(via.Config{ConnectAttempts: 1})).NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil))
				_, err := vi.Connect("", via.Address{Host: n.Hosts()[1].Addr}, time.Minute)
				return err
			}),
			want: "error on n1: via: timed out",
		},
		"timeout while polling": {
			program: func(n *node.Node) error {
				for vi := connected(n, via.Config{}); ; {
					if _, err := vi.RecvDone(); !errors.Is(err, via.ErrNotDone) {
						return err
					}
				}
			},
			want: "timeout: not finished after 1m0s: on n1, main waits for a poll to succeed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			if failure := run(t, test.config, test.program).Failure; failure == nil || !strings.Contains(failure.Error(), test.want) {
				t.Errorf("got %v, want %q", failure, test.want)
			}
		})
	}
}

func TestUnfinishedTasksRunTheirDeferredCalls(t *testing.T) {
	unwound := 0
	run(t, sim.Config{}, func(n *node.Node) error {
		nic := must.Get(n.OpenNIC(via.Config{}))
		defer func() { unwound++ }()
		defer nic.Close()
		_, err := nic.ConnectWait("nobody", via.Forever)
		return err
	})
	if unwound != 2 {
		t.Errorf("%d of 2 tasks were unwound", unwound)
	}
}

func TestSeedChoosesTheInterleaving(t *testing.T) {
	order := func(seed uint64) (order string) {
		run(t, sim.Config{Seed: seed}, func(n *node.Node) error {
			if n.Index() == 0 {
				n.Parallel("thread", 3, func(i int) error { order += fmt.Sprint(i); return nil })
			}
			return nil
		})
		return order
	}
	orders := map[string]bool{}
	for seed := range uint64(60) {
		first := order(seed)
		if orders[first] = true; order(seed) != first {
			t.Fatalf("seed %d gives two orders", seed)
		}
	}
	if len(orders) != 6 {
		t.Errorf("got %v, want all 6 orders", orders)
	}
}

func TestBarrierWaitsForFramesInFlight(t *testing.T) {
	config := sim.Config{Faults: []faults.Rule{{Name: "slow", Match: faults.Match{Type: faults.Data}, Delay: new(300 * time.Millisecond)}}}
	result := run(t, config, func(n *node.Node) error {
		vi := connected(n, via.Config{})
		must.Get(0, vi.PostSend(&via.Descriptor{}))
		shared := n.Exchange([]byte(n.Name()))
		if got := fmt.Sprintf("%s at %v", shared, n.Now().Truncate(100*time.Millisecond)); got != "[n1 n2] at 300ms" {
			return errors.New(got)
		}
		must.Get(vi.RecvDone())
		n.Barrier()
		return nil
	})
	if result.Failure != nil {
		t.Error(result.Failure)
	}
}

func TestPollingSeesAMessageAsSoonAsItComes(t *testing.T) {
	var sent, seen time.Duration
	run(t, sim.Config{}, func(n *node.Node) error {
		vi := connected(n, via.Config{})
		if n.Index() == 0 {
			n.Sleep(50 * time.Millisecond)
			sent = n.Now()
			must.Get(0, vi.PostSend(&via.Descriptor{}))
			_, err := vi.SendWait(via.Forever)
			return err
		}
		for d, _ := vi.RecvDone(); d == nil; d, _ = vi.RecvDone() {
			continue
		}
		seen = n.Now()
		return nil
	})
	if took := seen - sent; took < 2*time.Microsecond || took > 2500*time.Nanosecond {
		t.Errorf("two hops of 1us took %v", took)
	}
}

func TestContextEndsARun(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := sim.RunContext(ctx, sim.Config{Topology: topology.Config{Nodes: topology.Numbered(1)}, Timeout: time.Hour}, func(n *node.Node) error {
		for cancel(); ; {
			n.Sleep(1)
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheDigestCoversPayloads(t *testing.T) {
	digest := func(payload string) string {
		result := run(t, sim.Config{}, func(n *node.Node) error {
			nic := must.Get(n.OpenNIC(via.Config{}))
			vi := must.Get(nic.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery}, nil, nil))
			memory := via.Segment{Region: must.Get(nic.Register([]byte(payload), via.MemAttributes{})), Length: len(payload)}
			must.Get(0, vi.PostRecv(&via.Descriptor{Segments: []via.Segment{memory}}))
			must.Get(0, vi.ConnectPeer("", via.Address{Host: n.Hosts()[1-n.Index()].Addr}, time.Second))
			must.Get(vi.PeerWait())
			if n.Index() == 0 {
				must.Get(0, vi.PostSend(&via.Descriptor{Segments: []via.Segment{memory}}))
			} else {
				must.Get(vi.RecvWait(via.Forever))
			}
			n.Barrier()
			return nil
		})
		if result.Failure != nil {
			t.Fatal(result.Failure)
		}
		return result.Digest
	}
	if a, again, b := digest("payload a"), digest("payload a"), digest("payload b"); a != again || a == b {
		t.Errorf("one payload gives %s and %s, and another %s", a, again, b)
	}
}
