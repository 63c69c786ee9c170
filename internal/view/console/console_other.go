//go:build !linux

package console

import (
	"errors"

	"github.com/vianet/vianet/cluster"
)

// Run needs Linux.
func Run(*cluster.Cluster, string, []string) (cluster.Exit, error) {
	return cluster.Exit{}, errors.ErrUnsupported
}

// RunSeveral needs Linux.
func RunSeveral(*cluster.Cluster, []string, []string) (cluster.Exit, error) {
	return cluster.Exit{}, errors.ErrUnsupported
}
