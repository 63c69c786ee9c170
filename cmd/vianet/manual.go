//go:build generate_manual

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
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
	walk(root, func(cmd *cobra.Command) { cmd.Long = asMarkdown(cmd.Long) })
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(folder, "bash", "vianet"), true),
		root.GenZshCompletionFile(filepath.Join(folder, "zsh", "_vianet")),
		root.GenFishCompletionFile(filepath.Join(folder, "fish", "vianet.fish"), true),
		doc.GenManTree(root, &doc.GenManHeader{Source: "vianet", Manual: "vianet manual"}, filepath.Join(folder, "man")),
	)
}

// asMarkdown keeps a description's lines apart, as --help does.
func asMarkdown(help string) string { return strings.ReplaceAll(help, ".\n", ".\n\n") }
