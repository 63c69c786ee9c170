// Package supervisor is the process behind a live cluster: this program, run again as
// PID 1 of new namespaces. It builds the nodes, runs the forwarding loop and answers
// the calls of package control. Start and Stop run in the client.
package supervisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/topology"
)

// Config is cluster.Config.
type Config struct {
	Name               string
	Topology           topology.Config
	Seed               uint64
	Faults             []faults.Rule
	Only, AllowDevices []string
	Detach             bool
}

// Check is cluster.Check.
type Check struct {
	Name         string
	OK           bool
	Detail, Cure string
}

// layout builds the topology. A live link with no settings adds nothing, and has
// the given MTU unless that is 0.
func (config Config) layout(mtu int) (*topology.Topology, error) {
	layout, err := topology.Build(config.Topology, topology.LinkSettings{MTU: mtu})
	if err != nil {
		return nil, err
	}
	for i := range layout.Hosts {
		layout.Hosts[i].Remote = len(config.Only) > 0
	}
	for _, name := range config.Only {
		i, err := topology.FindNode(config.Name, topology.HostNames(layout.Hosts), name)
		if err != nil {
			return nil, err
		}
		layout.Hosts[i].Remote = false
	}
	for _, host := range layout.Hosts {
		if host.Name == "localhost" {
			return nil, errors.New("a live node cannot be named localhost, since programs would reach themselves\n  hint: choose another name")
		}
		if err := config.checkDevice(host); err != nil {
			return nil, err
		}
	}
	return layout, nil
}

func (config Config) checkDevice(host topology.Host) error {
	switch {
	case host.Remote:
	case host.Device == "" && (host.NIC == topology.Raw || len(config.Only) > 0):
		return fmt.Errorf("node %s needs a raw NIC with a device\n  hint: write it as in nodes: {%[1]s: {nic: raw, device: eth1}}", host.Name)
	case host.Device != "" && !slices.Contains(config.AllowDevices, host.Device):
		return DeviceError{host.Name, host.Device}
	}
	return nil
}

// A DeviceError refuses a node whose real interface the caller has not allowed.
type DeviceError struct{ Node, Device string }

func (e DeviceError) Error() string {
	return fmt.Sprintf("node %s would send frames out of this machine's %s", e.Node, e.Device)
}
