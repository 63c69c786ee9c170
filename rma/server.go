package rma

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/via"
)

// A server answers the calls to one rank, on a task of its own. It never blocks on one caller: a call that must
// wait, for a lock or a barrier, is queued and answered later.
type server struct {
	arch    arch.Arch
	cq      *via.CQ
	clients []client // by rank
	gone    int      // how many of their connections have ended

	// The barrier, at the root:
	arrived   []int
	firstCall request // of the first to arrive
	failure   *reply  // why the ranks can never meet again

	mu      sync.Mutex
	windows map[int]*exposure
}

type client struct {
	vi             *via.VI
	request, reply mailbox
	replied        bool // the reply is still on the send queue
	gone           bool
}

// exposure is a rank's part of a window, as its server sees it.
type exposure struct {
	public  *via.Region
	size    int
	checker *checker
	lock    lock
}

func newServer(nic *via.NIC, own arch.Arch, ranks int) (*server, error) {
	cq, err := nic.NewCQ(ranks)
	if err != nil {
		return nil, err
	}
	const each = maxRequest + maxReply
	region, err := nic.Register(make([]byte, ranks*each), via.MemAttributes{})
	if err != nil {
		return nil, err
	}
	srv := &server{arch: own, cq: cq, clients: make([]client, ranks), windows: map[int]*exposure{}}
	for rank := range srv.clients {
		c := &srv.clients[rank]
		c.request.init(region, rank*each, maxRequest)
		c.reply.init(region, rank*each+maxRequest, maxReply)
		c.request.ID = uint64(rank)
		if c.vi, err = nic.NewVI(via.VIAttributes{Reliability: via.ReliableReception, RDMAWrite: true, RDMARead: true}, nil, cq); err != nil {
			return nil, err
		}
		if err := c.vi.PostRecv(&c.request.Descriptor); err != nil {
			return nil, err
		}
	}
	return srv, nil
}

// expose adds a window, or with nil removes it.
func (srv *server) expose(id int, e *exposure) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.windows[id] = e
	if e == nil {
		delete(srv.windows, id)
	}
}

func (srv *server) window(id int) *exposure {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	return srv.windows[id]
}

// allWindows lists them in a repeatable order.
func (srv *server) allWindows() (all []*exposure) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(srv.windows)) {
		all = append(all, srv.windows[id])
	}
	return all
}

// serve returns when every rank has disconnected, or the NIC is closed.
func (srv *server) serve() error {
	for srv.gone < len(srv.clients) {
		completion, err := srv.cq.Wait(via.Forever)
		var d *via.Descriptor
		if err == nil {
			d, err = completion.Dequeue()
		}
		if d == nil {
			break
		}
		if err != nil {
			srv.lose(int(d.ID))
		} else {
			srv.handle(int(d.ID))
		}
	}
	return nil
}

func (srv *server) handle(rank int) {
	c := &srv.clients[rank]
	var r request
	fields := r.fields()
	operands := takeFields(c.request.buffer[:c.request.Length], fields[:])
	// The next call comes only after the reply. Until then, this receive is what reports a broken connection.
	if c.vi.PostRecv(&c.request.Descriptor) != nil {
		return // the NIC is closed
	}
	if r.kind <= callClose {
		srv.arrive(rank, r)
		return
	}
	switch e := srv.window(r.window); {
	case e == nil:
		srv.answer(rank, refusal("the target has freed the window"))
	case r.kind == callDescribe:
		srv.answer(rank, e.describe())
	case r.kind == callLock:
		e.lock.waiting.Push(lockRequest{rank, LockMode(r.op)})
		srv.grant(&e.lock)
	case r.kind == callUnlock:
		e.lock.release(rank)
		srv.answer(rank, reply{})
		srv.grant(&e.lock)
	case r.kind == callCheck:
		srv.answer(rank, misuseReply(e.checker.note(use(r.op), r.shape)))
	default:
		srv.answer(rank, srv.accumulate(e.public.Bytes(), &r, operands))
	}
}

func (e *exposure) describe() reply {
	r := reply{values: [3]int{int(e.public.Remote(0).Handle), e.size}}
	if e.checker != nil {
		r.values[2] = 1
	}
	return r
}

func misuseReply(misuse Misuse, offset int) reply {
	if misuse == 0 {
		return reply{}
	}
	return reply{status: misused, values: [3]int{int(misuse), offset}}
}

// answer sends a reply. It ignores errors, since a broken connection also fails its receive.
func (srv *server) answer(rank int, r reply) {
	c := &srv.clients[rank]
	if c.replied {
		_, _ = c.vi.SendWait(via.Forever) // the new call brought the acknowledgement
	}
	fields := r.fields()
	rest := putFields(c.reply.buffer, fields[:])
	c.replied = c.reply.send(c.vi, len(rest)-copy(rest, r.reason)) == nil
}

func lostReply(rank int) reply { return reply{status: rankLost, values: [3]int{rank}} }

// arrive adds a rank to the barrier, and releases it once all ranks have come.
func (srv *server) arrive(rank int, r request) {
	if srv.arrived = append(srv.arrived, rank); len(srv.arrived) == 1 {
		srv.firstCall = r
	}
	switch m := srv.firstCall; {
	case srv.failure != nil:
		srv.releaseBarrier(*srv.failure)
	case r != m:
		srv.abandon(refusal("rank %d called %s where rank %d called %s", rank, r.describe(), srv.arrived[0], m.describe()))
	case len(srv.arrived) == len(srv.clients):
		srv.releaseBarrier(reply{})
	}
}

// abandon fails the barrier now and from now on.
func (srv *server) abandon(why reply) {
	srv.failure = cmp.Or(srv.failure, &why)
	srv.releaseBarrier(*srv.failure)
}

func (srv *server) releaseBarrier(r reply) {
	for _, rank := range srv.arrived {
		srv.answer(rank, r)
	}
	srv.arrived = srv.arrived[:0]
}

// lose fails the calls that wait for a rank whose connection has ended.
func (srv *server) lose(rank int) {
	srv.clients[rank].gone = true
	srv.gone++
	srv.abandon(lostReply(rank))
	for _, e := range srv.allWindows() {
		e.lock.abandon(rank)
		srv.grant(&e.lock)
	}
}
