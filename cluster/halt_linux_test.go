package cluster_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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

func TestStatusTellsOfACrashThatWentWrong(t *testing.T) {
	c := testenv.Cluster(t, testenv.Nodes(2))
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	watch := c.WatchHalts(ctx)
	<-watch.C // so that it is connected
	_, err := c.AddRule(faults.Rule{Crash: []string{"n1"}, For: 10 * time.Millisecond, Period: 50 * time.Millisecond})
	must(t, err)

	// With no descriptor to spare, the supervisor cannot look for the node's processes.
	var usual unix.Rlimit
	must(t, unix.Prlimit(c.PID(), unix.RLIMIT_NOFILE, nil, &usual))
	must(t, unix.Prlimit(c.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	for halts := range watch.C {
		if halts["n1"].Error != "" {
			break
		}
	}
	must(t, unix.Prlimit(c.PID(), unix.RLIMIT_NOFILE, &usual, nil))

	status, err := c.Status()
	must(t, err)
	if n1, n2 := status.Nodes[0].HaltError, status.Nodes[1].HaltError; !strings.Contains(n1, unix.EMFILE.Error()) || n2 != "" {
		t.Errorf("the errors are %q and %q", n1, n2)
	}
}
