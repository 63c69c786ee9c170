package scenarios_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
	"github.com/vianet/vianet/via"
)

// election has the leader log that it leads, and then hang unless it is restarted. The other node logs its loss.
func election(leader string, awaitCrash func(*node.Node)) node.Program {
	return func(n *node.Node) error {
		switch {
		case n.Restarts() > 0:
		case n.Name() == leader:
			n.Barrier()
			n.Logf("I lead")
			n.Sleep(time.Hour)
		default:
			n.Barrier()
			awaitCrash(n)
			n.Logf("lost %s", leader)
		}
		return nil
	}
}

func init() {
	node.Register("election", func(leader []byte) (node.Program, error) {
		c, err := cluster.Find("")
		return election(string(leader), func(n *node.Node) {
			for must.Get(c.Halts())[string(leader)].Crashes == 0 {
				n.Sleep(time.Millisecond)
			}
		}), err
	})
}

func TestTriggersCrashAndRestartWhicheverNodeLeads(t *testing.T) {
	const file = "faults: [{when: {output: lead$}, until: {output: ^lost $NODE$}, crash: $NODE}]"
	bothDrivers(t, 20, func(t *testing.T, options scenarios.Options) {
		for leader, other := range map[string]string{"n1": "n2", "n2": "n1"} {
			if options.Registered, options.Args = "election", []byte(leader); !options.Live {
				options.Program = election(leader, func(n *node.Node) { n.Sleep(time.Second) })
			}
			cases := runFile(t, file, options)
			requireOK(t, cases)
			rule := cases[0].Rules[0]
			if rule.Name != "crash-NODE" || rule.State != faults.Ended || rule.When == nil || rule.Until == nil ||
				rule.When.Node != leader || rule.Until.Node != other {
				t.Errorf("%s leads: %+v", leader, rule)
			}
		}
	})
}

// chatter has n2 send a message each millisecond, and log its number first.
func chatter(arrived *[]int) node.Program {
	const messages = 20
	return func(n *node.Node) error {
		nic := must.Get(n.OpenNIC(via.Config{}))
		vi := must.Get(nic.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil))
		for range messages {
			must.Do(vi.PostRecv(&via.Descriptor{}))
		}
		must.Do(vi.ConnectPeer("", via.Address{Host: n.Hosts()[1-n.Index()].Addr}, time.Minute))
		must.Get(vi.PeerWait())
		n.Barrier()
		if n.Index() == 0 {
			*arrived = nil
		}
		for i := range messages {
			if n.Index() == 1 {
				n.Logf("sending %d", i)
				must.Do(vi.PostSend(&via.Descriptor{}))
			}
			n.Sleep(time.Millisecond)
			if _, err := vi.RecvWait(0); err == nil && n.Index() == 0 {
				*arrived = append(*arrived, i)
			}
		}
		n.Barrier()
		return nil
	}
}

func TestATriggeredRuleActsBetweenItsLinesAndIsRecordedWhole(t *testing.T) {
	for rule, want := range map[string][]int{
		`when: {output: ' 3$'}, until: {output: ' 6$', node: $NODE}`:              {3, 4, 5},
		`when: {output: ' 1[0-9]?$'}, at: 1500us, for: 2ms`:                       {3, 4},
		`when: {output: ' 17$'}, until: {output: sending, node: n1}`:              {17, 18, 19},
		`when: {output: ' 2$'}, until: {output: sending}`:                         {2},
		`when: {output: ' 2$'}, count: 2`:                                         {2, 3},
		`when: {output: ' 2$'}, for: 500us, period: 3ms, until: {output: ' 10$'}`: {2, 5, 8},
		`when: {output: ' 2$'}, at: 5ms, until: {output: ' 4$'}`:                  nil,
		`when: {output: sending, node: n1}`:                                       nil,
	} {
		var arrived []int
		options := scenarios.Options{Program: chatter(&arrived)}
		file := "faults: [{from: $NODE, match: {type: data}, loss: 100%, " + rule + "}]"
		run := runFile(t, file, options)[0]
		var lost []int
		for i := range 20 {
			if !slices.Contains(arrived, i) {
				lost = append(lost, i)
			}
		}
		if !slices.Equal(lost, want) || (run.Why == scenarios.NoRuleMatched) != (want == nil) {
			t.Errorf("%s: lost %v, want %v; %s %s", rule, lost, want, run.Outcome, run.Why)
		}
		_, recording := record(t, filepath.Join(t.TempDir(), "r.yaml"), file, options)
		again := must.Get(recording.Run(t.Context(), options))
		if len(recording.Faults) != 1 || recording.Faults[0].String() != run.Rules[0].Rule.String() || again.Digest != run.Digest {
			t.Errorf("%s: recorded %v, with digest %s for %s", rule, recording.Faults, again.Digest, run.Digest)
		}
	}
}

