package control

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vianet/vianet/internal/device/memnic"
	"github.com/vianet/vianet/internal/device/ring"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/topology"
)

// The calls that a program in a node makes.
const (
	OpDescribe Op[None, Description] = "describe"
	// OpSeat answers with the file of the fabric's packet.Seat.
	OpSeat Op[None, None] = "seat"
	// OpOpenPort answers with a packet socket, or with the files of an emulated
	// NIC's rings. The port is open until the client hangs up.
	OpOpenPort Op[PortRequest, Port] = "open-port"
)

// Description is what every node knows of its cluster.
type Description struct {
	Hosts []topology.Host
	Seed  uint64
	// Node is the one that the caller runs in, if any.
	Node string
}

// PortRequest asks for a handle of a node's NIC.
type PortRequest struct {
	Node string
	// Frames is the most that the handle's ring needs to hold, or 0 if unknown.
	Frames int
}

// Port is an open handle.
type Port struct {
	Info   nic.Info
	Frames int
	// SendFrames is the size of an emulated NIC's other ring, and else 0.
	SendFrames int
}

// adopt takes over the files that came with p.
func (p Port) adopt(files []*os.File) (nic.Device, error) {
	switch {
	case p.SendFrames > 0 && len(files) == 2:
		return memnic.Adopt(files[0], files[1], p.Info, ring.Layout{MTU: p.Info.MTU, Send: p.SendFrames, Receive: p.Frames})
	case p.SendFrames == 0 && len(files) == 1:
		return raw.Adopt(files[0], p.Info, p.Frames)
	}
	CloseAll(files)
	return nil, errors.New("the supervisor sent no NIC")
}

var errNotInNode = errors.New("this process is not in a node\n  hint: start it with 'vianet exec NODE -- COMMAND'")

// Attachment is a process's link to the node that it runs in.
type Attachment struct {
	Node    string
	Hosts   []topology.Host
	Seed    uint64
	address *Address
}

// Attach finds the node whose namespaces this process is in.
func Attach() (*Attachment, error) {
	name := Enclosing()
	if name == "" {
		return nil, errNotInNode
	}
	address, err := Enter(name, 1)
	if err != nil {
		return nil, err
	}
	description, err := OpDescribe.Call(address, None{})
	if err == nil && description.Node == "" {
		err = errNotInNode
	}
	if err == nil {
		err = address.avoidSeat()
	}
	if err != nil {
		return nil, errors.Join(err, address.Close())
	}
	return &Attachment{description.Node, description.Hosts, description.Seed, address}, nil
}

// OpenDevice opens a new handle of the node's NIC.
func (a *Attachment) OpenDevice() (nic.Device, error) {
	return a.address.OpenDevice(PortRequest{Node: a.Node})
}

// Close lets go of the node. Devices that are open stay so.
func (a *Attachment) Close() error { return a.address.Close() }

// OpenDevice opens a new handle of any node's NIC.
func (a *Address) OpenDevice(asked PortRequest) (nic.Device, error) {
	port, conn, files, err := OpOpenPort.Open(a, asked)
	if err != nil {
		return nil, err
	}
	device, err := port.adopt(files)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	l := &leased{Device: device, conn: conn, ended: make(chan struct{}), lost: a.Lost(io.EOF)}
	go l.watch()
	return l, nil
}

// leased is a device that lasts as long as its connection to the supervisor.
type leased struct {
	nic.Device
	conn  *net.UnixConn
	lost  error
	gone  atomic.Bool
	ended chan struct{}

	mu     sync.Mutex // keeps the watcher's Wake from overlapping Close
	closed bool
}

func (l *leased) watch() {
	defer close(l.ended)
	AwaitHangUp(l.conn)
	l.gone.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.Wake()
	}
}

func (l *leased) Send(frames [][]byte) (int, error) {
	sent, err := l.Device.Send(frames)
	if l.gone.Load() {
		return 0, l.lost
	}
	return sent, err
}

func (l *leased) Receive(buffers [][]byte) (int, error) {
	if l.gone.Load() {
		return 0, l.lost
	}
	return l.Device.Receive(buffers)
}

// Close returns once the port is free again. The supervisor is the last to
// close the socket, so it is the one that waits for the kernel to free the ring.
func (l *leased) Close() error {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return os.ErrClosed
	}
	l.closed = true
	l.mu.Unlock()
	err := errors.Join(l.Device.Close(), l.conn.SetReadDeadline(time.Now().Add(Patience)), l.conn.CloseWrite())
	<-l.ended
	return errors.Join(err, l.conn.Close())
}
