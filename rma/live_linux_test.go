package rma_test

import (
	"testing"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
)

func init() {
	node.Register("contend", func([]byte) (node.Program, error) {
		return ranks(rma.Config{}, func(r rank) {
			for i, want := range []arch.Arch{arch.Default, arch.PPC64, arch.AArch64} {
				assert(r.node.ArchOf(i) == want, "rank %d is %s", i, r.node.ArchOf(i))
			}
			r.contend(arch.Int64, rma.Unified, 0, 10)
			r.contend(arch.LongDouble, rma.Separate, 1, 5)
			r.node.Metric(r.node.Name(), 1)
		}), nil
	})
}

// The second node's architecture is the cluster's, and the third's is the run's.
func TestLive(t *testing.T) {
	c := testenv.Cluster(t, cluster.Config{Topology: machines("", arch.PPC64, arch.I386)})
	report, _, err := c.RunProgram(t.Context(), cluster.Program{Name: "contend", Archs: map[string]arch.Arch{"n3": arch.AArch64}, Faults: fivePercent})
	if err != nil || report.Failure != nil || len(report.Metrics) != 3 {
		t.Fatal(err, report.Failure, report.Metrics)
	}
}
