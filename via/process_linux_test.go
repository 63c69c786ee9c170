package via_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/via"
)

// These tests run this binary again in the nodes of a live cluster, as real
// processes that can be stopped and killed.

const roleVariable = "VIA_TEST_ROLE"

// A check that fails in a role panics, which the test sees as an exit status.
var roles = map[string]func(e *end, server via.Address){
	"echo": func(e *end, server via.Address) {
		check(e.PostRecv(&via.Descriptor{}))
		check(must(e.nic.ConnectWait(server.Discriminator, via.Forever)).Accept(e.VI))
		for d, err := e.RecvWait(via.Forever); err == nil; d, err = e.RecvWait(via.Forever) {
			check(e.PostRecv(&via.Descriptor{}))
			check(e.PostSend(d))
		}
	},
	"talk": func(e *end, server via.Address) {
		must(e.Connect("", server, via.Forever))
		step()
		for i := range uint32(100) {
			check(e.PostRecv(&via.Descriptor{}))
			check(e.PostSend(&via.Descriptor{HasImmediate: true, Immediate: i}))
			want("echo", must(e.RecvWait(via.Forever)).Immediate, i)
		}
	},
	"idle": func(e *end, server via.Address) {
		check(e.PostRecv(&via.Descriptor{}))
		must(e.Connect("", server, via.Forever))
		step()
		want("the receive", errOf(e.RecvWait(via.Forever)), error(via.ErrFlushed))
		want("state", e.state(), via.Broken)
	},
}

// step tells the test that the role is connected, and waits for its word.
func step() {
	must(os.Stdout.WriteString("."))
	must(os.Stdin.Read(make([]byte, 1)))
}

// A process that was started for a role plays it, and never reaches the tests.
func init() {
	name, config := os.Getenv(roleVariable), via.Config{Log: func(string) {}}
	if name == "" {
		return
	}
	if name == "idle" {
		config.PeerTimeout = time.Hour // so that only a reset can tell it that its peer has died
	}
	e := (&end{nic: must(node.OpenNIC(config))}).withVI(reliable)
	roles[name](e, via.Address{Host: must(must(e.nic.OpenNames()).Lookup("n1"))[0], Discriminator: "echo"})
	check(e.nic.Close())
	os.Exit(0)
}

type actor struct {
	*cluster.Process
	t        *testing.T
	from, to *os.File
}

func act(t *testing.T, c *cluster.Cluster, on, role string) *actor {
	t.Helper()
	in, to, err := os.Pipe()
	check(err)
	from, out, err := os.Pipe()
	check(err)
	defer in.Close()
	defer out.Close()
	t.Cleanup(func() { _, _ = from.Close(), to.Close() })
	process := must(c.Run(cluster.Command{
		Node: on, Self: true, Args: []string{role}, Env: append(os.Environ(), roleVariable+"="+role), Files: []*os.File{in, out, os.Stderr},
	}))
	return &actor{process, t, from, to}
}

func (a *actor) awaitConnection() {
	a.t.Helper()
	if _, err := a.from.Read(make([]byte, 1)); err != nil {
		a.t.Fatalf("the role did not connect: %v", err)
	}
}

func (a *actor) resume() { must(a.to.WriteString(".")) }

func (a *actor) succeeds() {
	a.t.Helper()
	if exit := must(a.Wait()); exit.Status() != 0 {
		a.t.Errorf("the role exited with status %d", exit.Status())
	}
}

func twoLiveNodes(t *testing.T) *cluster.Cluster {
	t.Helper()
	return testenv.Cluster(t, cluster.Config{Topology: topology.Config{Nodes: topology.Numbered(2)}})
}

func TestProcessesShareANICAndADiscriminator(t *testing.T) {
	t.Parallel()
	c := twoLiveNodes(t)
	var clients, servers []*actor
	for _, on := range []string{"n1", "n1", "n2", "n2"} {
		clients, servers = append(clients, act(t, c, on, "talk")), append(servers, act(t, c, "n1", "echo"))
	}
	for _, client := range clients {
		client.awaitConnection()
	}
	for _, client := range clients {
		client.resume()
	}
	for _, a := range append(clients, servers...) {
		a.succeeds()
	}
}

func TestKilledProcessIsNoticedOnAnIdleVI(t *testing.T) {
	t.Parallel()
	c := twoLiveNodes(t)
	server, client := act(t, c, "n1", "echo"), act(t, c, "n2", "idle")
	client.awaitConnection()
	server.Signal(syscall.SIGKILL)
	client.resume()
	client.succeeds()
}

func TestStoppedProcessIsNotDropped(t *testing.T) {
	t.Parallel()
	c := twoLiveNodes(t)
	server, client := act(t, c, "n1", "echo"), act(t, c, "n2", "talk")
	client.awaitConnection()
	server.Signal(syscall.SIGSTOP)
	client.resume()
	time.Sleep(1500 * time.Millisecond)
	server.Signal(syscall.SIGCONT)
	client.succeeds()
	server.succeeds()
}
