package ctest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

var kinds = []topology.NICKind{topology.Veth, topology.Emu}

// twoNodes starts a cluster with the given kind of NIC.
func twoNodes(t testing.TB, kind topology.NICKind, rules ...faults.Rule) *cluster.Cluster {
	config := testenv.Nodes(2)
	config.Topology.NIC, config.Faults = kind, rules
	return testenv.Cluster(t, config)
}

func cTests(t *testing.T) []string {
	names, err := output(program(t, "ctest"))
	testenv.Must(t, err)
	return strings.Fields(names)
}

func isPair(name string) bool { return strings.HasPrefix(name, "pair_") }

// cTest returns the command for one side of a C test.
func cTest(t *testing.T, name, device string, level via.Reliability, side int, peer string) []string {
	return []string{program(t, "ctest"), name, device, fmt.Sprint(uint8(level)), fmt.Sprint(side), peer}
}

func TestWithNoCluster(t *testing.T) {
	host, err := os.Hostname()
	testenv.Must(t, err)
	for _, name := range cTests(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			commands := [][]string{cTest(t, name, "via_lo", via.ReliableDelivery, 0, host)}
			if isPair(name) {
				commands = append(commands, cTest(t, name, "via_lo", via.ReliableDelivery, 1, host))
			}
			onHost(t, commands...)
		})
	}
}

// One process is given its scope by the environment, and the other sets it.
func TestScopeFromSetenv(t *testing.T) {
	binary := program(t, "setenv")
	testenv.Must(t, compile("setenv", "cc", "-Wno-unused-parameter", "testdata/fixture.c", "testdata/setenv.c"))
	key, scope := testenv.PrivateScope()
	onHost(t,
		[]string{"env", key + "=" + scope, binary, "setenv", "via_lo", "2", "0", "localhost"},
		[]string{"env", "-u", key, "WANTED_SCOPE=" + scope, binary, "setenv", "via_lo", "2", "1", "localhost"})
}

func TestUnderGDB(t *testing.T) {
	testenv.Programs(t, "gdb")
	key, scope := testenv.PrivateScope()
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Timeout)
	defer cancel()
	args := append([]string{"-nx", "-batch", "-ex", "run", "--args"}, cTest(t, "threads", "via_lo", via.ReliableDelivery, 0, "localhost")...)
	gdb := exec.CommandContext(ctx, "gdb", args...)
	gdb.Env = append(os.Environ(), key+"="+scope, "LC_ALL=C", "DEBUGINFOD_URLS=")
	printed, err := gdb.CombinedOutput()
	if err != nil || !bytes.Contains(printed, []byte("exited normally")) || bytes.Contains(printed, []byte("auto-load")) {
		t.Errorf("gdb gave %v, and printed:\n%s", err, printed)
	}
}

func TestOnTwoNodes(t *testing.T) {
	names := cTests(t)
	run := func(t *testing.T, c *cluster.Cluster, name string, level via.Reliability) {
		inNodes(t, c, cTest(t, name, "/dev/via_eth0", level, 0, "n2"), cTest(t, name, "VINIC", level, 1, "n1"))
	}
	for _, kind := range kinds {
		t.Run(fmt.Sprint(kind), func(t *testing.T) {
			t.Parallel()
			c := twoNodes(t, kind)
			run(t, c, "devices", via.ReliableDelivery)
			run(t, c, "pair_calls", via.ReliableDelivery)

			_, err := c.AddRule(faults.Rule{Loss: &faults.Loss{Rate: 5 * units.Percent}})
			testenv.Must(t, err)
			for _, name := range names {
				if isPair(name) {
					run(t, c, name, via.ReliableDelivery)
					run(t, c, name, via.ReliableReception)
				}
			}
			status, err := c.Status()
			testenv.Must(t, err)
			if status.Frames.Dropped == 0 {
				t.Error("no frame was lost")
			}
		})
	}
}
