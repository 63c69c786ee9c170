package units_test

import (
	"encoding"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/units"
)

func ExampleChance_UnmarshalText() {
	var chance units.Chance
	fmt.Println(chance.UnmarshalText([]byte("0.5 %")), chance)
	fmt.Println(chance.UnmarshalText([]byte("0.1")))
	// Output:
	// <nil> 0.5%
	// "0.1" has no unit; write 0.1% if that is a percentage, or 10% if it is a fraction
}

func parse[T ~int | ~int64 | ~uint32, P interface {
	*T
	encoding.TextUnmarshaler
}](s string) (int64, error) {
	var value T
	err := P(&value).UnmarshalText([]byte(s))
	return int64(value), err
}

var (
	chance = parse[units.Chance]
	rate   = parse[units.Rate]
	size   = parse[units.Size]
)

func duration(s string) (int64, error) {
	d, err := units.ParseDuration(s)
	return int64(d), err
}

func TestSpellings(t *testing.T) {
	for _, test := range []struct {
		parse     func(string) (int64, error)
		want      int64
		spellings []string
	}{
		{duration, 50_000, []string{"50us", "50µs", "50μs", "50 US", "50\u202fus", "0.05ms", ".05ms", "5e4ns", "050usec"}},
		{duration, 90e9, []string{"90s", "1.5m", "1m30s", "1.5 min", "1M30S"}},
		{duration, 0, []string{"0", "0s", "0.0"}},
		{chance, 1, []string{"0.0000001%", "1e-7%"}},
		{chance, 290_000, []string{"0.029%", "0.029 %"}},
		{chance, 1e9, []string{"100%", "100.0%"}},
		{rate, 1e9, []string{"1gbit", "1 Gbit", "1000MBIT", "1 Gbit/s", "1_000_000kbit"}},
		{size, 65536, []string{"65536", "64KiB", "64 kib", "0.0625MiB", "65536 bytes"}},
		{units.ParseCount, 10, []string{"10", "010", "+10", "1e1", "10.0", "1_0"}},
	} {
		for _, spelling := range test.spellings {
			if got, err := test.parse(spelling); got != test.want || err != nil {
				t.Errorf("%q = %d, %v; want %d", spelling, got, err, test.want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		parse      func(string) (int64, error)
		text, want string
	}{
		{duration, "5", "write 5us, 5ms or 5s"},
		{duration, "-1ms", "is negative"},
		{duration, "1,5ms", "has a comma"},
		{duration, "0.5ns", "multiple of 1ns"},
		{duration, "1e99s", "the most is 1000h"},
		{duration, "2000h1s", "is not a duration"},
		{duration, "5 parsecs", "is not a duration"},
		{duration, "", "is not a duration"},
		{chance, "5", "as in 5%"},
		{chance, "100.1%", "the most is 100%"},
		{chance, "0.00000001%", "too precise"},
		{rate, "100", "write 100kbit, 100mbit or 100gbit"},
		{rate, "10Mbps", "write 10mbit"},
		{rate, "10MB/s", "is ambiguous"},
		{size, "64KB", "write 64KiB"},
		{size, "2GiB", "the most is 1GiB"},
		{units.ParseCount, "1.5", "too precise"},
		{units.ParseCount, "0x10", "not a whole number"},
		{units.ParseCount, "9223372036854775808", "too large"},
	} {
		if _, err := test.parse(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %q", test.text, err, test.want)
		}
	}
}

func TestWrittenValuesReadBackExactly(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		check := func(parse func(string) (int64, error), most int64, write func(int64) string) {
			value := rapid.Int64Range(0, most).Draw(t, "value")
			if got, err := parse(write(value)); got != value || err != nil {
				t.Fatalf("%d was written %q, and read as %d, %v", value, write(value), got, err)
			}
		}
		check(duration, int64(units.MaxDuration), func(v int64) string { return units.FormatDuration(time.Duration(v)) })
		check(chance, int64(units.Always), func(v int64) string { return units.Chance(v).String() })
		check(rate, 1e15, func(v int64) string { return units.Rate(v).String() })
		check(size, int64(units.GiB), func(v int64) string { return units.Size(v).String() })
	})
}
