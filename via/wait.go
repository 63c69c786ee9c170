package via

import (
	"slices"
	"time"

	"github.com/vianet/vianet/sched"
)

// waiter is one blocked task.
type waiter struct {
	parker sched.Parker
	slot   int // in engine.parked
	queued bool
}

// event is a queue of the tasks that wait for one thing.
type event struct{ waiters []*waiter }

// await blocks until ready, which is called with the lock held, and reports
// false if the deadline comes first. Meanwhile the caller drives the device.
func (n *NIC) await(e *event, deadline sched.Time, reason string, ready func() bool) bool {
	if ready() {
		return true
	}
	eng := &n.engine
	w := n.takeWaiter()
	defer func() {
		eng.spare = append(eng.spare, w)
		n.passDevice()
	}()
	for first := true; ; first = false {
		drives := eng.callersDrive && eng.working()
		if drives {
			eng.callerDrove = true
			n.step()
			if ready() {
				return true
			}
		}
		if deadline != sched.Never && n.scheduler.Now() >= deadline {
			return false
		}
		if first && drives && eng.sleeper != nil && !eng.polling && n.poll(deadline, ready) {
			return true
		}
		n.block(e, w, deadline, reason, drives && eng.working() && eng.sleeper == nil)
		if ready() {
			return true
		}
	}
}

// poll drives the device for a short time while another task sleeps in it, and reports whether that made the
// caller ready. Only one caller polls at a time, since it handles the frames of all.
func (n *NIC) poll(deadline sched.Time, ready func() bool) bool {
	eng := &n.engine
	eng.polling = true
	defer func() { eng.polling = false }()
	for end := min(deadline, n.deadline(sched.PollBeforeSleep)); !ready() && n.scheduler.Now() < end; {
		n.yield()
		if !eng.working() {
			break
		}
		eng.callerDrove = true
		n.step()
	}
	return ready()
}

// awaitFor is await with a caller's timeout. Zero polls, and then lets others
// run, so that a loop of polls cannot starve what it waits for.
func (n *NIC) awaitFor(e *event, timeout time.Duration, reason string, ready func() bool) bool {
	if ready() || n.await(e, n.deadline(timeout), reason, ready) {
		return true
	}
	if timeout != 0 {
		return false
	}
	n.yield()
	return ready()
}

func (n *NIC) yield() {
	n.mu.Unlock()
	defer n.mu.Lock()
	n.scheduler.Yield()
}

func (n *NIC) takeWaiter() *waiter {
	eng := &n.engine
	if len(eng.spare) == 0 {
		return &waiter{parker: n.scheduler.NewParker()}
	}
	w := eng.spare[len(eng.spare)-1]
	eng.spare = eng.spare[:len(eng.spare)-1]
	return w
}

// block sleeps once, in the device or parked.
func (n *NIC) block(e *event, w *waiter, deadline sched.Time, reason string, inDevice bool) {
	eng := &n.engine
	e.waiters, w.queued = append(e.waiters, w), true
	if inDevice {
		n.sleepInDevice(w, deadline)
	} else {
		eng.parked, w.slot = append(eng.parked, w), len(eng.parked)
		n.park(w, deadline, reason)
		last := eng.parked[len(eng.parked)-1]
		eng.parked[w.slot], last.slot = last, w.slot
		eng.parked = eng.parked[:len(eng.parked)-1]
	}
	if w.queued {
		e.remove(slices.Index(e.waiters, w))
	}
}

func (e *event) remove(i int) {
	e.waiters[i].queued = false
	e.waiters = slices.Delete(e.waiters, i, i+1)
}

// park locks again in a deferred call because the simulator unwinds a task by
// a panic, and the callers' own deferred calls unlock.
func (n *NIC) park(w *waiter, deadline sched.Time, reason string) {
	n.mu.Unlock()
	defer n.mu.Lock()
	w.parker.Park(deadline, reason)
}

func (n *NIC) wake(w *waiter) {
	if w == n.engine.sleeper {
		n.engine.device.Wake()
	} else {
		w.parker.Unpark()
	}
}

// signal wakes the task that has waited longest for e.
func (n *NIC) signal(e *event) {
	if len(e.waiters) > 0 {
		n.wake(e.waiters[0])
		e.remove(0)
	}
}

func (n *NIC) signalAll(e *event) {
	for _, w := range e.waiters {
		w.queued = false
		n.wake(w)
	}
	clear(e.waiters)
	e.waiters = e.waiters[:0]
}

func (n *NIC) wakeEveryone() {
	for _, w := range n.engine.parked {
		n.wake(w)
	}
	if w := n.engine.sleeper; w != nil {
		n.wake(w)
	}
}
