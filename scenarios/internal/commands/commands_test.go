package commands_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
)

func TestMain(m *testing.M) {
	cluster.Init()
	if len(os.Args) == 3 && os.Args[1] == "role" {
		playRole(os.Args[2])
	}
	must.Do(os.Setenv(testenv.PrivateScope()))
	must.Do(os.Setenv("GORACE", "atexit_sleep_ms=0"))
	m.Run()
}

// A fixture is a file in a folder of its own, which also holds this binary as
// ./test, and a cluster of three that outlasts its runs.
type fixture struct {
	*testing.T
	loaded          scenarios.Case
	cluster         *cluster.Cluster
	options         scenarios.Options
	folder, scratch string
}

func setUp(t *testing.T, file string) *fixture {
	t.Helper()
	f := &fixture{T: t, cluster: testenv.Cluster(t, testenv.Nodes(3)), folder: t.TempDir(), scratch: t.TempDir()}
	f.options = scenarios.Options{Live: true, Cluster: f.cluster.Name()}
	t.Setenv("TMPDIR", f.scratch)
	self, err := os.Executable()
	testenv.Must(t, err)
	testenv.Must(t, os.Symlink(self, filepath.Join(f.folder, "test")))
	scenario, err := scenarios.Parse(filepath.Join(f.folder, "my.yaml"), []byte("nodes: 3\n"+file), scenarios.Overrides{})
	testenv.Must(t, err)
	f.loaded = scenario.Cases[0]
	return f
}

func (f *fixture) run() scenarios.CaseResult {
	f.Helper()
	result, err := f.loaded.Run(f.Context(), f.options)
	testenv.Must(f, err)
	return result
}

func (f *fixture) pass() scenarios.CaseResult {
	f.Helper()
	result := f.run()
	if result.Outcome != scenarios.Pass {
		f.Fatalf("%s: %v", result.Outcome, result.Failure)
	}
	f.nothingLeft()
	return result
}

// during starts a run, and waits for it to make a file in its folder.
func (f *fixture) during(ctx context.Context, name string) (wait func() (scenarios.CaseResult, error)) {
	f.Helper()
	var result scenarios.CaseResult
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = f.loaded.Run(ctx, f.options)
		ended <- err
	}()
	f.await(name)
	return func() (scenarios.CaseResult, error) {
		err := <-ended
		return result, err
	}
}

func (f *fixture) await(name string) {
	f.Helper()
	testenv.Eventually(f, "there is "+name, func() bool {
		_, err := os.Stat(filepath.Join(f.folder, name))
		return err == nil
	})
}

