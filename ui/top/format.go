package top

import (
	"fmt"
	"strconv"
	"time"

	"github.com/vianet/vianet/internal/text"
)

// scaled writes three digits of a value, and the unit that goes with them. Each unit is a thousand of the last.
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

func size(bytes float64) string { return scaled(bytes, " B", " kB", " MB", " GB", " TB", " PB") }

func byteRate(perSecond float64) string { return size(perSecond) + "/s" }

func roughly(n float64) string { return scaled(n, "", "k", "M", "G", "T") }

// count is exact for as long as six characters allow.
func count(n uint64) string {
	if n < 1_000_000 {
		return strconv.FormatUint(n, 10)
	}
	return roughly(float64(n))
}

func counted[T int | uint64](n T, noun string) string {
	return count(uint64(n)) + " " + text.Plural(n, noun)
}

func percent(part, whole float64) string {
	switch share := 100 * part / max(whole, part, 1); {
	case share > 0 && share < 0.01:
		return "<0.01%"
	case share > 0 && share < 10:
		return fmt.Sprintf("%.2f%%", share)
	default:
		return fmt.Sprintf("%.0f%%", share)
	}
}

// span writes a length of time in a few digits.
func span(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return scaled(float64(d), "ns", "µs", "ms", "s")
}

// instant writes a time finely enough to tell frames apart.
func instant(at time.Duration) string {
	switch {
	case at < time.Millisecond:
		return fmt.Sprintf("%.3fµs", float64(at)/1e3)
	case at < time.Second:
		return fmt.Sprintf("%.4fms", float64(at)/1e6)
	}
	return fmt.Sprintf("%.6fs", at.Seconds())
}
