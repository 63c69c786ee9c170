package memnic

import (
	"slices"

	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// port is one open handle.
type port struct {
	nic    *NIC
	number uint16
	parker sched.Parker

	// Guarded by nic.mu:
	ring  queue.Queue[arrival]
	retry sched.Time // when the backend will take the frames that it refused
	// arrivedAt is when the latest long frame came, and streak counts the long frames that came close together.
	arrivedAt sched.Time
	streak    int
	// coalesceUntil is when moderation next wakes the handle. It is 0 unless the latest Wait began during a stream.
	coalesceUntil sched.Time
}

// An arrival is a frame in a ring, which Receive returns once the time due has come.
type arrival struct {
	frame []byte
	due   sched.Time
}

// coalesces counts an arriving frame, and reports whether its wake-up can be put off.
func (p *port) coalesces(now sched.Time, size int) bool {
	if size < longFrame {
		return false
	}
	p.streak = min(p.streak+1, 2*streamFrames)
	if p.inGap(now) {
		p.streak /= 2
	}
	p.arrivedAt = now
	return now < p.coalesceUntil
}

// inGap reports whether too long has passed since the latest long frame for a stream to continue.
func (p *port) inGap(now sched.Time) bool {
	return now.Sub(p.arrivedAt) > p.nic.config.Moderation/streamGaps
}

func (p *port) Info() nic.Info {
	config := &p.nic.config
	return nic.Info{Name: config.Name, Addr: config.Addr, MTU: config.MTU, Port: p.number}
}

func (p *port) Send(frames [][]byte) (int, error) {
	n := p.nic
	n.mu.Lock()
	frames = frames[:min(len(frames), max(ringFrames-n.unread, 0))]
	n.mu.Unlock()

	for sent := 0; sent < len(frames); {
		room, retry := n.backend.Room()
		if room == 0 {
			p.retryAt(retry)
			return sent, nil
		}
		for ; room > 0 && sent < len(frames); room, sent = room-1, sent+1 {
			n.backend.Send(frames[sent])
		}
	}
	return len(frames), nil
}

func (p *port) retryAt(at sched.Time) {
	p.nic.mu.Lock()
	defer p.nic.mu.Unlock()
	if at < p.retry {
		p.retry = at
		p.parker.Unpark() // a Wait in progress has a later deadline
	}
}

func (p *port) Receive(buffers [][]byte) (int, error) {
	n := p.nic
	now := n.config.Scheduler.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	count := 0
	for ; count < len(buffers) && p.ring.Len() > 0 && p.ring.At(0).due <= now; count++ {
		frame := p.ring.Pop().frame
		buffers[count] = append(buffers[count][:0], frame...)
		n.consumed(frame)
	}
	return count, nil
}

func (p *port) Wait(deadline sched.Time) {
	n := p.nic
	now := n.config.Scheduler.Now()
	n.mu.Lock()
	deadline = min(deadline, p.retry)
	if p.retry <= now {
		p.retry = sched.Never
	}
	p.coalesceUntil = 0
	if p.ring.Len() > 0 {
		deadline = min(deadline, p.ring.At(0).due)
	} else if n.config.Moderation > 0 && p.streak >= streamFrames && !p.inGap(now) {
		p.coalesceUntil = now.Add(n.config.Moderation)
		deadline = min(deadline, p.coalesceUntil)
	}
	n.mu.Unlock()
	if deadline > now {
		p.parker.Park(deadline, sched.Upkeep)
	}
}

func (p *port) Wake() { p.parker.Unpark() }

func (p *port) Close() error {
	n := p.nic
	n.backend.ClosePort(p.number)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ports = slices.DeleteFunc(n.ports, func(other *port) bool { return other == p })
	for p.ring.Len() > 0 {
		n.consumed(p.ring.Pop().frame)
	}
	return nil
}
