package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vianet/vianet/via"
)

// Kind classes a failure, so that a scenario can expect it.
type Kind string

// The kinds of failure.
const (
	MessageLost    Kind = "message-lost"
	OutOfOrder     Kind = "out-of-order"
	WrongData      Kind = "wrong-data"
	ConnectTimeout Kind = "connect-timeout"
	ConnectionLost Kind = "connection-lost"
	Protocol       Kind = "protocol" // a message is malformed, or of an unknown type
	Misuse         Kind = "misuse"   // a checker caught a wrong use of a library
	Error          Kind = "error"    // a program returned an error of no other kind
	Exit           Kind = "exit"
	Signal         Kind = "signal"
	Panic          Kind = "panic"
	Timeout        Kind = "timeout"
	Deadlock       Kind = "deadlock"
	Stuck          Kind = "stuck" // a simulated task blocked outside the simulator
)

// Kinds lists every kind of failure.
func Kinds() []Kind {
	return []Kind{
		MessageLost, OutOfOrder, WrongData, ConnectTimeout, ConnectionLost, Protocol, Misuse,
		Error, Exit, Signal, Panic, Timeout, Deadlock, Stuck,
	}
}

// A Failure says how and where a run went wrong.
type Failure struct {
	Kind Kind   `json:"kind"`
	Node string `json:"node,omitempty"`
	// Command is the command that failed, in a workload of commands.
	Command string `json:"command,omitempty"`
	// Status is that command's exit status, or 128 plus the signal that ended it.
	Status int    `json:"status,omitempty"`
	Detail string `json:"detail"`
	// Output is what that command printed.
	Output string `json:"-"`
	// Files is the folder in which the run's files were kept, if they were.
	Files string `json:"-"`
}

func (f *Failure) Error() string {
	if f.Node == "" {
		return fmt.Sprintf("%s: %s", f.Kind, f.Detail)
	}
	return fmt.Sprintf("%s on %s: %s", f.Kind, f.Node, f.Detail)
}

// Failf returns an error that fails the run with the given kind. One that is not
// among Kinds is an Error, since no scenario file could name it.
func Failf(kind Kind, format string, args ...any) error {
	return &Failure{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// failureOf classes an error that a task of the named node returned.
func failureOf(name string, err error) *Failure {
	var known *Failure
	if errors.As(err, &known) && slices.Contains(Kinds(), known.Kind) {
		return &Failure{Kind: known.Kind, Node: name, Detail: known.Detail}
	}
	kind := Error
	for _, lost := range []error{via.ErrFlushed, via.ErrPartial, via.ErrTransport, via.ErrRemoteDescriptor} {
		if errors.Is(err, lost) {
			kind = ConnectionLost
		}
	}
	return &Failure{Kind: kind, Node: name, Detail: err.Error()}
}
