package lo

import (
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/base/mix"
)

// lockPath is a file that exactly the processes of one network namespace share, as they do abstract names.
const lockPath = "/proc/thread-self/ns/net"

// portLocks tells in one call whether any port in a range is open, which socket names cannot. Each handle holds
// a shared lock on one byte of lockPath, at base plus its port. The kernel releases the lock when the process
// exits.
type portLocks struct {
	file *os.File
	base int64
}

func openPortLocks(prefix string) (portLocks, error) {
	file, err := os.Open(lockPath)
	return portLocks{file, int64(mix.String(0, prefix)>>1) &^ math.MaxUint16}, err
}

func (p portLocks) lock(port uint16) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: p.base + int64(port), Len: 1}
	return os.NewSyscallError("lock of "+lockPath, unix.FcntlFlock(p.file.Fd(), unix.F_OFD_SETLK, &lock))
}

// noneOpenFrom reports whether no port from this one on is open. F_GETLK asks for the process rather than for
// the open file, so it also sees this handle's own lock.
func (p portLocks) noneOpenFrom(port int) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: p.base + int64(port), Len: int64(math.MaxUint16 - port)}
	return unix.FcntlFlock(p.file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK
}
