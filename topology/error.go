package topology

import (
	"fmt"
	"strconv"
	"strings"
)

// Error says why a description of a cluster is refused.
type Error struct {
	// Path locates the fault in a file's terms, as in {"links", "2",
	// "endpoints"}. Items of a list count from 0.
	Path          []string
	Message, Hint string
}

func (e *Error) Error() string {
	s := e.Message
	if len(e.Path) > 0 {
		s = strings.Join(e.Path, ".") + ": " + s
	}
	if e.Hint != "" {
		s += "; " + e.Hint
	}
	return s
}

// path is where in a file a value came from.
type path []string

func item(list string, index int, keys ...string) path {
	return append(path{list, strconv.Itoa(index)}, keys...)
}

func (p path) refuse(hint, format string, args ...any) error {
	return &Error{Path: p, Message: fmt.Sprintf(format, args...), Hint: hint}
}
