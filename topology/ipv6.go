package topology

import (
	"fmt"
	"net/netip"
)

// minIPv6MTU is from RFC 8200. Linux turns IPv6 off on an interface with less.
const minIPv6MTU = 1280

// addIPv6 gives each host an address in fd77::/64 that ends as its others do.
func (t *Topology) addIPv6() error {
	for i := range t.Hosts {
		host := &t.Hosts[i]
		if host.MTU < minIPv6MTU {
			return path{"ipv6"}.refuse(fmt.Sprintf("IPv6 needs at least %d", minIPv6MTU), "node %s has an MTU of %d", host.Name, host.MTU)
		}
		host.IPv6 = netip.AddrFrom16([16]byte{0: 0xFD, 1: 0x77, 14: host.MAC[4], 15: host.MAC[5]})
	}
	return nil
}
