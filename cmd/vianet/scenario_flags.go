package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
)

// scenarioFlags are those of every command that runs a scenario.
type scenarioFlags struct {
	overrides *scenarios.Overrides
	options   scenarios.Options
	asJSON    bool
	// output is the file for a recording or a find, if one is wanted.
	output string
	// written lists the files that the command will write.
	written []string
}

func bindScenarioFlags(cmd *cobra.Command) *scenarioFlags {
	f := &scenarioFlags{overrides: bindOverrides(cmd)}
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().BoolVar(&f.options.Live, "live", false, "run on real namespaces, in place of the simulator")
	bindAllowDevice(cmd, &f.options.AllowDevices)
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	return f
}

// load reads the scenario, and refuses an output file that could not be written.
func (f *scenarioFlags) load(source string) (*scenarios.Scenario, error) {
	scenario, err := scenarios.Load(source, *f.overrides)
	if err == nil && f.output != "" {
		err = f.claim(f.output, source)
	}
	return scenario, err
}

// claim refuses an output file that could not be written, or that another flag names too.
func (f *scenarioFlags) claim(path, source string) error {
	if slices.ContainsFunc(f.written, func(other string) bool { return outfile.Same(path, other) }) {
		return fmt.Errorf("two outputs would both go to %s", text.Quote(path))
	}
	f.written = append(f.written, path)
	return outfile.Check(path, source)
}

// results is where results go: out of the way, if an output file is standard output.
func (f *scenarioFlags) results(cmd *cobra.Command) io.Writer {
	if slices.ContainsFunc(f.written, outfile.Stdout) {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}
