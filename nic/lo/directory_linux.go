package lo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
)

// directory is the names of the NIC's sockets, as one handle sees them.
type directory struct {
	prefix     string
	probe      int
	ownerCheck ownerCheck
	portLocks  portLocks
	keys       map[string]int // the sockets that hold this handle's names for keys
}

func newDirectory(scope string) (_ *directory, err error) {
	d := &directory{prefix: fmt.Sprintf("@vianet-lo/%d/%s/", os.Geteuid(), shortHash([]byte(scope))), keys: map[string]int{}, ownerCheck: newOwnerCheck()}
	if d.portLocks, err = openPortLocks(d.prefix); err != nil {
		return nil, err
	}
	if d.probe, err = newSocket(); err != nil {
		return nil, errors.Join(err, d.portLocks.file.Close())
	}
	return d, nil
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:12])
}

func newSocket() (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	return socket, os.NewSyscallError("socket", err)
}

// address names a port or, given a key's hash, says that the port waits for it.
func (d *directory) address(key string, port uint16) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: d.prefix + key + "/" + strconv.Itoa(int(port))}
}

// claim binds the socket to the first free port.
func (d *directory) claim(socket int) (uint16, error) {
	for port := uint16(1); port <= agent.MaxPorts; port++ {
		switch err := d.ownerCheck.bind(socket, d.address("", port)); {
		case err == nil:
			return port, d.portLocks.lock(port)
		case !errors.Is(err, unix.EADDRINUSE):
			return 0, os.NewSyscallError("bind", err)
		}
	}
	return 0, agent.ErrNoPort
}

// dial returns a socket that is connected to a port, and so can never reach a later holder of its name. Another
// user's port is treated as closed.
func (d *directory) dial(port uint16) (int, error) {
	socket, err := newSocket()
	if err != nil {
		return 0, err
	}
	if err = unix.Connect(socket, d.address("", port)); err == nil {
		err = d.ownerCheck.check(d.address("", port))
	}
	if err != nil {
		_ = unix.Close(socket) // it has carried nothing
	}
	return socket, err
}

// listen ignores errors, since the transport repeats each Listen.
func (d *directory) listen(key []byte, port uint16) {
	if _, listed := d.keys[string(key)]; listed {
		return
	}
	socket, err := newSocket()
	if err != nil {
		return
	}
	d.keys[string(key)] = socket
	if unix.Bind(socket, d.address(shortHash(key), port)) != nil {
		d.unlisten(key)
	}
}

func (d *directory) unlisten(key []byte) {
	if socket, listed := d.keys[string(key)]; listed {
		delete(d.keys, string(key))
		_ = unix.Close(socket) // it has carried nothing
	}
}

func (d *directory) IsOpen(port uint16) bool {
	return port != wire.AgentPort && unix.Connect(d.probe, d.address("", port)) == nil
}

// Waiter tries the ports in turn. At each power of two it asks portLocks whether any higher port is open, so
// that a request that nobody waits for does not try all 256.
func (d *directory) Waiter(key []byte, above uint16) (uint16, bool) {
	name := shortHash(key)
	for port := int(above) + 1; port <= agent.MaxPorts; port++ {
		if bits.OnesCount(uint(port-1)) == 1 && d.portLocks.noneOpenFrom(port) {
			break
		}
		if unix.Connect(d.probe, d.address(name, uint16(port))) == nil {
			return uint16(port), true
		}
	}
	return 0, false
}

func (d *directory) Close() error {
	for key := range d.keys {
		d.unlisten([]byte(key))
	}
	return errors.Join(d.portLocks.file.Close(), os.NewSyscallError("close", errors.Join(d.ownerCheck.close(), unix.Close(d.probe))))
}
