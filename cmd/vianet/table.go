package main

import (
	"io"
	"strings"
	"text/tabwriter"
)

// printColumns prints lines whose cells have tabs between them. An empty line
// starts a new table.
func printColumns(w io.Writer, lines ...string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(lines, "\n")+"\n"); err != nil {
		return err
	}
	return table.Flush()
}

// printResult prints a result as JSON, or else its lines in columns.
func printResult[T any](w io.Writer, asJSON bool, result T, lines ...string) error {
	if asJSON {
		return printJSON(w, result)
	}
	if len(lines) == 0 {
		return nil
	}
	return printColumns(w, lines...)
}
