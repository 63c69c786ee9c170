package cluster_test

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/live/attach"
)

// roles are the programs that tests need to kill. Each prints a line when it is
// ready, and then waits for that.
var roles = map[string]func(args []string) error{
	"hold-port": func([]string) error {
		node, err := attach.Self()
		if err != nil {
			return err
		}
		device, err := node.OpenDevice()
		if err != nil {
			return err
		}
		defer device.Close()
		return ready(device.Info())
	},
	"start": func(args []string) error {
		c, err := cluster.Start(named(args[0], 20))
		if err != nil {
			return err
		}
		if slices.Contains(args, "detach") {
			err = c.Detach()
		}
		if err = errors.Join(err, c.Close()); err != nil {
			return err
		}
		return ready("up")
	},
	// client deletes its own executable, and then runs it in a node.
	"client": func(args []string) error {
		c, err := cluster.Find(args[0])
		if err = errors.Join(err, os.Remove(os.Args[0])); err != nil {
			return err
		}
		process, err := c.Run(cluster.Command{
			Node: "n1", Self: true, Args: []string{args[1]}, Env: []string{envRole + "=hold-port"}, Files: []*os.File{nil, os.Stdout},
		})
		if err == nil {
			_, err = process.Wait()
		}
		return err
	},
}

func ready[T any](message T) error {
	err := json.NewEncoder(os.Stdout).Encode(message)
	time.Sleep(2 * testenv.Timeout)
	return err
}

func named(name string, nodes int) cluster.Config {
	config := testenv.Nodes(nodes)
	config.Name = name
	return config
}

func uniqueName() string { return "t" + strings.ToLower(rand.Text()) }

// play starts a role. It returns a function that waits until it is ready, and one that kills it.
func play(t *testing.T, executable, role string, args ...string) (awaitReady, kill func()) {
	t.Helper()
	cmd := exec.Command(executable, args...)
	cmd.Env = append(os.Environ(), envRole+"="+role)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	return func() {
		t.Helper()
		if line, _ := bufio.NewReader(output).ReadBytes('\n'); !json.Valid(line) {
			t.Fatalf("%s: %q", role, line)
		}
	}, kill
}

// processWith returns a process that has word on its command line, or 0.
func processWith(word string) (pid int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), word) {
			pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
		}
	}
	return pid
}

func running(word string) bool { return processWith(word) != 0 }

// checkHostUnchanged fails the test if it leaves a link, a route or a mount.
func checkHostUnchanged(t *testing.T) {
	look := func() string {
		links, err := net.Interfaces()
		must(t, err)
		return fmt.Sprint(links, readAll("/proc/self/net/route"), readAll("/proc/self/mountinfo"), readAll("/etc/hosts"))
	}
	before := look()
	t.Cleanup(func() {
		if after := look(); after != before {
			t.Errorf("the host was\n%s\nand is\n%s", before, after)
		}
	})
}

func TestKillingTheMakerAtAnyMomentLeavesNothing(t *testing.T) {
	t.Parallel()
	testenv.Live(t)
	checkHostUnchanged(t)
	name := uniqueName()
	start := time.Now()
	awaitReady, kill := play(t, "/proc/self/exe", "start", name)
	awaitReady()
	whole := time.Since(start)
	if !running("vianet-supervisor\x00" + name) {
		t.Fatal("the cluster did not outlive its handle")
	}
	for step := range time.Duration(8) {
		kill()
		testenv.Eventually(t, "the supervisor has gone", func() bool { return !running(name) })
		_, kill = play(t, "/proc/self/exe", "start", name)
		time.Sleep(whole * step * step / 64)
	}
	kill()
	answerAll(t, testenv.Cluster(t, named(name, 2)), "", 2)
}

