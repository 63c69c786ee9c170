package lo

import (
	"os"

	"golang.org/x/sys/unix"
)

// drainEvery is how many frames arrive between two drains of the listener's queue.
const drainEvery = 64

// ownerCheck tells which user owns a port. Any user may bind an abstract name, and SO_PEERCRED works only on
// stream sockets. So each handle also listens for streams on its datagram name, which the kernel allows.
type ownerCheck struct {
	user     uint32
	listener int
	frames   int
}

func newOwnerCheck() ownerCheck { return ownerCheck{user: uint32(os.Geteuid()), listener: -1} }

func newStream() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

// bind gives a datagram socket the name, and listens on it for checks.
func (o *ownerCheck) bind(socket int, name *unix.SockaddrUnix) error {
	stream, err := newStream()
	if err != nil {
		return err
	}
	if err = unix.Bind(stream, name); err == nil {
		err = unix.Bind(socket, name)
	}
	if err != nil {
		_ = unix.Close(stream) // it has carried nothing
		return err
	}
	o.listener = stream
	return unix.Listen(stream, unix.SOMAXCONN)
}

// check returns ECONNREFUSED unless this user owns the name.
func (o *ownerCheck) check(name *unix.SockaddrUnix) error {
	stream, err := newStream()
	if err != nil {
		return err
	}
	defer unix.Close(stream) //nolint:errcheck // it carries nothing
	if unix.Connect(stream, name) != nil {
		return unix.ECONNREFUSED
	}
	owner, err := unix.GetsockoptUcred(stream, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err == nil && owner.Uid != o.user {
		return unix.ECONNREFUSED
	}
	return err
}

// drain is called for each frame, and now and then closes the connections that checks have left. A frame follows
// every check, so the listener's queue cannot fill.
func (o *ownerCheck) drain() {
	if o.frames++; o.frames%drainEvery != 0 {
		return
	}
	for range 2 * drainEvery {
		// Accept4 would allocate the caller's address.
		stream, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(o.listener), 0, 0, unix.SOCK_CLOEXEC, 0, 0)
		if errno != 0 {
			return
		}
		_ = unix.Close(int(stream)) // it has carried nothing
	}
}

func (o *ownerCheck) close() error {
	if o.listener < 0 {
		return nil
	}
	return unix.Close(o.listener)
}
