package cluster_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
)

// It is not parallel: a child that another test forks could hold the script open, which would keep it from running.
func TestCommandGetsItsArgumentsEnvironmentAndDirectory(t *testing.T) {
	config := testenv.Nodes(3)
	config.Seed = 7
	c := testenv.Cluster(t, config)
	dir := t.TempDir()
	script := "#!/bin/sh\necho \"$1|$2|$ODD|$HOME|$PWD|$VIANET_CLUSTER $VIANET_NODE $VIANET_NODES $VIANET_SEED\"; cat"
	must(t, os.WriteFile(filepath.Join(dir, "show"), []byte(script), 0o700))
	for _, seed := range []uint64{7, 8} {
		got, _ := testenv.Output(t, c, cluster.Command{
			Node: "n2", Args: []string{"./show", "\xff a", ""}, Env: []string{"ODD=\xfe", "VIANET_NODE=stale"}, Dir: dir,
		})
		if want := fmt.Sprintf("\xff a||\xfe||%s|%s n2 n1,n2,n3 %d\n", dir, c.Name(), seed); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		must(t, c.Begin(8, nil))
	}
}

func TestConcurrentCommandsEachGetTheirOwnEnd(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(4))
	var group sync.WaitGroup
	for code := range 40 {
		group.Go(func() {
			node := fmt.Sprint("n", code%4+1)
			// The orphan's status must not be taken for the command's.
			script := fmt.Sprintf("(exit 99 &); uname -n; exit %d", code)
			output, exit := testenv.Output(t, c, cluster.Command{Node: node, Args: []string{"sh", "-c", script}})
			if output != node+"\n" || exit != (cluster.Exit{Code: code}) {
				t.Errorf("%s in %s: %q, %+v", script, node, output, exit)
			}
		})
	}
	group.Wait()
	testenv.Eventually(t, "the orphans are reaped", func() bool {
		return len(readAll(fmt.Sprintf("/proc/%d/root/proc/[0-9]*/stat", c.PID()))) == 1
	})
}

func TestSignalReachesTheWholeGroup(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(1))
	process, output := testenv.Start(t, c, cluster.Command{Node: "n1", Args: []string{"sh", "-c", "sleep 600 & echo ready; wait"}})
	lines := bufio.NewReader(output)
	_, err := lines.ReadString('\n')
	must(t, err)
	process.Signal(syscall.SIGTERM)
	_, err = io.ReadAll(lines) // ends when sleep does
	must(t, err)
	if exit, err := process.Wait(); err != nil || exit.Signal != syscall.SIGTERM || exit.Status() != 143 {
		t.Errorf("%+v, %v", exit, err)
	}
}

func TestWaitSaysWhenTheClusterWentFirst(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(1))
	process, _ := testenv.Start(t, c, cluster.Command{Node: "n1", Args: []string{"sleep", "600"}})
	must(t, c.Down())
	if exit, err := process.Wait(); !errors.Is(err, cluster.ErrNotUp) {
		t.Errorf("%+v, %v", exit, err)
	}
}

func TestRunBlamesTheProgramOnlyWhenItIsToBlame(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(1))
	for _, test := range []struct {
		command             cluster.Command
		missing, unrunnable bool
	}{
		{cluster.Command{Node: "n1", Args: []string{"no-such-program"}}, true, false},
		{cluster.Command{Node: "n1", Args: []string{"./no-such-program"}}, true, false},
		{cluster.Command{Node: "n1", Args: []string{"/dev/null"}}, false, true},
		{cluster.Command{Node: "n1", Args: []string{"true"}, Dir: "/no/such/directory"}, false, false},
		{cluster.Command{Node: "n2", Args: []string{"true"}}, false, false},
		{cluster.Command{Node: "n1"}, false, false},
	} {
		_, err := c.Run(test.command)
		if err == nil || errors.Is(err, cluster.ErrNoProgram) != test.missing || errors.Is(err, cluster.ErrNotExecutable) != test.unrunnable {
			t.Errorf("%+v: %v", test.command, err)
		}
	}
}
