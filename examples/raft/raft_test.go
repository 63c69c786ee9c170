package main

import (
	"net/http"
	"os"
	"testing"

	"github.com/vianet/vianet/vianettest"
)

// In a node, the test binary is the server.
func TestMain(m *testing.M) {
	if os.Getenv("VIANET_NODE") != "" {
		main()
	}
	vianettest.Main(m, nil)
}

func TestLeaderIsCutOff(t *testing.T) {
	c := vianettest.Start(t, "nodes: 3")
	for _, node := range c.Nodes() {
		c.Start(node, os.Args[0], node, "$VIANET_NODES")
	}
	group := client{t, &http.Client{Transport: &http.Transport{DialContext: c.DialContext}}, c.Nodes()}
	c.WaitLog("", "entering leader state")
	leader := group.add("before")

	cut := c.Fault("isolate: " + leader)
	if group.post(leader, "lost") == nil {
		t.Fatalf("%s took a write with no majority", leader)
	}
	for c.WaitLog("", "entering leader state").Node == leader {
		t.Log("still waiting for another leader")
	}
	group.add("during")

	c.Heal(cut)
	group.add("after")
	group.expect("before during after")
}
