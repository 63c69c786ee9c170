package commands

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrStorage says that a run has no verdict, because its files could not be written.
var ErrStorage = errors.New("cannot store the run's files")

func storageError(cause error) error {
	return fmt.Errorf("%w: %w\n  hint: make room there, or set TMPDIR to another folder", ErrStorage, cause)
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// checkSpace returns an error if the disk is full, since a command may then have
// failed only because it could not write to its node's folder.
func checkSpace(root string) error {
	probe, err := os.CreateTemp(root, "space.")
	if err == nil {
		_, err = probe.Write(make([]byte, 4096))
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	if isFull(err) {
		return storageError(err)
	}
	return nil
}
