package msg_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

func init() {
	node.Register("shift", func([]byte) (node.Program, error) {
		return ranksOf(msg.Config{Ranks: 2, NIC: via.Config{PlacementLag: time.Millisecond}}, shift), nil
	})
}

// shift passes messages of both protocols round a ring, and then counts the ranks.
func shift(c *msg.Comm) {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	for tag, size := range []int{0, 100, 5000, 100_000} {
		buffer := make([]byte, size)
		status := must.Get(c.SendRecv(next, tag, noise(c.Rank(), size), msg.AnySource, msg.AnyTag, buffer))
		want("status", status, msg.Status{Source: previous, Tag: tag, Length: size})
		want("intact", bytes.Equal(buffer, noise(previous, size)), true)
	}
	count := []int{1}
	must.Do(msg.Allreduce(c, count, msg.Sum))
	c.Node().Metric("ranks", float64(count[0]))
}

func TestLive(t *testing.T) {
	c := testenv.Cluster(t, testenv.Nodes(3))
	report, _, err := c.RunProgram(t.Context(), cluster.Program{Name: "shift", Faults: lossy})
	if err != nil || report.Failure != nil || report.Metrics["ranks"] != 6 {
		t.Fatal(err, report.Failure, report.Metrics)
	}
}
