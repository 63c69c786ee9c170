package main

import (
	"encoding/json"
	"io"

	"github.com/vianet/vianet/ui"
)

// printResult prints a result as JSON, or else its lines in columns.
func printResult[T any](w io.Writer, asJSON bool, result T, lines ...string) error {
	if asJSON {
		return printJSON(w, result)
	}
	if len(lines) == 0 {
		return nil
	}
	return ui.WriteColumns(w, lines...)
}

func printJSON[T any](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
