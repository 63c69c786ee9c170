package control

import (
	"errors"
	"fmt"
	"os"

	"github.com/vianet/vianet/internal/vi/agent"
)

// The kinds of error that a caller can tell apart.
var (
	ErrNotUp         = errors.New("the cluster is not up")
	ErrAlreadyUp     = errors.New("the cluster is already up")
	ErrVersion       = errors.New("the cluster is of another version")
	ErrNoProgram     = errors.New("no such program")
	ErrNotExecutable = errors.New("the program cannot be run")
)

// ErrWentDown is the ErrNotUp of a cluster that was up when it was found.
var ErrWentDown = Mark(ErrNotUp, "the cluster went down")

// ErrSilent says that a supervisor is there, but stopped or hung.
var ErrSilent = Mark(os.ErrDeadlineExceeded, "the cluster does not answer")

// kinds are the errors that keep their identity across a connection.
var kinds = map[string]error{
	"unsupported":    errors.ErrUnsupported,
	"no-port":        agent.ErrNoPort,
	"version":        ErrVersion,
	"no-program":     ErrNoProgram,
	"not-executable": ErrNotExecutable,
}

// Mark returns an error that has its own text, and that errors.Is matches with kind.
func Mark(kind error, format string, args ...any) error {
	return marked{kind, fmt.Sprintf(format, args...)}
}

type marked struct {
	kind error
	text string
}

func (m marked) Error() string { return m.text }
func (m marked) Unwrap() error { return m.kind }

// Failure is an error as it crosses a connection. The zero value is success.
type Failure struct {
	Text string `json:"error,omitempty"`
	Kind string `json:"kind,omitempty"`
}

// FailureOf prepares err, which may be nil, to be sent.
func FailureOf(err error) Failure {
	if err == nil {
		return Failure{}
	}
	for name, kind := range kinds {
		if errors.Is(err, kind) {
			return Failure{err.Error(), name}
		}
	}
	return Failure{Text: err.Error()}
}

// Err undoes FailureOf.
func (f Failure) Err() error {
	if f.Text == "" {
		return nil
	}
	return marked{kinds[f.Kind], f.Text}
}
