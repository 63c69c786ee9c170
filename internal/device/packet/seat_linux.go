package packet

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/sched"
)

const (
	// A poller looks at its processor so often, since that takes a system call.
	lookEvery = 250 * time.Microsecond
	// One that the kernel keeps moving back waits up to so long before it moves again.
	longestStay = 100 * time.Millisecond
)

// A Seat is a word of shared memory that says on which processor the fabric polls.
//
// Every frame passes the fabric, so a poller that shares its processor costs each
// frame two switches, while two nodes that share one switch as the fabric works.
// The kernel sees three busy threads, and cannot tell the arrangements apart.
type Seat struct {
	// File is for other processes to Avoid.
	File *os.File
	// taken is the processor's number plus 1, or 0 while the fabric sleeps.
	taken *atomic.Int32
}

// avoided is the seat of the cluster that this process is in.
var avoided atomic.Pointer[atomic.Int32]

// NewSeat returns a seat that lasts as long as the process.
func NewSeat() (*Seat, error) {
	file, err := SealedMemory("vianet-seat", os.Getpagesize())
	if err != nil {
		return nil, err
	}
	taken, err := mapSeat(file, unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Seat{file, taken}, nil
}

// Avoid has every Waiter of this process poll away from a seat. A process is in
// one cluster for life, so only the first call counts.
func Avoid(seat *os.File) error {
	if avoided.Load() != nil {
		return nil
	}
	taken, err := mapSeat(seat, unix.PROT_READ)
	avoided.Store(taken)
	return err
}

func mapSeat(file *os.File, protection int) (*atomic.Int32, error) {
	memory, err := unix.Mmap(int(file.Fd()), 0, os.Getpagesize(), protection, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap of the fabric's seat", err)
	}
	return (*atomic.Int32)(unsafe.Pointer(&memory[0])), nil
}

// seating is a Waiter's part in that.
type seating struct {
	own     *Seat // nil unless it is the fabric's
	lookAt  sched.Time
	movedAt sched.Time
	stay    time.Duration
	// streaming is set if there has been a call of Streaming since the last look.
	streaming atomic.Bool
}

func (s *seating) look(now sched.Time) {
	if now < s.lookAt {
		return
	}
	s.lookAt = now.Add(lookEvery)
	if s.own != nil {
		s.own.taken.Store(processor() + 1)
	} else if s.streaming.Swap(false) {
		s.lookAt = now.Add(4 * lookEvery)
	} else if seat := avoided.Load(); seat != nil && seat.Load() == processor()+1 {
		s.noteMove(now)
		move()
	}
}

func (s *seating) noteMove(now sched.Time) {
	if s.stay = min(2*s.stay+lookEvery, longestStay); now.Sub(s.movedAt) > 2*s.stay {
		s.stay = lookEvery
	}
	s.movedAt, s.lookAt = now, now.Add(s.stay)
}

func (s *seating) sleep() {
	if s.own != nil {
		s.own.taken.Store(0)
		s.lookAt = 0
	}
}

func processor() int32 {
	var number int32
	unix.RawSyscallNoError(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&number)), 0, 0)
	return number
}

// move takes this thread to another processor, and leaves it free to run on any
// that it could before. The kernel refuses if there is no other.
func move() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	others := allowed
	if others.Clear(int(processor())); unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it holds the set that has just been accepted
	}
}
