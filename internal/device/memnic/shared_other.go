//go:build !linux

package memnic

import (
	"errors"
	"os"

	"github.com/vianet/vianet/internal/device/ring"
	"github.com/vianet/vianet/nic"
)

// Adopt needs Linux.
func Adopt(_, _ *os.File, _ nic.Info, _ ring.Layout) (nic.Device, error) {
	return nil, errors.ErrUnsupported
}