func (f *fixture) holds(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(filepath.Join(f.folder, name)); string(got) != want {
		f.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (f *fixture) kept() []string {
	kept, _ := filepath.Glob(filepath.Join(f.scratch, "*"))
	return kept
}

func (f *fixture) nothingLeft() {
	f.Helper()
	if kept := f.kept(); len(kept) > 0 {
		f.Error("the run left", kept)
	}
	// A zombie has no executable.
	const others = `for p in /proc/[0-9]*; do [ ! -e $p/exe ] || [ $p = /proc/1 ] || [ $p = /proc/$$ ] || cat $p/comm; done`
	if left, _ := testenv.Output(f, f.cluster, cluster.Command{Node: "n3", Args: []string{"sh", "-c", others}}); left != "" {
		f.Error("the run left running:", left)
	}
}

func TestVariablesAreSetAndExpandedWithNoShell(t *testing.T) {
	f := setUp(t, `
seed: 7
workload:
  commands:
    - node: [n1, n2]
      run:
        - sh
        - -ec
        - |
          test "$1" = "$(printenv VIANET_CLUSTER VIANET_NODE VIANET_NODES VIANET_SEED VIANET_DIR | paste -s -d ' ')"
          test -z "$(ls -A "$VIANET_DIR")"
          mkdir -p "$VIANET_DIR/read/only" && chmod 500 "$VIANET_DIR/read"
          echo "$(cat /proc/sys/kernel/hostname) $2 $3" > $VIANET_NODE
        - sh
        - $VIANET_CLUSTER ${VIANET_NODE} $VIANET_NODES $VIANET_SEED $VIANET_DIR
        - ${VIANET_NODES}/$VIANET_SEED
        - $HOME; $VIANET_SEEDS *
`)
	for range 2 { // the folder is empty again
		f.pass()
	}
	f.holds("n1", "n1 n1,n2,n3/7 $HOME; $VIANET_SEEDS *\n")
	f.holds("n2", "n2 n1,n2,n3/7 $HOME; $VIANET_SEEDS *\n")
}

func TestReadyHoldsBackLaterCommandsButNotItsOwn(t *testing.T) {
	f := setUp(t, `
workload:
  commands:
    - node: [n1, n2]
      background: true
      ready: {output: ^up$}
      run: [sh, -c, 'echo not up; touch $VIANET_NODE; until [ -e n1 -a -e n2 ]; do sleep 0.01; done; sleep 0.1; echo first >> order; echo up >&2; sleep 999']
    - {node: n3, ready: {output: go}, run: [sh, -c, 'head -c 200000 /dev/zero; echo second >> order; printf go; until grep -q third order; do sleep 0.01; done']}
    - {node: n1, run: [sh, -c, 'echo third >> order']}
`)
	f.pass()
	f.holds("order", "first\nfirst\nsecond\nthird\n")
}

func TestPortProbeSendsNothingAndAcceptsNothing(t *testing.T) {
	f := setUp(t, `
workload:
  commands:
    - {node: n1, background: true, ready: {port: 7000}, run: [./test, role, lonely-tcp]}
    - {node: n2, background: true, ready: {port: 7000}, run: [sh, -c, 'setsid ./test role lonely-udp &']}
    - {node: n3, run: [cat, lonely-tcp, lonely-udp]}
`)
	if frames := f.pass().Frames; frames.Sent != 0 {
		t.Errorf("%+v", frames)
	}
	f.holds("lonely-tcp", "")
	f.holds("lonely-udp", "")
}

func TestRulesStartWhenAllAreReady(t *testing.T) {
	f := setUp(t, `
faults: [{name: wall, match: {proto: tcp}, drop: true}]
workload:
  commands:
    - {node: n2, background: true, ready: {port: 7000}, run: [./test, role, echo]}
    - {node: n1, ready: {output: answered}, run: [./test, role, reaches]}
    - {node: n1, run: [./test, role, cannot-reach]}
`)
	f.pass()
}

func TestFailures(t *testing.T) {
	const bystander = `{node: n1, background: true, run: [sh, -c, 'setsid env -i sleep 999 & sleep 999']}`
	for name, c := range map[string]struct {
		commands string
		want     node.Failure
	}{
		"exit": {
			`{node: n2, run: [sh, -c, 'touch $VIANET_DIR/data; printf "a\33[2J\n"; echo b >&2; exit 3']}`,
			node.Failure{
				Kind: node.Exit, Node: "n2", Command: `sh -c touch $VIANET_DIR/data; printf "a\33[2J\n"; echo b >&2; exit 3`,
				Status: 3, Detail: "sh exited with status 3\n| a\\x1b[2J\n| b", Output: "a\x1b[2J\nb\n",
			},
		},
		"signal in the background": {
			`{node: n2, background: true, run: [sh, -c, 'kill -9 $$']}, {node: n3, run: [sleep, 999]}`,
			node.Failure{Kind: node.Signal, Node: "n2", Command: "sh -c kill -9 $$", Status: 137, Detail: "sh was ended by a signal: killed"},
		},
		"not finished": {
			`{node: n2, run: [sleep, 999]}`,
			node.Failure{Kind: node.Timeout, Node: "n2", Command: "sleep 999", Detail: "sleep is not finished after 100ms"},
		},
		"not ready": {
			`{node: n2, background: true, ready: {port: 1}, run: [sleep, 999]}, {node: n3, run: ["false"]}`,
			node.Failure{Kind: node.Timeout, Node: "n2", Command: "sleep 999", Detail: "sleep is not ready after 100ms"},
		},
		"never ready": {
			`{node: n2, ready: {port: 1}, run: ["true"]}`,
			node.Failure{Kind: node.Exit, Node: "n2", Command: "true", Detail: "true exited before it was ready"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			file := "workload: {commands: [" + bystander + ", " + c.commands + "]}"
			if c.want.Kind == node.Timeout {
				file += "\ntimeout: 100ms"
			}
			f := setUp(t, file)
			f.options.Discard = true
			if got := f.run().Failure; got == nil || *got != c.want {
				t.Errorf("got %#v\nwant %#v", got, c.want)
			}
			f.nothingLeft()
		})
	}
}

func TestFailureKeepsItsFilesAndABoundedOutput(t *testing.T) {
	f := setUp(t, `workload: {commands: [{node: n2, run: [sh, -c, 'echo state > $VIANET_DIR/data; seq 100000; exit 1']}]}`)
	failure, kept := f.run().Failure, f.kept()
	if failure == nil || len(kept) != 1 || !strings.HasSuffix(failure.Detail, kept[0]) {
		t.Fatalf("kept %s after %v", kept, failure)
	}
	if len(failure.Output) > 64<<10 || !strings.HasSuffix(failure.Output, "\n100000\n") || strings.Count(failure.Detail, "\n") > 12 {
		t.Errorf("%d bytes of output, and %s", len(failure.Output), failure.Detail)
	}
	for name, start := range map[string]string{"n2/data": "state\n", "n2.0.log": "1\n2\n"} {
		if content, err := os.ReadFile(filepath.Join(kept[0], name)); !strings.HasPrefix(string(content), start) {
			t.Errorf("%s: %.20q, %v", name, content, err)
		}
	}
}

func TestCommandThatCannotStartIsAnError(t *testing.T) {
	for program, want := range map[string]error{"./missing": cluster.ErrNoProgram, "no-such-program": cluster.ErrNoProgram, "/": cluster.ErrNotExecutable} {
		f := setUp(t, `workload: {commands: [{node: n1, run: [sleep, 999]}, {node: n2, run: `+program+`}]}`)
		if _, err := f.loaded.Run(t.Context(), f.options); !errors.Is(err, want) || !strings.Contains(err.Error(), "workload.commands[1] on n2") {
			t.Errorf("%s: %v", program, err)
		}
		f.nothingLeft()
	}
}

func TestInterruptionClearsTheRunAwayAndNothingElse(t *testing.T) {
	f := setUp(t, `workload: {commands: [{node: n1, run: [sh, -c, 'setsid sleep 999 & touch started; sleep 999']}]}`)
	other, _ := testenv.Start(t, f.cluster, cluster.Command{Node: "n1", Args: []string{"sleep", "999"}})
	ctx, cancel := context.WithCancel(t.Context())
	wait := f.during(ctx, "started")
	cancel()
	if _, err := wait(); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	other.Signal(syscall.SIGTERM)
	if exit, err := other.Wait(); exit.Signal != syscall.SIGTERM {
		t.Errorf("another command in the node ended with %+v, %v", exit, err)
	}
	f.nothingLeft()
}

func TestNamespacesOfItsOwnHideNothingFromTheEndOfARun(t *testing.T) {
	testenv.Programs(t, "unshare")
	setUp(t, `
workload:
  commands:
    - {node: n1, background: true, ready: {output: up}, run: [unshare, -uinm, setsid, -f, sh, -c, 'echo up; exec sleep 999']}
    - {node: n2, run: ["true"]}
`).pass()
}

func TestANameThatReadsAsAnAddressIsWarnedOf(t *testing.T) {
	testenv.Live(t)
	for name, warned := range map[string]bool{"010": true, "0x1f": true, "1e3": false} {
		file := "nodes: [a, " + name + "]\nworkload: {commands: [{node: a, run: [\"true\"]}]}"
		scenario, err := scenarios.Parse("my.yaml", []byte(file), scenarios.Overrides{})
		testenv.Must(t, err)
		var logged string
		_, err = scenario.Cases[0].Run(t.Context(), scenarios.Options{
			Live: true, Log: func(node string, _ time.Duration, line string) { logged += node + ": " + line },
		})
		if testenv.Must(t, err); strings.HasPrefix(logged, name+": IP programs take") != warned {
			t.Errorf("for %s, logged %q", name, logged)
		}
	}
}
