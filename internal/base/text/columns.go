package text

import (
	"io"
	"strings"
	"text/tabwriter"
)

// WriteColumns writes lines whose cells have tabs between them. An empty line
// starts a new table.
func WriteColumns(w io.Writer, lines ...string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(lines, "\n")+"\n"); err != nil {
		return err
	}
	return table.Flush()
}
