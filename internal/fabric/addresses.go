package fabric

import (
	"time"

	"github.com/vianet/vianet/internal/base/recent"
	"github.com/vianet/vianet/internal/fabric/flows"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

const (
	// learnedAddresses is how many entries the switches are sure to keep, all together.
	learnedAddresses = 1 << 16
	// ageingTime is IEEE 802.1D's default.
	ageingTime = 300 * time.Second
)

// addressTable holds what switches have learned of Ethernet addresses that programs have made up,
// such as a macvlan's. The nodes' own addresses are fixed, and never in it.
type addressTable = recent.Map[addressKey, addressEntry]

type addressKey struct {
	at   topology.Vertex
	vlan uint16
	mac  nic.Addr
}

type addressEntry struct {
	owner uint16
	// moved is set if another node had the address before.
	moved   bool
	expires sched.Time
}

func keyAt(at topology.Vertex, mac, data []byte) addressKey {
	vlan, _ := flows.OuterTag(data)
	return addressKey{at, vlan, nic.Addr(mac)}
}

func sourceOf(data []byte) []byte { return data[len(nic.Addr{}):] }

// learn notes the sender of a packet with a foreign source, which has reached a switch.
func (f *Fabric) learn(p *packet, at topology.Vertex) {
	key := keyAt(at, sourceOf(p.Data), p.Data)
	old, found := f.addresses.Get(key)
	moved := found && (old.moved || old.owner != p.Frame.From)
	f.addresses.Put(key, addressEntry{p.Frame.From, moved, f.now.Add(ageingTime)})
}

// lookUp finds the receiver of a packet with a foreign destination, in the table of its first
// switch. It reports whether there is one. If not, it marks the packet as flooded or stray.
func (f *Fabric) lookUp(p *packet) (found bool) {
	uplink := f.topology.Uplink(int(p.Frame.From))
	entry, found := f.addresses.Get(keyAt(f.topology.Target(uplink), p.Data, p.Data))
	found = found && f.now < entry.expires
	p.Frame.To = entry.owner
	// A partition stands for separate networks, though its sides may share a switch. Each side
	// may have an owner of its own, which flooding reaches.
	if found && entry.moved && f.engine.Separates(f.now, &p.Frame, p.Data, uplink) {
		found = false
	}
	// A switch sends nothing back the way that it came.
	p.Broadcast, p.Stray = !found, found && entry.owner == p.Frame.From
	return found && !p.Stray
}
