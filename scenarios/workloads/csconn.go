package workloads

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

const greetingSize, maxThreads = 32, 4096

// csconn has threads on the other nodes connect to the first, again and again.
type csconn struct {
	connection
	Threads     int `json:"threads" file:"nonzero" help:"how many threads"`
	Connections int `json:"connections" file:"nonzero" help:"how many connections each thread makes"`
}

func init() {
	register(workload[csconn]{
		name:     "csconn",
		defaults: csconn{connection: defaultConnection, Threads: 64, Connections: 4},
		validate: func(o csconn) error { return validateThreads(o.Threads) },
		program:  csconn.run,
	})
}

func validateThreads(threads int) error {
	return atMost("threads", threads, maxThreads, "threads are too many")
}

func (o csconn) run(r *run) error {
	r.conn = o.connection
	if err := r.open(); err != nil {
		return err
	}
	for i := 0; r.node.Index() == 0 && i < o.Threads; i++ {
		waiter, err := r.nic.PostConnectWait(r.workload)
		if err != nil {
			return err
		}
		r.node.Go(fmt.Sprint("server ", i), func() error { return r.serveGreetings(waiter) })
	}
	r.node.Barrier()

	start := r.node.Now()
	r.node.Parallel("thread", o.Threads, func(thread int) error {
		if r.last > 0 && r.node.Index() != 1+thread%r.last {
			return nil
		}
		return r.greetRepeatedly(thread, o.Connections)
	})
	r.rate("connections_per_second", o.Threads*o.Connections, r.finish(start))
	return r.nic.Close() // which ends the servers
}

func (r *run) greetRepeatedly(thread, connections int) error {
	vi, err := r.newVI()
	if err != nil {
		return err
	}
	_, slots, err := r.slots(1, greetingSize)
	if err != nil {
		return err
	}
	for i := range connections {
		var failure *node.Failure
		if err := r.greet(vi, &slots[0], thread*connections+i); errors.As(err, &failure) {
			return node.Failf(failure.Kind, "thread %d, connection %d: %s", thread, i, failure.Detail)
		} else if err != nil {
			return fmt.Errorf("thread %d, connection %d: %w", thread, i, err)
		}
	}
	return nil
}

// greet connects, has the server echo one message, and disconnects.
func (r *run) greet(vi *via.VI, echo *via.Descriptor, message int) error {
	if err := vi.PostRecv(echo); err != nil {
		return err
	}
	if err := r.connect(vi, 0, r.workload); err != nil {
		return err
	}
	if err := vi.PostSend(&via.Descriptor{Segments: []via.Segment{r.filled(message, greetingSize)}}); err != nil {
		return err
	}
	if _, err := r.receive(vi, r.receiveTimeout()); errors.Is(err, via.ErrTimeout) {
		return node.Failf(node.MessageLost, "the message or its echo never arrived")
	} else if err != nil {
		return err
	}
	if !r.filler.is(message, greetingSize, contents(echo)) {
		return node.Failf(node.WrongData, "the echo is not the message")
	}
	if _, err := vi.SendWait(via.Forever); err != nil {
		return err
	}
	return vi.Disconnect()
}

// serveGreetings serves clients until the NIC is closed. It leaves it to them
// to report a connection that fails, since they know which one it was.
func (r *run) serveGreetings(waiter *via.ConnectWaiter) error {
	vi, err := r.newVI()
	var slots []via.Descriptor
	if err == nil {
		_, slots, err = r.slots(2, greetingSize)
	}
	for err == nil {
		greeting := r.awaitGreeting(waiter, vi, slots)
		// The client reconnects as soon as it has its echo, so post the next waiter before echoing.
		waiter, err = r.nic.PostConnectWait(r.workload)
		if greeting != nil && vi.PostSend(greeting) == nil {
			_, _ = vi.RecvWait(via.Forever) // flushed when the client disconnects
		}
		err = cmp.Or(err, reset(vi))
	}
	if _, closed := r.nic.Attributes(); closed != nil {
		return nil //nolint:nilerr // that is how a server is told to stop
	}
	return err
}

// awaitGreeting accepts a client, and returns its message or nil.
func (r *run) awaitGreeting(waiter *via.ConnectWaiter, vi *via.VI, slots []via.Descriptor) *via.Descriptor {
	if vi.PostRecv(&slots[0]) != nil || vi.PostRecv(&slots[1]) != nil || r.accept(waiter, vi, via.Forever) != nil {
		return nil
	}
	if greeting, err := vi.RecvWait(via.Forever); err == nil {
		return greeting
	}
	return nil
}

// reset disconnects vi and empties its queues.
func reset(vi *via.VI) error {
	err := vi.Disconnect()
	for _, dequeue := range []func() (*via.Descriptor, error){vi.SendDone, vi.RecvDone} {
		for d, _ := dequeue(); d != nil; d, _ = dequeue() {
			continue
		}
	}
	return err
}
