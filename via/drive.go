package via

import (
	"sync"

	"github.com/vianet/vianet/internal/base/buffers"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// batchSize is how many frames go to or come from the device at once.
const batchSize = 32

// driver moves frames between the device and the transport.
//
// Whoever waits does this work, because handing a frame from one thread to
// another costs more than handling it. One task at a time sleeps in the device,
// and other waiters park. A background task steps in when no caller has come by
// for the scheduler's Handover, so acknowledgements and RDMA go on while the
// program computes. With no Handover it does all the work.
type driver struct {
	device  nic.Device
	failure error

	frameSize int
	out       [batchSize][]byte
	unsent    [][]byte // the part of out that the device has not taken

	sleeper    *waiter // the task in device.Wait
	sleepUntil sched.Time
	parked     []*waiter // callers that could take over from the sleeper
	spare      []*waiter

	callersDrive bool
	attended     bool // a caller has driven since the background task last looked
	polling      bool // a caller is polling
	duty         duty
	background   *waiter
	dormant      bool // the background task sleeps until the sleeper leaves
	stopping     bool
	stopped      bool
	quiet        event // signalled while the NIC is leaving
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

func (n *NIC) startDriver(device nic.Device, config Config) {
	d := &n.driver
	d.device = device
	d.frameSize = nic.HeaderSize + n.attributes.NativeMTU
	d.callersDrive = n.scheduler.Handover() > 0
	d.duty.wanted = config.Spinning
	d.background = &waiter{parker: n.scheduler.NewParker()}
	n.scheduler.Go("via", n.runBackground)
}

func (n *NIC) runBackground() {
	n.mu.Lock()
	defer n.mu.Unlock()
	d := &n.driver
	for rested := false; d.working(); {
		takesOver := rested
		rested = false
		switch {
		case d.attended && !d.duty.holds(n.scheduler):
			d.attended, rested = false, true
			n.passDevice()
			n.park(d.background, n.deadline(n.scheduler.Handover()), sched.Upkeep)
		case d.sleeper != nil:
			d.dormant = true
			n.park(d.background, sched.Never, sched.Upkeep)
		default:
			if n.step() > 0 && takesOver {
				d.duty.begin(n.scheduler)
			}
			if d.failure == nil {
				n.sleepInDevice(d.background, sched.Never)
			}
		}
	}
	d.stopped = true
	n.signalAll(&d.quiet)
}

// stopDriver closes the device once nobody uses it.
func (n *NIC) stopDriver() error {
	d := &n.driver
	d.stopping = true
	n.wake(d.background)
	n.wakeEveryone()
	n.await(&d.quiet, sched.Never, "the NIC to stop", func() bool { return d.stopped && d.sleeper == nil })
	// Nothing can reach the device now, and closing it may block.
	n.mu.Unlock()
	defer n.mu.Lock()
	return d.device.Close()
}

// isQuiet reports whether a closing NIC has said all that it must.
func (n *NIC) isQuiet() bool {
	return n.driver.failure != nil || !n.endpoint.Lingering() && len(n.driver.unsent) == 0
}

// working reports whether the device may be used.
func (d *driver) working() bool { return d.failure == nil && !d.stopping }

// step handles one batch of arrivals and the timers, and sends what comes of them.
// It returns how many frames arrived.
func (n *NIC) step() int {
	d := &n.driver
	in := takeInbox(d.frameSize)
	count, err := d.device.Receive(in.frames[:])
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
	if n.leaving {
		n.signalAll(&d.quiet)
	}
	return count
}

// flush sends all that the transport has and the device takes. It follows
// every use of the transport.
func (n *NIC) flush() {
	d := &n.driver
	for d.working() {
		if len(d.unsent) == 0 && !n.fill() {
			// A message that could not be read completes without a frame.
			if n.endpoint.Flushed() {
				continue
			}
			break
		}
		count, err := d.device.Send(d.unsent)
		if err != nil {
			n.fail(err)
			return
		}
		for i, frame := range d.unsent[:count] {
			buffers.Put(frame)
			d.unsent[i] = nil
		}
		if d.unsent = d.unsent[count:]; len(d.unsent) > 0 {
			break
		}
		n.endpoint.Flushed()
	}
	if at := n.nextTimer(); d.sleeper != nil && at < d.sleepUntil {
		d.sleepUntil = at
		d.device.Wake()
	}
}

// nextTimer returns when the NIC has work to do though nothing arrives.
func (n *NIC) nextTimer() sched.Time { return min(n.endpoint.Deadline(), n.placement.due) }

// fill builds the next batch to send, and reports whether there is one.
func (n *NIC) fill() bool {
	d := &n.driver
	if n.placement.silent() {
		return false
	}
	if !n.endpoint.Pending() {
		return false
	}
	now, count := n.scheduler.Now(), 0
	for ; count < batchSize; count++ {
		buffer := buffers.Get(d.frameSize)
		if d.out[count] = n.endpoint.Poll(now, buffer); d.out[count] == nil {
			buffers.Put(buffer)
			break
		}
	}
	d.unsent = d.out[:count]
	return count > 0
}

func (n *NIC) sleepInDevice(w *waiter, deadline sched.Time) {
	d := &n.driver
	deadline = min(deadline, n.nextTimer())
	d.sleeper, d.sleepUntil = w, deadline
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		d.sleeper = nil
		if d.dormant {
			d.dormant = false
			d.background.parker.Unpark()
		}
		if d.stopping {
			n.signalAll(&d.quiet)
		}
	}()
	d.device.Wait(deadline)
}

// passDevice has a parked caller take over, if nobody sleeps in the device.
func (n *NIC) passDevice() {
	if d := &n.driver; d.callersDrive && d.sleeper == nil && len(d.parked) > 0 {
		d.parked[0].parker.Unpark()
	}
}

// fail gives up a device that has stopped working.
func (n *NIC) fail(cause error) {
	n.driver.failure = ErrNotReachable.because("%v", cause)
	n.report(&AsyncError{Code: Catastrophic, Detail: cause.Error()})
	n.abandonConnections(ErrTransport, n.driver.failure)
	n.wake(n.driver.background)
}
