package units

import (
	"strconv"
	"strings"
	"time"
)

// A Limit bounds a queue: a plain number counts frames, and [TimeLimit] makes one
// that is a time. Zero sets no bound.
type Limit int64

// timeFlag marks a Limit whose other bits are nanoseconds.
const timeFlag Limit = 1 << 62

// TimeLimit returns the limit of a queue in which no frame waits longer than d.
func TimeLimit(d time.Duration) Limit {
	if d <= 0 {
		return Limit(d)
	}
	return timeFlag | Limit(min(d, MaxDuration))
}

// Frames returns the most frames that may queue, or 0 if the limit is a time.
func (l Limit) Frames() int {
	if l >= timeFlag {
		return 0
	}
	return int(l)
}

// Time returns the longest that a frame may queue, or 0 if the limit counts frames.
func (l Limit) Time() time.Duration {
	if l < timeFlag {
		return 0
	}
	return time.Duration(l - timeFlag)
}

func (l Limit) String() string {
	if l >= timeFlag {
		return FormatDuration(l.Time())
	}
	return strconv.FormatInt(int64(l), 10)
}

// UnmarshalText reads a number of frames, or a duration such as "50ms".
func (l *Limit) UnmarshalText(b []byte) error {
	if frames, err := ParseCount(string(b)); err == nil && Limit(frames) < timeFlag {
		*l = Limit(frames)
		return nil
	}
	d, err := ParseDuration(string(b))
	if err != nil {
		return refuse(string(b), "is not a number of frames or a time", "write it as in 100 or 50ms")
	}
	*l = TimeLimit(d)
	return nil
}

// MarshalJSON writes frames as a number, and a time as text.
func (l Limit) MarshalJSON() ([]byte, error) {
	if l >= timeFlag {
		return strconv.AppendQuote(nil, l.String()), nil
	}
	return []byte(l.String()), nil
}

// UnmarshalJSON undoes MarshalJSON.
func (l *Limit) UnmarshalJSON(b []byte) error {
	if string(b) == "null" {
		return nil
	}
	return l.UnmarshalText([]byte(strings.Trim(string(b), `"`)))
}
