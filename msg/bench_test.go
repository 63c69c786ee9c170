package msg_test

import (
	"fmt"
	"testing"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/msg"
)

// These time the processor's work in the simulator, fabric included. The workload
// "allreduce" times a live cluster.

func BenchmarkSendRecv(b *testing.B) {
	for _, size := range []int{64, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(2 * int64(size))
			job{nodes: 2}.pass(b, func(c *msg.Comm) {
				data, buffer := make([]byte, size), make([]byte, size)
				for range b.N {
					must.Get(c.SendRecv(1-c.Rank(), 0, data, 1-c.Rank(), 0, buffer))
				}
			})
		})
	}
}

func BenchmarkAllreduce64Nodes(b *testing.B) {
	b.ReportAllocs()
	job{nodes: 64}.pass(b, func(c *msg.Comm) {
		values := make([]float64, 8)
		for range b.N {
			must.Do(msg.Allreduce(c, values, msg.Sum))
		}
	})
}

// BenchmarkJob is a whole run: start, connect, one barrier and close.
func BenchmarkJob(b *testing.B) {
	for _, nodes := range []int{64, 1000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				job{nodes: nodes}.pass(b, func(c *msg.Comm) { must.Do(c.Barrier()) })
			}
		})
	}
}
