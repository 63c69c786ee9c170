package conform

import (
	"slices"

	"github.com/vianet/vianet/via"
)

// service is the discriminator of a test that needs only one.
const service = "conform"

// end is a VI with the checks that tests make of it.
type end struct {
	*via.VI
	t *fixture
	// window is memory that the peer's RDMA may use, and remote is the start of the peer's.
	window *via.Region
	remote via.RemoteAddress
}

// attributes are those of a VI that allows all that the test's level can do.
func (t *fixture) attributes() via.VIAttributes {
	return via.VIAttributes{
		Reliability: t.level, MaxTransferSize: via.MaxTransferSize,
		Tag: t.tag, RDMAWrite: true, RDMARead: t.level != via.Unreliable,
	}
}

func (t *fixture) idle() *end { return t.idleOn(nil, nil) }

func (t *fixture) idleOn(sendCQ, recvCQ *via.CQ) *end {
	return &end{VI: must(t.nic.NewVI(t.attributes(), sendCQ, recvCQ)), t: t}
}

// connected returns this node's end of a new connection between the nodes.
func (t *fixture) connected() *end { return t.idle().connect() }

// connect connects the two nodes' VIs, as client and server.
func (e *end) connect() *end {
	e.t.requested(e, nil, func(r *via.Request) { ok(r.Accept(e.VI)) })
	return e
}

// requested has the client ask for a connection and the server answer, and checks the client's outcome.
func (t *fixture) requested(client *end, want error, answer func(*via.Request)) {
	var waiter *via.ConnectWaiter
	t.server(func() { waiter = must(t.nic.PostConnectWait(service)) })
	t.both(
		func() { is(errOf(client.Connect("", t.peer(service), waitTimeout)), want) },
		func() { answer(must(waiter.Wait(waitTimeout))) })
}

// connectLocally connects two VIs of one node.
func connectLocally(client, server *end) {
	waiter := must(server.t.nic.PostConnectWait(service))
	accepting := server.t.spawn(func() { ok(must(waiter.Wait(waitTimeout)).Accept(server.VI)) })
	must(client.Connect("", server.t.self(service), via.Forever))
	accepting.Wait()
}

// hangUp has the client disconnect, and leaves both VIs idle.
func (e *end) hangUp() {
	e.t.both(func() { ok(e.Disconnect()) }, func() {
		e.lost()
		ok(e.Disconnect())
	})
	e.in(via.Idle)
}

// change alters some of the VI's attributes.
func (e *end) change(edit func(*via.VIAttributes)) error {
	attributes := must(e.Query()).Attributes
	edit(&attributes)
	return e.SetAttributes(attributes)
}

// expose gives each end a window that starts as a copy of data.
func (e *end) expose(data []byte) *end {
	e.window = must(e.t.nic.Register(slices.Clone(data), e.t.openToRDMA()))
	e.remote = e.t.shareAddress(e.window.Remote(0))
	return e
}

// blank returns a connection with zeroed windows.
func (t *fixture) blank(size int) *end { return t.connected().expose(make([]byte, size)) }

// rdma makes d an operation on the peer's window.
func (e *end) rdma(op via.Op, offset int, d *via.Descriptor) *via.Descriptor {
	d.Op, d.Remote = op, via.RemoteAddress{Handle: e.remote.Handle, Offset: e.remote.Offset + uint64(offset)}
	return d
}

func (e *end) write(offset int, data []byte, sizes ...int) *via.Descriptor {
	return e.rdma(via.OpWrite, offset, e.t.message(data, sizes...))
}

func (e *end) read(offset int, sizes ...int) *via.Descriptor {
	return e.rdma(via.OpRead, offset, e.t.buffer(sizes...))
}

// holds checks that a blank window has received data at offset, and nothing else.
func (e *end) holds(offset int, data []byte) {
	want := make([]byte, len(e.window.Bytes()))
	copy(want[offset:], data)
	sameBytes("the window", e.window.Bytes(), want)
}

func (e *end) send(d *via.Descriptor) *via.Descriptor {
	ok(e.PostSend(d))
	return d
}

func (e *end) recv(d *via.Descriptor) *via.Descriptor {
	ok(e.PostRecv(d))
	return d
}

// ready posts a receive on each node, and waits until the other has too.
func (e *end) ready(sizes ...int) *via.Descriptor {
	d := e.recv(e.t.buffer(sizes...))
	e.t.sync()
	return d
}

// sent checks that d is the next to leave the send queue, and its outcome.
func (e *end) sent(d *via.Descriptor, want error) {
	got, err := e.SendWait(waitTimeout)
	dequeued(got, err, d, want)
}

// received is sent for the receive queue.
func (e *end) received(d *via.Descriptor, want error) {
	got, err := e.RecvWait(waitTimeout)
	dequeued(got, err, d, want)
}

func dequeued(got *via.Descriptor, err error, d *via.Descriptor, want error) {
	is(err, want)
	same("the descriptor dequeued", got, d)
	equal("the descriptor is done", d.Done(), true)
	is(d.Err(), want)
}

// do posts d to the send queue, and waits for it to succeed.
func (e *end) do(d *via.Descriptor) *via.Descriptor {
	e.sent(e.send(d), nil)
	return d
}

// expect checks that the receive d completes with data.
func (e *end) expect(d *via.Descriptor, data []byte) {
	e.received(d, nil)
	sameBytes("the message", contents(d), data)
}

// exchange has both ends send the same data, which each gets in its receive d.
func (e *end) exchange(d *via.Descriptor, data []byte) {
	e.do(e.t.message(data))
	e.expect(d, data)
}

// stillWaiting checks that no receive completes.
func (e *end) stillWaiting() { is(errOf(e.RecvWait(moment)), via.ErrTimeout) }

// works passes a message each way between the nodes.
func (e *end) works() {
	e.t.sync()
	d := e.ready(large)
	e.do(e.t.message(pattern(e.t.Index(), large)))
	e.expect(d, pattern(1-e.t.Index(), large))
	e.t.sync()
}

// passes sends a message to a VI of the same node.
func (e *end) passes(to *end, data []byte) {
	d := to.recv(to.t.buffer(len(data)))
	e.do(e.t.message(data))
	to.expect(d, data)
}

func (e *end) in(state via.State) { equal("the VI's state", must(e.Query()).State, state) }

func (e *end) reaches(state via.State) {
	e.t.spin("the VI to be "+state.String(), func() bool { return must(e.Query()).State == state })
}

// lost checks that the end hears that its connection has gone.
func (e *end) lost() {
	e.t.reported(via.ConnectionLost, e.VI)
	e.in(via.Broken)
}

// breaksOn checks that the send d fails, and that the connection goes with it.
func (e *end) breaksOn(d *via.Descriptor, want error) {
	e.sent(d, want)
	e.lost()
}
