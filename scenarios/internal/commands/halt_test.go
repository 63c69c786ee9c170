package commands_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
)

var n2 = []string{"n2"}

func (f *fixture) add(rule faults.Rule) {
	f.Helper()
	_, err := f.cluster.AddRule(rule)
	testenv.Must(f, err)
}

func (f *fixture) touch(name string) {
	testenv.Must(f, os.WriteFile(filepath.Join(f.folder, name), nil, 0o600))
}

func (f *fixture) passed(result scenarios.CaseResult, err error) {
	f.Helper()
	if err != nil || result.Failure != nil {
		f.Fatal(err, result.Failure)
	}
	f.nothingLeft()
}

func TestCrashRestartsANodesCommandsInOrderWithTheirFolder(t *testing.T) {
	f := setUp(t, `
workload:
  commands:
    - {node: n2, ready: {output: done}, run: [sh, -c, 'echo $$ > pid; echo once >> order; echo done']}
    - {node: n2, background: true, ready: {output: up}, run: [sh, -c, '(while [ -e /proc/$(cat pid) ]; do sleep 0.01; done; sleep 0.1; echo daemon >> order; echo up; sleep 999) &']}
    - {node: n2, run: [sh, -c, 'echo client >> order; test -e $VIANET_DIR/seen && exit; touch $VIANET_DIR/seen started; sleep 999']}
`)
	wait := f.during(t.Context(), "started")
	f.add(faults.Rule{Crash: n2, For: 1})
	f.passed(wait())
	f.holds("order", "once\ndaemon\nclient\ndaemon\nclient\n")
}

func TestNodeThatStaysDownIsNotWaitedFor(t *testing.T) {
	f := setUp(t, `
faults: [{crash: n2}]
workload:
  commands:
    - {node: [n2, n3], ready: {output: up}, run: [sh, -c, 'echo up; test $VIANET_NODE = n3 || sleep 999']}
    - {node: n1, run: [sh, -c, 'echo $VIANET_NODE >> ran']}
`)
	if result := f.pass(); result.Rules[0].Matched != 1 || !slices.Equal(result.Unfinished, n2) {
		t.Errorf("%+v", result)
	}
	f.holds("ran", "n1\n")
}

func TestRepeatedCrashes(t *testing.T) {
	f := setUp(t, `
faults: [{crash: n2, at: 20ms, for: 10ms, period: 200ms}]
workload:
  commands:
    - {node: n2, run: [sh, -c, 'echo >> $VIANET_DIR/lives; test $(wc -l < $VIANET_DIR/lives) -ge 3 || sleep 999']}
`)
	if rule := f.pass().Rules[0]; rule.Matched < 2 {
		t.Errorf("%+v", rule)
	}
}

// The kernel would send a FIN for the dead server, and go on resending it after the restart.
func TestPeerOfACrashedNodeHearsNothingUntilItAsks(t *testing.T) {
	f := setUp(t, `
workload:
  commands:
    - {node: n2, background: true, ready: {port: 7000}, run: [./test, role, echo]}
    - {node: n1, run: [./test, role, witness]}
`)
	wait := f.during(t.Context(), "connected")
	f.add(faults.Rule{Crash: n2, For: 1})
	f.touch("crashed")
	f.passed(wait())
}

func TestPauseStopsANodeUntilItsRuleGoes(t *testing.T) {
	f := setUp(t, `
workload:
  commands:
    - {node: n2, background: true, ready: {port: 7000}, run: [./test, role, echo]}
    - {node: n1, run: [./test, role, patient]}
`)
	wait := f.during(t.Context(), "connected")
	f.add(faults.Rule{Pause: n2})
	f.touch("paused")
	f.await("unanswered")
	testenv.Must(t, f.cluster.ClearRules())
	f.passed(wait())
}

func TestRunEndsWhileANodeIsPaused(t *testing.T) {
	f := setUp(t, `
faults: [{pause: n2}]
workload:
  commands:
    - {node: n2, background: true, ready: {port: 7000}, run: [./test, role, echo]}
    - {node: n1, run: [./test, role, cannot-reach]}
`)
	f.pass()
	if output, _ := testenv.Output(t, f.cluster, cluster.Command{Node: "n2", Args: []string{"echo", "awake"}}); output != "awake\n" {
		t.Errorf("after the run, n2 says %q", output)
	}
}

func TestACaseWhoseOnlyCheckDiesDoesNotPass(t *testing.T) {
	const file = "faults: [{crash: n2, at: 20ms}]\nworkload:\n  commands:\n    - {node: n2, run: [sleep, 999]}\n"
	if result := setUp(t, file+"expect: fail").run(); result.Outcome != scenarios.Inconclusive || !slices.Equal(result.Unfinished, n2) {
		t.Errorf("got %+v", result)
	}
}

func TestACaseWithACommandThatNeverStartsDoesNotPass(t *testing.T) {
	for _, c := range []struct{ rule, background, state string }{
		{"pause", "true", "paused"}, {"crash", "true", "down"}, {"crash", "false", "down"},
	} {
		f := setUp(t, `
faults: [{`+c.rule+`: n2}]
workload:
  commands:
    - {node: [n3, n2], background: `+c.background+`, run: [echo]}
    - {node: n1, run: ["true"]}
`)
		result := f.run()
		if result.Outcome != scenarios.Inconclusive || !strings.Contains(result.Why, "(echo) never started on n2, and its node is "+c.state+"\n") {
			t.Errorf("%+v: %s, because %s", c, result.Outcome, result.Why)
		}
	}
}

func TestAnotherFailureTellsOfACommandThatNeverStarted(t *testing.T) {
	f := setUp(t, `
faults: [{pause: n2}]
workload:
  commands:
    - {node: [n2, n3], background: true, run: [sleep, 999]}
    - {node: n1, run: ["false"]}
`)
	var logged string
	f.options.Log = func(node string, _ time.Duration, line string) { logged += node + ": " + line }
	if failure := f.run().Failure; failure == nil || failure.Kind != node.Exit ||
		logged != "n2: workload.commands[0] (sleep) never started, and its node is paused" {
		t.Errorf("logged %q after %v", logged, failure)
	}
}
