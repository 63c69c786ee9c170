package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// loopbackIfindex is the same in every network namespace.
const loopbackIfindex = 1

// openNetlink returns a handle on the calling thread's network namespace.
func openNetlink() (*netlink.Handle, error) { return netlink.NewHandle(unix.NETLINK_ROUTE) }

// connect moves the calling thread to a new network namespace, and joins that to
// the supervisor's by a veth whose far end has the given index.
func (n *Node) connect(outer *netlink.Handle, farIfindex int, subnet netip.Prefix) error {
	var err error
	if n.network, err = netns.New(); err != nil {
		return fmt.Errorf("new network namespace: %w", err)
	}
	if n.networkID, err = os.Stat("/proc/thread-self/ns/net"); err != nil {
		return err
	}
	if err := disableIPv6(); err != nil {
		return err
	}
	// The far end comes up first. An interface that comes up without a carrier
	// drops what it is given until a kernel worker notices one.
	far := netlink.NewLinkAttrs()
	far.Name, far.Index, far.Flags = "port"+strconv.Itoa(farIfindex), farIfindex, net.FlagUp
	far.MTU, far.NumTxQueues, far.NumRxQueues = n.Host.MTU, 1, 1
	veth := netlink.NewVeth(far)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = Interface, n.Host.MAC[:], netlink.NsFd(n.network)
	if err := outer.LinkAdd(veth); err != nil {
		return fmt.Errorf("new veth pair: %w", err)
	}
	if err := n.configure(subnet); err != nil {
		return fmt.Errorf("set up %s: %w", Interface, err)
	}
	return nil
}

func (n *Node) configure(subnet netip.Prefix) error {
	inside, err := openNetlink()
	if err != nil {
		return err
	}
	defer inside.Close()
	link, err := inside.LinkByName(Interface)
	if err != nil {
		return err
	}
	n.ifindex = link.Attrs().Index
	address := &net.IPNet{IP: n.Host.IP.AsSlice(), Mask: net.CIDRMask(subnet.Bits(), n.Host.IP.BitLen())}
	return errors.Join(
		disableChecksumOffload(),
		inside.AddrAdd(link, &netlink.Addr{IPNet: address}),
		inside.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIfindex}}),
		inside.LinkSetUp(link))
}

// disableIPv6 keeps interfaces yet to be made from sending frames of their own
// accord. The loopback interface keeps its ::1.
func disableIPv6() error {
	err := os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a kernel without IPv6
	}
	return err
}

// disableChecksumOffload makes the kernel finish and segment TCP and UDP frames
// before the fabric sees them, as it would for a wire.
func disableChecksumOffload() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was written
	type ethtoolValue struct{ command, value uint32 }
	request := struct {
		name [unix.IFNAMSIZ]byte
		data *ethtoolValue
		_    [16]byte // the rest of struct ifreq
	}{data: &ethtoolValue{command: unix.ETHTOOL_STXCSUM, value: 0}}
	copy(request.name[:], Interface)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return fmt.Errorf("turn checksum offload off: %w", errno)
	}
	return nil
}

// VethDrops returns, for each of so many nodes, how many of its frames the kernel
// has ever dropped before they could reach a ring: those that are too long for
// the veth, or that found the processor's backlog full.
func VethDrops(nodes int) ([]uint64, error) {
	links, err := netlink.LinkList()
	// A dump is interrupted when a node changes its link. The counters in it are still good.
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("read the links' counters: %w", err)
	}
	drops := make([]uint64, nodes)
	for _, link := range links {
		if i := link.Attrs().Index - FirstIfindex; i >= 0 && i < nodes {
			drops[i] = link.Attrs().Statistics.RxDropped
		}
	}
	return drops, nil
}
