package lo

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/device/poll"
	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

const (
	mtu = 16 << 10
	// A sender retries a full socket after a quarter of the time that it has waited so far. After maxStall it drops
	// the frames, or one stopped process would block all others.
	minRetry = 20 * time.Microsecond
	maxStall = time.Second
	// maxRetry also caps how much one wait adds to the stall, so that a sender that was itself suspended does not
	// drop frames for it.
	maxRetry = maxStall / 16
)

type device struct {
	port      uint16
	socket    *socket
	waiter    *poll.Waiter
	directory *directory
	agent     agent.Agent
	peers     map[uint16]*peer
	scratch   []byte       // the agent overwrites a frame, which may have to be sent again
	retry     atomic.Int64 // when to try a refused Send again, or 0
}

type peer struct {
	// The kernel charges unread frames to the socket that sent them. If peers
	// shared one, any that stopped reading would leave no room for the others.
	socket int
	// stall is how long the peer's socket has been full. refusedAt is when it was last found full, or 0.
	stall     time.Duration
	refusedAt sched.Time
}

// refused records that the peer's socket is full, and returns when to try again. After maxStall, waits is false.
func (p *peer) refused(now sched.Time) (retry sched.Time, waits bool) {
	if p.refusedAt != 0 {
		p.stall += min(now.Sub(p.refusedAt), maxRetry)
	}
	p.refusedAt = now
	return now.Add(min(max(p.stall/4, minRetry), maxRetry)), p.stall <= maxStall
}

func open(scope string) (_ nic.Device, err error) {
	d := &device{peers: map[uint16]*peer{}}
	if d.directory, err = newDirectory(scope); err != nil {
		return nil, err
	}
	d.agent.Directory = d.directory
	if d.socket, err = openSocket(); err != nil {
		return nil, errors.Join(err, d.directory.Close())
	}
	if d.port, err = d.directory.claim(d.socket.fd); err == nil {
		d.waiter, err = poll.NewWaiter(d.socket, d.socket.file)
	}
	if err != nil {
		return nil, errors.Join(err, d.socket.file.Close(), d.directory.Close())
	}
	return d, nil
}

func (d *device) Info() nic.Info { return nic.Info{Name: "via_lo", MTU: mtu, Port: d.port} }

func (d *device) Send(frames [][]byte) (int, error) {
	for sent, frame := range frames {
		if f, ok := wire.Parse(frame); ok && f.Dst().Addr == (nic.Addr{}) && !d.send(f) {
			return sent, nil
		}
	}
	return len(frames), nil
}

// send reports false if the frame must wait.
func (d *device) send(f wire.Frame) bool {
	port := f.Dst().Port
	switch f.Type() {
	case wire.Listen:
		d.directory.listen(f.Body(), d.port)
		return true
	case wire.Unlisten:
		d.directory.unlisten(f.Body())
		return true
	case wire.Pass: // it is the requester's agent that knows where the request has been
		if request, ok := wire.Parse(f.Body()); ok {
			port = request.Src().Port
		}
	default:
	}
	if err := d.sendTo(port, f); !errors.Is(err, unix.ECONNREFUSED) {
		return !errors.Is(err, unix.EAGAIN)
	}
	return d.route(f)
}

// route gives the agent a frame that no handle takes. Like send, it reports false if the frame must wait.
func (d *device) route(f wire.Frame) bool {
	d.scratch = append(d.scratch[:0], f...)
	next, _ := d.agent.Handle(d.scratch) // there is no other NIC to reply to
	return next == nil || !errors.Is(d.sendTo(next.Dst().Port, next), unix.EAGAIN)
}

func (d *device) sendTo(port uint16, f wire.Frame) error {
	if port == wire.AgentPort || port > agent.MaxPorts {
		return unix.ECONNREFUSED
	}
	p, known := d.peers[port]
	if !known {
		socket, err := d.directory.dial(port)
		if errors.Is(err, unix.EMFILE) {
			d.forgetPeers()
			socket, err = d.directory.dial(port)
		}
		if err != nil {
			return err
		}
		p = &peer{socket: socket}
		d.peers[port] = p
	}
	err := unix.Sendto(p.socket, f, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, nil)
	if errors.Is(err, unix.ECONNREFUSED) {
		_ = unix.Close(p.socket) // its peer has gone
		delete(d.peers, port)
		if known {
			return d.sendTo(port, f) // another handle may have the port by now
		}
	}
	if !errors.Is(err, unix.EAGAIN) {
		p.stall, p.refusedAt = 0, 0
		return err
	}
	retry, waits := p.refused(sched.Real().Now())
	if !waits {
		return nil
	}
	if d.retry.Swap(int64(retry)) == 0 {
		d.waiter.Wake() // a Wait in progress has a later deadline
	}
	return err
}

func (d *device) Receive(buffers [][]byte) (int, error) {
	filled := 0
	for range buffers {
		frame, ok := d.socket.receive(buffers[filled])
		if !ok {
			break
		}
		d.directory.ownerCheck.drain()
		switch f, isVI := wire.Parse(frame); {
		case !isVI:
		case f.Dst().Port == wire.AgentPort:
			d.route(f) // if this is lost, the request is repeated
		default:
			buffers[filled] = frame
			filled++
		}
	}
	return filled, nil
}

func (d *device) Wait(deadline sched.Time) {
	if retry := d.retry.Load(); retry != 0 {
		deadline = min(deadline, sched.Time(retry))
		defer d.retry.Store(0) // the caller sends again, and sets it if that is refused
	}
	d.waiter.Wait(deadline)
}

func (d *device) Wake() { d.waiter.Wake() }

func (d *device) forgetPeers() {
	for _, p := range d.peers {
		_ = unix.Close(p.socket) // what it has sent stays with the peer
	}
	clear(d.peers)
}

func (d *device) Close() error {
	d.forgetPeers()
	return errors.Join(d.waiter.Close(), d.directory.Close(), d.socket.file.Close())
}
