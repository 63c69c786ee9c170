package faults

import (
	"encoding"
	"fmt"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/units"
)

// A Range is the values from First to Last. As text it is "80" or "8000..8099".
type Range[T int | units.Size] struct{ First, Last T }

// Ranges is a set of ports or sizes. An empty one selects any.
type Ranges[T int | units.Size] []Range[T]

// OneOf returns the set of just these values.
func OneOf[T int | units.Size](values ...T) Ranges[T] {
	set := make(Ranges[T], len(values))
	for i, value := range values {
		set[i] = Range[T]{value, value}
	}
	return set
}

// Ephemeral is the ports that Linux picks from for a socket that names none.
var Ephemeral = Range[int]{32768, 60999}

// Contains reports whether the value is in the range.
func (r Range[T]) Contains(value T) bool { return r.First <= value && value <= r.Last }

// Selects reports whether the set is empty or has the value.
func (s Ranges[T]) Selects(value T) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(r Range[T]) bool { return r.Contains(value) })
}

// Single returns the set's value, if it has exactly one.
func (s Ranges[T]) Single() (value T, single bool) {
	if len(s) != 1 {
		return 0, false
	}
	return s[0].First, s[0].First == s[0].Last
}

func (r Range[T]) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprint(r.First, "..", r.Last)
}

// MarshalText returns what String does.
func (r Range[T]) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText undoes String.
func (r *Range[T]) UnmarshalText(b []byte) (err error) {
	const hint = "write a range as in 8000..8099"
	first, last, isRange := strings.Cut(string(b), "..")
	if !isRange && strings.LastIndexAny(first, "-:–") > 0 {
		return &units.Error{Message: text.Quote(first) + " is not a number or a range", Hint: hint}
	} else if !isRange {
		last = first
	}
	if r.First, err = parseBound[T](first); err != nil {
		return err
	}
	if r.Last, err = parseBound[T](last); err == nil && r.Last < r.First {
		return &units.Error{Message: "the range " + text.Quote(string(b)) + " ends before it starts", Hint: hint}
	}
	return err
}

func parseBound[T int | units.Size](s string) (bound T, err error) {
	s = strings.TrimSpace(s)
	if size, isSize := any(&bound).(encoding.TextUnmarshaler); isSize {
		err = size.UnmarshalText([]byte(s))
		return bound, err
	}
	count, err := units.ParseCount(s)
	return T(count), err
}
