package sched

import (
	"runtime"
	"time"
)

// Real returns the Scheduler made of goroutines and the machine's monotonic clock.
func Real() Scheduler { return realScheduler{} }

var origin = time.Now()

type realScheduler struct{}

func (realScheduler) Now() Time                { return Time(time.Since(origin)) }
func (realScheduler) Go(_ string, task func()) { go task() }
func (realScheduler) NewParker() Parker        { return &realParker{wake: make(chan struct{}, 1)} }

// Handover is a millisecond, since Go's timers are no finer on an idle processor.
func (realScheduler) Handover() time.Duration { return time.Millisecond }

// Yield gives way to processes as well as goroutines, since the peer that a
// poller waits for may need this core.
func (realScheduler) Yield() {
	runtime.Gosched()
	yieldProcessor()
}

type realParker struct {
	wake  chan struct{}
	timer *time.Timer
}

func (p *realParker) Park(deadline Time, _ string) {
	if deadline == Never {
		<-p.wake
		return
	}
	left := deadline.Sub(Real().Now())
	if p.timer == nil {
		p.timer = time.NewTimer(left)
	} else {
		p.timer.Reset(left)
	}
	select {
	case <-p.wake:
		p.timer.Stop()
	case <-p.timer.C:
	}
}

func (p *realParker) Unpark() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
