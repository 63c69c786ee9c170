package via

import (
	"sync"
	"time"

	"github.com/vianet/vianet/internal/base/buffers"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// batchSize is how many frames go to or come from the device at once.
const batchSize = 32

// engine is the progress engine, which moves frames between the device and the transport.
//
// A caller that waits does this work itself, which is called driving the device, because passing a frame between
// threads costs more than handling it. One task at a time sleeps in the device, and other waiters park. A
// background task takes over when no caller has driven for the scheduler's Handover, so acknowledgements and
// RDMA go on while the program computes. With no Handover it does all the work.
type engine struct {
	device  nic.Device
	failure error

	frameSize int
	out       [batchSize][]byte
	unsent    [][]byte // the part of out that the device has not taken

	sleeper    *waiter // the task in device.Wait
	sleepUntil sched.Time
	parked     []*waiter // callers that could take over from the sleeper
	spare      []*waiter

	callersDrive     bool
	callerDrove      bool // a caller has driven since the background task last looked
	polling          bool // a caller is polling
	busyPoll         busyPoll
	background       *waiter
	backgroundParked bool // the background task sleeps until the sleeper leaves
	stopping         bool
	stopped          bool
	drained          event // signalled while the NIC is closing
}

// inboxes are shared by all NICs, so that an idle one stays small and a thousand
// simulated ones use the same few cache lines.
var inboxes = sync.Pool{New: func() any { return new(inbox) }}

// An inbox is where the device puts a batch of frames.
type inbox struct {
	frames    [batchSize][]byte
	frameSize int
}

func takeInbox(frameSize int) *inbox {
	in := inboxes.Get().(*inbox)
	if in.frameSize < frameSize {
		in.frameSize = frameSize
		for i := range in.frames {
			in.frames[i] = make([]byte, frameSize)
		}
	}
	return in
}

func (n *NIC) startEngine(device nic.Device, config Config) {
	eng := &n.engine
	eng.device = device
	eng.frameSize = nic.HeaderSize + n.attributes.NativeMTU
	eng.callersDrive = n.scheduler.Handover() > 0
	eng.busyPoll.enabled = config.Spinning
	eng.background = &waiter{parker: n.scheduler.NewParker()}
	n.scheduler.Go("via", n.runBackground)
}

func (n *NIC) runBackground() {
	n.mu.Lock()
	defer n.mu.Unlock()
	eng := &n.engine
	for stoodBack := false; eng.working(); {
		takesOver := stoodBack
		stoodBack = false
		switch {
		case eng.callerDrove && !eng.busyPoll.active(n.scheduler):
			eng.callerDrove, stoodBack = false, true
			n.passDevice()
			n.park(eng.background, n.deadline(n.scheduler.Handover()), sched.Upkeep)
		case eng.sleeper != nil:
			eng.backgroundParked = true
			n.park(eng.background, sched.Never, sched.Upkeep)
		default:
			if n.step() > 0 && takesOver {
				eng.busyPoll.begin(n.scheduler)
			}
			if eng.failure == nil {
				n.sleepInDevice(eng.background, sched.Never)
			}
		}
	}
	eng.stopped = true
	n.signalAll(&eng.drained)
}

// stopEngine closes the device once nobody uses it.
func (n *NIC) stopEngine() error {
	eng := &n.engine
	eng.stopping = true
	n.wake(eng.background)
	n.wakeEveryone()
	n.await(&eng.drained, sched.Never, "the NIC to stop", func() bool { return eng.stopped && eng.sleeper == nil })
	// Nothing can reach the device now, and closing it may block.
	n.mu.Unlock()
	defer n.mu.Lock()
	return eng.device.Close()
}

// isDrained reports whether a closing NIC has nothing left to send or to hear.
func (n *NIC) isDrained() bool {
	return n.engine.failure != nil || !n.endpoint.Lingering() && len(n.engine.unsent) == 0
}

// working reports whether the device may be used.
func (eng *engine) working() bool { return eng.failure == nil && !eng.stopping }

// step handles one batch of arrivals and the timers, and sends what comes of them.
// It returns how many frames arrived.
func (n *NIC) step() int {
	eng := &n.engine
	in := takeInbox(eng.frameSize)
	count, err := eng.device.Receive(in.frames[:])
	if err != nil {
		n.fail(err)
		return 0
	}
	now := n.scheduler.Now()
	for _, frame := range in.frames[:count] {
		n.endpoint.Handle(now, frame)
	}
	inboxes.Put(in)
	n.placement.expire(now)
	n.endpoint.Expire(now)
	n.flush()
	if n.closing {
		n.signalAll(&eng.drained)
	}
	return count
}

// flush sends all that the transport has and the device takes. It follows
// every use of the transport.
func (n *NIC) flush() {
	eng := &n.engine
	for eng.working() {
		if len(eng.unsent) == 0 && !n.fill() {
			// A message that could not be read completes without a frame.
			if n.endpoint.Flushed() {
				continue
			}
			break
		}
		count, err := eng.device.Send(eng.unsent)
		if err != nil {
			n.fail(err)
			return
		}
		for i, frame := range eng.unsent[:count] {
			buffers.Put(frame)
			eng.unsent[i] = nil
		}
		if eng.unsent = eng.unsent[count:]; len(eng.unsent) > 0 {
			break
		}
		n.endpoint.Flushed()
	}
	if at := n.nextTimer(); eng.sleeper != nil && at < eng.sleepUntil {
		eng.sleepUntil = at
		eng.device.Wake()
	}
}

// nextTimer returns when the NIC has work to do though nothing arrives.
func (n *NIC) nextTimer() sched.Time { return min(n.endpoint.Deadline(), n.placement.due) }

// fill builds the next batch to send, and reports whether there is one.
func (n *NIC) fill() bool {
	eng := &n.engine
	if n.placement.silent() || !n.endpoint.Pending() {
		return false
	}
	now, count := n.scheduler.Now(), 0
	for ; count < batchSize; count++ {
		buffer := buffers.Get(eng.frameSize)
		if eng.out[count] = n.endpoint.Poll(now, buffer); eng.out[count] == nil {
			buffers.Put(buffer)
			break
		}
	}
	eng.unsent = eng.out[:count]
	return count > 0
}

func (n *NIC) sleepInDevice(w *waiter, deadline sched.Time) {
	eng := &n.engine
	deadline = min(deadline, n.nextTimer())
	eng.sleeper, eng.sleepUntil = w, deadline
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		eng.sleeper = nil
		if eng.backgroundParked {
			eng.backgroundParked = false
			eng.background.parker.Unpark()
		}
		if eng.stopping {
			n.signalAll(&eng.drained)
		}
	}()
	eng.device.Wait(deadline)
}

