//go:build !linux

package poll

import (
	"errors"
	"os"
)

// Avoid needs Linux.
func Avoid(*os.File) error { return errors.ErrUnsupported }
