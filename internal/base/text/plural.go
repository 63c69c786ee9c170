package text

import (
	"fmt"
	"strings"
)

// Count writes a number of things, as in "1 frame" and "2 frames".
func Count[T int | uint64](n T, noun string) string { return fmt.Sprint(n, " ", Plural(n, noun)) }

// Plural returns a regular noun in the form that follows n, for a caller that
// writes the number in its own way.
func Plural[T int | uint64](n T, noun string) string {
	switch {
	case n == 1:
		return noun
	case strings.HasSuffix(noun, "ch"):
		return noun + "es"
	}
	return noun + "s"
}
