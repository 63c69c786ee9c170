package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
	"github.com/vianet/vianet/scenarios/workloads"
)

// smallWorkloads has every built-in workload and pattern. Each fails at a lost
// frame if it can be made to. The first three wait for no timeout, and are the
// sample for a quick run.
var smallWorkloads = []string{
	"stream, pattern: ring, count: 10, size: 100",
	"allreduce, count: 5, ranks: 2",
	"multivisend, threads: 4, messages: 5, reliability: unreliable",

	"stream, pattern: ring, count: 10, size: 100, reliability: unreliable",
	"stream, pattern: all-to-all, count: 10, size: 100, op: read",
	"stream, pattern: pair, count: 10, size: 100, reliability: unreliable",
	"stream, pattern: incast, count: 10, size: 100, reliability: unreliable",
	"stream, pattern: all-to-all, count: 10, size: 100, reliability: unreliable",
	"heartbeat, pattern: ring, count: 10, interval: 1ms, reliability: unreliable",
	"heartbeat, pattern: incast, count: 10, interval: 1ms, reliability: unreliable",
	"heartbeat, pattern: all-to-all, count: 10, interval: 1ms, reliability: unreliable",
	"pingpong, count: 10, reliability: unreliable",
	"csconn, threads: 8, connections: 2, reliability: unreliable",
	"go-back-0, size: 64KiB, variant: restart",
	"lost-ack, variant: ignore-duplicates",
	"late-connect-reply, interval: 1ms, variant: rewind",
	"double-atomic, variant: rerun",
	"eager-ring",
	"mixed-atomics",
	"stale-registration",
	"window-sync",
}

// oneWay matches the workloads whose second node need not send three data frames.
var oneWay = regexp.MustCompile("pair|multivisend|go-back-0")

func TestSmallWorkloadsLeaveNoneOut(t *testing.T) {
	for _, name := range workloads.Names() {
		if !slices.ContainsFunc(smallWorkloads, func(w string) bool { return strings.Split(w, ",")[0] == name }) {
			t.Errorf("add %s to smallWorkloads", name)
		}
	}
}

// Which node opens its connections first differs from one live run to the next.
func TestALostFrameIsTheSameLiveAndSimulated(t *testing.T) {
	testenv.Live(t)
	runs, chosen := 4, smallWorkloads[:3]
	if testenv.Thorough() {
		runs, chosen = 30, smallWorkloads
	}
	for _, workload := range chosen {
		t.Run(workload, func(t *testing.T) {
			t.Parallel()
			recordings := make([]scenarios.Case, runs)
			sideBySide(t, runs, func(t *testing.T, i int) {
				// With two nodes, a ring has a connection each way between them.
				nodes := 2
				if strings.Contains(workload, "incast") || strings.Contains(workload, "all-to-all") {
					nodes += i % 2
				}
				from := "n1"
				if strings.Contains(workload, "incast") || i%4 < 2 && !oneWay.MatchString(workload) {
					from = "n2"
				}
				file := fmt.Sprintf("{nodes: %d, workload: {name: %s}, faults: [{delay: 10us}, {name: lost, from: %s, match: {type: data, nth: %d}, drop: true}]}",
					nodes, workload, from, 1+i%3)
				var run scenarios.CaseResult
				run, recordings[i] = record(t, filepath.Join(t.TempDir(), "r.yaml"), file, scenarios.Options{Live: true})
				expectSameLoss(t, recordings[i], run.Outcome, false)
			})
			if t.Failed() {
				return
			}

			shrunk, want := recordings[0], scenarios.Pass
			if i := slices.IndexFunc(recordings, func(c scenarios.Case) bool { return c.Found != nil }); i >= 0 {
				result, err := search.Shrink(context.Background(), recordings[i], search.Options{})
				testenv.Must(t, err)
				shrunk, want = result.Case, scenarios.Fail
			}
			sideBySide(t, runs, func(t *testing.T, _ int) { expectSameLoss(t, shrunk, want, true) })
		})
	}
}

// sideBySide runs a few subtests at a time, since most wait for a timeout.
func sideBySide(t *testing.T, count int, test func(t *testing.T, i int)) {
	var group sync.WaitGroup
	turns := make(chan struct{}, 4)
	for i := range count {
		turns <- struct{}{}
		group.Go(func() {
			defer func() { <-turns }()
			t.Run(fmt.Sprint(i), func(t *testing.T) { test(t, i) })
		})
	}
	group.Wait()
}

// expectSameLoss replays a recording, which must lose just the frame that its placed rule names.
func expectSameLoss(t *testing.T, recording scenarios.Case, want scenarios.Outcome, live bool) {
	t.Helper()
	run := replay(t, recording, live)
	if !run.OK || run.Outcome != want {
		t.Fatalf("got %s (%v), want %s, from\n%s", run.Outcome, run.Failure, want, recording.YAML())
	}
	i := slices.IndexFunc(recording.Faults, func(r faults.Rule) bool { return r.Drop })
	if i < 0 || len(run.Trace.Faults) != 1 || run.Trace.Faults[0].Rule.String() != recording.Faults[i].String() {
		t.Fatalf("the faults were %v, from\n%s", run.Trace.Faults, recording.YAML())
	}
	if m := recording.Faults[i].Match; m.Opener == "" || m.Discriminator == nil || m.Conn == 0 {
		t.Errorf("%v does not name its connection in full", recording.Faults[i])
	}
}

func TestAnyDiscriminatorSurvivesAFile(t *testing.T) {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	for _, d := range []faults.Discriminator{"", "null", "0>1", " a, b ", "100%", "%41", "e\u0301\u00a0", "007", faults.Discriminator(all)} {
		scenario, path := mustParse(t, "{}", scenarios.Overrides{}), filepath.Join(t.TempDir(), "r.yaml")
		c := scenario.Cases[0]
		c.Faults = []faults.Rule{{Match: faults.Match{Discriminator: &d}, Drop: true}}
		faults.NameRules(c.Faults)
		testenv.Must(t, scenario.Save(path, c))
		loaded, err := scenarios.Load(path, scenarios.Overrides{})
		testenv.Must(t, err)
		flagged, err := scenarios.ParseRule(c.Faults[0].String(), nil)
		testenv.Must(t, err)
		var sent faults.Rule // as to a supervisor
		encoded, err := json.Marshal(flagged)
		testenv.Must(t, err)
		testenv.Must(t, json.Unmarshal(encoded, &sent))
		for _, rule := range []faults.Rule{loaded.Cases[0].Faults[0], sent} {
			if got := rule.Match.Discriminator; got == nil || *got != d {
				t.Errorf("%q came back in %v", string(d), rule)
			}
		}
	}
}
