package importer

import (
	"bytes"
	"testing"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/vianettest"
)

// The program of docs/msg.md.
func TestMessages(t *testing.T) {
	vianettest.Test{Program: func(n *node.Node) error {
		return msg.Run(n, msg.Config{Ranks: 4}, func(c *msg.Comm) error {
			buffer := make([]byte, 64)
			next := (c.Rank() + 1) % c.Size()
			if _, err := c.SendRecv(next, 7, []byte("hello"), msg.AnySource, 7, buffer); err != nil {
				return err
			}
			sums := []float64{1.5, float64(c.Rank())}
			if err := msg.Allreduce(c, sums, msg.Sum); err != nil {
				return err
			}
			if !bytes.HasPrefix(buffer, []byte("hello")) || sums[0] != 12 || sums[1] != 28 {
				return node.Failf(node.WrongData, "got %q and %v", buffer, sums)
			}
			return nil
		})
	}}.Run(t)
}

// The calls of docs/rma.md.
func TestWindows(t *testing.T) {
	vianettest.Test{Program: func(n *node.Node) error {
		world, err := rma.Open(n, rma.Config{})
		if err != nil {
			return err
		}
		window, err := world.NewWindow(rma.WindowConfig{Size: 16384})
		if err != nil {
			return err
		}
		if n.Index() == 0 {
			if err := window.Put([]byte("hello"), rma.Access{Rank: 1, Offset: 256}); err != nil {
				return err
			}
		}
		if err := window.Fence(); err != nil {
			return err
		}
		tile := make([]byte, 16*16*8)
		rows := rma.Access{Rank: 1, Type: arch.Float64, Offset: 32, Strided: rma.Strided{Blocks: 16, Length: 16, Stride: 64}}
		if err := window.Get(tile, rows); err != nil {
			return err
		}
		if !bytes.HasPrefix(tile, []byte("hello")) {
			return node.Failf(node.WrongData, "the tile starts with %q", tile[:8])
		}
		return world.Close()
	}}.Run(t)
}
