package conform

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// program returns the test as each node runs it.
func (t test) program(virtualTime bool) node.Program {
	return func(n *node.Node) error {
		return checked(func() {
			f := fixture{Node: n, level: cmp.Or(t.level, via.ReliableDelivery), virtualTime: virtualTime}.another(t.config)
			t.run(f)
			// Neither node closes its NIC while the other may need an answer
			// from it, or would take the closing for an error of the test.
			f.sync()
			f.noErrors()
			f.sync()
		})
	}
}

// isClient is true on the first node, which makes the requests and starts the
// transfers. The second is the server.
func (t *fixture) isClient() bool { return t.Index() == 0 }

// sync is a barrier between the two nodes. It calls into the NIC before and after, so that RDMA writes to
// memory are ordered against the accesses of the test.
func (t *fixture) sync() {
	t.nic.Stats()
	t.Barrier()
	t.nic.Stats()
}

// both runs one step on each node, and returns when both are done.
func (t *fixture) both(client, server func()) {
	if t.isClient() {
		client()
	} else {
		server()
	}
	t.sync()
}

func (t *fixture) client(step func()) { t.both(step, func() {}) }
func (t *fixture) server(step func()) { t.both(func() {}, step) }

// spawn starts a task that may use checks.
func (t *fixture) spawn(task func()) *node.Task {
	return t.Go("a task of the test", func() error { return checked(task) })
}

// threads runs tasks that may use checks, and waits for them.
func (t *fixture) threads(count int, task func(i int)) {
	t.Parallel("thread", count, func(i int) error { return checked(func() { task(i) }) })
}

// besideConnection runs each test of refused calls beside a connection, which must work afterwards.
func besideConnection(tests []test) []test {
	wrapped := slices.Clone(tests)
	for i, inner := range tests {
		wrapped[i].run = func(t *fixture) {
			bystander := t.connected()
			inner.run(t)
			bystander.works()
		}
	}
	return wrapped
}

// blocked starts a call, checks that it does not return yet, and gives the queue that its outcome will come on.
func (t *fixture) blocked(call func() error) *node.Queue[error] {
	outcome := node.NewQueue[error](t.Node)
	t.spawn(func() { outcome.Put(call()) })
	nothing("return from a call that must block", outcome)
	return outcome
}
