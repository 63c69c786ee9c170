//go:build !linux

package raw

import (
	"errors"
	"os"

	"github.com/vianet/vianet/nic"
)

// Claim needs Linux.
func Claim(string) (nic.Device, error) { return nil, errors.ErrUnsupported }

// Adopt needs Linux.
func Adopt(*os.File, nic.Info, int) (nic.Device, error) { return nil, errors.ErrUnsupported }
