package lo

import (
	"os"

	"golang.org/x/sys/unix"
)

// tidyEvery is how many frames arrive between two calls of accept.
const tidyEvery = 64

// A voucher shows whose a port is. Anyone may take an abstract name, and only a
// stream socket tells a caller who listens. So a handle that has its datagram
// name listens on the same name for streams, which the kernel keeps apart.
type voucher struct {
	user     uint32
	listener int
	frames   int
}

func newVoucher() voucher { return voucher{user: uint32(os.Geteuid()), listener: -1} }

func newStream() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

// bind gives a datagram socket the name, and then vouches for it.
func (v *voucher) bind(socket int, name *unix.SockaddrUnix) error {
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
	v.listener = stream
	return unix.Listen(stream, unix.SOMAXCONN)
}

// check returns ECONNREFUSED unless this user vouches for the name.
func (v *voucher) check(name *unix.SockaddrUnix) error {
	stream, err := newStream()
	if err != nil {
		return err
	}
	defer unix.Close(stream) //nolint:errcheck // it carries nothing
	if unix.Connect(stream, name) != nil {
		return unix.ECONNREFUSED
	}
	owner, err := unix.GetsockoptUcred(stream, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err == nil && owner.Uid != v.user {
		return unix.ECONNREFUSED
	}
	return err
}

// tidy is called for each frame, and clears away the checks. A frame follows
// each, so they cannot fill the listener's queue.
func (v *voucher) tidy() {
	if v.frames++; v.frames%tidyEvery != 0 {
		return
	}
	for range 2 * tidyEvery {
		// Accept4 would allocate the caller's address.
		stream, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(v.listener), 0, 0, unix.SOCK_CLOEXEC, 0, 0)
		if errno != 0 {
			return
		}
		_ = unix.Close(int(stream)) // it has carried nothing
	}
}

func (v *voucher) withdraw() error {
	if v.listener < 0 {
		return nil
	}
	return unix.Close(v.listener)
}
