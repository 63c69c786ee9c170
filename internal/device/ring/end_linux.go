package ring

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/device/shm"
)

// End is one process's side of a pair of rings. No method blocks. Only those
// that say so may overlap others.
type End struct {
	// Wakeup becomes readable when the other side wakes this one. It is half of a
	// socket pair: with an eventfd, which both would share, one side could make
	// the other's write block.
	Wakeup *os.File
	memory []byte
	in     reader
	out    writer
	signal [1]byte
}

// Create returns the fabric's end, and the files that Attach makes the program's
// from. The caller closes those.
func Create(layout Layout) (end *End, memory, wakeup *os.File, err error) {
	if memory, err = shm.Create("vianet-nic", layout.bytes()); err != nil {
		return nil, nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, nil, errors.Join(os.NewSyscallError("socketpair", err), memory.Close())
	}
	wakeup = os.NewFile(uintptr(pair[1]), "wakeup")
	if end, err = open(memory, os.NewFile(uintptr(pair[0]), "wakeup"), layout); err != nil {
		return nil, nil, nil, errors.Join(err, memory.Close(), wakeup.Close())
	}
	end.in.ring, end.out.ring = layout.rings(end.memory)
	return end, memory, wakeup, nil
}

// Attach returns the program's end. It owns the files, even if it fails.
func Attach(memory, wakeup *os.File, layout Layout) (*End, error) {
	defer memory.Close()
	end, err := open(memory, wakeup, layout)
	if err == nil {
		end.out.ring, end.in.ring = layout.rings(end.memory)
	}
	return end, err
}

func open(memory, wakeup *os.File, layout Layout) (*End, error) {
	mapped, err := unix.Mmap(int(memory.Fd()), 0, layout.bytes(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("mmap of a NIC's rings", err), wakeup.Close())
	}
	return &End{Wakeup: wakeup, memory: mapped}, nil
}

// Put copies a frame in, unless it is too long or the ring is full. The other
// side sees it after Flush.
func (e *End) Put(frame []byte) bool { return e.out.put(frame) }

// Pending returns how many times Take may be called.
func (e *End) Pending() int { return e.in.pending() }

// Take copies the next frame into buffer. It fails for one that the other side
// has spoilt.
func (e *End) Take(buffer []byte) (frame []byte, ok bool) { return e.in.take(buffer) }

// Taken returns how many times Take has been called.
func (e *End) Taken() uint64 { return e.in.count }

// Flush tells the other side of what has been put and taken, and wakes it if it
// waits for that.
func (e *End) Flush() {
	if frames, room := e.out.publish(), e.in.release(); frames || room {
		// If the socket is full or gone, nobody is waiting for it.
		_ = unix.Sendto(int(e.Wakeup.Fd()), e.signal[:], unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, nil)
	}
}

// HasFrames reports whether frames waited at the last Flush, or have come since.
// It may overlap other methods.
func (e *End) HasFrames() bool { return e.in.used() != 0 }

// HasRoom reports whether at least half of the outgoing ring is free. It may
// overlap other methods.
func (e *End) HasRoom() bool { return e.out.halfEmpty() }

// ArmWakeup asks the other side to signal Wakeup when frames come and, if room is set, when HasRoom.
// Check again afterwards, before sleeping. It may overlap other methods.
func (e *End) ArmWakeup(room bool) {
	e.in.shared.wantsFrames.Store(1)
	if room {
		e.out.shared.wantsRoom.Store(1)
	}
}

// DisarmWakeup undoes ArmWakeup, and reads one signal from Wakeup. It may overlap other methods.
func (e *End) DisarmWakeup() {
	e.in.shared.wantsFrames.clear()
	e.out.shared.wantsRoom.clear()
	// With no room for it, a datagram is dropped. Recvfrom would allocate its address.
	_, _, _ = unix.RawSyscall6(unix.SYS_RECVFROM, e.Wakeup.Fd(), 0, 0, unix.MSG_DONTWAIT, 0, 0)
}

// Close frees this end. The other stays usable.
func (e *End) Close() error {
	return errors.Join(os.NewSyscallError("munmap", unix.Munmap(e.memory)), e.Wakeup.Close())
}
