//go:build !linux

package emu

import (
	"errors"
	"os"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/emu/ring"
)

// Adopt needs Linux.
func Adopt(_, _ *os.File, _ nic.Info, _ ring.Layout) (nic.Device, error) {
	return nil, errors.ErrUnsupported
}
