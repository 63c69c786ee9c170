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
	prefix  string
	probe   int
	voucher voucher
	roll    roll
	keys    map[string]int // the sockets that hold this handle's names for keys
}

func newDirectory(scope string) (_ *directory, err error) {
	d := &directory{prefix: fmt.Sprintf("@vianet-lo/%d/%s/", os.Geteuid(), digest([]byte(scope))), keys: map[string]int{}, voucher: newVoucher()}
	if d.roll, err = openRoll(d.prefix); err != nil {
		return nil, err
	}
	if d.probe, err = newSocket(); err != nil {
		return nil, errors.Join(err, d.roll.file.Close())
	}
	return d, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:12])
}

func newSocket() (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	return socket, os.NewSyscallError("socket", err)
}

// address names a port or, given a key's digest, says that the port waits for it.
func (d *directory) address(key string, port uint16) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: d.prefix + key + "/" + strconv.Itoa(int(port))}
}

// claim binds the socket to the first free port.
func (d *directory) claim(socket int) (uint16, error) {
	for port := uint16(1); port <= agent.MaxPorts; port++ {
		switch err := d.voucher.bind(socket, d.address("", port)); {
		case err == nil:
			return port, d.roll.enter(port)
		case !errors.Is(err, unix.EADDRINUSE):
			return 0, os.NewSyscallError("bind", err)
		}
	}
	return 0, agent.ErrNoPort
}

// dial returns a socket that is connected to a port, and so can never reach a
// later holder of its name. A port of another user's is as good as closed.
func (d *directory) dial(port uint16) (int, error) {
	socket, err := newSocket()
	if err != nil {
		return 0, err
	}
	if err = unix.Connect(socket, d.address("", port)); err == nil {
		err = d.voucher.check(d.address("", port))
	}
	if err != nil {
		_ = unix.Close(socket) // it has carried nothing
	}
	return socket, err
}

// listen may fail, as a Listen may be lost: the provider repeats it.
func (d *directory) listen(key []byte, port uint16) {
	if _, listed := d.keys[string(key)]; listed {
		return
	}
	socket, err := newSocket()
	if err != nil {
		return
	}
	d.keys[string(key)] = socket
	if unix.Bind(socket, d.address(digest(key), port)) != nil {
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

// Waiter stops soon after the last open port, so that a request that nobody
// waits for is cheap to repeat. It asks the roll each time that the number doubles.
func (d *directory) Waiter(key []byte, above uint16) (uint16, bool) {
	name := digest(key)
	for port := int(above) + 1; port <= agent.MaxPorts; port++ {
		if bits.OnesCount(uint(port-1)) == 1 && d.roll.endsBefore(port) {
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
	return errors.Join(d.roll.file.Close(), os.NewSyscallError("close", errors.Join(d.voucher.withdraw(), unix.Close(d.probe))))
}
