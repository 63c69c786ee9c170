package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/internal/live/supervisor"
	"github.com/vianet/vianet/topology"
)

// Init must be called first in main or TestMain. If this process was started as
// a cluster's supervisor, it never returns.
func Init() { supervisor.Init() }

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
	if slices.ContainsFunc(config.Faults, faults.Rule.Triggered) {
		return nil, rules.ErrTriggered
	}
	address, reaped, err := supervisor.Start(supervisor.Config(config))
	if err != nil {
		return nil, err
	}
	c := &Cluster{address, reaped}
	// Until now the supervisor depends on this process, so a start that is cut
	// short leaves nothing.
	if config.Detach {
		if err := c.Detach(); err != nil {
			return nil, errors.Join(err, c.Down())
		}
	}
	return c, nil
}

func checkName(name string) error {
	if !topology.IsLabel(name) {
		return fmt.Errorf("%s cannot name a cluster\n  hint: use up to 63 lower-case letters, digits and hyphens", text.Quote(name))
	}
	return nil
}