func TestKillingTheSupervisorLeavesNothing(t *testing.T) {
	t.Parallel()
	checkHostUnchanged(t)
	name, daemon := uniqueName(), uniqueName()
	c := testenv.Cluster(t, named(name, 4))
	shell(t, c, "n1", fmt.Sprintf("setsid sh -c 'sleep 600; :' %s >/dev/null 2>&1 &", daemon))
	testenv.Eventually(t, "the daemon runs", func() bool { return running(daemon) })
	must(t, syscall.Kill(c.PID(), syscall.SIGKILL))

	// The name comes up again at once, and the old handle does not reach the new cluster.
	again := testenv.Cluster(t, named(name, 2))
	if _, err := c.Status(); !errors.Is(err, cluster.ErrNotUp) {
		t.Errorf("the old handle: %v", err)
	}
	must(t, c.Down())
	if running(daemon) {
		t.Error("the daemon lives on")
	}
	answerAll(t, again, "", 2)
}

func TestKillingTheSupervisorAsItStartsLeavesNothing(t *testing.T) {
	t.Parallel()
	testenv.Live(t)
	checkHostUnchanged(t)
	name, pid := uniqueName(), 0
	killed, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		c, err := cluster.Start(named(name, 500))
		<-killed
		if err == nil { // it won the race, and has been killed since
			_, err = c.Status()
			_ = c.Down()
		}
		ended <- err
	}()
	testenv.Eventually(t, "the supervisor runs", func() bool {
		pid = processWith(name)
		return pid != 0
	})
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	close(killed)
	if err := <-ended; err == nil || !strings.Contains(err.Error(), name) || running(name) {
		t.Errorf("got %v", err)
	}
	answerAll(t, testenv.Cluster(t, named(name, 2)), "", 2)
}

func TestDetachedClusterOutlivesItsMakerAndGoesDownEvenIfItHangs(t *testing.T) {
	t.Parallel()
	testenv.Live(t)
	name := uniqueName()
	awaitReady, kill := play(t, "/proc/self/exe", "start", name, "detach")
	awaitReady()
	kill()
	c, err := cluster.Find(name)
	must(t, err)
	defer c.Down() //nolint:errcheck // in case the test fails before its own
	answerAll(t, c, "n1", 19)
	whileStopped(t, c, func() { must(t, c.Down()) })
	if _, err := cluster.Find(name); !errors.Is(err, cluster.ErrNotUp) || running(name) {
		t.Errorf("after Down: %v", err)
	}
}

func TestDeletedClientRunsItselfAndTakesItsCommandWithIt(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(1))
	copied, word := filepath.Join(t.TempDir(), "client"), uniqueName()
	must(t, exec.Command("cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), copied).Run())
	awaitReady, kill := play(t, copied, "client", c.Name(), word)
	awaitReady()
	kill()
	testenv.Eventually(t, "the command has gone", func() bool { return !running(word) })
}

func TestRacingStartsLeaveOneCluster(t *testing.T) {
	t.Parallel()
	testenv.Live(t)
	name := uniqueName()
	var group sync.WaitGroup
	winners := make(chan *cluster.Cluster, 6)
	for range cap(winners) {
		group.Go(func() {
			if c, err := cluster.Start(named(name, 2)); err == nil {
				winners <- c
			} else if !errors.Is(err, cluster.ErrAlreadyUp) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if close(winners); len(winners) != 1 {
		t.Errorf("%d clusters started", len(winners))
	}
	for c := range winners {
		answerAll(t, c, "", 2)
		must(t, c.Down())
	}
	if running(name) {
		t.Error("a supervisor is left")
	}
}

func TestFailedStartLeavesNothing(t *testing.T) {
	t.Parallel()
	testenv.Live(t)
	config := named(uniqueName(), 2)
	config.Faults = []faults.Rule{{Name: "stray", From: []string{"n9"}, Drop: true}}
	_, err := cluster.Start(config)
	if err == nil || errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "n9") || running(config.Name) {
		t.Errorf("a rule for no node: %v", err)
	}
}
