package conform

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

func TestMain(m *testing.M) {
	cluster.Init()
	node.Init()
	// A race in a node must fail its test, and a node with none must not linger.
	if os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0") != nil || os.Setenv(testenv.PrivateScope()) != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func passes(t *testing.T, options Options) {
	t.Helper()
	result, err := Run(t.Context(), options)
	testenv.Must(t, err)
	pattern := regexp.MustCompile(options.Pattern)
	tests := slices.DeleteFunc(slices.Clone(standard.tests), func(one test) bool { return !pattern.MatchString(one.name) })
	if result.Passed != len(tests) {
		var out strings.Builder
		testenv.Must(t, result.Write(&out))
		t.Errorf("with %+v:\n%s", options, out.String())
	}
	for i, r := range result.Tests {
		spared := options.Loss > 0 && tests[i].level == via.Unreliable
		if spared != (r.Note != "") || r.Frames.Dropped > 0 && (spared || options.Loss == 0) {
			t.Errorf("with %+v, %s lost %d frames and has the note %q", options, r.Name, r.Frames.Dropped, r.Note)
		}
	}
	if lossy := count(result.Tests).lossy; options.Loss > 0 && lossy < len(result.Tests)/2 {
		t.Errorf("with %+v, only %d of %d tests lost a frame", options, lossy, len(result.Tests))
	}
}

func TestSimulated(t *testing.T) {
	passes(t, Options{})
	for seed := range uint64(4) {
		passes(t, Options{Loss: 5 * units.Percent, Seed: seed})
	}
}

// The whole suite starts 500 processes.
func TestLive(t *testing.T) {
	testenv.Live(t)
	for kind, sample := range map[topology.NICKind]string{topology.Veth: "^(basic|stress)/", topology.Emu: "^(basic|atomic)/"} {
		t.Run(string(kind), func(t *testing.T) {
			if !testenv.Thorough() {
				passes(t, Options{Live: true, NIC: kind, Loss: 5 * units.Percent, Pattern: sample})
				return
			}
			passes(t, Options{Live: true, NIC: kind})
			passes(t, Options{Live: true, NIC: kind, Loss: 5 * units.Percent})
		})
	}
}

func TestNames(t *testing.T) {
	seen, sizes := map[string]bool{}, map[string]int{}
	for _, test := range standard.tests {
		if seen[test.name] {
			t.Errorf("two tests are named %s", test.name)
		}
		seen[test.name] = true
		sizes[groupOf(test.name)]++
	}
	if want := 258; len(seen) != want {
		t.Errorf("there are %d tests, want %d", len(seen), want)
	}
	for _, added := range []string{"peer", "reliable", "rdmaread", "atomic"} {
		if sizes[added] == 0 {
			t.Errorf("group %s is empty", added)
		}
		delete(sizes, added)
	}
	if want := map[string]int{"basic": 36, "error": 51, "limit": 8, "stress": 11, "async": 26}; !maps.Equal(sizes, want) {
		t.Errorf("the original groups have %v tests, want %v", sizes, want)
	}
}

// failures are tests that must fail, each with a pattern of how it is reported.
var failures = []struct {
	test
	detail string
}{
	{test{name: "Call", run: func(t *fixture) { t.server(func() { must(t.idle().RecvDone()) }) }},
		`^on n2, expected success, got "via: the queue is empty"\nat conform_test.go:\d+`},
	{test{name: "Success", run: func(t *fixture) { t.client(func() { is(t.idle().Destroy(), via.ErrInvalidState) }) }},
		`^on n1, expected "via: invalid state", got success`},
	{test{name: "State", run: func(t *fixture) { t.idle().in(via.Broken) }},
		`the VI's state: expected broken, got idle\nat end.go:\d+, from conform_test.go:\d+`},
	{test{name: "Data", run: func(t *fixture) {
		e := t.connected()
		d := e.ready(small)
		e.do(t.message([]byte{1, 2, 3}))
		e.expect(d, []byte{1, 2, 4})
	}}, `byte 2 of the message: expected 0x04, got 0x03`},
	{test{name: "StrayByte", run: func(*fixture) { untouched("memory", []byte{0, 9}) }}, `byte 1 of memory: expected 0x00, got 0x09`},
	{test{name: "Thread", run: func(t *fixture) { t.threads(3, func(i int) { equal("i", i%2, 0) }) }}, `i: expected 0, got 1`},
	{test{name: "UnclaimedError", run: func(t *fixture) { t.errors.Put(&via.AsyncError{Code: via.WriteRefused}) }},
		`expected no asynchronous error, got "via: incoming RDMA Write refused"`},
	{test{name: "MissingLog", logs: "word", run: func(*fixture) {}}, `^the log: expected "word", got ""`},
	{test{name: "StrayLog", run: func(t *fixture) { t.Logf("word") }}, `^the log: expected "", got "word`},
	{test{name: "Panic", run: func(*fixture) { panic("oops") }}, `^panic on n\d: oops`},
}

var failing = func() suite {
	tests := []test{{name: "Passes", run: func(t *fixture) { t.connected().works() }}}
	for _, f := range failures {
		tests = append(tests, f.test)
	}
	return newSuite("failing", group("self", tests))
}()

func TestFailuresAreReported(t *testing.T) {
	t.Run("sim", func(t *testing.T) { reportsFailures(t, Options{}) })
	t.Run("live", func(t *testing.T) {
		testenv.Live(t)
		reportsFailures(t, Options{Live: true})
	})
}

func reportsFailures(t *testing.T, options Options) {
	result, err := failing.run(t.Context(), options)
	testenv.Must(t, err)
	var out strings.Builder
	testenv.Must(t, result.Write(&out))
	if result.Passed != 1 || result.Failed != len(failures) {
		t.Errorf("want 1 pass and %d failures:\n%s", len(failures), out.String())
	}
	for i, f := range failures {
		r := result.Tests[1+i]
		if r.Outcome != scenarios.Fail || !regexp.MustCompile(f.detail).MatchString(r.Detail) || !strings.Contains(out.String(), "FAIL "+r.Name+"\n") {
			t.Errorf("%s: got %s with %q, want a printed failure with %s", r.Name, r.Outcome, r.Detail, f.detail)
		}
	}
}
