package forward

import (
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// Device is a real interface, with a socket from packet.OpenWire.
type Device struct {
	Name     string
	Geometry packet.Geometry
	Socket   packet.Socket `json:"-"`
}

// link is the way in and out by one Device.
type link struct {
	inlet
	name   string
	outlet *outlet
	// guests are the nodes of this machine that use it.
	guests []int
	spare  []byte
}

// plain is the offload header of a frame that is complete.
var plain [packet.OffloadSize]byte

func (l *Loop) openLinks(devices []Device) (err error) {
	if len(devices) == 0 {
		return nil
	}
	l.linkOf = make([]*link, len(l.nodes))
	for _, device := range devices {
		k := &link{name: device.Name, outlet: newOutlet(device.Socket, l.lost), spare: make([]byte, packet.LongestMerged)}
		k.socket = device.Socket
		if k.outlet.carrier, err = packet.NewCarrier(device.Socket, device.Name); err != nil {
			return err
		}
		if k.ring, err = packet.Map(device.Socket, device.Geometry); err != nil {
			return err
		}
		for node, host := range l.layout.Hosts {
			if !host.Remote && host.Device == device.Name {
				k.guests, k.blamed, l.linkOf[node] = append(k.guests, node), node, k
			}
		}
		l.links = append(l.links, k)
	}
	if l.offloaded, err = openOutlet(l.lost); err != nil {
		return err
	}
	return l.offloaded.socket.UseOffloads()
}

// beyond reports whether a node is at the far side of a link: on another machine,
// or on another device of this one.
func (l *Loop) beyond(k *link, node int) bool {
	return l.layout.Hosts[node].Remote || l.linkOf[node] != nil && l.linkOf[node] != k
}

// export sends a frame that has crossed the fabric out of its sender's device,
// if that is the way to its receiver.
func (l *Loop) export(from, to int, frame []byte) bool {
	k, host := l.linkOf[from], &l.layout.Hosts[to]
	if k == nil || !l.beyond(k, to) {
		return false
	}
	// The fabric has made a copy of a broadcast for each node, and the rules have
	// judged each. So each goes to its own node alone.
	destination := frame[:len(host.MAC)]
	if isGroup(frame) {
		destination = host.MAC[:]
	}
	k.outlet.add(from, plain[:], destination, frame[len(host.MAC):])
	return true
}

func isGroup(frame []byte) bool { return frame[0]&1 != 0 }

func (l *Loop) takeLink(k *link) {
	for turn := 0; turn < turnFrames && k.ring.Ready(); turn++ {
		if offloads, frame := k.ring.PeekOffloaded(k.socket, k.spare); frame == nil {
			l.lost[k.blamed]++
		} else if len(frame) >= nic.HeaderSize {
			l.receive(k, offloads, frame)
		}
		k.ring.Pop()
		k.taken++
	}
}

// receive hands a frame to the nodes that it is for. It never goes out again, so
// nothing can loop.
func (l *Loop) receive(k *link, offloads, frame []byte) {
	from, known := l.layout.IndexOfMAC(nic.Addr(frame[len(nic.Addr{}):]))
	if !known || !l.beyond(k, from) {
		return
	}
	receivers := k.guests // of a broadcast, from a machine that stands in for a node
	if !isGroup(frame) {
		to, known := l.layout.IndexOfMAC(nic.Addr(frame))
		if !known || l.linkOf[to] != k {
			return // a switch floods what it has no port for
		}
		receivers = []int{to}
	} else if _, isVI := wire.Parse(frame); isVI {
		return // no VI frame is a broadcast
	}
	now := sched.Real().Now()
	l.fabric.Advance(now)
	l.offloads = offloads
	for _, to := range receivers {
		k.blamed = to
		l.fabric.Import(now, from, to, frame)
	}
	l.offloads = nil
}
