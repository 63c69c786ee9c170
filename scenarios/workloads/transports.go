package workloads

import (
	"errors"
	"time"

	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads/internal/protocols"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// These workloads run a protocol of their own over an unreliable VI.
func init() {
	registerProtocol(workload{name: "go-back-0", defaults: Config{Size: 4 * units.MiB}}, []string{"restart"},
		func(r *run) protocols.Protocol {
			return protocols.Bulk{Message: r.filler[:r.Size], Restart: r.Variant == "restart"}
		})
	registerProtocol(workload{name: "lost-ack", defaults: Config{Count: 8}, validate: validateBurst}, []string{"ignore-duplicates", "no-linger"},
		func(r *run) protocols.Protocol {
			return protocols.LostAck{Count: r.Count, IgnoreDuplicates: r.Variant == "ignore-duplicates", NoLinger: r.Variant == "no-linger"}
		})
	registerProtocol(workload{name: "late-connect-reply", defaults: Config{Count: 8, Interval: 100 * time.Millisecond}}, []string{"rewind"},
		func(r *run) protocols.Protocol {
			return protocols.LateReply{Count: r.Count, Interval: r.Interval, Rewind: r.Variant == "rewind"}
		})
	registerProtocol(workload{name: "double-atomic", defaults: Config{Count: 8}}, []string{"rerun"},
		func(r *run) protocols.Protocol {
			return protocols.FetchAdd{Count: r.Count, Rerun: r.Variant == "rerun"}
		})
}

// registerProtocol gives w a variant for each of its bugs, and one without any.
func registerProtocol(w workload, bugs []string, build func(*run) protocols.Protocol) {
	w.choices = map[string][]string{"variant": append([]string{"fixed"}, bugs...)}
	w.inPair, w.program = always, func(r *run) error { return r.converse(build(r)) }
	register(w)
}

func validateBurst(c Config) error {
	if c.Count > protocols.MaxBurst {
		return yamldoc.Errorf("count", "%d messages are too many for one burst", c.Count).Hintf("the most is %d", protocols.MaxBurst)
	}
	return nil
}

// converse has the first node lead a protocol, and the second follow until it is done.
func (r *run) converse(p protocols.Protocol) error {
	r.Reliability, r.ConnectTimeout = via.Unreliable, connectionDefaults.ConnectTimeout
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
