package cluster_test

import (
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/topology"
)

func TestEveryShapeCarriesPairsAndBroadcasts(t *testing.T) {
	t.Parallel()
	for _, shape := range []string{"line", "ring", "mesh", "tree", "leaf-spine", "fat-tree"} {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			config := emulated(5)
			config.Topology.Shape, config.Topology.Link.Delay = shape, new(10*time.Microsecond)
			c := testenv.Cluster(t, config)
			answerAll(t, c, "", 5*4)
			before := settled(t, c)
			broadcast := append([]byte("\xff\xff\xff\xff\xff\xff"), make([]byte, 54)...)
			testenv.Send(t, open(t, c, "n1"), [][]byte{broadcast})
			for i, node := range settled(t, c).Nodes {
				if got := node.Frames.Received - before.Nodes[i].Frames.Received; got != uint64(min(i, 1)) {
					t.Errorf("%s got the broadcast of n1 %d times", node.Name, got)
				}
			}
		})
	}
}

func TestFlowsShareEqualPathsAndLeaveOneThatIsDown(t *testing.T) {
	t.Parallel()
	config := emulated(2)
	config.Topology.Shape = "leaf-spine" // n1 and n2 on s1 and s2, below s3 and s4
	c := testenv.Cluster(t, config)
	from, to := open(t, c, "n1"), open(t, c, "n2")
	const flows = 32
	// crossing sends a frame of each flow, and returns how many went by each spine.
	crossing := func(rules ...faults.Rule) map[string]uint64 {
		t.Helper()
		must(t, c.Begin(1, rules))
		source := from.Info()
		for source.Port = 1; source.Port <= flows; source.Port++ {
			testenv.Send(t, from, testenv.Frames(source, to.Info(), 1))
		}
		spines := map[string]uint64{}
		for _, link := range settled(t, c).Links {
			if link.Endpoints[0] == "s1" {
				spines[link.Endpoints[1]] = link.From[0].Frames
			}
		}
		if got := uint64(len(testenv.Receive(t, to, 0))); got != spines["s3"]+spines["s4"] {
			t.Fatalf("%d frames came, by %v", got, spines)
		}
		return spines
	}
	down := func(spine string) faults.Rule { return faults.Rule{Name: spine, Down: []string{"s1", spine}} }
	if spines := crossing(); spines["s3"] == 0 || spines["s4"] == 0 || spines["s3"]+spines["s4"] != flows {
		t.Errorf("with both up: %v", spines)
	}
	if spines := crossing(down("s3")); spines["s4"] != flows {
		t.Errorf("with one down: %v", spines)
	}
	if spines := crossing(down("s3"), down("s4")); spines["s3"]+spines["s4"] != 0 {
		t.Errorf("with both down: %v", spines)
	}
}

func TestEachHopAddsItsDelayAndHasItsQueue(t *testing.T) {
	t.Parallel()
	const delay = 2 * time.Millisecond
	hop := func(a, b string, settings topology.LinkSettings) topology.Link {
		return topology.Link{Endpoints: [2]string{a, b}, LinkSettings: settings}
	}
	c := testenv.Cluster(t, cluster.Config{Topology: topology.Config{
		Nodes: topology.Numbered(2), Switches: []string{"s1", "s2"}, Link: topology.LinkSettings{Delay: new(delay)},
		Links: []topology.Link{
			hop("n1", "s1", topology.LinkSettings{}), hop("s2", "n2", topology.LinkSettings{}),
			hop("s1", "s2", topology.LinkSettings{Rate: 1514 * 8 * 100, Limit: 3}), // 10 ms a frame
		},
	}})
	from, to := open(t, c, "n1"), open(t, c, "n2")
	frames := testenv.Frames(from.Info(), to.Info(), 1000)
	sent := time.Now()
	testenv.Send(t, from, frames)
	got := len(testenv.Receive(t, to, 3))
	if took := time.Since(sent); took < 3*delay+30*time.Millisecond {
		t.Errorf("three frames came after %v", took)
	}
	status := settled(t, c)
	got += len(testenv.Receive(t, to, 0))
	if lost := status.Links[2].From[0].Overflowed; lost == 0 || int(lost)+got != len(frames) {
		t.Errorf("%d frames came, and %d overflowed the middle link", got, lost)
	}
}
