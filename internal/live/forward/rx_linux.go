package forward

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/sched"
)

const (
	// sharedRings bounds the rings that a poll looks at, and that the kernel frees
	// one by one after a SIGKILL. Beyond this many, nodes share them.
	sharedRings = 16
	// spareRings are for nodes that congest a shared ring.
	spareRings = 4
	// rxRingsBytes is the memory of all those rings together.
	rxRingsBytes = 320 << 20

	// A backlog is so many frames, of which the first has waited so long. A few frames that wait
	// for the loop to wake, as a ping does, say nothing about how much the machine can carry.
	backlogFrames = 16
	backlogAge    = 200 * time.Microsecond
)

// rxRing is a receive ring, which the kernel fills with frames for the fabric.
type rxRing struct {
	socket packet.Socket
	ring   *packet.Ring
	// arrived is how many frames had come at the last call of count, and taken is
	// how many the loop has read. Both wrap.
	arrived, taken uint32
	// chargedTo is the node that is charged with the ring's drops. The kernel does not say whose
	// they were, and a node that fills a ring is the likeliest to have sent last.
	chargedTo int
	// used is when a frame was last taken.
	used sched.Time
}

// reached reports whether so many frames have been taken.
func (in *rxRing) reached(count uint32) bool { return int32(in.taken-count) >= 0 }

// count brings arrived up to date, and adds the ring's drops to lost. It asks the kernel
// and does not scan the ring, where a frame that is still being copied hides later ones.
func (in *rxRing) count(lost []uint64) error {
	arrived, dropped, err := in.socket.Counts()
	in.arrived += arrived
	lost[in.chargedTo] += uint64(dropped)
	return err
}

func (l *Loop) openRxRings(mtu int) error {
	common := min(len(l.nodes), sharedRings)
	if len(l.nodes) > common {
		l.balancer.owners = slices.Repeat([]int{noOwner}, spareRings)
	}
	l.rxRings = make([]rxRing, common+len(l.balancer.owners))
	g := packet.Geometry{MTU: mtu, Frames: packet.BurstFrames}.Within(rxRingsBytes / len(l.rxRings))
	l.spare = make([]byte, packet.LongestMerged)
	l.balancer.threshold = g.Frames / 4
	sockets := make([]packet.Socket, len(l.rxRings))
	var group errgroup.Group
	for i := range l.rxRings {
		group.Go(func() (err error) {
			in := &l.rxRings[i]
			if sockets[i], err = packet.OpenOffloadedRing(g); err == nil {
				in.ring, err = packet.Map(sockets[i], g)
			}
			in.socket, in.chargedTo = sockets[i], i%common
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := packet.Fanout(sockets); err != nil {
		return err
	}
	return sockets[0].Steer(machine.FirstIfindex, common, nil)
}

func (l *Loop) take(in *rxRing) {
	if l.balancer.holds(in) {
		return
	}
	for turn := 0; turn < turnFrames; {
		if !in.ring.Ready() {
			return
		}
		turn += l.takeFrame(in)
		in.ring.Pop()
		in.taken++
	}
	l.rebalance(in)
}

// takeFrame gives the fabric the ring's next frame, and returns how many frames that costs it.
func (l *Loop) takeFrame(in *rxRing) (cost int) {
	var offloads, frame []byte
	if in.ring.Finished() {
		frame, _ = in.ring.Peek()
	} else {
		offloads, frame = in.ring.PeekOffloaded(in.socket, l.spare)
	}
	node := in.ring.Source() - machine.FirstIfindex
	if node < 0 || node >= len(l.nodes) {
		return 1
	}
	// With one reading of the clock for a batch, a frame that came
	// during the batch would have its delay cut short.
	in.chargedTo, in.used = node, sched.Real().Now()
	waited := l.backlogWait(in, len(frame))
	send := func(frame []byte) {
		cost++
		if len(frame) > 0 && isGroup(frame) {
			cost += len(l.nodes) // a broadcast becomes a frame for each node
		}
		l.fabric.NoteWait(waited)
		l.fabric.Send(in.used, node, frame)
	}
	if offloads != nil {
		l.finisher.Finish(offloads, frame, send)
	} else if frame != nil {
		send(frame)
	}
	if cost == 0 {
		l.lost[node]++
	}
	return max(cost, 1)
}

// backlogWait returns how long the ring's next frame, of the given size, has waited, or 0 if there is no backlog.
func (l *Loop) backlogWait(in *rxRing, size int) time.Duration {
	if in.used >= l.epochUntil { // the wall clock may have been set
		wall := time.Now().UnixNano()
		l.epoch, l.epochUntil = wall-int64(sched.Real().Now()), in.used.Add(time.Second)
	}
	waited := time.Duration(l.epoch + int64(in.used) - in.ring.Arrived())
	if waited < backlogAge {
		return 0
	}
	if _, deep := in.ring.Ahead(backlogFrames); !deep && size < backlogFrames*l.nodes[in.chargedTo].Host.MTU {
		return 0
	}
	return waited
}
