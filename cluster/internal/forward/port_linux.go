package forward

import (
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/packet"
	"github.com/vianet/vianet/sched"
)

const (
	// portsBytes is the memory that the rings of all open ports share.
	portsBytes = 512 << 20
	// minPortFrames is what a port gets when that has run out.
	minPortFrames = 256
)

// Port is an open handle of a node's NIC.
type Port struct {
	Number   uint16
	Geometry packet.Geometry
	// Socket is shared with the port's user, and kept here for its drop counter.
	Socket packet.Socket
	node   int
}

// OpenPort allots a port, with a ring of as many of the frames as the budget allows.
func (l *Loop) OpenPort(node, frames int) (*Port, error) {
	p := &Port{node: node}
	err := l.Do(func(f *fabric.Fabric, _ sched.Time) (err error) {
		if p.Number, err = f.OpenPort(node); err != nil {
			return err
		}
		// No port takes another node's share, or more than a quarter of what is left.
		share := min(portsBytes/len(l.nodes), (portsBytes-l.portBytes)/4)
		p.Geometry = packet.Geometry{MTU: l.nodes[node].Host.MTU, Frames: frames}.Within(share)
		p.Geometry.Frames = max(p.Geometry.Frames, minPortFrames)
		l.portBytes += p.Geometry.Bytes()
		return nil
	})
	if err != nil {
		return nil, err
	}
	p.Socket, err = l.nodes[node].OpenPort(p.Number, p.Geometry)
	return p, l.Do(func(*fabric.Fabric, sched.Time) error {
		if err == nil {
			l.ports[p] = struct{}{}
		} else {
			l.release(p)
		}
		return err
	})
}

// ClosePort frees the port's number at once, and its ring in the background.
func (l *Loop) ClosePort(p *Port) {
	// Neither counting nor closing fails on a socket that is open.
	_ = l.Do(func(*fabric.Fabric, sched.Time) error {
		delete(l.ports, p)
		l.release(p)
		return l.countPort(p)
	})
	go func() { _ = p.Socket.Close() }()
}

func (l *Loop) release(p *Port) {
	l.fabric.ClosePort(p.node, p.Number)
	l.portBytes -= p.Geometry.Bytes()
}
