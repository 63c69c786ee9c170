// Package cluster is the live driver: nodes made of Linux namespaces and veth
// pairs, with every frame between them passing through the fabric.
//
// A cluster is one supervisor process, which is this program run again: call
// Init first in main or TestMain. It needs no root, and when it dies, however it
// dies, the kernel removes everything that it made.
package cluster

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/live/supervisor"
)

// The errors that callers can tell apart with errors.Is. Those that mean "this
// machine cannot" are errors.ErrUnsupported.
var (
	ErrNotUp         = control.ErrNotUp
	ErrSilent        = control.ErrSilent
	ErrAlreadyUp     = control.ErrAlreadyUp
	ErrNoProgram     = control.ErrNoProgram
	ErrNotExecutable = control.ErrNotExecutable
)

// ErrAmbiguous says that Find was given no name, and several clusters are up.
var ErrAmbiguous = errors.New("several clusters are up")

// Cluster is a handle on a cluster that is up. It is safe for concurrent use.
type Cluster struct {
	address *control.Address
	// reaped is closed once the supervisor has been waited for. It is nil
	// unless this process started it.
	reaped <-chan struct{}
}

// Find returns the named cluster. The empty name is the cluster of the node that
// this process is in, or else the only one up.
func Find(name string) (*Cluster, error) {
	if name == "" {
		name = os.Getenv(control.EnvCluster)
	}
	if name == "" {
		return only()
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	address, err := control.Locate(name)
	if err != nil {
		return nil, err
	}
	return &Cluster{address: address}, nil
}

func only() (*Cluster, error) {
	all, err := List()
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0 && control.Enclosing() != "":
		return Find(control.Enclosing())
	case len(all) == 0:
		return nil, control.Mark(ErrNotUp, "no cluster is up\n  hint: start one with 'vianet up'")
	case len(all) == 1:
		return all[0], nil
	}
	var names []string
	for _, c := range all {
		names = append(names, c.Name())
		_ = c.Close()
	}
	return nil, control.Mark(ErrAmbiguous, "%d clusters are up: %s", len(all), strings.Join(names, ", "))
}

// List returns this user's clusters, by name. The caller closes them.
func List() ([]*Cluster, error) {
	names, err := control.Names()
	var all []*Cluster
	for _, name := range names {
		// The others are starting, stopping or not ours.
		if c, err := Find(name); err == nil {
			all = append(all, c)
		}
	}
	return all, err
}

// Name returns the cluster's name.
func (c *Cluster) Name() string { return c.address.Name }

// PID returns the supervisor's process number, which is 1 inside a node.
func (c *Cluster) PID() int { return c.address.PID }

// TimeStopped returns roughly how long a signal or a debugger has kept the supervisor
// stopped while this handle waited for it. After 3 s in a row, calls fail with ErrSilent.
func (c *Cluster) TimeStopped() time.Duration { return c.address.TimeStopped() }

// Down stops the cluster and closes the handle. It returns when every process of
// the cluster has gone and its name is free. A cluster that is already down is
// no error.
func (c *Cluster) Down() error {
	defer c.Close()
	err := supervisor.Stop(c.address)
	if err == nil && c.reaped != nil {
		<-c.reaped
	}
	return err
}

// Close releases the handle. The cluster and its commands go on.
func (c *Cluster) Close() error { return c.address.Close() }

// Detach lets the cluster outlive the process that started it.
func (c *Cluster) Detach() error { return tell(c, control.OpDetach, control.None{}) }

// Begin starts a run: it replaces the seed and the rules, whose times count from
// now, and clears the counters.
func (c *Cluster) Begin(seed uint64, rules []faults.Rule) error {
	return tell(c, control.OpBegin, control.BeginRequest{Seed: seed, Faults: rules})
}

// AddRule puts a rule in force, with its times counting from now. It returns the
// rule's name, which it makes up if there is none.
func (c *Cluster) AddRule(rule faults.Rule) (string, error) {
	return control.OpAddRule.Call(c.address, rule)
}

// Signal starts or ends one of Begin's rules that has a trigger. A run calls it as its programs log their lines.
func (c *Cluster) Signal(signal faults.Signal) error { return tell(c, control.OpSignal, signal) }

// RemoveRule ends a rule, and releases the frames that it holds.
func (c *Cluster) RemoveRule(name string) error { return tell(c, control.OpRemoveRule, name) }

// ClearRules removes every rule.
func (c *Cluster) ClearRules() error { return tell(c, control.OpClearRules, control.None{}) }

// Settle returns once every frame that a node sent before the call is in its
// receiver's ring, or lost.
func (c *Cluster) Settle(ctx context.Context) error {
	_, conn, _, err := control.OpSettle.OpenContext(ctx, c.address, control.None{})
	if err != nil {
		return err
	}
	return conn.Close()
}

func tell[Q any](c *Cluster, op control.Op[Q, control.None], question Q) error {
	_, err := op.Call(c.address, question)
	return err
}
