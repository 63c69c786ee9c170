package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/live/attach"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/nic"
)

// envRole makes the test binary one of the roles, with os.Args[1:] as its arguments.
const envRole = "CLUSTER_TEST_ROLE"

func TestMain(m *testing.M) {
	cluster.Init()
	if role, ok := roles[os.Getenv(envRole)]; ok {
		if err := role(os.Args[1:]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	if err := os.Setenv(testenv.PrivateScope()); err != nil {
		panic(err)
	}
	// The tests mostly wait for the kernel, so the number of processors is no guide.
	// Each cluster may take some hundreds of megabytes. The command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var must = testenv.Must

// open opens a handle of a node's NIC from outside.
func open(t *testing.T, c *cluster.Cluster, node string) nic.Device {
	t.Helper()
	address, err := control.Locate(c.Name())
	must(t, err)
	defer address.Close()
	device, err := attach.OpenDevice(address, control.PortRequest{Node: node})
	must(t, err)
	t.Cleanup(func() { _ = device.Close() })
	return device
}

// settled returns the status once all that was sent has arrived.
func settled(t *testing.T, c *cluster.Cluster) cluster.Status {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
	defer cancel()
	must(t, c.Settle(ctx))
	status, err := c.Status()
	must(t, err)
	return status
}

// shell runs a script that must succeed, and returns its output.
func shell(t *testing.T, c *cluster.Cluster, node, script string) string {
	t.Helper()
	output, exit := testenv.Output(t, c, cluster.Command{Node: node, Args: []string{"sh", "-ec", script}})
	if exit.Status() != 0 {
		t.Fatalf("%s: status %d\n%s", script, exit.Status(), output)
	}
	return output
}

// whileStopped runs job while the supervisor gets no processor time at all.
func whileStopped(t *testing.T, c *cluster.Cluster, job func()) {
	t.Helper()
	must(t, syscall.Kill(c.PID(), syscall.SIGSTOP))
	defer syscall.Kill(c.PID(), syscall.SIGCONT) //nolint:errcheck // job may have ended it
	testenv.Eventually(t, "every thread has stopped", func() bool {
		for _, stat := range readAll(fmt.Sprintf("/proc/%d/task/*/stat", c.PID())) {
			if !strings.Contains(stat, ") T ") {
				return false
			}
		}
		return true
	})
	job()
}

// readAll returns the content of the files that match, less those that vanish.
func readAll(pattern string) (contents []string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			contents = append(contents, string(content))
		}
	}
	return contents
}
