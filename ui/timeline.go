package ui

import (
	"slices"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
)

// excerptWidth is how many characters of a line an excerpt shows.
const excerptWidth = 240

// excerptLines returns the part of a timeline around the faults and the failure, safe to print.
func excerptLines(timeline trace.Events) (lines []string) {
	if !slices.ContainsFunc(timeline, func(e trace.Event) bool { return e.Kind.Landmark() }) {
		return nil
	}
	for _, e := range timeline.Excerpt() {
		e.Text = text.Shorten(e.Text, excerptWidth)
		lines = append(lines, e.String())
	}
	return lines
}
