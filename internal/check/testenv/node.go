package testenv

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/topology"
)

// envInNode holds the name of the test that InNode is running again.
const envInNode = "VIANET_TEST_IN_NODE"

// Nodes returns the configuration of a star of so many nodes.
func Nodes(count int) cluster.Config {
	return cluster.Config{Topology: topology.Config{Nodes: topology.Numbered(count)}}
}

// InNode moves a top-level test into node n1 of a new cluster of two, where it
// may change the network as it likes. It reports whether the caller is there.
// If not, the test has been run there, and the caller should return.
func InNode(t *testing.T) bool {
	t.Helper()
	if os.Getenv(envInNode) == t.Name() {
		return true
	}
	output, exit := Output(t, Cluster(t, Nodes(2)), cluster.Command{
		Node: "n1",
		Self: true,
		Args: []string{os.Args[0], "-test.v", "-test.run=^" + regexp.QuoteMeta(t.Name()) + "$"},
		Env:  append(os.Environ(), envInNode+"="+t.Name(), "GORACE=atexit_sleep_ms=0"),
	})
	if exit.Status() != 0 || !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Errorf("in the node, with status %d:\n%s", exit.Status(), output)
	}
	return false
}

// Output runs a command to its end, and returns all that it printed.
func Output(t testing.TB, c *cluster.Cluster, command cluster.Command) (string, cluster.Exit) {
	t.Helper()
	process, printed := Start(t, c, command)
	output, err := io.ReadAll(printed)
	Must(t, err)
	exit, err := process.Wait()
	Must(t, err)
	return string(output), exit
}

// Start starts a command, and returns a pipe from its standard output and error.
func Start(t testing.TB, c *cluster.Cluster, command cluster.Command) (*cluster.Process, io.Reader) {
	t.Helper()
	reader, writer, err := os.Pipe()
	Must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	defer writer.Close()
	command.Files = []*os.File{nil, writer, writer}
	process, err := c.Run(command)
	Must(t, err)
	return process, reader
}
