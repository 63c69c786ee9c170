//go:build !linux

package raw

import (
	"errors"
	"os"

	"github.com/vianet/vianet/nic"
)

// Adopt needs Linux.
func Adopt(*os.File, nic.Info, int) (nic.Device, error) { return nil, errors.ErrUnsupported }
