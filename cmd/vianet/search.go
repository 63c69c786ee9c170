package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/internal/view/cli"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
	"github.com/vianet/vianet/ui"
)

// mostAtOnce bounds --trials and --jobs.
const mostAtOnce = 1000

// searchFlags are those that hunt and shrink share.
type searchFlags struct {
	*scenarioFlags
	search search.Options
}

func bindSearchFlags(cmd *cobra.Command) *searchFlags {
	f := &searchFlags{scenarioFlags: bindScenarioFlags(cmd)}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the shrunk failure to `FILE`")
	cmd.Flags().IntVar(&f.search.Trials, "trials", 3, "with --live, run each smaller case `N` times")
	cmd.Flags().IntVar(&f.search.Jobs, "jobs", 0, "with --live, make `N` runs side by side (default: as many as the machine has room for)")
	cmd.Flags().DurationVar(&f.search.ShrinkFor, "shrink-for", search.DefaultShrinkFor, "stop shrinking a failure after this `TIME`")
	return f
}

// run searches, saves the failure that it finds and prints the result. Unit is the noun for its runs, such
// as "seed".
func (f *searchFlags) run(cmd *cobra.Command, source, unit string,
	find func(context.Context, scenarios.Case, search.Options) (search.Result, error),
) (result search.Result, err error) {
	if err := f.check(cmd); err != nil {
		return result, usageError(cmd, err)
	}
	scenario, err := f.load(source)
	if err != nil {
		return result, err
	}
	c, err := onlyCase(scenario)
	if err != nil {
		return result, err
	}
	interruptible(cmd)
	show, done := cli.SearchProgress(os.Stderr)
	f.search.Run, f.search.Progress = f.options, show
	result, err = find(cmd.Context(), c, f.search)
	done()
	if !result.Found {
		if err != nil {
			return result, err
		}
		return result, f.print(cmd, result, unit, nil)
	}
	// The search may have taken hours, so the failure is saved and shown even after an error.
	var saved []string
	for i, found := range result.Finds() {
		if f.output == "" {
			break
		}
		path, failed := f.fileOf(i)
		if failed == nil {
			failed = scenario.Save(path, found.Case)
		}
		if failed != nil {
			path, err = "", errors.Join(err, failed)
		}
		saved = append(saved, path)
	}
	return result, errors.Join(err, f.print(cmd, result, unit, saved))
}

func (f *searchFlags) check(cmd *cobra.Command) error {
	for _, name := range []string{"trials", "jobs"} {
		if value, _ := cmd.Flags().GetInt(name); cmd.Flags().Changed(name) && (value < 1 || value > mostAtOnce || !f.options.Live) {
			return fmt.Errorf("--%s needs --live, and a number from 1 to %d", name, mostAtOnce)
		}
	}
	switch {
	case f.search.ShrinkFor <= 0:
		return errors.New("--shrink-for must be above zero")
	case f.search.KeepGoing && f.output != "" && outfile.Stream(f.output):
		return errors.New("--keep-going writes several files, so -o cannot be a pipe or a device")
	}
	return nil
}

// fileOf returns the file for a find, from 0: bug.yaml, bug.2.yaml and so on.
func (f *searchFlags) fileOf(index int) (string, error) {
	if index == 0 {
		return f.output, nil
	}
	extension := filepath.Ext(f.output)
	path := fmt.Sprintf("%s.%d%s", strings.TrimSuffix(f.output, extension), index+1, extension)
	return path, f.reserve(path)
}

// print prints the result. Saved has the file of each find, or "" if that could not be written.
func (f *searchFlags) print(cmd *cobra.Command, result search.Result, unit string, saved []string) error {
	out := f.results(cmd)
	saved = append(saved, make([]string, len(result.More)+1-len(saved))...)
	if f.asJSON {
		type savedFind struct {
			*search.Find
			File string `json:"file,omitzero"`
		}
		var more []savedFind
		for i, find := range result.More {
			more = append(more, savedFind{find, saved[i+1]})
		}
		return printJSON(out, struct {
			search.Result
			File string      `json:"file,omitzero"`
			More []savedFind `json:"more,omitzero"`
		}{result, saved[0], more})
	}
	if err := ui.WriteSearch(out, result, unit); err != nil {
		return err
	}
	for i, find := range result.Finds() {
		if saved[i] == "" && (f.output != "" || i > 0) {
			continue
		}
		if err := cli.WriteNext(out, cli.AfterSearch(saved[i], f.options.Live, find.Reliable())); err != nil {
			return err
		}
	}
	return nil
}
