package ui

import (
	"io"
	"text/tabwriter"
)

// WriteColumns writes lines whose cells have tabs between them. An empty line
// starts a new table.
func WriteColumns(w io.Writer, lines ...string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if err := writeLines(table, lines); err != nil {
		return err
	}
	return table.Flush()
}
