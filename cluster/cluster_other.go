//go:build !linux

package cluster

import (
	"os"

	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/topology"
)

func superviseIfAsked()                                   {}
func launch(Config, *topology.Topology) (*Cluster, error) { return nil, control.Supported() }
func (*Cluster) stop() error                              { return control.Supported() }
func checkMachine(int) []Check                            { return nil }

func mapShared(*os.File, int) ([]byte, func() error, error) { return nil, nil, control.Supported() }
