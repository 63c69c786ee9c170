//go:build !linux

package cluster

import "github.com/vianet/vianet/internal/control"

func superviseIfAsked()                    {}
func launch(Config, int) (*Cluster, error) { return nil, control.Supported() }
func (*Cluster) stop() error               { return control.Supported() }
func checkMachine(int) []Check             { return nil }
