//go:build !linux

package lo

import (
	"errors"

	"github.com/vianet/vianet/nic"
)

func open(string) (nic.Device, error) { return nil, errors.ErrUnsupported }
