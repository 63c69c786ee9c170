package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
)

// An Error says why some text is not a quantity, and how to write one.
type Error struct {
	Message, Hint string
}

func (e *Error) Error() string { return e.Message + "; " + e.Hint }

// A quantity says how to read one kind of value as a whole number of steps.
type quantity struct {
	noun    string
	example string
	step    string // the smallest value above zero
	most    int64
	mostAs  string
	// units maps the lower-case units to their steps. "" allows a bare number.
	units map[string]int64
	// explain, if set, has a better hint than the example for some mistakes.
	explain func(number, unit string) string
}

// The exponent is short so that no text can ask for a huge number.
var numberAndUnit = regexp.MustCompile(`^([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)[\s\p{Zs}]*([\pL%/]*)$`)

const longestQuantity = 64

func (q *quantity) parse(s string) (int64, error) {
	parts := numberAndUnit.FindStringSubmatch(strings.TrimSpace(s))
	if parts == nil || len(s) > longestQuantity {
		if strings.Contains(s, ",") {
			return 0, refuse(s, "has a comma", "write decimals with a point, and thousands with no separator")
		}
		return 0, refuse(s, "is not "+q.noun, "write it as in "+q.example)
	}
	number, unit := strings.ReplaceAll(parts[1], "_", ""), parts[2]
	value, _ := new(big.Rat).SetString(number) // the pattern admits only numbers
	if q.explain != nil && value.Sign() > 0 {
		if hint := q.explain(number, unit); hint != "" && unit == "" {
			return 0, refuse(s, "has no unit", hint)
		} else if hint != "" {
			return 0, refuse(s, "is ambiguous", hint)
		}
	}
	// Upper-casing first folds the micro sign and the Greek mu together.
	steps, known := q.units[strings.ToLower(strings.ToUpper(unit))]
	switch {
	case value.Sign() < 0:
		return 0, refuse(s, "is negative", "write it as in "+q.example)
	case value.Sign() == 0 && unit == "":
		return 0, nil // the same in every unit
	case !known:
		return 0, refuse(s, "is not "+q.noun, "write it as in "+q.example)
	}
	value.Mul(value, big.NewRat(steps, 1))
	switch {
	case value.Cmp(big.NewRat(q.most, 1)) > 0:
		return 0, refuse(s, "is too large", "the most is "+q.mostAs)
	case !value.IsInt():
		return 0, refuse(s, "is too precise", "use a multiple of "+q.step)
	}
	return value.Num().Int64(), nil
}

func refuse(s, problem, hint string) error {
	return &Error{Message: text.Quote(s) + " " + problem, Hint: hint}
}

var count = quantity{
	noun: "a whole number", example: "64", step: "1",
	most: math.MaxInt64, mostAs: fmt.Sprint(int64(math.MaxInt64)),
	units: map[string]int64{"": 1},
}

// ParseCount reads a whole number that is not negative. It is decimal even with
// a leading zero, and may be written as 10_000 or 1e4.
func ParseCount(s string) (int64, error) {
	// A recording has hundreds of thousands, all plain.
	if n, err := strconv.ParseUint(s, 10, 63); err == nil && len(s) <= longestQuantity {
		return int64(n), nil
	}
	return count.parse(s)
}

// MaxDuration is the longest duration that a file can give. Thousands of them
// add up without overflow.
const MaxDuration = 1000 * time.Hour

var duration = quantity{
	noun: "a duration", example: "50us, 1.5ms or 2s", step: "1ns",
	most: int64(MaxDuration), mostAs: FormatDuration(MaxDuration),
	units: map[string]int64{
		"ns": 1, "nsec": 1,
		"us": 1e3, "μs": 1e3, "usec": 1e3,
		"ms": 1e6, "msec": 1e6,
		"s": 1e9, "sec": 1e9,
		"m": 60e9, "min": 60e9,
		"h": 3600e9,
	},
	explain: func(number, unit string) string {
		if unit != "" {
			return ""
		}
		return fmt.Sprintf("write %[1]sus, %[1]sms or %[1]ss", number)
	},
}

// ParseDuration reads a duration such as "50us", "1.5 ms" or "1m30s".
func ParseDuration(s string) (time.Duration, error) {
	steps, err := duration.parse(s)
	if err != nil {
		if sum, sumErr := time.ParseDuration(strings.ToLower(s)); sumErr == nil && sum >= time.Second && sum <= MaxDuration {
			return sum, nil
		}
	}
	return time.Duration(steps), err
}

var chance = quantity{
	noun: "a percentage", example: "1% or 0.05%", step: "0.0000001%",
	most: int64(Always), mostAs: "100%",
	units: map[string]int64{"%": int64(Percent)},
	explain: func(number, unit string) string {
		if unit != "" {
			return ""
		}
		if value, _ := new(big.Rat).SetString(number); value.Cmp(big.NewRat(1, 1)) <= 0 {
			scaled, _ := value.Mul(value, big.NewRat(int64(Always), 1)).Float64()
			return fmt.Sprintf("write %s%% if that is a percentage, or %s if it is a fraction", number, Chance(scaled))
		}
		return "write a percentage with its sign, as in " + number + "%"
	},
}

// UnmarshalText reads a percentage such as "0.5%".
func (c *Chance) UnmarshalText(b []byte) error {
	steps, err := chance.parse(string(b))
	*c = Chance(steps)
	return err
}

const maxRate = 1_000_000 * Gbit

var rate = quantity{
	noun: "a rate", example: "100mbit or 10gbit", step: "1bit",
	most: int64(maxRate), mostAs: maxRate.String(),
	units: func() map[string]int64 {
		all := map[string]int64{}
		for prefix, steps := range map[string]int64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12} {
			for _, unit := range []string{"bit", "bits", "bit/s", "bits/s"} {
				all[prefix+unit] = steps
			}
		}
		return all
	}(),
	explain: func(number, unit string) string {
		lower := strings.ToLower(unit)
		if unit == "" {
			return fmt.Sprintf("write %[1]skbit, %[1]smbit or %[1]sgbit", number)
		}
		for _, suffix := range []string{"bps", "b/s"} {
			if prefix, ok := strings.CutSuffix(lower, suffix); ok && len(prefix) <= 1 {
				return fmt.Sprintf("that is bytes to tc and bits to most people; for bits, write %s%sbit", number, prefix)
			}
		}
		return ""
	},
}

// UnmarshalText reads a rate such as "10gbit" or "1 Mbit/s".
func (r *Rate) UnmarshalText(b []byte) error {
	steps, err := rate.parse(string(b))
	*r = Rate(steps)
	return err
}

var size = quantity{
	noun: "a size", example: "1500, 64KiB or 1MiB", step: "1 byte",
	most: int64(GiB), mostAs: GiB.String(),
	units: map[string]int64{
		"": 1, "b": 1, "byte": 1, "bytes": 1,
		"kib": int64(KiB), "mib": int64(MiB), "gib": int64(GiB),
	},
	explain: func(number, unit string) string {
		switch prefix := strings.TrimSuffix(strings.ToUpper(unit), "B"); prefix {
		case "K", "M", "G":
			return fmt.Sprintf("that counts in 1000s to some tools and 1024s to others; write %s%siB, or plain bytes", number, prefix)
		}
		return ""
	},
}

// UnmarshalText reads a size such as "64KiB" or "1500".
func (s *Size) UnmarshalText(b []byte) error {
	steps, err := size.parse(string(b))
	*s = Size(steps)
	return err
}
