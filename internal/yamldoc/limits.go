package yamldoc

import (
	"unicode/utf8"

	"github.com/goccy/go-yaml/token"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/units"
)

// The limits of a document.
const (
	MaxFileSize = 16 * units.MiB
	// MaxDepth is how deeply lists and maps may nest.
	MaxDepth = 32
	// MaxValues is how many keys and values there may be with aliases expanded.
	MaxValues = 4_000_000
	// MaxKeyLength is in bytes.
	MaxKeyLength = 256
)

// checkLimits refuses, before the parser sees them, the documents that would
// cost it far more than their size: it copies the whole path to every value.
func (r *reader) checkLimits(tokens token.Tokens) error {
	var brackets int
	var indents []int // the columns of the open block lists and maps
	for _, t := range tokens {
		start := t
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.MappingValueType:
			if t.Prev != nil {
				start = t.Prev
			}
			if len(start.Value) > MaxKeyLength {
				return r.at(start).Errorf("this key is longer than %d bytes", MaxKeyLength).Hintf(`quote text that holds ": "`)
			}
			fallthrough
		case token.SequenceEntryType, token.MappingKeyType:
			for len(indents) > 0 && indents[len(indents)-1] >= start.Position.Column && brackets == 0 {
				indents = indents[:len(indents)-1]
			}
			if brackets == 0 {
				indents = append(indents, start.Position.Column)
			}
		default:
		}
		if brackets+len(indents) > MaxDepth {
			return r.at(start).Errorf("lists and maps nest more than %d deep", MaxDepth).Hintf("look for a bracket that is never closed")
		}
	}
	return nil
}

const maxNameLength = 100

// CheckName refuses a name that could not stand in a table.
func CheckName(name string) error {
	switch {
	case utf8.RuneCountInString(name) > maxNameLength:
		return Errorf("", "the name is longer than %d characters", maxNameLength).Hintf("shorten it")
	case text.Printable(name) != name:
		return Errorf("", "%s holds a control character", text.Quote(name)).Hintf("a name is printable text on one line")
	}
	return nil
}
