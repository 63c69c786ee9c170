package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/view/cli"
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

// run searches, saves the failure that it finds and prints the result. Unit is the noun for its runs, such
// as "seed".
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
		return result, f.print(cmd, result, unit, "")
	}
	// The search may have taken hours, so the failure is saved and shown even after an error.
	saved := f.output
	if saved != "" {
		if failed := scenario.Save(saved, result.Case); failed != nil {
			saved, err = "", errors.Join(err, failed)
		}
	}
	return result, errors.Join(err, f.print(cmd, result, unit, saved))
}

func (f *searchFlags) print(cmd *cobra.Command, result search.Result, unit, saved string) error {
	out := f.results(cmd)
	if f.asJSON {
		return printJSON(out, struct {
			search.Result
			File string `json:"file,omitzero"`
		}{result, saved})
	}
	if err := ui.WriteSearch(out, result, unit); err != nil || !result.Found || saved != f.output {
		return err
	}
	return cli.WriteNext(out, cli.AfterSearch(saved, f.options.Live))
}
