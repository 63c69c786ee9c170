package packet

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SealedMemory returns a file to share whose size nobody can change. Touching a
// page that had been cut off would kill the process.
func SealedMemory(name string, bytes int) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), name)
	if err = file.Truncate(int64(bytes)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("seal shared memory", err), file.Close())
	}
	return file, nil
}
