// Package vianettest runs programs under network faults from go test. [Start] gives a test
// a live cluster for ordinary programs, and a [Test] runs a node.Program.
//
// [Test.Hunt] looks for faults that make the program fail, shrinks them, and
// saves the result in testdata/NAME-OF-THE-TEST. As with Go's fuzz tests, every
// file there is run again each time: commit it, and the test is red until the
// bug is fixed, and whenever it comes back.
//
// Simulations run side by side, so a program must keep no state outside its Node.
package vianettest

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui"
)

var (
	liveFlag  = flag.Bool("vianet.live", false, "run vianet's tests on real namespaces")
	seedsFlag = flag.Int("vianet.seeds", 0, "how many seeds each of vianet's hunts tries")
)

// Main lets programs run live, where the test binary runs again as each node.
// Call it from TestMain, with the programs by the Name that their Test gives.
// [Start] needs it too, with no programs. A package that only simulates does not.
func Main(m *testing.M, programs map[string]node.Program) {
	for name, program := range programs {
		node.Register(name, func([]byte) (node.Program, error) { return program, nil })
		registered[name] = program
	}
	cluster.Init()
	node.Init()
	m.Run()
}

var registered = map[string]node.Program{}

// A Test is a program, and the network to try it on.
type Test struct {
	// Program runs on every node. In its place, Name picks one that was given to
	// Main. With neither, the scenario's own workload runs.
	Program node.Program
	Name    string
	// Scenario is the text of a scenario file. The default is two nodes and no faults.
	// Its hunt key gives Hunt outages to try, as in "hunt: {faults: [crash, partition]}".
	Scenario string
	// Live runs on real namespaces, as -vianet.live does for every test that can.
	Live bool
	// The rest are Hunt's, and mean what the flags of vianet hunt do.
	Seeds, Exhaustive, Jobs int
	ShrinkFor               time.Duration
	KeepGoing               bool
}

// Run checks the saved failures, and then that each case of the scenario meets its expectation.
func (test Test) Run(t *testing.T) {
	t.Helper()
	scenario, options := test.prepare(t)
	if replaySaved(t, options) {
		check(t, scenario, options, "")
	}
}

// Hunt checks the saved failures, and then looks for a new one in each case of the scenario.
func (test Test) Hunt(t *testing.T) {
	t.Helper()
	scenario, options := test.prepare(t)
	if !replaySaved(t, options) {
		return // it would only find the same again
	}
	hunt := search.Options{Run: options, Seeds: test.Seeds, Exhaustive: test.Exhaustive, Jobs: test.Jobs, ShrinkFor: test.ShrinkFor, KeepGoing: test.KeepGoing}
	hunt.Progress = func(p search.Progress) {
		if p.Stage == search.Noted {
			t.Log(p.Note)
		}
	}
	if *seedsFlag > 0 {
		hunt.Seeds = *seedsFlag
	}
	for _, c := range scenario.Cases {
		result, err := search.Hunt(t.Context(), c, hunt)
		if err != nil {
			t.Fatal(err)
		}
		var account strings.Builder
		_ = ui.WriteSearch(&account, result, "run") // a Builder cannot fail
		switch {
		case result.Found:
			for _, find := range result.Finds() {
				account.WriteString("\n" + save(t, scenario, find.Case, options))
			}
			t.Fatal(&account)
		case result.Idle && len(c.Topology.Nodes) > 1:
			t.Errorf("the hunt tested nothing\n%s", &account)
		default:
			t.Log(strings.TrimSpace(account.String()))
		}
	}
}

func (test Test) prepare(t *testing.T) (*scenarios.Scenario, scenarios.Options) {
	t.Helper()
	options := scenarios.Options{Program: test.Program, Registered: test.Name, Live: test.Live || *liveFlag && test.Program == nil}
	switch {
	case test.Name != "" && (test.Program != nil || registered[test.Name] == nil):
		t.Fatalf("a Test has a Program, or else the Name of one that TestMain gave to vianettest.Main; %q is not such a name", test.Name)
	case test.Name != "":
		options.Program = registered[test.Name]
	case test.Program != nil && test.Live:
		t.Fatal("to run live, give the program to vianettest.Main in TestMain, and set Name in place of Program")
	case test.Program != nil && *liveFlag:
		t.Skip("only a program that was given to vianettest.Main can run live")
	}
	if test.Scenario == "" {
		test.Scenario = "{}"
	}
	scenario, err := scenarios.Parse("Scenario", []byte(test.Scenario), scenarios.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	scenario.Name = t.Name()
	return scenario, options
}

func folder(t *testing.T) string { return filepath.Join("testdata", filepath.FromSlash(t.Name())) }

// replaySaved runs each saved failure as a subtest, and reports whether all pass now.
func replaySaved(t *testing.T, options scenarios.Options) (passed bool) {
	t.Helper()
	files, _ := os.ReadDir(folder(t)) // most tests have none
	passed = true
	for _, file := range files {
		name, isScenario := strings.CutSuffix(file.Name(), ".yaml")
		if !isScenario {
			continue
		}
		path := filepath.Join(folder(t), file.Name())
		passed = t.Run(name, func(t *testing.T) {
			t.Helper()
			scenario, err := scenarios.Load(path, scenarios.Overrides{})
			if err != nil {
				t.Fatal(err)
			}
			check(t, scenario, options, path)
		}) && passed
	}
	return passed
}

func check(t *testing.T, scenario *scenarios.Scenario, options scenarios.Options, path string) {
	t.Helper()
	options.Trace = trace.Excerpt
	options.Log = func(node string, at time.Duration, line string) { t.Logf("%v %s: %s", at, node, line) }
	result, err := scenario.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if !result.OK {
		var account strings.Builder
		_ = ui.WriteAccount(&account, scenario, result, false) // a Builder cannot fail
		t.Errorf("%s\n%s", &account, howToRepeat(t.Name(), path, options))
	}
}

// save returns the words that say where.
func save(t *testing.T, scenario *scenarios.Scenario, c scenarios.Case, options scenarios.Options) string {
	t.Helper()
	name := fmt.Sprintf("%s-%.4x", c.Found.Kind, sha256.Sum256(c.YAML()))
	path := filepath.Join(folder(t), name+".yaml")
	if err := cmp.Or(os.MkdirAll(folder(t), 0o777), scenario.Save(path, c)); err != nil {
		return fmt.Sprintf("It could not be saved: %v\n%s", err, c.YAML())
	}
	return howToRepeat(t.Name()+"/"+name, path, options)
}

func howToRepeat(test, path string, options scenarios.Options) string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
	words := []string{"go", "test", "-run", "'" + strings.ReplaceAll(pattern, "'", ".") + "'"}
	if options.Live {
		words = append(words, "-vianet.live")
	}
	how := "To repeat it, in this package and with the same flags: " + strings.Join(words, " ")
	if path != "" {
		how = "It is saved in " + path + "\n" + how
	}
	return how
}
