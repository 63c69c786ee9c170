package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainArguments adds a command's usage to cobra's bare count of arguments.
func explainArguments(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w\n  hint: the usage is '%s'", err, cmd.UseLine())
			}
			return nil
		}
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\n  hint: see '%s --help'", err, cmd.CommandPath())
}

// refuseEmptyNames rejects an empty name, which usually comes from an unset shell variable. It would
// otherwise count as omitted, so a failure would not be saved or the wrong cluster would be stopped.
func refuseEmptyNames(cmd *cobra.Command, args []string) (err error) {
	if len(args) > 0 && args[0] == "" && (strings.Contains(cmd.Use, "FILE") || strings.Contains(cmd.Use, "SCENARIO")) {
		return errors.New("the file's name is empty")
	}
	wanted := map[string]string{"FILE": "the name of a file", "NAME": "a name"}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if placeholder, _ := pflag.UnquoteUsage(flag); wanted[placeholder] != "" && flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = cmd.FlagErrorFunc()(cmd, fmt.Errorf("--%s needs %s", flag.Name, wanted[placeholder]))
		}
	})
	return err
}

// addCobraCommands adds help and completion, which cobra would add later and without examples.
func addCobraCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"help":       "vianet help fault add",
		"completion": "source <(vianet completion bash)",
		"bash":       "source <(vianet completion bash)",
		"zsh":        "source <(vianet completion zsh)",
		"fish":       "vianet completion fish | source",
		"powershell": "vianet completion powershell | Out-String | Invoke-Expression",
	}
	walk(root, func(cmd *cobra.Command) {
		if example, ok := examples[cmd.Name()]; ok {
			cmd.Example = "  " + example
		}
		if cmd.Name() == "completion" { // or a misspelt shell gets the help and status 0
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	})
}

// walk visits cmd and every command below it.
func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, below := range cmd.Commands() {
		walk(below, visit)
	}
}
