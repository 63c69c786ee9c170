package forward

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/sched"
)

const (
	// commonInlets bounds the rings that a poll looks at, and that the kernel frees
	// one by one after a SIGKILL. Beyond this many, nodes share them.
	commonInlets = 16
	// spareInlets are for nodes that crowd a shared ring.
	spareInlets = 4
	// inletsBytes is the memory of all those rings together.
	inletsBytes = 320 << 20
)

// inlet is a ring that the kernel fills.
type inlet struct {
	socket packet.Socket
	ring   *packet.Ring
	// arrived is as of the last count; taken is current. Both wrap.
	arrived, taken uint32
	// blamed is charged with the ring's drops. The kernel does not say whose
	// they were, and a node that fills a ring is the likeliest to have sent last.
	blamed int
	// used is when a frame was last taken.
	used sched.Time
}

// reached reports whether so many frames have been taken.
func (in *inlet) reached(count uint32) bool { return int32(in.taken-count) >= 0 }

// count brings arrived up to date, and adds the ring's drops to lost. The kernel's
// count includes a frame that it is still copying, which would hide later ones
// from a look at the ring.
func (in *inlet) count(lost []uint64) error {
	arrived, dropped, err := in.socket.Counts()
	in.arrived += arrived
	lost[in.blamed] += uint64(dropped)
	return err
}

func (l *Loop) openInlets(mtu int) error {
	common := min(len(l.nodes), commonInlets)
	if len(l.nodes) > common {
		l.crowd.tenants = slices.Repeat([]int{vacant}, spareInlets)
	}
	l.inlets = make([]inlet, common+len(l.crowd.tenants))
	g := packet.Geometry{MTU: mtu, Frames: packet.BurstFrames}.Within(inletsBytes / len(l.inlets))
	l.crowd.frames = g.Frames / 4
	sockets := make([]packet.Socket, len(l.inlets))
	var group errgroup.Group
	for i := range l.inlets {
		group.Go(func() (err error) {
			in := &l.inlets[i]
			if sockets[i], err = packet.OpenRing(g); err == nil {
				in.ring, err = packet.Map(sockets[i], g)
			}
			in.socket, in.blamed = sockets[i], i%common
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := packet.Share(sockets); err != nil {
		return err
	}
	return sockets[0].Steer(machine.FirstIfindex, common, nil)
}

func (l *Loop) take(in *inlet) {
	if l.crowd.holds(in) {
		return
	}
	for turn := 0; turn < turnFrames; turn++ {
		if !in.ring.Ready() {
			return
		}
		frame, ifindex := in.ring.Peek()
		if node := ifindex - machine.FirstIfindex; node >= 0 && node < len(l.nodes) {
			// With one reading of the clock for a batch, a frame that came
			// during the batch would have its delay cut short.
			in.blamed, in.used = node, sched.Real().Now()
			if len(frame) > 0 && isGroup(frame) {
				turn += len(l.nodes) // it costs a frame for each
			}
			if frame == nil {
				l.lost[node]++
			} else {
				l.fabric.Send(in.used, node, frame)
			}
		}
		in.ring.Pop()
		in.taken++
	}
	l.relieve(in)
}
