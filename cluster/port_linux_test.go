package cluster_test

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/live/attach"
	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

func TestNodeHasSoManyHandles(t *testing.T) {
	t.Parallel()
	if !testenv.InNode(t) {
		return
	}
	node, err := attach.Self()
	must(t, err)
	if node.Node != "n1" || len(node.Hosts) != 2 {
		t.Fatalf("attached to %+v", node)
	}
	devices := map[uint16]nic.Device{}
	var last nic.Device
	for range agent.MaxPorts {
		last, err = node.OpenDevice()
		must(t, err)
		devices[last.Info().Port] = last
	}
	if _, err := node.OpenDevice(); !errors.Is(err, agent.ErrNoPort) || len(devices) != agent.MaxPorts {
		t.Fatalf("after %d different ports: %v", len(devices), err)
	}
	frames := testenv.Frames(last.Info(), last.Info(), 200)
	testenv.Send(t, last, frames)
	testenv.Expect(t, last, frames)

	must(t, last.Close())
	devices[last.Info().Port], err = node.OpenDevice()
	must(t, err)
	for _, device := range devices {
		must(t, device.Close())
	}
}

func TestPortOfKilledProcessResetsItsPeers(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(2))
		holder, output := testenv.Start(t, c, cluster.Command{
			Node: "n2", Self: true, Args: []string{"holder"}, Env: append(os.Environ(), envRole+"=hold-port"),
		})
		var held nic.Info
		must(t, json.NewDecoder(output).Decode(&held))
		from := open(t, c, "n1")
		probe := func() [][]byte {
			testenv.Send(t, from, testenv.Frames(from.Info(), held, 1))
			settled(t, c)
			settled(t, c) // for the answer
			return testenv.Receive(t, from, 0)
		}
		if answers := probe(); len(answers) > 0 {
			t.Fatalf("an open port answered with %v", wire.Frame(answers[0]).Type())
		}
		holder.Signal(syscall.SIGKILL)
		testenv.Eventually(t, "the agent resets", func() bool {
			answers := probe()
			return len(answers) > 0 && wire.Frame(answers[0]).Type() == wire.Reset
		})
	})
}

func TestDeviceFailsWhenItsClusterGoes(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(1))
		device := open(t, c, "n1")
		failed := make(chan error)
		go func() {
			var err error
			for ; err == nil; _, err = device.Receive(nil) {
				device.Wait(sched.Never)
			}
			failed <- err
		}()
		must(t, c.Down())
		if err := <-failed; !errors.Is(err, cluster.ErrNotUp) {
			t.Errorf("Receive: %v", err)
		}
		if _, err := device.Send(testenv.Frames(device.Info(), device.Info(), 1)); !errors.Is(err, cluster.ErrNotUp) {
			t.Errorf("Send: %v", err)
		}
	})
}
