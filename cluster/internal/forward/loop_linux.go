package forward

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/cluster/internal/machine"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/packet"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

const (
	// maxInlets bounds the rings that a poll looks at, and that the kernel frees
	// one by one after a SIGKILL. Beyond this many, nodes share them.
	maxInlets = 16
	// inletsBytes is the memory of all those rings together.
	inletsBytes = 320 << 20
	// turnFrames is the most frames that one ring sends before the next has its turn.
	turnFrames = 32
)

// Loop is the one goroutine that touches the fabric. Its methods are safe for
// concurrent use, since they hand their work to that goroutine.
type Loop struct {
	layout *topology.Topology
	nodes  []*machine.Node
	waiter *packet.Waiter
	jobs   chan func()

	// The rest belongs to the goroutine.
	fabric   *fabric.Fabric
	inlets   []inlet
	outlet   *outlet
	channels *channels
	// lost holds each node's unplanned losses until the fabric is told of them.
	lost      []uint64
	linkDrops []uint64
	ports     map[*Port]struct{}
	portBytes int
	settling  []*settler
}

// inlet is a ring of frames from nodes.
type inlet struct {
	socket packet.Socket
	ring   *packet.Ring
	// arrived is as of the last collect; taken is current. Both wrap.
	arrived, taken uint32
	// sender is charged with the ring's drops. The kernel does not say whose
	// they were, and a node that fills a ring is the likeliest to have sent last.
	sender int
}

// Start starts to forward between nodes. After an error the process must exit.
func Start(layout *topology.Topology, nodes []*machine.Node) (*Loop, error) {
	l := &Loop{
		layout:    layout,
		nodes:     nodes,
		jobs:      make(chan func(), 64),
		inlets:    make([]inlet, min(len(nodes), maxInlets)),
		lost:      make([]uint64, len(nodes)),
		linkDrops: make([]uint64, len(nodes)),
		ports:     map[*Port]struct{}{},
	}
	mtu := 0
	for _, host := range layout.Hosts {
		mtu = max(mtu, host.MTU)
	}
	err := l.openInlets(packet.Geometry{MTU: mtu, Frames: packet.BurstFrames}.Within(inletsBytes / len(l.inlets)))
	if err != nil {
		return nil, err
	}
	if l.outlet, err = openOutlet(l.lost); err != nil {
		return nil, err
	}
	if l.channels, err = newChannels(mtu, l.lost); err != nil {
		return nil, err
	}
	files := []*os.File{l.channels.bells}
	for _, in := range l.inlets {
		files = append(files, in.socket.File)
	}
	if l.waiter, err = packet.NewWaiter(sources{l}, files...); err != nil {
		return nil, err
	}
	l.fabric = fabric.New(fabric.Config{Topology: layout, Deliver: l.deliver})
	go l.run()
	return l, nil
}

func (l *Loop) openInlets(g packet.Geometry) (err error) {
	sockets, rings := make([]packet.Socket, len(l.inlets)), make([]*packet.Ring, len(l.inlets))
	var group errgroup.Group
	for i := range l.inlets {
		group.Go(func() (err error) {
			if sockets[i], err = packet.OpenRing(g); err == nil {
				rings[i], err = packet.Map(sockets[i], g)
			}
			l.inlets[i] = inlet{socket: sockets[i], ring: rings[i], sender: i}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return packet.Share(sockets, machine.FirstIfindex)
}

// sources are all the places where the loop finds frames.
type sources struct{ *Loop }

func (s sources) Doze()  { s.channels.doze() }
func (s sources) Rouse() { s.channels.answerBells() }

func (s sources) Ready() bool {
	for i := range s.inlets {
		if s.inlets[i].ring.Ready() {
			return true
		}
	}
	return s.channels.ready()
}

// deliver hands a node a frame that has left the fabric.
func (l *Loop) deliver(_ sched.Time, node int, frame []byte) {
	if l.layout.Hosts[node].NIC != topology.Emu || !l.channels.deliver(node, frame) {
		l.outlet.deliver(node, frame)
	}
}

func (l *Loop) run() {
	for {
		// One job a round, so that neither traffic nor clients starve the other.
		if len(l.jobs) > 0 {
			(<-l.jobs)()
		}
		for i := range l.inlets {
			l.take(&l.inlets[i])
		}
		retry := l.channels.take(l.fabric)
		l.fabric.Advance(sched.Real().Now())
		l.channels.flush()
		l.outlet.flush()
		l.checkSettled()
		if len(l.jobs) == 0 {
			l.waiter.Wait(min(retry, l.fabric.Next()))
		}
	}
}

func (l *Loop) take(in *inlet) {
	for turn := 0; turn < turnFrames && in.ring.Ready(); turn++ {
		frame, ifindex := in.ring.Peek()
		if node := ifindex - machine.FirstIfindex; node >= 0 && node < len(l.nodes) {
			in.sender = node
			if frame == nil {
				l.lost[node]++
			} else {
				// With one reading of the clock for a batch, a frame that came
				// during the batch would have its delay cut short.
				l.fabric.Send(sched.Real().Now(), node, frame)
			}
		}
		in.ring.Pop()
		in.taken++
	}
}

// Do runs job between two rounds of forwarding, and waits for it.
func (l *Loop) Do(job func(f *fabric.Fabric, now sched.Time) error) error {
	done := make(chan error, 1)
	l.jobs <- func() { done <- job(l.fabric, sched.Real().Now()) }
	l.waiter.Wake()
	return <-done
}

// Stop frees the rings all at once, ahead of the process's exit. Nothing is
// forwarded and no method returns after it.
func (l *Loop) Stop() {
	stopped := make(chan struct{})
	l.jobs <- func() {
		var group errgroup.Group
		for _, in := range l.inlets {
			group.Go(func() error { return errors.Join(in.ring.Close(), in.socket.Close()) })
		}
		_ = group.Wait() // the exit frees whatever this could not
		close(stopped)
		select {}
	}
	l.waiter.Wake()
	<-stopped
}
