package machine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// onNetwork runs job in the node's network namespace.
func (n *Node) onNetwork(job func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(n.network); err != nil {
			return os.NewSyscallError("setns", err)
		}
		return job()
	})
}

// Dial connects a socket of the node to an address.
func (n *Node) Dial(ctx context.Context, network string, address netip.AddrPort) (socket *os.File, err error) {
	err = n.onNetwork(func() error {
		// With one literal address, a Dialer makes its socket on the calling thread.
		conn, err := new(net.Dialer).DialContext(ctx, network, address.String())
		if err != nil {
			return err
		}
		defer conn.Close()
		socket, err = conn.(interface{ File() (*os.File, error) }).File()
		return err
	})
	return socket, err
}

// sockets returns what list finds over IPv4 and IPv6, whose sockets may speak IPv4 too.
func sockets(list func(family uint8) ([]*netlink.Socket, error)) ([]*netlink.Socket, error) {
	found, err := list(unix.AF_INET)
	if err != nil {
		return nil, fmt.Errorf("list sockets, which needs the kernel's tcp_diag and udp_diag: %w", err)
	}
	more, _ := list(unix.AF_INET6) // the kernel may have no IPv6
	return append(found, more...), nil
}

// Listening reports whether a socket waits for TCP or UDP traffic on the port.
func (n *Node) Listening(port int) (listening bool, err error) {
	waitsIn := func(state uint8) func(*netlink.Socket) bool {
		return func(s *netlink.Socket) bool { return int(s.ID.SourcePort) == port && s.State == state }
	}
	err = n.onNetwork(func() error {
		tcp, err := sockets(netlink.SocketDiagTCP)
		listening = slices.ContainsFunc(tcp, waitsIn(netlink.TCP_LISTEN))
		if listening || err != nil {
			return err
		}
		udp, err := sockets(netlink.SocketDiagUDP)
		listening = slices.ContainsFunc(udp, waitsIn(netlink.TCP_CLOSE)) // that is, not connected
		return err
	})
	return listening, err
}

// resetNetwork does to the node's network what a loss of power would. The
// kernel would go on resending the data and the FIN of a dead process, and would
// keep frames for neighbours that it is still looking for.
func (n *Node) resetNetwork() error {
	return n.onNetwork(func() error {
		orphans, err := sockets(netlink.SocketDiagTCP)
		for _, s := range orphans {
			local := &net.TCPAddr{IP: s.ID.Source, Port: int(s.ID.SourcePort)}
			remote := &net.TCPAddr{IP: s.ID.Destination, Port: int(s.ID.DestinationPort)}
			// Any other error is about a socket that has just ended, or that is not on the link.
			if failed := netlink.SocketDestroy(local, remote); errors.Is(failed, unix.EOPNOTSUPP) && s.State != netlink.TCP_TIME_WAIT {
				err = errors.New("the kernel lacks CONFIG_INET_DIAG_DESTROY, so peers will see connections close after the crash")
			}
		}
		neighbours, failed := netlink.NeighList(n.ifindex, unix.AF_UNSPEC)
		for _, neighbour := range neighbours {
			if neighbour.State&(netlink.NUD_PERMANENT|netlink.NUD_NOARP) == 0 {
				_ = netlink.NeighDel(&neighbour) // it may have just expired
			}
		}
		return errors.Join(err, failed)
	})
}
