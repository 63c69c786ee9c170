package flows

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/mix"
)

// serviceTable numbers connections so that no race between two nodes changes a
// number. It knows no protocol: the Table tells it what was opened and refused.
type serviceTable struct {
	byKey guardedMap[serviceKey, *service]
	draws map[pair]drawCounter
	// phase counts the barriers of the run.
	phase  uint32
	serial uint32
}

// A flow is one connection, together with the refused requests that went before it.
type flow struct {
	Flow
	key           serviceKey
	discriminator faults.Discriminator
	// serial numbers all flows of a run, in the order that they began.
	serial  uint32
	evicted []tally // for Counts
}

// PortService returns a TCP or UDP port as a Flow has it.
func PortService(port uint16) uint64 { return uint64(port)<<1 | 1 }

// PoolService stands for any ephemeral port. See Frame.Pooled.
const PoolService = 2

// NamedService returns the service among whose connections a match's Conn counts,
// or 0 if it counts all those of two nodes.
func NamedService(m *faults.Match) uint64 {
	ports := slices.Concat(m.Port, m.FromPort, m.ToPort)
	port, single := ports.Single()
	switch {
	case m.Opener == "":
	case m.Discriminator != nil:
		return ServiceOf(*m.Discriminator)
	case m.Proto == faults.TCP && single:
		return PortService(uint16(port))
	case m.Proto == faults.TCP && len(ports) == 1 && ports[0] == faults.Ephemeral:
		return PoolService
	}
	return 0
}

// ServiceOf returns a discriminator as a Flow has it.
func ServiceOf(d faults.Discriminator) uint64 { return mix.String(1, string(d)) | 1 }

type serviceKey struct {
	opener, peer uint16
	protocol     Protocol
	service      uint64
}

// A service has the flows that one node has opened to another under one name.
type service struct {
	opened uint32
	// refused has those that wait for their next request, the lowest number first.
	refused []*flow
}

// maxRefused bounds a service's list against a flood.
const maxRefused = 1 << 10

// A drawCounter gives the flows of two nodes their Draw. That is a flow's place
// among them, leaving out those that the other node has opened since the last
// barrier, with which it may have raced. The numbers decide every seeded run.
type drawCounter struct {
	phase uint32
	// earlier counts the flows of earlier phases, and since each node's in this one.
	earlier uint32
	since   [2]uint32
}

// unnumbered returns a flow whose place among others is unknown.
func (t *serviceTable) unnumbered(opener uint16, service uint64) *flow {
	t.serial++
	return &flow{Flow: Flow{Opener: opener + 1, Service: service}, serial: t.serial}
}

// open returns the flow of a new connection.
func (t *serviceTable) open(key serviceKey) *flow {
	s, known := t.byKey.get(key)
	if !known {
		s = &service{}
		t.byKey.put(key, s, key.protocol == VIA)
	}
	if len(s.refused) > 0 {
		f := s.refused[0]
		s.refused = slices.Delete(s.refused, 0, 1)
		f.Refusals++
		return f
	}
	s.opened++
	f := t.unnumbered(key.opener, key.service)
	f.key, f.Number = key, s.opened
	if key.protocol == VIA {
		f.Draw = t.draw(key.opener, key.peer)
	}
	return f
}

func (t *serviceTable) draw(opener, peer uint16) uint32 {
	nodes, side := pair{opener, peer}, 0
	if opener > peer {
		nodes, side = pair{peer, opener}, 1
	}
	c := t.draws[nodes]
	if c.phase != t.phase {
		c = drawCounter{phase: t.phase, earlier: c.earlier + c.since[0] + c.since[1]}
	}
	c.since[side]++
	t.draws[nodes] = c
	return c.earlier + c.since[side]
}

// refuse keeps a flow for its opener's next request, since how many requests
// come before the server waits is a race.
func (t *serviceTable) refuse(f *flow) {
	if s, known := t.byKey.get(f.key); known && len(s.refused) < maxRefused {
		i, _ := slices.BinarySearchFunc(s.refused, f, func(a, b *flow) int { return cmp.Compare(a.Number, b.Number) })
		s.refused = slices.Insert(s.refused, i, f)
	}
}
