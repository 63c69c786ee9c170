// Package text formats names, counts and tables for messages, and makes untrusted text safe to print.
package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	longestExcerpt = 60 // characters
	longestList    = 24 // choices
)

// Printable returns s on one line, with Go escapes in place of whatever a
// terminal would obey: control characters, changes of writing direction and
// bytes that are not UTF-8.
func Printable(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Quote returns the start of s in double quotes, safe to print.
func Quote(s string) string { return strconv.Quote(Shorten(s, longestExcerpt)) }

// Shorten cuts s after so many characters, and marks the cut.
func Shorten(s string, characters int) string {
	if runes := []rune(s); len(runes) > characters {
		return string(runes[:characters]) + "..."
	}
	return s
}

// Suggest returns a hint for a word that is not among the choices: the one that
// it probably misspells, or else a list of them.
func Suggest(word string, choices []string) string {
	if nearest, ok := nearest(word, choices); ok {
		return "did you mean " + Quote(nearest) + "?"
	}
	switch {
	case len(choices) == 0:
		return "there are none"
	case len(choices) > longestList:
		return "choose from " + Printable(strings.Join(choices[:longestList], ", ")) + ", ..."
	}
	return "choose from " + Printable(strings.Join(choices, ", "))
}

// nearest returns the choice that is closest to word, if one is close and no
// other is as close: "n9" misspells neither "n1" nor "n2".
func nearest(word string, choices []string) (string, bool) {
	if len(word) > longestExcerpt {
		return "", false
	}
	word = strings.ToLower(word)
	// Two swapped letters are two edits.
	limit := min(2+len(word)/8, len(word)-1)
	best, least, tied := "", limit+1, false
	for _, choice := range choices {
		lower := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(word, lower)
		if len(word) >= 3 && strings.HasPrefix(lower, word) {
			distance = min(distance, 1) // an abbreviation
		}
		if distance < least {
			best, least, tied = choice, distance, false
		} else if distance == least {
			tied = true
		}
	}
	return best, best != "" && !tied
}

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

// WriteColumns writes lines whose cells have tabs between them. An empty line
// starts a new table.
func WriteColumns(w io.Writer, lines ...string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(lines, "\n")+"\n"); err != nil {
		return err
	}
	return table.Flush()
}
