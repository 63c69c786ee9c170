//go:build !linux

package control

import (
	"errors"
	"net"
	"os"
)

// Supported returns nil where there can be live clusters.
func Supported() error {
	return Mark(errors.ErrUnsupported, "live clusters need Linux\n  hint: the simulator runs anywhere: try 'vianet run multivisend'")
}

func rights([]*os.File) []byte                      { return nil }
func receivedFiles([]byte, int) ([]*os.File, error) { return nil, Supported() }
func peer(*net.UnixConn) (pid, uid int, err error)  { return 0, 0, Supported() }
