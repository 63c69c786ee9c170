// Package number writes numbers for people to read, rounded or abbreviated.
// Package units writes the exact values that files hold.
package number

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/vianet/vianet/internal/base/text"
)

// scaled writes three digits of a value and their unit. Each unit is a thousand times the one before.
func scaled(value float64, units ...string) string {
	first := true
	for value >= 999.5 && len(units) > 1 {
		value, units, first = value/1000, units[1:], false
	}
	decimals := 0
	switch {
	case first:
	case value < 9.995:
		decimals = 2
	case value < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + units[0]
}

// Size writes bytes, as in "1.50 kB".
func Size(bytes float64) string { return scaled(bytes, " B", " kB", " MB", " GB", " TB", " PB") }

// ByteRate writes bytes a second, as in "1.50 kB/s".
func ByteRate(perSecond float64) string { return Size(perSecond) + "/s" }

// Rough writes three digits, as in "20.5k".
func Rough(n float64) string { return scaled(n, "", "k", "M", "G", "T") }

// Compact writes a count in at most six characters, and exactly if it can.
func Compact(n uint64) string {
	if n < 1_000_000 {
		return strconv.FormatUint(n, 10)
	}
	return Rough(float64(n))
}

// Grouped writes a count exactly, as in "12,345".
func Grouped(n uint64) string {
	if n < 1000 {
		return strconv.FormatUint(n, 10)
	}
	return fmt.Sprintf("%s,%03d", Grouped(n/1000), n%1000)
}

// Of writes a count with its noun, as in "1 frame" or "12,345 frames".
func Of[T int | uint64](n T, noun string) string {
	return Grouped(uint64(n)) + " " + text.Plural(n, noun)
}

// Percent writes a share, and never rounds a small one to zero.
func Percent(part, whole float64) string {
	switch share := 100 * part / max(whole, part, 1); {
	case share > 0 && share < 0.01:
		return "<0.01%"
	case share > 0 && share < 10:
		return fmt.Sprintf("%.2f%%", share)
	default:
		return fmt.Sprintf("%.0f%%", share)
	}
}

// Duration writes a length of time in three digits, or to the second from a minute up.
func Duration(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return scaled(float64(d), "ns", "µs", "ms", "s")
}

// Instant writes a time finely enough to tell frames apart.
func Instant(at time.Duration) string {
	switch {
	case at < time.Millisecond:
		return fmt.Sprintf("%.3fµs", float64(at)/1e3)
	case at < time.Second:
		return fmt.Sprintf("%.4fms", float64(at)/1e6)
	}
	return fmt.Sprintf("%.6fs", at.Seconds())
}

// Rounded keeps three significant digits of a time or a rate.
func Rounded[T ~int64](value T) T { return T(Significant(time.Duration(value), 3)) }

// Significant rounds a time to a number of significant digits.
func Significant(d time.Duration, digits int) time.Duration {
	return d.Round(time.Duration(math.Pow10(max(len(strconv.FormatInt(max(int64(d), 0), 10))-digits, 0))))
}
