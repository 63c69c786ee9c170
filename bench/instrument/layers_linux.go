package main

import (
	"cmp"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
)

// repeat times Count operations, after one that makes the connections.
func (s settings) repeat(n *node.Node, operation func() error) error {
	if err := operation(); err != nil {
		return err
	}
	return s.timeOnFirst(n, func() (err error) {
		for i := 0; i < s.Count && err == nil; i++ {
			err = operation()
		}
		return err
	})
}

// roundTrips bounces a message between two ranks.
func roundTrips(s settings, n *node.Node) error {
	return msg.Run(n, msg.Config{}, func(c *msg.Comm) error {
		buffer, other := make([]byte, s.Size), 1-c.Rank()
		send := func() error { return c.Send(other, 0, buffer) }
		receive := func() error {
			_, err := c.Recv(other, 0, buffer)
			return err
		}
		steps := [2]func() error{send, receive}
		return s.repeat(n, func() error { return cmp.Or(steps[c.Rank()](), steps[other]()) })
	})
}

// accesses makes a program in which the first node accesses the window of the second, one call at a time.
func accesses(access func(w *rma.Window, local []byte, a rma.Access) error) func(settings, *node.Node) error {
	return func(s settings, n *node.Node) error {
		world, err := rma.Open(n, rma.Config{})
		if err != nil {
			return err
		}
		window, err := world.NewWindow(rma.WindowConfig{Size: s.Size})
		if err != nil {
			return err
		}
		local, err := world.Alloc(s.Size)
		if err != nil {
			return err
		}
		if world.Rank() != 0 {
			s.Count = 0
		}
		if err := s.repeat(n, func() error { return access(window, local, rma.Access{Rank: 1, Type: arch.Float64}) }); err != nil {
			return err
		}
		return world.Close()
	}
}

func accumulate(w *rma.Window, local []byte, a rma.Access) error {
	return w.Accumulate(local, arch.Sum, a)
}
