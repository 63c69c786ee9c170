package units

import (
	"strconv"
	"strings"
	"time"
)

// A scale is a unit whose size is a power of ten.
type scale struct {
	unit  string
	steps int64
}

// decimal writes value exactly, in the first scale that it fills or else the last.
func decimal(value int64, scales ...scale) string {
	for len(scales) > 1 && value < scales[0].steps {
		scales = scales[1:]
	}
	steps := scales[0].steps
	number := strconv.FormatInt(value/steps, 10)
	if rest := value % steps; rest > 0 {
		// Adding steps supplies the leading zeros.
		number += "." + strings.TrimRight(strconv.FormatInt(steps+rest, 10)[1:], "0")
	}
	return number + scales[0].unit
}

// FormatDuration writes d exactly and in ASCII, as in "50us", "1.5ms" or "90s".
func FormatDuration(d time.Duration) string {
	switch {
	case d == 0:
		return "0s"
	case d%time.Hour == 0:
		return strconv.FormatInt(int64(d/time.Hour), 10) + "h"
	}
	return decimal(int64(d), scale{"s", 1e9}, scale{"ms", 1e6}, scale{"us", 1e3}, scale{"ns", 1})
}

func (r Rate) String() string {
	return decimal(int64(r), scale{"gbit", 1e9}, scale{"mbit", 1e6}, scale{"kbit", 1e3}, scale{"bit", 1})
}

func (c Chance) String() string { return decimal(int64(c), scale{"%", int64(Percent)}) }

func (s Size) String() string {
	switch {
	case s == 0 || s%KiB != 0:
		return strconv.Itoa(int(s))
	case s%MiB != 0:
		return strconv.Itoa(int(s/KiB)) + "KiB"
	case s%GiB != 0:
		return strconv.Itoa(int(s/MiB)) + "MiB"
	}
	return strconv.Itoa(int(s/GiB)) + "GiB"
}

// MarshalText writes the rate as a file does.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// MarshalText writes the chance as a file does.
func (c Chance) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// MarshalText writes the size as a file does.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
