package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/topology"
)

// self is this program, even if its file has been deleted or replaced.
const self = "/proc/self/exe"

var initCalled atomic.Bool

// Init must be called first in main or TestMain. If this process was started as
// a cluster's supervisor, it never returns.
func Init() {
	superviseIfAsked()
	initCalled.Store(true)
}

// Config describes a cluster to start.
type Config struct {
	// Name is a lower-case DNS label. If it is empty, Start picks a unique one.
	Name     string
	Topology topology.Config
	Seed     uint64
	Faults   []faults.Rule
	// Only names the nodes that this machine runs, if other machines run the
	// rest. Each needs a raw NIC.
	Only []string
	// AllowDevices names the real interfaces that raw NICs may use.
	AllowDevices []string
	// Detach lets the cluster outlive the caller. Otherwise it dies with the
	// caller, however that dies.
	Detach bool
}

// Start starts a cluster, and returns when traffic flows. If this machine cannot
// run one, the error is errors.ErrUnsupported and names the cause and the cure.
func Start(config Config) (*Cluster, error) {
	if config.Name == "" {
		config.Name = "run-" + strings.ToLower(rand.Text()[:10])
	}
	if err := checkName(config.Name); err != nil {
		return nil, err
	}
	layout, err := config.layout(0)
	if err != nil {
		return nil, err
	}
	c, err := launch(config, layout)
	if err != nil {
		return nil, err
	}
	// Until now the supervisor depends on this process, so a start that is cut
	// short leaves nothing.
	if config.Detach {
		if err := c.Detach(); err != nil {
			return nil, errors.Join(err, c.Down())
		}
	}
	return c, nil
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
		i, err := findHost(config.Name, layout.Hosts, name)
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
		return fmt.Errorf("node %s would send frames out of this machine's %s\n  hint: if that is what you want, add --allow-device %[2]s", host.Name, host.Device)
	}
	return nil
}

func checkName(name string) error {
	if !topology.IsLabel(name) {
		return fmt.Errorf("%s cannot name a cluster\n  hint: use up to 63 lower-case letters, digits and hyphens", text.Quote(name))
	}
	return nil
}
