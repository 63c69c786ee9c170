// Package artifacts keeps all that a run leaves behind, in a folder for each case.
package artifacts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/report"
)

// The names in a case's folder.
const (
	timelineText = "timeline.txt"
	timelineJSON = "timeline.jsonl"
	recording    = "recording.yaml"
	page         = "report.html"
	files        = "files"
)

// A Target is where the artifacts of a scenario go.
type Target struct {
	Dir string
	// Input is the scenario's file, which is never replaced.
	Input string
	// Log takes notes about what is missing.
	Log io.Writer
}

// Run calls run with options that keep what the artifacts need, and then writes them. It refuses a
// folder that it could not write before the run. If only the writing fails, the result comes with the error.
func (t Target) Run(ctx context.Context, s *scenarios.Scenario, options scenarios.Options,
	run func(context.Context, *scenarios.Scenario, scenarios.Options) (scenarios.Result, error),
) (scenarios.Result, error) {
	folders := t.folders(s.Cases)
	for _, folder := range folders {
		if err := t.prepare(folder); err != nil {
			return scenarios.Result{}, err
		}
	}
	options.Trace, options.KeepFiles = max(options.Trace, trace.Excerpt), true
	result, err := run(ctx, s, options)
	for i := range result.Cases {
		one := *s
		one.Cases = s.Cases[i : i+1]
		err = errors.Join(err, t.write(ctx, folders[i], &one, result.Backend, &result.Cases[i], options))
	}
	return result, err
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN._-]|^[.-]`)

// folders returns a folder for each case. No two are the same, even on a disk that ignores case.
func (t Target) folders(cases []scenarios.Case) (folders []string) {
	const longest = 50 // characters
	for _, c := range cases {
		name := filepath.Join(t.Dir, unsafeInName.ReplaceAllString(text.Shorten(c.Name, longest), "_"))
		folder := name
		for n := 2; slices.ContainsFunc(folders, func(other string) bool { return strings.EqualFold(other, folder) }); n++ {
			folder = fmt.Sprint(name, "-", n)
		}
		folders = append(folders, folder)
	}
	return folders
}

// prepare makes a case's folder. One that exists must be empty, or hold the artifacts of an earlier run.
func (t Target) prepare(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("cannot keep artifacts: %w\n  hint: choose another folder", err)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if len(entries) > 0 && (!has(timelineJSON) || !has(timelineText)) {
		return fmt.Errorf("%s holds files that are not artifacts\n  hint: choose another folder", text.Printable(folder))
	}
	if old := filepath.Join(folder, files); holds(old, t.Input) || holds(old, ".") {
		return fmt.Errorf("cannot replace %s: it holds the input or the working directory\n  hint: choose another folder", text.Printable(old))
	}
	return outfile.Check(filepath.Join(folder, recording), t.Input)
}

// holds reports whether a path exists, and leads to the folder or to something below it.
func holds(folder, path string) bool {
	outer, outerErr := resolve(folder)
	inner, innerErr := resolve(path)
	relative, err := filepath.Rel(outer, inner)
	return path != "" && errors.Join(outerErr, innerErr, err) == nil && filepath.IsLocal(relative)
}

func resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// write writes the artifacts of a scenario of one case, and points the run to its files' new place.
func (t Target) write(ctx context.Context, folder string, s *scenarios.Scenario, backend scenarios.Backend, run *scenarios.CaseResult, options scenarios.Options) error {
	in := func(name string) string { return filepath.Join(folder, name) }
	var lines, html bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, e := range run.Timeline {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	err := errors.Join(
		outfile.Write(in(timelineJSON), lines.Bytes()), outfile.Write(in(timelineText), []byte(run.Timeline.String())),
		os.RemoveAll(in(recording)), os.RemoveAll(in(files)),
	)
	if err == nil {
		err = run.MoveFiles(in(files))
	}
	if err == nil {
		err = report.Write(&html, s, scenarios.Result{Scenario: s.Name, Backend: backend, OK: run.OK, Cases: []scenarios.CaseResult{*run}}, options.Replay)
	}
	if err == nil {
		err = outfile.Write(in(page), html.Bytes())
	}
	if err != nil {
		return err
	}
	// A run that cannot be recorded, as when it had too many faults, keeps its verdict.
	if err := s.SaveRecording(ctx, in(recording), s.Cases[0], *run, options); err != nil {
		_, _ = fmt.Fprintf(t.Log, "Case %s has no %s: %v\n", text.Quote(run.Name), recording, err)
	}
	return nil
}
