package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/control"
	"github.com/vianet/vianet/internal/text"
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
	layout, err := config.layout()
	if err != nil {
		return nil, err
	}
	c, err := launch(config, len(layout.Hosts))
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

// layout builds the topology. A live link with no settings adds nothing.
func (config Config) layout() (*topology.Topology, error) {
	layout, err := topology.Build(config.Topology, topology.LinkSettings{})
	if err != nil {
		return nil, err
	}
	for _, host := range layout.Hosts {
		if host.NIC == topology.Raw {
			return nil, control.Mark(errors.ErrUnsupported,
				"node %s: a live cluster has no %q NIC\n  hint: use --nic veth, or the simulator", host.Name, host.NIC)
		}
	}
	return layout, nil
}

var label = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func checkName(name string) error {
	if !label.MatchString(name) {
		return fmt.Errorf("%s cannot name a cluster\n  hint: use up to 63 lower-case letters, digits and hyphens", text.Quote(name))
	}
	return nil
}
