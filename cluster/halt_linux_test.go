package cluster_test

import (
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/testenv"
)

func TestCrashDoesNotWaitForOtherNodesFrames(t *testing.T) {
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(3))
		from, to := open(t, c, "n2"), open(t, c, "n3")
		_, err := c.AddRule(faults.Rule{Delay: new(testenv.Patience)})
		must(t, err)
		testenv.Send(t, from, testenv.Frames(from.Info(), to.Info(), 1))
		// A crash that waited would give up after a second, so these would outlast the frame.
		for range testenv.Patience/time.Second + 1 {
			rule, err := c.AddRule(faults.Rule{Crash: []string{"n1"}})
			must(t, err)
			must(t, c.RemoveRule(rule))
		}
		if got := testenv.Receive(t, to, 0); len(got) > 0 {
			t.Error("the delayed frame came before the crashes were over")
		}
	})
}
