package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
	"github.com/vianet/vianet/ui"
)

// searchFlags are those that hunt and shrink share.
type searchFlags struct {
	*scenarioFlags
	search search.Options
}

func bindSearchFlags(cmd *cobra.Command) *searchFlags {
	f := &searchFlags{scenarioFlags: bindScenarioFlags(cmd)}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the shrunk failure to `FILE`")
	cmd.Flags().IntVar(&f.search.Trials, "trials", 3, "with --live, give each trial `N` chances to fail")
	return f
}

// run makes a search, saves its find and prints its result, whose runs are of the given unit.
func (f *searchFlags) run(cmd *cobra.Command, source, unit string,
	find func(context.Context, scenarios.Case, search.Options) (search.Result, error),
) (result search.Result, err error) {
	if f.search.Trials < 1 || cmd.Flags().Changed("trials") && !f.options.Live {
		return result, usageError(cmd, errors.New("--trials needs --live, and a number above zero"))
	}
	scenario, err := f.load(source)
	if err != nil {
		return result, err
	}
	c, err := scenario.Only()
	if err != nil {
		return result, err
	}
	interruptible(cmd)
	show, done := ui.SearchProgress(os.Stderr)
	f.search.Run, f.search.Progress = f.options, show
	result, err = find(cmd.Context(), c, f.search)
	if done(); err != nil {
		return result, err
	}
	saved := ""
	if result.Found && f.output != "" {
		if err := scenario.Save(f.output, result.Case); err != nil {
			return result, err
		}
		saved = f.output
	}
	out := f.results(cmd)
	if f.asJSON {
		return result, printJSON(out, struct {
			search.Result
			File string `json:"file,omitzero"`
		}{result, saved})
	}
	if err := ui.WriteSearch(out, result, unit); err != nil || !result.Found {
		return result, err
	}
	return result, ui.WriteNext(out, ui.AfterSearch(saved, f.options.Live))
}
