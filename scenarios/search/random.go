package search

import (
	"math/bits"
	"slices"
	"time"

	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/scenarios"
)

// A generator draws random numbers with package mix, so that no upgrade of Go changes what a seed means.
type generator struct{ key, draws uint64 }

// newGenerator returns one of a seed's independent streams.
func newGenerator(seed uint64, stream string) *generator {
	return &generator{key: mix.String(seed, stream)}
}

func (d *generator) next() uint64 {
	d.draws++
	return mix.Pair(d.key, d.draws)
}

func (d *generator) below(n int) int { return int(d.next() % uint64(n)) }

func pick[T any](d *generator, choices ...T) T { return choices[d.below(len(choices))] }

func (d *generator) shuffled(names []string) []string {
	names = slices.Clone(names)
	for i := range names {
		j := d.below(i + 1)
		names[i], names[j] = names[j], names[i]
	}
	return names
}

// within draws evenly from a span, to four digits.
func (d *generator) within(s scenarios.Span) time.Duration {
	return max(roundDown(s.First+time.Duration(d.next()%(uint64(s.Last-s.First)+1)), 4), s.First)
}

// scaled draws from a span above zero so that each power of two is as likely as the next.
func (d *generator) scaled(s scenarios.Span) time.Duration {
	last := s.Last >> d.below(bits.Len64(uint64(s.Last/s.First)))
	return d.within(scenarios.Span{First: max(last/2, s.First), Last: last})
}

// lastDigit returns the value of the last of so many leading digits of t.
func lastDigit(t time.Duration, digits int) time.Duration {
	for range digits {
		t /= 10
	}
	unit := time.Duration(1)
	for ; t > 0; t /= 10 {
		unit *= 10
	}
	return unit
}

func roundDown(t time.Duration, digits int) time.Duration { return t.Truncate(lastDigit(t, digits)) }
