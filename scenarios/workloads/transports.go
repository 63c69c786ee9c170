package workloads

import (
	"errors"
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads/internal/protocols"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// These workloads run a protocol of their own over an unreliable VI.
type (
	goBack0 struct {
		Size    units.Size `json:"size" file:"nonzero" help:"the size of a message: 64KiB"`
		Variant string     `json:"variant" help:"which version of the program, such as the one with the bug"`
	}
	lateReply struct {
		Count    int           `json:"count" file:"nonzero" help:"how many messages"`
		Interval time.Duration `json:"interval" file:"nonzero" help:"the pause between messages: 20ms"`
		Variant  string        `json:"variant" help:"which version of the program, such as the one with the bug"`
	}
	// burst is the options of lost-ack and double-atomic.
	burst struct {
		Count   int    `json:"count" file:"nonzero" help:"how many messages"`
		Variant string `json:"variant" help:"which version of the program, such as the one with the bug"`
	}
)

func init() {
	registerProtocol(workload[goBack0]{
		name: "go-back-0", defaults: goBack0{Size: 4 * units.MiB},
		size: func(o goBack0) units.Size { return o.Size },
		program: func(o goBack0, r *run) error {
			return r.runProtocol(protocols.Bulk{Message: r.filler[:o.Size], Restart: o.Variant == "restart"})
		},
	}, "restart")
	registerProtocol(workload[burst]{
		name: "lost-ack", defaults: burst{Count: 8},
		validate: func(o burst) error {
			return atMost("count", o.Count, protocols.MaxBurst, "messages are too many for one burst")
		},
		program: func(o burst, r *run) error {
			return r.runProtocol(protocols.LostAck{Count: o.Count, IgnoreDuplicates: o.Variant == "ignore-duplicates", NoLinger: o.Variant == "no-linger"})
		},
	}, "ignore-duplicates", "no-linger")
	registerProtocol(workload[lateReply]{
		name: "late-connect-reply", defaults: lateReply{Count: 8, Interval: 100 * time.Millisecond},
		program: func(o lateReply, r *run) error {
			return r.runProtocol(protocols.LateReply{Count: o.Count, Interval: o.Interval, Rewind: o.Variant == "rewind"})
		},
	}, "rewind")
	registerProtocol(workload[burst]{
		name: "double-atomic", defaults: burst{Count: 8},
		program: func(o burst, r *run) error {
			return r.runProtocol(protocols.FetchAdd{Count: o.Count, Rerun: o.Variant == "rerun"})
		},
	}, "rerun")
}

// registerProtocol gives w a variant for each of its bugs, and one without any.
func registerProtocol[O any](w workload[O], bugs ...string) {
	w.choices, w.inPair = map[string][]string{"variant": append([]string{"fixed"}, bugs...)}, always[O]
	register(w)
}

// runProtocol has the first node lead a protocol, and the second follow until it is done.
func (r *run) runProtocol(p protocols.Protocol) error {
	r.conn = connection{Reliability: via.Unreliable, ConnectTimeout: defaultConnection.ConnectTimeout}
	var leader, follower *protocols.Link
	linkTo := func(link **protocols.Link) func(*via.VI) error {
		return func(vi *via.VI) (err error) {
			*link, err = protocols.NewLink(r.node, r.nic, vi)
			return err
		}
	}
	if _, err := r.connectPair(linkTo(&leader), linkTo(&follower)); err != nil {
		return err
	}
	if follower != nil {
		r.node.Go("follower", func() error {
			if failure, ok := errors.AsType[*node.Failure](p.Follow(follower)); ok {
				return failure
			}
			return nil // the connection has ended, and the leader knows if that was too soon
		})
	}
	if leader != nil {
		if err := p.Lead(leader); err != nil {
			return err
		}
	}
	r.finish(0)
	return r.nic.Close() // which ends the follower
}
