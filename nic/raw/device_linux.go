package raw

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/device/poll"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// ringBytes holds a whole burst at an MTU of up to 9,000.
const ringBytes = 80 << 20

type device struct {
	info   nic.Info
	socket packet.Socket
	ring   *packet.Ring
	sender *packet.Sender
	waiter *poll.Waiter
}

// Open opens one port of the named interface, which needs CAP_NET_RAW. Nothing
// stops another handle from taking the same port: allotting them is the
// caller's job, and so is being their agent. Most programs want Claim.
func Open(name string, port uint16) (nic.Device, error) {
	iface, err := packet.Ethernet(name)
	if err != nil {
		return nil, err
	}
	if port == 0 {
		return nil, errors.New("port 0 belongs to the agent")
	}
	return open(iface, port, func(g packet.Geometry) (packet.Socket, error) { return packet.OpenPort(iface.Index, port, g) })
}

func open(iface *net.Interface, port uint16, openSocket func(packet.Geometry) (packet.Socket, error)) (nic.Device, error) {
	g := packet.Geometry{MTU: iface.MTU, Frames: packet.BurstFrames}.Within(ringBytes)
	socket, err := openSocket(g)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%s needs the capability CAP_NET_RAW: %w", iface.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", iface.Name, err)
	}
	return Adopt(socket.File, nic.Info{Name: iface.Name, Addr: nic.Addr(iface.HardwareAddr), MTU: iface.MTU, Port: port}, g.Frames)
}

// Adopt makes a device of a socket that a cluster's supervisor has opened, with
// a ring of so many frames. It owns the socket from then on, even if it fails.
func Adopt(socket *os.File, info nic.Info, frames int) (nic.Device, error) {
	d := &device{info: info, socket: packet.Socket{File: socket}}
	var err error
	if d.ring, err = packet.Map(d.socket, packet.Geometry{MTU: info.MTU, Frames: frames}); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	if d.waiter, err = poll.NewWaiter(d.ring, socket); err != nil {
		return nil, errors.Join(err, d.ring.Close(), socket.Close())
	}
	d.sender = packet.NewSender(d.socket)
	return d, nil
}

func (d *device) Info() nic.Info { return d.info }

func (d *device) Send(frames [][]byte) (int, error) {
	taken := 0
	for taken < len(frames) {
		sent, errno := d.sender.Send(frames[taken:], nil)
		switch errno {
		case 0:
			taken += sent
		case unix.ENOBUFS, unix.ENETDOWN:
			taken++ // lost, as on a cable that is full or unplugged
		case unix.EAGAIN:
			d.waiter.WantRoom()
			return taken, nil
		default:
			return taken, fmt.Errorf("send on %s: %w", d.info.Name, errno)
		}
	}
	return taken, nil
}

func (d *device) Receive(buffers [][]byte) (int, error) {
	filled := 0
	for filled < len(buffers) && d.ring.Ready() {
		if frame, _ := d.ring.Peek(); frame != nil && len(frame) <= nic.HeaderSize+d.info.MTU {
			buffers[filled] = buffers[filled][:len(frame)]
			copy(buffers[filled], frame)
			filled++
		}
		d.ring.Pop()
	}
	return filled, nil
}

func (d *device) Wait(deadline sched.Time) { d.waiter.Wait(deadline) }

func (d *device) Wake() { d.waiter.Wake() }

func (d *device) Close() error {
	return errors.Join(d.waiter.Close(), d.ring.Close(), d.socket.Close())
}
