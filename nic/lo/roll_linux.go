package lo

import (
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/base/mix"
)

// rollPath is a file that is the same for just those who share abstract names.
const rollPath = "/proc/thread-self/ns/net"

// A roll tells in one call whether any of a range of ports is open, where names
// can only be tried one by one. The NIC has a row of bytes in a file, and each
// handle holds a shared lock on its port's. Like a name, that goes with its process.
type roll struct {
	file *os.File
	row  int64
}

func openRoll(prefix string) (roll, error) {
	file, err := os.Open(rollPath)
	return roll{file, int64(mix.String(0, prefix)>>1) &^ math.MaxUint16}, err
}

func (r roll) enter(port uint16) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: r.row + int64(port), Len: 1}
	return os.NewSyscallError("lock of "+rollPath, unix.FcntlFlock(r.file.Fd(), unix.F_OFD_SETLK, &lock))
}

// endsBefore reports whether no port is open from this one on. It asks in the name
// of the process, and so also finds the handle's own lock, which is its file's.
func (r roll) endsBefore(port int) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: r.row + int64(port), Len: int64(math.MaxUint16 - port)}
	return unix.FcntlFlock(r.file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK
}
