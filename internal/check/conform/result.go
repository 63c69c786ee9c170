package conform

import (
	"fmt"
	"io"
	"strings"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/units"
)

const cleanLinkNote = "ran on a clean link, because it tests the unreliable level"

// Result is what came of a run of the suite.
type Result struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	// Skipped is 0, since every test can run on every backend.
	Skipped int               `json:"skipped"`
	Backend scenarios.Backend `json:"backend"`
	Seed    uint64            `json:"seed"`
	Loss    units.Chance      `json:"loss"`
	Frames  Frames            `json:"frames"`
	Tests   []TestResult      `json:"tests"`
}

// TestResult is what came of one test.
type TestResult struct {
	Name    string            `json:"name"`
	Outcome scenarios.Outcome `json:"outcome"`
	// Detail says where a test failed, what it expected and what happened.
	Detail string `json:"detail,omitzero"`
	Note   string `json:"note,omitzero"`
	Frames Frames `json:"frames"`
}

// Frames counts the frames between the two nodes.
type Frames struct {
	Sent uint64 `json:"sent"`
	// Dropped frames were lost to Options.Loss.
	Dropped uint64 `json:"dropped"`
	// Unplanned frames were lost because the emulator or the kernel fell behind.
	Unplanned uint64 `json:"unplanned"`
}

func summarise(options Options, tests []TestResult) Result {
	r := Result{Backend: scenarios.Simulated, Seed: options.Seed, Loss: options.Loss, Tests: tests}
	if options.Live {
		r.Backend = scenarios.Live
	}
	all := count(tests)
	r.Passed, r.Failed, r.Frames = all.passed, all.failed, all.frames
	return r
}

// tally sums up some tests.
type tally struct {
	passed, failed int
	clean, lossy   int // tests that were spared the loss, and tests that it took a frame from
	frames         Frames
}

func count(tests []TestResult) (sum tally) {
	for _, t := range tests {
		if t.Outcome == scenarios.Pass {
			sum.passed++
		} else {
			sum.failed++
		}
		if t.Note == cleanLinkNote {
			sum.clean++
		}
		if t.Frames.Dropped > 0 {
			sum.lossy++
		}
		sum.frames.Sent += t.Frames.Sent
		sum.frames.Dropped += t.Frames.Dropped
		sum.frames.Unplanned += t.Frames.Unplanned
	}
	return sum
}

// Write prints the result for people: a line for each group, each failure and the total.
func (r Result) Write(w io.Writer) error {
	var out strings.Builder
	for start, end := 0, 0; start < len(r.Tests); start = end {
		name := groupOf(r.Tests[start].Name)
		for end < len(r.Tests) && groupOf(r.Tests[end].Name) == name {
			end++
		}
		count(r.Tests[start:end]).writeGroup(&out, name)
	}
	for _, t := range r.Tests {
		if t.Outcome == scenarios.Fail {
			fmt.Fprintf(&out, "\nFAIL %s\n  %s\n", t.Name, strings.ReplaceAll(t.Detail, "\n", "\n  "))
		}
	}
	fmt.Fprintf(&out, "\n%d passed, %d failed, %d skipped (%s, seed %d)\n", r.Passed, r.Failed, r.Skipped, r.Backend, r.Seed)
	if r.Loss > 0 {
		fmt.Fprintf(&out, "%v loss dropped %d of %d frames, in %d of %d tests\n",
			r.Loss, r.Frames.Dropped, r.Frames.Sent, count(r.Tests).lossy, len(r.Tests))
	}
	if r.Frames.Unplanned > 0 {
		fmt.Fprintf(&out, "unplanned loss took %d frames: this machine fell behind\n", r.Frames.Unplanned)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (sum tally) writeGroup(out *strings.Builder, name string) {
	fmt.Fprintf(out, "%-9s %3d passed", name, sum.passed)
	if sum.failed > 0 {
		fmt.Fprintf(out, ", %d FAILED", sum.failed)
	}
	if sum.clean > 0 {
		fmt.Fprintf(out, " (%d of the unreliable level on a clean link)", sum.clean)
	}
	out.WriteByte('\n')
}
