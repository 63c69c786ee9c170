package importer

import (
	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/examples/bank"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/nic/lo"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/report"
	"github.com/vianet/vianet/via"
	"github.com/vianet/vianet/vianettest"
	"github.com/vianet/vianet/watch"
)

// Each Go name that the manual mentions, by page.

// tutorial.md, faults.md and topologies.md
func _(n *node.Node, test vianettest.Test) []any {
	return []any{
		n.Go, n.Now, n.Rand, n.Barrier, n.Exchange, n.Restarts, n.Store, n.Stored, n.Arch, n.ArchOf,
		node.NewQueue[int], node.Failf, node.WrongData, node.Program(bank.Buggy), node.Program(bank.Fixed),
		vianettest.Main, test.Name, test.Program, test.Scenario, test.Exhaustive, test.Run, test.Hunt,
	}
}

// clusters.md, capture.md and report.md
func _(c *cluster.Cluster, pacer watch.Pacer) []any {
	return []any{
		cluster.Init, watch.Network(c).Watch, pacer, sim.Config{}.Watch,
		scenarios.Options{Trace: trace.Excerpt}.Watchers, report.Write,
	}
}

// nics.md and libvipl.md
func _() (*via.NIC, error) {
	_, _ = lo.Open, emu.NewLoopback
	var device nic.Device
	device, err := raw.Claim("eth1")
	if err != nil {
		return nil, err
	}
	return via.Open(device, via.Config{})
}

// via.md
func _(n *node.Node, nic *via.NIC, vi *via.VI, cq *via.CQ, tag *via.Tag, region *via.Region, request *via.Request, names *via.NameService) []any {
	var config via.Config
	var d via.Descriptor
	return []any{
		n.OpenNIC, node.OpenNIC,
		nic.Close, nic.Shutdown, nic.Attributes, nic.Discover, nic.Stats, nic.OnError, nic.NewTag, nic.Register, nic.RegisterAt,
		nic.NewVI, nic.ConnectWait, nic.PostConnectWait, nic.NewCQ, nic.OpenNames,
		tag.Destroy, region.Deregister, region.Attributes, region.SetAttributes, region.Remote(0).Offset,
		vi.Destroy, vi.Query, vi.SetAttributes, vi.Connect, vi.Disconnect, vi.ConnectPeer, vi.PeerDone, vi.PeerWait,
		vi.PostSend, vi.SendDone, vi.SendWait, vi.SendNotify, vi.PostRecv, vi.RecvDone, vi.RecvWait, vi.RecvNotify,
		request.Accept, request.Reject, cq.Resize, cq.Destroy, cq.Done, cq.Wait, cq.Notify, names.Close, names.Lookup, names.Name,
		config.Completed, config.PeerTimeout, config.PlacementLag, config.Spinning, via.Config{Limits: via.Limits{}},
		d.Home, d.Fault, d.Op, d.Length, via.OpAtomic, via.Broken, via.ConnectionLost, via.RemoteAddress{}.Offset,
		new(via.Error), new(via.DescriptorError), new(via.AsyncError),
		via.ErrEmpty, via.ErrFlushed, via.ErrNoMatch, via.ErrPartial, via.ErrRDMAProtection,
	}
}

// msg.md
func _(c *msg.Comm, request msg.Request, config msg.Config) []any {
	return []any{
		c.Send, c.Recv, c.SendRecv, c.StartSend, c.StartRecv, c.Barrier, request.Done, request.Wait,
		msg.Broadcast[int], msg.Allreduce[int], msg.Sum, msg.Product, msg.Min, msg.Max, msg.AnySource, msg.AnyTag,
		msg.ErrInvalid, msg.ErrTruncated, msg.ErrMismatch, msg.ErrProtocol, error(&msg.HeaderError{}), error(&msg.LostError{}),
		config.Ranks, config.EagerLimit, config.Credits, config.ConnectTimeout, config.NIC.PeerTimeout, config.Channel,
	}
}

// rma.md
func _(world *rma.World, window *rma.Window, config rma.Config) []any {
	return []any{
		world.NewWindow, world.Close, world.Alloc, world.Free, world.CacheStats,
		window.Put, window.Get, window.Accumulate, window.Load, window.Store, window.In, window.Out,
		window.Fence, window.Free, window.Lock, window.Unlock, rma.Shared, rma.Exclusive, rma.Unified, rma.Separate,
		rma.WindowConfig{Check: true}, rma.Access{Raw: true}, config.CacheEntries, config.MissUnmaps, config.NIC.PeerTimeout,
		rma.ErrRange, error(&rma.MisuseError{}), error(&rma.PeerError{}), error(&arch.ConversionError{}),
		arch.Arch.Format, arch.Encode[int32], arch.Decode[int32], arch.Convert,
	}
}

// The tests of examples/etcd and examples/udp
func _(scenario *scenarios.Scenario, result scenarios.CaseResult) []any {
	c := scenario.Cases[0]
	rule := c.Faults[0]
	return []any{
		scenarios.Load, scenarios.Overrides{}, c.Name, c.Run, scenarios.Options{Live: true, Discard: true},
		result.OK, result.Outcome, result.Expect, result.Failure, result.Rules[0].Name, result.Rules[0].Applied, result.Rules[0].Matched,
		rule.Drop, rule.Match.Proto == faults.UDP, rule.Match.Nth,
	}
}
