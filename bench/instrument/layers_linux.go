package main

import (
	"cmp"

	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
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
