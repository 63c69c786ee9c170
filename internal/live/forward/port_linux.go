package forward

import (
	"errors"
	"os"
	"time"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/device/ring"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

const (
	// portsBytes is the memory that the rings of all open ports share.
	portsBytes = 512 << 20
	// minPortFrames is what a port gets when that has run out.
	minPortFrames = 256
	// sendAhead is how far an emulated NIC's sender may run ahead of a link that
	// has a rate: enough to keep that busy while the sender wakes.
	sendAhead = time.Millisecond
)

// Port is an open handle of a node's NIC.
type Port struct {
	Number   uint16
	Geometry packet.Geometry
	// SendFrames is the size of an emulated NIC's other ring, and else 0.
	SendFrames int
	// Files are for the port's user.
	Files []*os.File
	// socket is shared with that user, and kept here for its drop counter.
	socket packet.Socket
	node   int
}

func (p *Port) emulated() bool { return p.SendFrames > 0 }

// CloseUserFiles closes the files that only the port's user needs, once they have been sent.
func (p *Port) CloseUserFiles() {
	if p.emulated() {
		control.CloseAll(p.Files)
	}
}

// OpenPort allots a port, with a ring for that many frames, or as many as the memory budget allows.
func (l *Loop) OpenPort(node, frames int) (*Port, error) {
	p := &Port{node: node}
	err := l.do(func(f *fabric.Fabric, _ sched.Time) (err error) {
		if p.Number, err = f.OpenPort(node); err != nil {
			return err
		}
		// No port takes another node's share, or more than a quarter of what is left.
		share := min(portsBytes/len(l.nodes), (portsBytes-l.portBytes)/4)
		p.Geometry = packet.Geometry{MTU: l.nodes[node].Host.MTU, Frames: frames}.Within(share)
		p.Geometry.Frames = max(p.Geometry.Frames, minPortFrames)
		l.portBytes += p.Geometry.Bytes()
		if l.nodes[node].Host.NIC == topology.Emu {
			if err = l.openEmuPort(p); err != nil {
				l.release(p)
			}
		}
		return err
	})
	if err != nil || p.emulated() {
		return p, err
	}
	p.socket, err = l.nodes[node].OpenPort(p.Number, p.Geometry)
	p.Files = []*os.File{p.socket.File}
	return p, l.do(func(*fabric.Fabric, sched.Time) error {
		if err == nil {
			l.ports[p] = struct{}{}
		} else {
			l.release(p)
		}
		return err
	})
}

func (l *Loop) openEmuPort(p *Port) error {
	p.SendFrames = p.Geometry.Frames
	if rate := l.layout.Shaping(l.layout.Uplink(p.node)).Rate; rate != 0 {
		frames := float64(rate) * sendAhead.Seconds() / float64(8*p.Geometry.MTU)
		p.SendFrames = int(min(max(frames, turnFrames), float64(p.SendFrames)))
	}
	rings, memory, wakeup, err := ring.Create(ring.Layout{MTU: p.Geometry.MTU, Send: p.SendFrames, Receive: p.Geometry.Frames})
	if err != nil {
		return err
	}
	p.Files = []*os.File{memory, wakeup}
	if err := l.emuPorts.add(keyOf(p.node, p.Number), rings); err != nil {
		p.CloseUserFiles()
		return errors.Join(err, rings.Close())
	}
	return nil
}

// ClosePort frees the port's number at once, and its ring in the background.
func (l *Loop) ClosePort(p *Port) {
	// Neither counting nor closing fails on a socket that is open.
	_ = l.do(func(*fabric.Fabric, sched.Time) error {
		l.release(p)
		if p.emulated() {
			l.emuPorts.close(keyOf(p.node, p.Number))
			return nil
		}
		delete(l.ports, p)
		err := l.countPort(p)
		go func() { _ = p.socket.Close() }()
		return err
	})
}

func (l *Loop) release(p *Port) {
	l.fabric.ClosePort(p.node, p.Number)
	l.portBytes -= p.Geometry.Bytes()
}