// passDevice has a parked caller take over, if nobody sleeps in the device.
func (n *NIC) passDevice() {
	if eng := &n.engine; eng.callersDrive && eng.sleeper == nil && len(eng.parked) > 0 {
		eng.parked[0].parker.Unpark()
	}
}

// fail gives up a device that has stopped working.
func (n *NIC) fail(cause error) {
	n.engine.failure = ErrNotReachable.because("%v", cause)
	n.report(&AsyncError{Code: Catastrophic, Detail: cause.Error()})
	n.abandonConnections(ErrTransport, n.engine.failure)
	n.wake(n.engine.background)
}

// The bounds of a period of busy polling, in Handovers.
const (
	minBusyPoll = 4
	maxBusyPoll = 1024
)

// busyPoll keeps the background task polling the device even though callers drive it too.
//
// It is for a program that waits in one call and then spins on memory, whose frames would otherwise wait a
// Handover each time. The NIC cannot see when the program spins. So a period of busy polling begins whenever the
// background task finds frames waiting, and is twice as long as the last if that has only just ended.
type busyPoll struct {
	enabled bool
	length  time.Duration
	end     sched.Time
}

func (b *busyPoll) active(s sched.Scheduler) bool { return b.enabled && s.Now() < b.end }

func (b *busyPoll) begin(s sched.Scheduler) {
	now, shortest := s.Now(), minBusyPoll*s.Handover()
	if now.Sub(b.end) > shortest {
		b.length = 0
	}
	b.length = min(max(2*b.length, shortest), maxBusyPoll*s.Handover())
	b.end = now.Add(b.length)
}
