package sim

import (
	"time"

	"github.com/vianet/vianet/internal/mix"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/via"
)

// localDelay is how long a frame takes that does not leave its node.
const localDelay = time.Microsecond

// machine is one simulated node: the node.Driver of its program, and the
// emu.Link of its NIC.
type machine struct {
	sim      *simulation
	index    int
	name     string
	nic      *emu.NIC
	loopback *emu.NIC

	atBarrier parker
	shared    [][]byte
}

func (s *simulation) boot(index int, host topology.Host, hosts []via.Host, program node.Program) *machine {
	m := &machine{sim: s, index: index, name: host.Name, atBarrier: parker{sim: s}}
	m.nic = emu.New(emu.Config{Name: "eth0", Addr: host.MAC, MTU: host.MTU, Scheduler: m, LocalDelay: localDelay}, m)
	id := mix.Pair(mix.Pair(0, s.config.Seed), uint64(index))
	s.spawn(m, "main", id, func() {
		node.Run(node.Config{Driver: m, Hosts: hosts, Index: index, Seed: s.config.Seed, Incarnation: id}, program)
		s.barrier.Finish()
		s.checkBarrier()
	})
	return m
}

func (m *machine) Now() sched.Time         { return m.sim.now }
func (m *machine) NewParker() sched.Parker { return &parker{sim: m.sim} }
func (m *machine) Yield()                  { m.sim.poll() }
func (m *machine) Handover() time.Duration { return 0 }

func (m *machine) Go(name string, body func()) {
	parent := m.sim.current
	parent.children++
	m.sim.spawn(m, name, mix.Pair(^parent.id, parent.children), body)
}

func (m *machine) OpenDevice() (nic.Device, error) { return m.nic.Open() }

func (m *machine) OpenLoopback() (nic.Device, error) {
	if m.loopback == nil {
		m.loopback = emu.NewLoopback(m, localDelay)
	}
	return m.loopback.Open()
}

func (m *machine) Exchange(data []byte) [][]byte {
	m.sim.barrier.Arrive(m.index, data)
	m.sim.checkBarrier()
	m.atBarrier.Park(sched.Never, "the other nodes at a barrier")
	return m.shared
}

func (m *machine) Log(line string) {
	if s := m.sim; s.config.Log != nil && !s.over {
		s.config.Log(m.name, s.now.Sub(0), line)
	}
}

func (m *machine) Metric(name string, value float64) {
	if !m.sim.over {
		m.sim.report.SetMetric(name, value)
	}
}

func (m *machine) Fail(failure *node.Failure) {
	if m.sim.report.Failure == nil {
		m.sim.report.Failure = failure
	}
}

func (m *machine) OpenPort() (uint16, error) { return m.sim.fabric.OpenPort(m.index) }
func (m *machine) ClosePort(port uint16)     { m.sim.fabric.ClosePort(m.index, port) }
func (m *machine) Room() (int, sched.Time)   { return m.sim.fabric.Room(m.sim.now, m.index) }
func (m *machine) Send(frame []byte)         { m.sim.fabric.SendPaced(m.sim.now, m.index, frame) }
