package supervisor

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/topology"
)

func (s *supervisor) dial(call *control.Call, request control.DialRequest) (syscall.Errno, error) {
	if !slices.Contains([]string{"tcp", "tcp4", "tcp6", "udp", "udp4", "udp6"}, request.Network) {
		return 0, net.UnknownNetworkError(request.Network)
	}
	address, err := s.resolve(request.Address, strings.HasSuffix(request.Network, "6"))
	if err != nil {
		return 0, err
	}
	if request.From == "" {
		i := slices.IndexFunc(s.layout.Hosts, func(h topology.Host) bool { return h.IP == address.Addr() || h.IPv6 == address.Addr() })
		if i < 0 {
			return 0, fmt.Errorf("%s is no node's own address\n  hint: name a node to dial from", address.Addr())
		}
		request.From = s.layout.Hosts[i].Name
	}
	from, err := s.localNode(request.From)
	if err != nil {
		return 0, err
	}
	if err := s.addNeighbours(s.nodes[from]); err != nil {
		return 0, err
	}
	socket, err := s.nodes[from].Dial(call.Context(), request.Network, address)
	if errno, fromKernel := errors.AsType[syscall.Errno](err); fromKernel {
		return errno, nil
	} else if err != nil {
		return 0, err
	}
	call.AnswerFiles, call.Then = []*os.File{socket}, func() { _ = socket.Close() }
	return 0, nil
}

// resolve knows the names that a node's /etc/hosts has, and asks no name server.
func (s *supervisor) resolve(address string, ipv6 bool) (none netip.AddrPort, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return none, err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return none, fmt.Errorf("%s is not a port's number", text.Quote(digits))
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return netip.AddrPortFrom(ip, uint16(port)), nil
	}
	named := topology.Host{IP: netip.AddrFrom4([4]byte{127, 0, 0, 1}), IPv6: netip.IPv6Loopback()}
	if host != "localhost" {
		i, err := topology.FindNode(s.name, topology.HostNames(s.layout.Hosts), host)
		if err != nil {
			return none, err
		}
		named = s.layout.Hosts[i]
	}
	switch {
	case !ipv6:
		return netip.AddrPortFrom(named.IP, uint16(port)), nil
	case !named.IPv6.IsValid():
		return none, fmt.Errorf("node %s has no IPv6 address", host)
	}
	return netip.AddrPortFrom(named.IPv6, uint16(port)), nil
}
