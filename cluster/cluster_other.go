//go:build !linux

package cluster

import (
	"github.com/vianet/vianet/internal/control"
	"github.com/vianet/vianet/topology"
)

func superviseIfAsked()                                   {}
func launch(Config, *topology.Topology) (*Cluster, error) { return nil, control.Supported() }
func (*Cluster) stop() error                              { return control.Supported() }
func checkMachine(int) []Check                            { return nil }
