//go:build generate_manual

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// This file's build tag turns the program into the generator of its own man
// pages and completions, which keeps a Markdown renderer out of the real one:
//
//	go run -tags generate_manual ./cmd/vianet FOLDER
func init() {
	if len(os.Args) != 2 {
		os.Exit(report(errors.New("name the folder for the man pages and completions")))
	}
	os.Exit(report(generate(rootCommand(), os.Args[1])))
}

func generate(root *cobra.Command, folder string) error {
	for _, name := range []string{"man", "bash", "zsh", "fish"} {
		if err := os.MkdirAll(filepath.Join(folder, name), 0o755); err != nil {
			return err
		}
	}
	root.DisableAutoGenTag = true
	walk(root, func(cmd *cobra.Command) {
		cmd.InitDefaultHelpFlag()
		cmd.Long = asMarkdown(cmp.Or(cmd.Long, cmd.Short)) + "\n\n# OPTIONS\n\n" + options(cmd)
	})
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(folder, "bash", "vianet"), true),
		root.GenZshCompletionFile(filepath.Join(folder, "zsh", "_vianet")),
		root.GenFishCompletionFile(filepath.Join(folder, "fish", "vianet.fish"), true),
		doc.GenManTree(root, &doc.GenManHeader{Source: "vianet", Manual: "vianet manual"}, filepath.Join(folder, "man")),
	)
}

// asMarkdown keeps a description's lines apart, as --help does.
func asMarkdown(help string) string { return strings.ReplaceAll(help, ".\n", ".\n\n") }

// options lists a command's flags, and hides them from cobra's list, which leaves
// out the names of their values and runs each flag into its text.
func options(cmd *cobra.Command) (markdown string) {
	cmd.Use, cmd.DisableFlagsInUseLine = cmd.Use+" [flags]", true
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		term := "**--" + flag.Name + "**"
		if flag.Shorthand != "" {
			term = "**-" + flag.Shorthand + "**, " + term
		}
		if flag.NoOptDefVal == "" {
			term += " *" + value + "*"
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		markdown += fmt.Sprintf("%s\n: %s\n\n", term, usage)
		flag.Hidden = true
	})
	return markdown
}
