package packet

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Batch is the most frames that one system call sends.
const Batch = 64

// message is the kernel's struct mmsghdr.
type message struct {
	header unix.Msghdr
	_      uint32
}

// Sender sends batches of frames without allocating.
type Sender struct {
	fd       uintptr
	messages [Batch]message
	vectors  [Batch]unix.Iovec
	targets  [Batch]unix.RawSockaddrLinklayer
}

// NewSender returns a Sender that is good while s is open.
func NewSender(s Socket) *Sender {
	sender := &Sender{fd: s.Fd()}
	for i := range sender.messages {
		sender.messages[i].header.Iov = &sender.vectors[i]
		sender.messages[i].header.SetIovlen(1)
	}
	return sender
}

// Send sends the first frames without blocking: each on the interface at its
// place in ifindexes, or if that is nil on the socket's own. It returns how
// many went or, if none did, the reason why the first could not.
func (s *Sender) Send(frames [][]byte, ifindexes []int) (int, unix.Errno) {
	frames = frames[:min(len(frames), Batch)]
	for i, frame := range frames {
		s.vectors[i].Base = unsafe.SliceData(frame)
		s.vectors[i].SetLen(len(frame))
		header := &s.messages[i].header
		header.Name, header.Namelen = nil, 0
		if ifindexes != nil {
			s.targets[i].Ifindex = int32(ifindexes[i])
			header.Name, header.Namelen = (*byte)(unsafe.Pointer(&s.targets[i])), unix.SizeofSockaddrLinklayer
		}
	}
	// The call never sleeps, so Go's scheduler need not hear of it.
	sent, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG, s.fd,
		uintptr(unsafe.Pointer(&s.messages)), uintptr(len(frames)), unix.MSG_DONTWAIT, 0, 0)
	clear(s.vectors[:len(frames)])
	if errno != 0 {
		return 0, errno
	}
	return int(sent), 0
}
