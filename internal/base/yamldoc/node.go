// Package yamldoc reads YAML into tagged structs with errors that say where,
// what and how to mend it, and writes the structs back.
//
// [Parse] makes a tree of [Node] in which every scalar is still the text that
// the user wrote, so the Go type decides what "no" or "010" means. A [Codec]
// decodes a tree over a value, which lets several trees be laid one on another.
//
// A field's json tag names its key, and its help tag describes it. Its file tag
// holds options:
//
//	required  the key must be given
//	nonzero   zero stands for "not set", so the key may not be set to it
//	short     the field's value alone stands for the whole struct
package yamldoc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
)

// Kind is the shape of a Node.
type Kind uint8

// The kinds of node.
const (
	Null   Kind = iota // its Text is empty if the value was left out
	Scalar             // Text
	List               // Items
	Map                // Entries
	Patch              // Entries; over a list, the keys choose items by name or index
)

// A Node is one value of a document. Aliases share nodes, so none is changed
// once it is made.
type Node struct {
	Kind    Kind
	Text    string
	Items   []*Node
	Entries []Entry
	At      Place
	bare    bool // a number, boolean or quantity, which is written without quotes
}

// An Entry is a key and its value.
type Entry struct {
	Key   string
	At    Place
	Value *Node
}

// Get returns the value of a key, in any letter case, or nil.
func (n *Node) Get(key string) *Node {
	for _, entry := range n.Entries {
		if strings.EqualFold(entry.Key, key) {
			return entry.Value
		}
	}
	return nil
}

// PatchAt returns a tree that changes only what is at the end of the keys.
func PatchAt(keys []string, value *Node) *Node {
	if len(keys) == 0 {
		return value
	}
	return &Node{Kind: Patch, At: value.At, Entries: []Entry{{keys[0], value.At, PatchAt(keys[1:], value)}}}
}

// Locate follows a path such as "faults[2].from" as far as the tree goes, and returns the place that it
// reached and the number of steps. Final says that this tree replaces the whole value at the path, so that
// trees decoded before it cannot be its source. Find maps an index of a list to the name and index that
// the item has in this tree.
func (n *Node) Locate(path string, find func(key string, index int) (string, int)) (at Place, steps int, final bool) {
	at = n.At
	keys := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	for ; steps < len(keys); steps++ {
		name, found := keys[steps], false
		index, err := strconv.Atoi(name)
		isIndex := err == nil && steps > 0
		if isIndex {
			name, index = find(keys[steps-1], index)
		}
		if n.Kind != Map && n.Kind != Patch {
			// A scalar in place of a map is its short form, and merges as a map does.
			final = final || isIndex || n.Kind != Scalar
			if !isIndex || index >= len(n.Items) {
				return at, steps, final
			}
			n = n.Items[index]
			at = n.At
			continue
		}
		for _, entry := range n.Entries {
			if strings.EqualFold(entry.Key, name) || isIndex && n.Kind == Patch && entry.Key == strconv.Itoa(index) {
				n, at, found = entry.Value, entry.At, true
				break
			}
		}
		if !found {
			return at, steps, final
		}
	}
	return at, steps, steps > 0
}

// A Place is a line and column of a file, or with no line, a flag.
type Place struct {
	Source       string
	Line, Column int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d:%d", p.Source, p.Line, p.Column)
}

// An Error is a mistake in a document. Any field but Message may be empty.
type Error struct {
	At Place
	// Path leads to the key, as in "faults[2].loss".
	Path          string
	Message, Hint string
}

// Errorf returns an error about the key at path, which its caller can place.
func Errorf(path, format string, args ...any) *Error {
	return &Error{Path: path, Message: fmt.Sprintf(format, args...)}
}

// Errorf returns an error at the place.
func (p Place) Errorf(format string, args ...any) *Error {
	return &Error{At: p, Message: fmt.Sprintf(format, args...)}
}

// Hintf sets the hint and returns e.
func (e *Error) Hintf(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Error is safe to print, whatever the document held.
func (e *Error) Error() string {
	message := e.Message
	for _, prefix := range []string{e.Path, e.At.String()} {
		if prefix != "" {
			message = prefix + ": " + message
		}
	}
	if e.Hint == "" {
		return text.Printable(message)
	}
	return text.Printable(message) + "\n  hint: " + text.Printable(e.Hint)
}

// Under puts step, a key or an "[index]", before the path of err if that is an
// [Error], and returns err.
func Under(step string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		if e.Path != "" && e.Path[0] != '[' {
			step += "."
		}
		e.Path = step + e.Path
	}
	return err
}

// Index returns the step of a path that leads to an item of a list.
func Index(i int) string { return "[" + strconv.Itoa(i) + "]" }
