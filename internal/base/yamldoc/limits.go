package yamldoc

import (
	"strings"
	"unicode/utf8"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/units"
)

// The limits of a document that callers need to know.
const (
	MaxFileSize = 16 * units.MiB
	// MaxDepth is how deeply lists and maps may nest.
	MaxDepth = 32
	// MaxItems is the length of the longest list.
	MaxItems = 100_000
)

const (
	maxKeys      = 20_000
	maxKeyLength = 256
	// maxMarks bounds the parser's tree, which has at most two nodes for each
	// comma, colon, bracket and dash.
	maxMarks = 3_000_000
	// maxValues counts keys and values with aliases expanded. Long text counts
	// as several.
	maxValues     = 4_000_000
	bytesPerValue = 64
)

// A sizeCheck estimates the size of a document from its punctuation, before it is parsed. It also counts
// punctuation in text and comments, which in practice is far below the limits.
type sizeCheck struct {
	marks    int
	previous rune
	// commas counts those of each open bracket.
	commas []int
}

// add takes the next character. The caller adds the position to an error.
func (g *sizeCheck) add(c rune) *Error {
	isItem, innermost := g.previous == '-' && c <= ' ', len(g.commas)-1
	g.previous = c
	switch {
	case c == '[' || c == '{':
		g.commas = append(g.commas, 0)
	case c == ']' || c == '}':
		g.commas = g.commas[:max(innermost, 0)]
		return nil
	case c == ',' && innermost >= 0:
		g.commas[innermost]++
		if g.commas[innermost] > MaxItems {
			return Errorf("", "these brackets hold more than %d items", MaxItems)
		}
	case c != ',' && c != ':' && c != '?' && !isItem:
		return nil
	}
	g.marks++
	if g.marks > maxMarks {
		return Errorf("", "the file has more than %d commas, colons, brackets and dashes", maxMarks)
	}
	return nil
}

// A listCheck counts the items of block lists by the dashes that start lines. It holds the open lists, the
// innermost last.
type listCheck []blockList

type blockList struct{ indent, items int }

// add takes the next line, and returns the column of its dash if that is one item too many, or else 0.
func (o *listCheck) add(line string) (column int) {
	rest := strings.TrimLeft(line, " ")
	if rest == "" || rest[0] == '#' || rest[0] == '\n' {
		return 0
	}
	indent, isItem := len(line)-len(rest), rest[0] == '-' && (len(rest) == 1 || rest[1] <= ' ')
	open := *o
	for len(open) > 0 && (open[len(open)-1].indent > indent || open[len(open)-1].indent == indent && !isItem) {
		open = open[:len(open)-1]
	}
	if isItem && (len(open) == 0 || open[len(open)-1].indent < indent) {
		open = append(open, blockList{indent: indent})
	}
	*o = open
	if isItem {
		open[len(open)-1].items++
		if open[len(open)-1].items > MaxItems {
			return indent + 1
		}
	}
	return 0
}

func tooLong(at Place) *Error {
	return at.Errorf("this list has more than %d items", MaxItems).Hintf("that is the limit; split the file")
}

func tooDeep(at Place) *Error {
	return at.Errorf("lists and maps nest more than %d deep", MaxDepth).Hintf("look for a bracket that is never closed")
}

const maxNameLength = 100

// CheckName refuses a name that could not be printed in a cell of a table.
func CheckName(name string) error {
	switch {
	case utf8.RuneCountInString(name) > maxNameLength:
		return Errorf("", "the name is longer than %d characters", maxNameLength).Hintf("shorten it")
	case text.Printable(name) != name:
		return Errorf("", "%s holds a control character", text.Quote(name)).Hintf("a name is printable text on one line")
	}
	return nil
}
