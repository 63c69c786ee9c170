package yamldoc

import (
	"unicode/utf8"

	"github.com/goccy/go-yaml/token"

	"github.com/vianet/vianet/internal/text"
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
	// The parser's time grows with the square of the keys in one map.
	maxKeys = 20_000
	// It copies each key into the path of every value below it.
	maxKeyLength = 256
	// It needs about 500 bytes a token.
	maxTokens = 4_000_000
	// maxValues counts keys and values with aliases expanded. Long text counts
	// as several.
	maxValues     = 4_000_000
	bytesPerValue = 64
)

// An outline follows the lists and maps that are open as the tokens of a
// document go by, so that one past a limit is refused before it is parsed, or
// even read to its end. It need not be right about documents that are not YAML.
type outline struct {
	open []collection
}

type collection struct {
	opener token.Type
	column int  // of a block's dashes or keys
	size   int  // counting the item or key that is being read
	keyed  bool // whether that item, in brackets, has had its key
}

func (c collection) bracketed() bool {
	return c.opener == token.SequenceStartType || c.opener == token.MappingStartType
}

// follow takes the next token. Its errors are yet to be placed.
func (o *outline) follow(t *token.Token) *Error {
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		o.open = append(o.open, collection{opener: t.Type, size: 1})
	case token.SequenceEndType, token.MappingEndType:
		o.closeBlocks(0)
		o.open = o.open[:max(len(o.open)-1, 0)]
	case token.CollectEntryType:
		if top := o.closeBlocks(0); top != nil {
			top.size, top.keyed = top.size+1, false
		}
	case token.SequenceEntryType, token.MappingKeyType:
		o.enter(t.Type, t.Position.Column)
	case token.MappingValueType:
		if t.Prev == nil {
			break
		}
		if len(t.Prev.Value) > maxKeyLength {
			return Errorf("", "this key is longer than %d bytes", maxKeyLength).Hintf(`quote text that holds ": "`)
		}
		o.enter(t.Type, t.Prev.Position.Column)
	default:
	}
	return o.check()
}

// closeBlocks closes the blocks that are indented past column, up to the nearest
// bracket, and returns the collection that is then innermost.
func (o *outline) closeBlocks(column int) *collection {
	for ; len(o.open) > 0; o.open = o.open[:len(o.open)-1] {
		if top := &o.open[len(o.open)-1]; top.bracketed() || top.column <= column {
			return top
		}
	}
	return nil
}

// enter notes a dash or a key.
func (o *outline) enter(opener token.Type, column int) {
	top := o.closeBlocks(column)
	// A list may be indented no further than the key that it belongs to.
	if top != nil && top.column == column && top.opener != opener && top.opener != token.MappingValueType {
		o.open = o.open[:len(o.open)-1]
		top = o.closeBlocks(column)
	}
	switch {
	case top != nil && top.bracketed() && !top.keyed:
		top.keyed = true
	case top != nil && top.column == column && top.opener == opener:
		top.size++
	default:
		o.open = append(o.open, collection{opener: opener, column: column, size: 1})
	}
}

func (o *outline) check() *Error {
	if len(o.open) == 0 {
		return nil
	}
	top := o.open[len(o.open)-1]
	isList := top.opener == token.SequenceStartType || top.opener == token.SequenceEntryType
	switch {
	case len(o.open) > MaxDepth:
		return Errorf("", "lists and maps nest more than %d deep", MaxDepth).Hintf("look for a bracket that is never closed")
	case isList && top.size > MaxItems:
		return Errorf("", "this list has more than %d items", MaxItems).Hintf("that is the limit; split the file")
	case !isList && top.size > maxKeys:
		return Errorf("", "this map has more than %d keys", maxKeys).Hintf("that is the limit; is this the right file?")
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
