package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Create returns a file to share whose size nobody can change. Touching a
// page that had been cut off would kill the process.
func Create(name string, bytes int) (*os.File, error) {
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

// Map maps a file from Create. It faults every page in now, so that the forwarding loop never has to.
func Map(file *os.File, bytes int) (memory []byte, unmap func() error, err error) {
	memory, err = unix.Mmap(int(file.Fd()), 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	return memory, func() error { return unix.Munmap(memory) }, os.NewSyscallError("mmap", err)
}
