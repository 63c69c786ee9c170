package trace

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
)

// An Event is one entry of a run's timeline.
type Event struct {
	// At counts from when the rules began, as a rule's At and a Frame's do.
	// It is negative during the start-up of a live run.
	At time.Duration `json:"at_ns"`
	// Node is empty if the event is not about one node.
	Node string `json:"node,omitzero"`
	Kind Kind   `json:"kind"`
	// Text is the line that was logged, without its newline, or else a phrase that says what
	// happened. A logged line may hold any bytes, so a viewer must escape it.
	Text string `json:"text"`
	// Command names the command that the event concerns. It is empty for a Go program.
	Command string `json:"command,omitzero"`
	// Rule names the rule that started, ended, or halted the node.
	Rule string `json:"rule,omitzero"`
	// Count is how many events a Cut stands for.
	Count int `json:"count,omitzero"`
}

// StartUp is the At of an event that is reported as it happens, before the rules have begun.
// In the finished timeline, that event has its real time.
const StartUp = time.Duration(math.MinInt64)

// Kind is what an Event is about.
type Kind string

// The kinds.
const (
	Log       Kind = "log"   // a line from a command or a Go program
	Start     Kind = "start" // of a command or a Go program
	Ready     Kind = "ready"
	Exit      Kind = "exit"
	Crash     Kind = "crash" // of a node
	Restart   Kind = "restart"
	Pause     Kind = "pause"
	Resume    Kind = "resume"
	RuleStart Kind = "rule-start"
	RuleEnd   Kind = "rule-end"
	Break     Kind = "break" // of a VI or TCP connection
	Failure   Kind = "failure"
	Note      Kind = "note" // a remark of vianet's that may explain a failure
	Cut       Kind = "cut"  // events were left out here
)

// Landmark reports whether the events around one of this kind are those that explain a run.
func (k Kind) Landmark() bool {
	switch k {
	case RuleStart, RuleEnd, Crash, Restart, Pause, Resume, Failure:
		return true
	}
	return false
}

// String returns the event as one line that is safe to print. A bar marks what a node logged, and a star the rest.
func (e Event) String() string {
	at, mark := "start-up", "*"
	if e.At != StartUp {
		at = fmt.Sprintf("%.6fs", e.At.Seconds())
	}
	if e.Kind == Log {
		mark = "|"
	}
	who := strings.TrimSpace(strings.TrimSpace(e.Node+" "+e.Command) + " " + mark)
	return fmt.Sprintf("%11s  %s %s", at, text.Printable(who), text.Printable(strings.ReplaceAll(e.Text, "\t", " ")))
}
