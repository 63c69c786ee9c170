package top

import (
	"strings"

	"github.com/vianet/vianet/internal/base/text"
)

// A filter is words that a row must all have, or must lack if they start with "!".
type filter []string

func parseFilter(typed string) filter { return strings.Fields(strings.ToLower(typed)) }

func (f filter) empty() bool { return len(f) == 0 }

func (f filter) String() string { return text.Printable(strings.Join(f, " ")) }

func (f filter) passes(row string) bool {
	row = strings.ToLower(row)
	for _, word := range f {
		if word, lacks := strings.CutPrefix(word, "!"); word != "" && has(row, word) == lacks {
			return false
		}
	}
	return true
}

// has finds a word anywhere but in the middle of a number, so that n1 is not n10.
func has(row, word string) bool {
	digit := func(i int) bool { return i >= 0 && i < len(row) && row[i] >= '0' && row[i] <= '9' }
	splits := func(i int) bool { return digit(i-1) && digit(i) }
	for at := 0; ; at++ {
		i := strings.Index(row[at:], word)
		if i < 0 {
			return false
		}
		at += i
		if !splits(at) && !splits(at+len(word)) {
			return true
		}
	}
}
