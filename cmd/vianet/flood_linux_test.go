package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/trace"
)

func TestAMillionLogLinesTakeLittleMemory(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("set VIANET_THOROUGH=1")
	}
	testenv.Live(t)
	// A control character takes six bytes in JSON.
	for _, flood := range []struct {
		width, lines int
		character    string
	}{{100, 1_000_000, "x"}, {trace.MaxLine, 50_000, `\1`}} {
		dir := t.TempDir()
		scenario := fmt.Sprintf(`
timeout: 5m
faults: [{name: nap, pause: n2, at: 100ms, for: 100ms}]
workload:
  commands: [{node: n1, run: [sh, -c, 'echo first; yes %s | head -n %d | tr x "%s"; sleep 0.3; echo last']}]
`, strings.Repeat("x", flood.width), flood.lines, flood.character)
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "flood.yaml"), []byte(scenario), 0o600))
		run := exec.Command("vianet", "run", "flood.yaml", "--live", "--artifacts", "kept", "--junit", "flood.xml")
		run.Dir = dir
		if output, err := run.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		peakMiB := run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
		t.Logf("lines of %d bytes: %d MiB", flood.width, peakMiB)
		if peakMiB >= 300 {
			t.Errorf("lines of %d bytes took %d MiB", flood.width, peakMiB)
		}
		timeline, err := os.ReadFile(filepath.Join(dir, "kept", "default", "timeline.txt"))
		testenv.Must(t, err)
		for _, want := range []string{"| first\n", "n2 * is paused", "n2 * resumes", "lines left out", "| last\n", "only the end of its output is kept"} {
			if !strings.Contains(string(timeline), want) {
				t.Errorf("the timeline lacks %q", want)
			}
		}
	}
}
