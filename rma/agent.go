package rma

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/via"
)

// An agent answers the calls to one rank, on a task of its own. It never waits
// for one caller: a call that must wait is answered when another has made way.
type agent struct {
	arch    arch.Arch
	cq      *via.CQ
	clients []client // by rank
	gone    int      // how many of their connections have ended

	// The barrier, at the root:
	arrived []int
	meeting request // of the first to arrive
	failure *reply  // why the ranks can never meet again

	mu      sync.Mutex
	windows map[int]*exposure
}

type client struct {
	vi             *via.VI
	request, reply mailbox
	replied        bool // the reply is still on the send queue
	gone           bool
}

// exposure is a rank's part of a window, as its agent sees it.
type exposure struct {
	public  *via.Region
	size    int
	checker *checker
	lock    lock
}

func newAgent(nic *via.NIC, own arch.Arch, ranks int) (*agent, error) {
	cq, err := nic.NewCQ(ranks)
	if err != nil {
		return nil, err
	}
	const each = maxRequest + maxReply
	region, err := nic.Register(make([]byte, ranks*each), via.MemAttributes{})
	if err != nil {
		return nil, err
	}
	a := &agent{arch: own, cq: cq, clients: make([]client, ranks), windows: map[int]*exposure{}}
	for rank := range a.clients {
		c := &a.clients[rank]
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
	return a, nil
}

// expose adds a window, or with nil removes it.
func (a *agent) expose(id int, e *exposure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.windows[id] = e; e == nil {
		delete(a.windows, id)
	}
}

func (a *agent) window(id int) *exposure {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.windows[id]
}

// allWindows lists them in a repeatable order.
func (a *agent) allWindows() (all []*exposure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(a.windows)) {
		all = append(all, a.windows[id])
	}
	return all
}

// serve returns when every rank has hung up, or the NIC is closed.
func (a *agent) serve() error {
	for a.gone < len(a.clients) {
		completion, err := a.cq.Wait(via.Forever)
		var d *via.Descriptor
		if err == nil {
			d, err = completion.Dequeue()
		}
		if d == nil {
			break
		}
		if err != nil {
			a.lose(int(d.ID))
		} else {
			a.handle(int(d.ID))
		}
	}
	return nil
}

func (a *agent) handle(rank int) {
	c := &a.clients[rank]
	var r request
	fields := r.fields()
	operands := takeFields(c.request.buffer[:c.request.Length], fields[:])
	// Nothing arrives before the reply. Until then the receive tells of a broken connection.
	if c.vi.PostRecv(&c.request.Descriptor) != nil {
		return // the NIC is closed
	}
	if r.kind <= callClose {
		a.arrive(rank, r)
		return
	}
	switch e := a.window(r.window); {
	case e == nil:
		a.answer(rank, refusal("the target has freed the window"))
	case r.kind == callDescribe:
		a.answer(rank, e.describe())
	case r.kind == callLock:
		e.lock.waiting.Push(claim{rank, LockMode(r.op)})
		a.grant(&e.lock)
	case r.kind == callUnlock:
		e.lock.release(rank)
		a.answer(rank, reply{})
		a.grant(&e.lock)
	case r.kind == callCheck:
		a.answer(rank, misuseReply(e.checker.note(use(r.op), r.shape)))
	default:
		a.answer(rank, a.accumulate(e.public.Bytes(), &r, operands))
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

// answer has no error to give: a connection that has failed also fails its receive.
func (a *agent) answer(rank int, r reply) {
	c := &a.clients[rank]
	if c.replied {
		_, _ = c.vi.SendWait(via.Forever) // the new call brought the acknowledgement
	}
	fields := r.fields()
	rest := putFields(c.reply.buffer, fields[:])
	c.replied = c.reply.send(c.vi, len(rest)-copy(rest, r.reason)) == nil
}

func lostReply(rank int) reply { return reply{status: rankLost, values: [3]int{rank}} }

// arrive is the barrier.
func (a *agent) arrive(rank int, r request) {
	if a.arrived = append(a.arrived, rank); len(a.arrived) == 1 {
		a.meeting = r
	}
	switch m := a.meeting; {
	case a.failure != nil:
		a.dismiss(*a.failure)
	case r != m:
		a.abandon(refusal("rank %d called %s where rank %d called %s", rank, r.describe(), a.arrived[0], m.describe()))
	case len(a.arrived) == len(a.clients):
		a.dismiss(reply{})
	}
}

// abandon fails the barrier now and from now on.
func (a *agent) abandon(why reply) {
	a.failure = cmp.Or(a.failure, &why)
	a.dismiss(*a.failure)
}

func (a *agent) dismiss(r reply) {
	for _, rank := range a.arrived {
		a.answer(rank, r)
	}
	a.arrived = a.arrived[:0]
}

// lose fails the calls that wait for a rank whose connection has ended.
func (a *agent) lose(rank int) {
	a.clients[rank].gone = true
	a.gone++
	a.abandon(lostReply(rank))
	for _, e := range a.allWindows() {
		e.lock.abandon(rank)
		a.grant(&e.lock)
	}
}