func TestTriggersAndDeadlock(t *testing.T) {
	stall := func(n *node.Node) error {
		if n.Index() == 0 {
			n.Logf("waiting")
			if n.Restarts() > 0 {
				return errors.New("restarted")
			}
			_, err := link(n, must.Get(n.OpenNIC(via.Config{}))).RecvWait(via.Forever)
			return err
		}
		_, err := link(n, must.Get(n.OpenNIC(via.Config{}))).RecvWait(via.Forever)
		return err
	}
	for rule, want := range map[string]string{
		`when: {output: never}, isolate: $NODE`:                                    "deadlock",
		`when: {output: waiting}, at: 20s, crash: $NODE, for: 1ms`:                 "restarted",
		`when: {output: waiting}, at: 1s, crash: [n1, n2], until: {output: never}`: "deadlock",
	} {
		run := runFile(t, "faults: [{"+rule+"}]", scenarios.Options{Program: stall})[0]
		if run.Failure == nil || !strings.Contains(run.Failure.Error(), want) {
			t.Errorf("%s: %v, want %s", rule, run.Failure, want)
		}
	}
}

func TestBadTriggers(t *testing.T) {
	for rule, want := range map[string]string{
		`isolate: $NODE`:                                              `$NODE means nothing without "when"`,
		`until: {output: $NODE}, drop: true`:                          `$NODE means nothing without "when"`,
		`when: {output: a, node: $NODE}, drop: true`:                  `"when" cannot use $NODE`,
		`when: {node: n1}, drop: true`:                                `"output"`,
		`when: {output: "("}, drop: true`:                             `when.output: error parsing regexp`,
		`until: {output: ""}, drop: true`:                             `until.output: `,
		`when: {output: a, node: n9}, drop: true`:                     `when.node: there is no node "n9"`,
		`when: {output: a}, until: {output: b, node: n9}, drop: true`: `until.node: there is no node "n9"`,
		`when: {output: a}, isolate: $node`:                           `there is no node "$node"`,
		`when: {output: a}, partition: [[$NODE], [n2]]`:               `if n2 logs the line: "n2" is listed twice`,
	} {
		_, err := scenarios.Parse("my.yaml", []byte("faults: [{"+rule+"}]"), scenarios.Overrides{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", rule, err, want)
		}
	}
}

func TestAHuntShrinksToTheTriggerAndTheFaultThatItNeeds(t *testing.T) {
	program := func(n *node.Node) error {
		var arrived []int // simulations run side by side, so they must not share it
		if err := chatter(&arrived)(n); err != nil || n.Index() > 0 || len(arrived) > 18 {
			return err
		}
		if slices.Contains(arrived, 3) {
			return nil
		}
		return errors.New("lost message 3 and another")
	}
	const trigger = `{name: cut, from: $NODE, match: {type: data}, when: {output: ' 3$'}, until: {output: ' 4$'}, drop: true}`
	c := mustParse(t, "faults: [{name: idle, when: {output: never}, isolate: $NODE}, "+trigger+"]", scenarios.Overrides{}).Cases[0]
	result := must.Get(search.Hunt(t.Context(), c, search.Options{Run: scenarios.Options{Program: program}, Jobs: 1}))
	if !result.Found {
		t.Fatalf("%+v", result)
	}
	if got := result.Case.Faults; len(got) != 2 || got[0].Name != "cut" || got[0].When == nil || !got[1].Placed() {
		t.Errorf("shrunk to %v", got)
	}
}
