package scenarios

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/units"
)

// Hunt says which faults a hunt of a case tries. A run ignores it. A zero field has its default.
type Hunt struct {
	Faults []FaultKind    `json:"faults,omitzero" file:"nonzero" help:"the kinds of fault to try: [partition, crash, pause]"`
	Spare  []string       `json:"spare,omitzero" help:"nodes that are never crashed, paused or isolated"`
	At     *Span          `json:"at,omitzero" help:"when an outage may start: 0s..3s"`
	For    *Span          `json:"for,omitzero" help:"how long an outage may last: 200ms..4s"`
	Most   int            `json:"most,omitzero" file:"nonzero" help:"the most outages in one run: 3"`
	Output *regexp.Regexp `json:"output,omitzero" help:"count only failures whose detail or output matches this regular expression"`
}

const maxOutages = 1000

// Counts reports whether failure is one that the hunt looks for. A nil Hunt looks for any.
func (h *Hunt) Counts(failure *node.Failure) bool {
	return h == nil || Expect{Fail: true, Output: h.Output}.matches(failure)
}

// FaultKind is a kind of fault that a hunt can try. All but Frames are outages.
type FaultKind string

// The kinds of fault, which docs/hunting.md describes.
const (
	Frames    FaultKind = "frames"
	Partition FaultKind = "partition"
	OneWay    FaultKind = "one-way"
	Down      FaultKind = "down"
	Slow      FaultKind = "slow"
	Pause     FaultKind = "pause"
	Crash     FaultKind = "crash"
	Reset     FaultKind = "reset"
	Stall     FaultKind = "stall"
)

// FaultKinds lists every kind of fault.
func FaultKinds() []FaultKind {
	return []FaultKind{Frames, Partition, OneWay, Down, Slow, Pause, Crash, Reset, Stall}
}

// A Span is the times from First to Last. As text it is "2s" or "200ms..4s".
type Span struct{ First, Last time.Duration }

func (s Span) String() string {
	if s.First == s.Last {
		return units.FormatDuration(s.First)
	}
	return units.FormatDuration(s.First) + ".." + units.FormatDuration(s.Last)
}

// MarshalText returns what String does.
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText undoes String.
func (s *Span) UnmarshalText(b []byte) (err error) {
	first, last, isRange := strings.Cut(string(b), "..")
	if !isRange {
		last = first
	}
	if s.First, err = units.ParseDuration(strings.TrimSpace(first)); err != nil {
		return err
	}
	if s.Last, err = units.ParseDuration(strings.TrimSpace(last)); err == nil && s.Last < s.First {
		return &units.Error{Message: "the range " + text.Quote(string(b)) + " ends before it starts", Hint: "write a range as in 200ms..4s"}
	}
	return err
}

func (h *Hunt) validate(nodes []string) error {
	if h == nil {
		return nil
	}
	for i, name := range h.Spare {
		if !slices.Contains(nodes, name) {
			path := "spare"
			if len(h.Spare) > 1 {
				path += yamldoc.Index(i)
			}
			return yamldoc.Errorf(path, "there is no node %s", text.Quote(name)).Hintf("%s", text.Suggest(name, nodes))
		}
	}
	switch {
	case !slices.ContainsFunc(nodes, func(name string) bool { return !slices.Contains(h.Spare, name) }):
		return yamldoc.Errorf("spare", "every node is spared").Hintf("leave one out; for no outages, write hunt: {faults: [frames]}")
	case h.For != nil && h.For.First == 0:
		return yamldoc.Errorf("for", "an outage must last more than zero").Hintf("write it as in 200ms..4s")
	case h.Most > maxOutages:
		return yamldoc.Errorf("most", "%d outages are too many", h.Most).Hintf("the most is %d", maxOutages)
	}
	return nil
}
