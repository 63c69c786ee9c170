package cluster_test

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
)

func TestCrashDoesNotWaitForOtherNodesFrames(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(3))
		from, to := open(t, c, "n2"), open(t, c, "n3")
		_, err := c.AddRule(faults.Rule{Delay: new(testenv.Timeout)})
		must(t, err)
		testenv.Send(t, from, testenv.Frames(from.Info(), to.Info(), 1))
		// A crash that waited would give up after a second, so these would outlast the frame.
		for range testenv.Timeout/time.Second + 1 {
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
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(2))
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
	defer cancel()
	changes := make(chan cluster.Halts)
	go func() {
		defer close(changes)
		_ = c.WatchHalts(ctx, func(halts cluster.Halts) {
			select {
			case changes <- halts:
			case <-ctx.Done():
			}
		})
	}()
	<-changes // so that it is connected
	_, err := c.AddRule(faults.Rule{Crash: []string{"n1"}, For: 10 * time.Millisecond, Period: 50 * time.Millisecond})
	must(t, err)

	// With no descriptor to spare, the supervisor cannot look for the node's processes.
	var usual unix.Rlimit
	must(t, unix.Prlimit(c.PID(), unix.RLIMIT_NOFILE, nil, &usual))
	must(t, unix.Prlimit(c.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	for halts := range changes {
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

func TestNamespacesOfItsOwnHideNothingFromAPauseOrACrash(t *testing.T) {
	t.Parallel()
	testenv.Programs(t, "unshare")
	c := testenv.Cluster(t, testenv.Nodes(2))
	// sandbox returns a function that gives the state of a new daemon, or nothing once it has gone.
	sandbox := func(node string) func() string {
		_, output := testenv.Start(t, c, cluster.Command{
			Node: node, Args: []string{"unshare", "-uinm", "setsid", "-f", "sh", "-c", "echo $$; exec sleep 600"},
		})
		pid, err := bufio.NewReader(output).ReadString('\n')
		must(t, err)
		return func() string {
			_, state, _ := strings.Cut(strings.Join(readAll(fmt.Sprintf("/proc/%d/root/proc/%s/stat", c.PID(), strings.TrimSpace(pid))), ""), ") ")
			return strings.TrimSuffix(state[:min(len(state), 1)], "Z")
		}
	}
	victim, bystander := sandbox("n1"), sandbox("n2")
	testenv.Eventually(t, "both sleep", func() bool { return victim() == "S" && bystander() == "S" })
	for _, step := range []struct {
		rule faults.Rule
		want string
	}{{faults.Rule{Pause: []string{"n1"}}, "T"}, {faults.Rule{Crash: []string{"n1"}}, ""}} {
		_, err := c.AddRule(step.rule)
		must(t, err)
		testenv.Eventually(t, fmt.Sprint("n1 alone obeys ", step.rule), func() bool { return victim() == step.want && bystander() == "S" })
	}
}
