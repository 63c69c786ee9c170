package workloads

import "github.com/vianet/vianet/rma"

// maxOneSided bounds the nodes, since all connect to all: 512 take 3 GB to simulate.
const maxOneSided = 512

// oneSided runs a program of package rma, with a window, between the opening and closing barriers.
func (r *run) oneSided(config rma.Config, part rma.WindowConfig, program func(*rma.World, *rma.Window) error) error {
	if err := r.checkRestart(); err != nil {
		return err
	}
	r.node.Barrier()
	world, err := rma.Open(r.node, config)
	if err != nil {
		return err
	}
	window, err := world.NewWindow(part)
	if err != nil {
		return err
	}
	if err := program(world, window); err != nil {
		return err
	}
	if err := world.Close(); err != nil {
		return err
	}
	r.finish(0)
	return nil
}
