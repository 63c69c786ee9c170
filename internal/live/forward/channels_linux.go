package forward

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/device/ring"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

const (
	// watchFor is how long a busy loop goes on polling a ring that stays empty.
	watchFor = 200 * time.Microsecond
	// bellTurn is how often a loop that is awake looks at the bells, which takes a system call.
	bellTurn = 10 * time.Microsecond
	// owedFrames is what a channel may send once it has waited for its link,
	// even if others have filled that again. Otherwise they could starve it.
	owedFrames = 16
)

// channels are the handles of emulated NICs. The loop polls those that have
// sent lately, and the rest ring their bells, so idle ones cost nothing.
type channels struct {
	bells  *os.File // an epoll set
	events [64]unix.EpollEvent
	lookAt sched.Time
	byBell map[int32]*channel
	byPort map[portKey]*channel

	watched []*channel
	// touched are those with something to flush.
	touched []*channel
	// frame is where the fabric sees a frame, out of its sender's reach.
	frame []byte
	lost  []uint64
}

// A portKey has no padding, so that a map hashes it as one word.
type portKey struct{ node, number int32 }

func keyOf(node int, number uint16) portKey { return portKey{int32(node), int32(number)} }

// channel is the fabric's end of one handle's rings.
type channel struct {
	node             int
	rings            *ring.End
	watched, touched bool
	lastSent         sched.Time
	// retry is when its link has room again, or 0 if it is not waiting for that.
	retry sched.Time
	// Once closed, it sends on until so many frames have been taken, and is then freed.
	closed, freed bool
	last          uint64
}

func newChannels(mtu int, lost []uint64) (*channels, error) {
	bells, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	return &channels{
		bells: os.NewFile(uintptr(bells), "bells"), byBell: map[int32]*channel{}, byPort: map[portKey]*channel{},
		frame: make([]byte, nic.HeaderSize+mtu), lost: lost,
	}, nil
}

// add takes over the rings, unless it fails.
func (cs *channels) add(key portKey, rings *ring.End) error {
	bell := int32(rings.Bell.Fd())
	if err := unix.EpollCtl(int(cs.bells.Fd()), unix.EPOLL_CTL_ADD, int(bell), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: bell}); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	c := &channel{node: int(key.node), rings: rings}
	cs.byBell[bell], cs.byPort[key] = c, c
	cs.watch(c)
	return nil
}

// close stops delivery at once. What the handle has sent still goes out, as it
// would from a veth.
func (cs *channels) close(key portKey) {
	c := cs.byPort[key]
	delete(cs.byPort, key)
	bell := c.rings.Bell.Fd()
	delete(cs.byBell, int32(bell))
	_ = unix.EpollCtl(int(cs.bells.Fd()), unix.EPOLL_CTL_DEL, int(bell), nil) // it fails only for a file that is not in the set
	c.last = c.rings.Taken() + uint64(c.pending())
	c.closed = true
	cs.watch(c)
}

func (c *channel) pending() int {
	switch {
	case c.freed:
		return 0
	case c.closed:
		return min(c.rings.Pending(), int(c.last-c.rings.Taken()))
	}
	return c.rings.Pending()
}

func (cs *channels) watch(c *channel) {
	if !c.watched {
		c.watched, c.lastSent, cs.watched = true, sched.Real().Now(), append(cs.watched, c)
	}
}

func (cs *channels) touch(c *channel) {
	if !c.touched {
		c.touched, cs.touched = true, append(cs.touched, c)
	}
}

// deliver reports whether the frame is one for a channel.
func (cs *channels) deliver(node int, data []byte) bool {
	frame, isVI := wire.Parse(data)
	if !isVI {
		return false
	}
	port := frame.Dst().Port
	if port == wire.AgentPort {
		return true // a ping that is only being shown, and that no handle misses
	}
	if c := cs.byPort[keyOf(node, port)]; c != nil && c.rings.Put(frame) {
		cs.touch(c)
	} else {
		cs.lost[node]++
	}
	return true
}

// take gives each channel a turn, and returns when the first of those that wait
// for their links can go on.
func (cs *channels) take(f *fabric.Fabric) (retry sched.Time) {
	if cs.glance(); len(cs.watched) == 0 {
		return sched.Never
	}
	retry = sched.Never
	now := sched.Real().Now()
	cs.watched = slices.DeleteFunc(cs.watched, func(c *channel) bool {
		if c.retry <= now {
			cs.serve(f, c)
		}
		if c.retry != 0 {
			retry = min(retry, c.retry)
		}
		return (c.closed || now.Sub(c.lastSent) > watchFor) && c.rest()
	})
	return retry
}

func (cs *channels) serve(f *fabric.Fabric, c *channel) {
	pending, waited := c.pending(), c.retry != 0
	if c.retry = 0; pending == 0 {
		return
	}
	// Read after the count, so that no frame has its delay cut short.
	now := sched.Real().Now()
	room, retry := f.Room(now, c.node)
	if waited {
		room = max(room, owedFrames)
	} else if room == 0 {
		c.retry = retry
		return
	}
	for range min(pending, room, turnFrames) {
		if frame, ok := c.rings.Take(cs.frame); ok {
			f.SendPaced(now, c.node, frame)
		} else {
			cs.lost[c.node]++
		}
	}
	c.lastSent = now
	cs.touch(c)
}

// rest reports whether the channel needs no more polling, and has seen to that.
func (c *channel) rest() bool {
	if c.touched || c.pending() > 0 {
		return false
	}
	if c.closed {
		c.freed = true
		go c.rings.Close() //nolint:errcheck // it frees many pages, and fails only for rings that are not open
		return true
	}
	c.rings.ArmWakeup(false)
	c.watched = c.pending() > 0
	return !c.watched
}

func (cs *channels) flush() {
	for _, c := range cs.touched {
		c.rings.Flush()
		c.touched = false
	}
	clear(cs.touched)
	cs.touched = cs.touched[:0]
}

func (cs *channels) ready() bool {
	cs.glance()
	return slices.ContainsFunc(cs.watched, func(c *channel) bool { return c.retry == 0 && c.pending() > 0 })
}

func (cs *channels) doze() { cs.watched = slices.DeleteFunc(cs.watched, (*channel).rest) }

// glance answers the bells now and then, while the loop is too busy to sleep on them.
func (cs *channels) glance() {
	if len(cs.byBell) == 0 {
		return
	}
	if now := sched.Real().Now(); now >= cs.lookAt {
		cs.lookAt = now.Add(bellTurn)
		cs.answerBells()
	}
}

func (cs *channels) answerBells() {
	if len(cs.byBell) == 0 {
		return
	}
	rung, _ := unix.EpollWait(int(cs.bells.Fd()), cs.events[:], 0) // after a signal they still ring
	for _, event := range cs.events[:max(rung, 0)] {
		c := cs.byBell[event.Fd]
		c.rings.DisarmWakeup()
		cs.watch(c)
	}
}

// backlog is the frames that a channel held at some moment.
type backlog struct {
	channel *channel
	last    uint64
}

func (cs *channels) backlog() (all []backlog) {
	note := func(c *channel) {
		if pending := c.pending(); pending > 0 {
			cs.watch(c) // its sender may have been stopped before it rang
			all = append(all, backlog{c, c.rings.Taken() + uint64(pending)})
		}
	}
	for _, c := range cs.byPort {
		note(c)
	}
	for _, c := range cs.watched {
		if c.closed {
			note(c)
		}
	}
	return all
}

// cleared also holds if the sender has taken its count back.
func (b backlog) cleared() bool { return b.channel.pending() == 0 || b.channel.rings.Taken() >= b.last }
