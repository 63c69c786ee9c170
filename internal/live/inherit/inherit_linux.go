package inherit

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Files returns the descriptors from first up that the parent left open, each
// at its number less first, with nil in the gaps. They are told from Go's own by
// staying open across an exec. Call it once: the files own the descriptors.
func Files(first int) ([]*os.File, error) {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return nil, err
	}
	var files []*os.File
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd >= first && flags&unix.FD_CLOEXEC == 0 {
			files = append(files, make([]*os.File, max(0, fd-first+1-len(files)))...)
			files[fd-first] = os.NewFile(uintptr(fd), "descriptor "+entry.Name())
		}
	}
	return files, nil
}
