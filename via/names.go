package via

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vianet/vianet/nic"
)

// A Host gives a NIC's address a name. A name may have several addresses, and
// an address several names.
type Host struct {
	Name string
	Addr nic.Addr
}

// A NameService turns host names into addresses and back.
type NameService struct {
	nic    *NIC
	hosts  []Host
	closed atomic.Bool
}

// OpenNames starts a name service over the given hosts or, if there are none,
// over those of the NIC's Config.
func (n *NIC) OpenNames(hosts ...Host) (*NameService, error) {
	if _, err := n.Attributes(); err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return &NameService{nic: n, hosts: n.hosts}, nil
	}
	if slices.ContainsFunc(hosts, func(h Host) bool { return h.Name == "" }) {
		return nil, ErrInvalidParameter.because("a host has no name")
	}
	return &NameService{nic: n, hosts: slices.Clone(hosts)}, nil
}

// Lookup returns the addresses of a name, whose letter case does not matter.
func (s *NameService) Lookup(name string) ([]nic.Addr, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if name == "" {
		return nil, ErrInvalidParameter.because("the name is empty")
	}
	var addrs []nic.Addr
	for _, host := range s.hosts {
		if strings.EqualFold(host.Name, name) {
			addrs = append(addrs, host.Addr)
		}
	}
	if addrs == nil {
		return nil, ErrNameService.because("no host is named %q", name)
	}
	return addrs, nil
}

// Name returns the first name of an address.
func (s *NameService) Name(addr nic.Addr) (string, error) {
	if err := s.check(); err != nil {
		return "", err
	}
	for _, host := range s.hosts {
		if host.Addr == addr {
			return host.Name, nil
		}
	}
	return "", ErrNameService.because("no host has the address %s", addr)
}

// Close shuts the service down. Later calls fail with ErrNameService.
func (s *NameService) Close() error {
	defer s.closed.Store(true)
	return s.check()
}

func (s *NameService) check() error {
	if _, err := s.nic.Attributes(); err != nil || !s.closed.Load() {
		return err
	}
	return ErrNameService.because("it has been shut down")
}

// Discover returns the address of every known NIC, this one first. It is
// VIPL's system management information.
func (n *NIC) Discover() ([]nic.Addr, error) {
	if _, err := n.Attributes(); err != nil {
		return nil, err
	}
	addrs, seen := []nic.Addr{n.Addr()}, map[nic.Addr]bool{n.Addr(): true}
	for _, host := range n.hosts {
		if !seen[host.Addr] {
			addrs, seen[host.Addr] = append(addrs, host.Addr), true
		}
	}
	return addrs, nil
}
