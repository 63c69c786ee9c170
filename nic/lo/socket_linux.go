package lo

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket carries a handle's frames.
type socket struct {
	file *os.File
	fd   int
	user uint32

	// The arguments of recvmsg. It is called directly, since x/sys allocates the sender's address for each frame.
	header unix.Msghdr
	vector unix.Iovec
	sender struct {
		unix.Cmsghdr
		unix.Ucred
	}
}

func openSocket() (*socket, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	s := &socket{file: os.NewFile(uintptr(fd), "via_lo"), fd: fd, user: uint32(os.Getuid())}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		_ = s.file.Close() // the error to report is the one below
		return nil, os.NewSyscallError("setsockopt", err)
	}
	return s, nil
}

// receive takes one datagram, if there is one. Anyone may send to an abstract
// name, so the frame is nil unless it is this user's.
func (s *socket) receive(buffer []byte) (frame []byte, ok bool) {
	s.vector.Base = unsafe.SliceData(buffer)
	s.vector.SetLen(cap(buffer))
	s.header = unix.Msghdr{Iov: &s.vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&s.sender))}
	s.header.SetControllen(unix.CmsgLen(unix.SizeofUcred))
	size, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&s.header)), unix.MSG_DONTWAIT)
	if errno != 0 || s.sender.Uid != s.user {
		return nil, errno == 0
	}
	return buffer[:size], true
}

func (s *socket) Ready() bool {
	size, err := unix.IoctlGetUint32(s.fd, unix.SIOCINQ)
	return err == nil && size > 0
}

// ArmWakeup and DisarmWakeup have nothing to do, since the kernel wakes a sleeper.
func (s *socket) ArmWakeup()    {}
func (s *socket) DisarmWakeup() {}
