package conform

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
)

// failedCheck is the value of the panic by which a check ends its task.
type failedCheck string

// checked runs a task, and returns the check that failed in it, if one did.
func checked(task func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case failedCheck:
			err = errors.New(string(value))
		default:
			panic(value)
		}
	}()
	task()
	return nil
}

func failf(format string, args ...any) {
	panic(failedCheck(fmt.Sprintf(format, args...) + "\nat " + callers()))
}

// callers lists the lines of the suite that led to a check, innermost first.
func callers() string {
	_, own, _, _ := runtime.Caller(0)
	var lines []string
	for depth := 1; ; depth++ {
		_, file, line, found := runtime.Caller(depth)
		if !found {
			return strings.Join(lines, ", from ")
		}
		if name := path.Base(file); path.Dir(file) == path.Dir(own) && file != own && name != "steps.go" {
			lines = append(lines, fmt.Sprintf("%s:%d", name, line))
		}
	}
}

// is checks the outcome of a call or a descriptor. Nil stands for success.
func is(got, want error) {
	if !errors.Is(got, want) {
		failf("expected %s, got %s", describe(want), describe(got))
	}
}

func describe(err error) string {
	if err == nil {
		return "success"
	}
	return fmt.Sprintf("%q", err)
}

func ok(err error) { is(err, nil) }

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func errOf[T any](_ T, err error) error { return err }

// onlyErr is errOf for a call that is yet to be made.
func onlyErr[A, T any](call func(A) (T, error)) func(A) error {
	return func(argument A) error { return errOf(call(argument)) }
}

func equal[T comparable](what string, got, want T) {
	if got != want {
		failf("%s: expected %+v, got %+v", what, want, got)
	}
}

// same is equal for objects, whose contents belong to the provider and cannot be printed.
func same[T any](what string, got, want *T) {
	if got != want {
		failf("%s: expected the one at %p, got the one at %p", what, want, got)
	}
}

func sameBytes(what string, got, want []byte) {
	if bytes.Equal(got, want) {
		return
	}
	equal("the length of "+what, len(got), len(want))
	for i := range got {
		if got[i] != want[i] {
			failf("byte %d of %s: expected %#02x, got %#02x", i, what, want[i], got[i])
		}
	}
}

// untouched checks memory that began as zeros, which no pattern contains.
func untouched(what string, memory []byte) {
	if bytes.Count(memory, []byte{0}) != len(memory) {
		sameBytes(what, memory, make([]byte, len(memory)))
	}
}
