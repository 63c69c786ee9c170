package cluster_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

func init() {
	roles["print-address"] = func([]string) error {
		nic, err := node.OpenNIC(via.Config{})
		if err != nil {
			return err
		}
		fmt.Println(nic.Addr())
		return nic.Close()
	}
}

func TestAProcessOpensTheNICOfTheNodeThatItIsIn(t *testing.T) {
	t.Parallel()
	testenv.Programs(t, "unshare")
	c := testenv.Cluster(t, testenv.Nodes(2))
	status, err := c.Status()
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	for _, wrapper := range []string{"env VIANET_NODE=n1", "env VIANET_CLUSTER=other", "env -i", "unshare --net --mount --ipc --uts env VIANET_NODE=n1"} {
		args := append(strings.Fields(wrapper), envRole+"=print-address", "GORACE=atexit_sleep_ms=0", self)
		if printed, _ := testenv.Output(t, c, cluster.Command{Node: "n2", Args: args}); printed != status.Nodes[1].MAC+"\n" {
			t.Errorf("under %s: %q, and n2 has %s", wrapper, printed, status.Nodes[1].MAC)
		}
	}
}
