package control

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Supported returns nil where there can be live clusters.
func Supported() error { return nil }

func rights(files []*os.File) []byte {
	if len(files) == 0 {
		return nil
	}
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd())
	}
	return unix.UnixRights(fds...)
}

func receivedFiles(oob []byte, flags int) ([]*os.File, error) {
	var files []*os.File
	messages, err := unix.ParseSocketControlMessage(oob)
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message) // other kinds hold no files
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	if flags&unix.MSG_CTRUNC != 0 {
		err = errors.New("too many open files\n  hint: raise the limit with 'ulimit -n'")
	}
	return files, err
}

// peer returns the process at the other end, which is 0 if it is outside this
// PID namespace, and its user.
func peer(conn *net.UnixConn) (pid, uid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	var credentials *unix.Ucred
	var readErr error
	err = raw.Control(func(fd uintptr) {
		credentials, readErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err = errors.Join(err, readErr); err != nil {
		return 0, 0, err
	}
	return int(credentials.Pid), int(credentials.Uid), nil
}
