package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/text"
)

// printResult prints a result as JSON, or else its lines in columns.
func printResult[T any](cmd *cobra.Command, asJSON bool, result T, lines ...string) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), result)
	}
	if len(lines) == 0 {
		return nil
	}
	return text.WriteColumns(cmd.OutOrStdout(), lines...)
}

func printJSON[T any](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
