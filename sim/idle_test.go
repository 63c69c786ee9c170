package sim_test

import (
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/via"
)

func TestADeadlockIsToldFromWhatRulesMayStillEnd(t *testing.T) {
	// Both nodes wait for a message on one of their connections.
	program := func(n *node.Node) error {
		var last *via.VI
		for range 8 {
			last = connected(n, via.Config{})
			n.Barrier()
			n.Sleep(37 * time.Millisecond) // so that their keepalives are out of step
		}
		_, err := last.RecvWait(via.Forever)
		return err
	}
	for rule, want := range map[string]node.Kind{
		"{at: 1s, for: 150ms, period: 300ms, down: [n1, s1]}": node.Deadlock,
		"{at: 1s, for: 4s, period: 5s, drop: true}":           node.Deadlock,
		"{at: 1s, for: 1s, period: 2s, pause: n2}":            node.Deadlock,
		"{for: 1ms, period: 1h, delay: 1us}":                  node.Deadlock,
		"{at: 2m, crash: n2}":                                 node.Deadlock,
		"{at: 1s, loss: 30%}":                                 node.Deadlock,
		"{at: 20s, for: 15s, period: 30s, drop: true}":        node.ConnectionLost,
		"{at: 1s, from: n2, corrupt: 100%}":                   node.ConnectionLost,
		"{at: 55s, drop: true}":                               node.Timeout,
	} {
		config := sim.Config{Faults: []faults.Rule{must.Get(scenarios.ParseRule(rule, nil))}}
		if failure := run(t, config, program).Failure; failure == nil || failure.Kind != want {
			t.Errorf("%s: got %v, want %s", rule, failure, want)
		}
	}
}

// Here a resend is often seconds away, while now and then a probe is answered.
func TestDataThatIsStillToBeResentIsNoDeadlock(t *testing.T) {
	program := func(n *node.Node) error {
		vi := connected(n, via.Config{PeerTimeout: time.Hour})
		n.Barrier()
		defer n.Barrier()
		if n.Index() == 0 {
			_, err := vi.RecvWait(via.Forever)
			return err
		}
		n.Sleep(time.Second)
		return vi.PostSend(&via.Descriptor{})
	}
	for _, rule := range []string{"{at: 1s, loss: 80%}", "{at: 1s, corrupt: 85%}"} {
		config := sim.Config{Timeout: time.Hour, Faults: []faults.Rule{must.Get(scenarios.ParseRule(rule, nil))}}
		for config.Seed = range uint64(20) {
			if failure := run(t, config, program).Failure; failure != nil {
				t.Errorf("%s, seed %d: %v", rule, config.Seed, failure)
			}
		}
	}
}

// Each rule has had a whole, harmless turn before the nodes are cut off for too long.
func TestRulesThatBreakAConnectionLateAreNoDeadlock(t *testing.T) {
	for _, rules := range [][]string{
		{"{at: 500ms, for: 9500ms, period: 15300ms, pause: n1}"},
		{"{at: 500ms, for: 4s, period: 11s, drop: true}", "{at: 2s, for: 7s, period: 14s, drop: true}"},
		{"{at: 1s, for: 12s, period: 30s, match: {type: keepalive}, drop: true}", "{at: 20s, match: {type: probe}, drop: true}"},
	} {
		var config sim.Config
		for _, rule := range rules {
			config.Faults = append(config.Faults, must.Get(scenarios.ParseRule(rule, nil)))
		}
		if failure := run(t, config, waitForEachOther(via.Config{})).Failure; failure == nil || failure.Kind != node.ConnectionLost {
			t.Errorf("%s: got %v", rules, failure)
		}
	}
}
