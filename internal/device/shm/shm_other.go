//go:build !linux

package shm

import (
	"errors"
	"os"
)

// Map needs Linux.
func Map(*os.File, int) ([]byte, func() error, error) { return nil, nil, errors.ErrUnsupported }
