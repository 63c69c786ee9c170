package emu

import (
	"math"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

const loopbackMTU = 16 << 10

// NewLoopback returns a NIC that needs no cluster. Its handles reach each other
// after the given delay, and nothing else. Its address is all zeros.
func NewLoopback(scheduler sched.Scheduler, delay time.Duration) *NIC {
	l := &loop{}
	l.nic = New(Config{Name: "via_lo", MTU: loopbackMTU, Scheduler: scheduler, LocalDelay: delay}, l)
	return l.nic
}

// loop is a link that leads only to its own agent.
type loop struct {
	nic *NIC

	mu    sync.Mutex
	agent agent.Agent
}

func (l *loop) OpenPort() (uint16, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.agent.Open()
}

func (l *loop) ClosePort(port uint16) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.agent.Close(port)
}

func (l *loop) Room() (int, sched.Time) { return math.MaxInt, sched.Never }

func (l *loop) Send(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for f, _ := wire.Parse(frame); f != nil && f.Dst().Addr == (nic.Addr{}); {
		var deliver wire.Frame
		if deliver, f = l.agent.Handle(f); deliver != nil {
			l.nic.Deliver(deliver)
		}
	}
}
