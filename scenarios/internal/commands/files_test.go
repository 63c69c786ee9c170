package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

func TestRepeatKeepsTheFilesOfTheRunThatItShows(t *testing.T) {
	// Run n exits with status n, and only the first two are expected.
	f := setUp(t, `
workload: {commands: [{node: n1, run: [sh, -c, 'echo >> runs; cp runs $VIANET_DIR; exit $(wc -l < runs)']}]}
expect: {output: 'status [12]'}`)
	f.options.Repeat = 4
	result, err := (&scenarios.Scenario{Cases: []scenarios.Case{f.loaded}}).Run(t.Context(), f.options)
	testenv.Must(t, err)
	failure, kept := result.Cases[0].Failure, f.kept()
	if len(kept) != 1 || !strings.Contains(failure.Detail, "status 3") || !strings.HasSuffix(failure.Detail, kept[0]) {
		t.Fatalf("kept %s after %v", kept, failure)
	}
	if runs, err := os.ReadFile(filepath.Join(kept[0], "n1", "runs")); len(runs) != 3 {
		t.Errorf("the files are those of run %d: %v", len(runs), err)
	}
}

func TestALogKeepsOnlyItsEnd(t *testing.T) {
	// The last lines straddle the second change of file.
	f := setUp(t, `
workload:
  commands:
    - {node: n1, background: true, ready: {output: ^ready$}, run: [sh, -c, 'head -c 65M /dev/zero; echo; echo ready; sleep 999']}
    - {node: n2, run: [sh, -c, 'head -c 67108000 /dev/zero; echo; seq 5000; exit 1']}`)
	failure, kept := f.run().Failure, f.kept()
	if failure == nil || len(kept) != 1 || len(failure.Output) != 64<<10 || !strings.Contains(failure.Output, "\x00\n1\n2\n") ||
		!strings.HasSuffix(failure.Output, "\n5000\n") {
		t.Fatalf("kept %s after %v", kept, failure)
	}
	var size int64
	for _, name := range []string{"n1.0.log", "n1.0.log.old"} {
		info, err := os.Stat(filepath.Join(kept[0], name))
		testenv.Must(t, err)
		size += info.Size()
	}
	if size < 32<<20 || size > 34<<20 {
		t.Errorf("%d bytes are left of 65 MiB", size)
	}
}

func TestOthersCanOnlyPassThroughARunsFolder(t *testing.T) {
	f := setUp(t, `workload: {commands: [{node: n1, run: [sh, -c, 'cd $VIANET_DIR; stat -c %a .. . ../n1.0.log; exit 1']}]}`)
	if failure := f.run().Failure; failure == nil || failure.Output != "711\n700\n600\n" {
		t.Errorf("the modes are in %+v", failure)
	}
}

func TestAVerdictDoesNotDependOnWhatTheLogsStillHold(t *testing.T) {
	// Each command leaves its line in no file, as a flood of later output would.
	f := setUp(t, `
timeout: 20s
workload:
  commands:
    - {node: n1, background: true, ready: {output: ^ready$}, run: [sh, -c, 'rm $VIANET_DIR/../n1.0.log; echo ready; sleep 999']}
    - {node: n2, run: [sh, -c, 'rm $VIANET_DIR/../n2.1.log; echo LOST; exit 1']}`)
	if failure := f.run().Failure; failure == nil || failure.Output != "LOST\n" {
		t.Errorf("got %+v", failure)
	}
}
