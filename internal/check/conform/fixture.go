package conform

import (
	"errors"
	"time"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

const (
	// waitTimeout is how long to wait for something that must happen. It only bounds a failing test.
	waitTimeout = 30 * time.Second
	// moment is how long to wait for something that must not happen.
	moment = 20 * time.Millisecond
)

// fixture is one NIC handle on one of a test's two nodes.
type fixture struct {
	*node.Node
	level       via.Reliability
	virtualTime bool

	nic    *via.NIC
	tap    *tap
	tag    *via.Tag // of every VI and region, unless a test says otherwise
	errors *node.Queue[*via.AsyncError]
}

// another opens one more handle of the node's NIC.
func (t fixture) another(config via.Config) *fixture {
	tapped := &tap{Device: must(t.OpenDevice())}
	other := t.on(must(t.OpenOn(tapped, config)))
	other.tap = tapped
	return other
}

// loopback opens a handle that reaches only this program. Live, it is much
// cheaper than another.
func (t *fixture) loopback() *fixture { return t.on(must(t.OpenLoopback(via.Config{}))) }

func (t fixture) on(handle *via.NIC) *fixture {
	t.nic, t.tap, t.tag, t.errors = handle, nil, must(handle.NewTag()), node.NewQueue[*via.AsyncError](t.Node)
	ok(handle.OnError(t.errors.Put))
	return &t
}

func (t *fixture) limits() via.Limits { return must(t.nic.Attributes()).Limits }

// peer is the address of a discriminator on the other node, and self on this one.
func (t *fixture) peer(discriminator string) via.Address {
	return via.Address{Host: t.Hosts()[1-t.Index()].Addr, Discriminator: discriminator}
}

func (t *fixture) self(discriminator string) via.Address {
	return via.Address{Host: t.nic.Addr(), Discriminator: discriminator}
}

// nowhere is the address of no node.
var nowhere = nic.Addr{0x02, 0xFF, 0xFF, 0xFF, 0xFF, 0xFE}

// swap gives each node what the other passes.
func (t *fixture) swap(data []byte) []byte { return t.Exchange(data)[1-t.Index()] }

// next returns the next value that a handler or a task puts on a queue.
func next[T any](what string, q *node.Queue[T]) T {
	value, came := q.Take(waitTimeout)
	if !came {
		failf("expected %s, got none in %v", what, waitTimeout)
	}
	return value
}

// nothing checks that a queue stays empty.
func nothing[T any](what string, q *node.Queue[T]) {
	if _, came := q.Take(moment); came {
		failf("expected no %s, got one", what)
	}
}

// reported checks the next asynchronous error, and returns it.
func (t *fixture) reported(code via.AsyncCode, vi *via.VI) via.AsyncError {
	err := next("the asynchronous error '"+code.String()+"'", t.errors)
	equal("the asynchronous error", err.Code, code)
	same("the VI of the asynchronous error", err.VI, vi)
	return *err
}

// noErrors checks that the test has accounted for every asynchronous error so far.
func (t *fixture) noErrors() {
	if err, came := t.errors.Take(0); came {
		failf("expected no asynchronous error, got %q", err)
	}
}

// spin polls the condition until it holds. Only the condition may call the provider.
func (t *fixture) spin(what string, holds func() bool) {
	for deadline := t.Now() + waitTimeout; !holds(); t.Yield() {
		if t.Now() > deadline {
			failf("expected %s, and gave up after %v", what, waitTimeout)
		}
	}
}

// poll repeats a Done call until it has an outcome.
func poll[T any](t *fixture, done func() (T, error)) (value T, err error) {
	t.spin("a poll to find something", func() bool {
		value, err = done()
		return !errors.Is(err, via.ErrNotDone)
	})
	return value, err
}

// timesOut checks that a call with a short timeout times out. In a simulation it also checks how long that
// took.
func (t *fixture) timesOut(call func(timeout time.Duration) error) {
	start := t.Now()
	is(call(moment), via.ErrTimeout)
	if t.virtualTime {
		equal("the time until the timeout", t.Now()-start, moment)
	}
}
