package cluster

import (
	"io"
	"net"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

// Terms are what a run changes about a cluster.
type Terms struct {
	// Rings replace the receive rings of the nodes that they name.
	Rings map[string]topology.RxRing
	// Trace applies from the next Begin.
	Trace trace.Level
	// Rules names the rules to remove when the lease ends.
	Rules []string
	// Restore has the rules to add back then.
	Restore []faults.Rule
	// ARP says that a rule of the run will name ARP. The nodes then do without
	// permanent neighbours from the start, and not only once that rule is in force.
	ARP bool
}

// A Lease gives one run the use of a cluster. It ends when it is closed or its process
// dies. While it is held, Begin adds to the rules in force and does not replace them.
type Lease struct {
	cluster *Cluster
	conn    *net.UnixConn
}

// Lease fails while another is held, since two runs would reset each other's rules and counters.
func (c *Cluster) Lease(terms Terms) (*Lease, error) {
	_, conn, _, err := control.OpLease.Open(c.address, control.Terms(terms))
	if err != nil {
		return nil, err
	}
	return &Lease{c, conn}, nil
}

// Trace returns the trace since Begin, or nil if the terms ask for none.
func (l *Lease) Trace() (*trace.Trace, error) {
	return control.OpTrace.Call(l.cluster.address, control.None{})
}

// Close returns when the terms have been undone.
func (l *Lease) Close() error {
	defer l.conn.Close()
	if err := l.conn.CloseWrite(); err != nil {
		return l.cluster.address.Lost(err)
	}
	return l.cluster.address.AwaitPrompt(l.conn, func() error {
		_, err := io.Copy(io.Discard, l.conn)
		return err
	})
}
