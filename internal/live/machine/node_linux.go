package machine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/topology"
)

// maxBuilders is how many threads make nodes. The kernel's lock on network
// settings leaves nothing for more to gain.
const maxBuilders = 4

// Node is one node's namespaces.
type Node struct {
	Host    topology.Host
	network *os.File
	ifindex int  // of Interface
	mark    mark // the first of its processes'
	// paused is what Pause has stopped, in order. Calls of Pause, Resume and Crash
	// must not overlap.
	paused []int

	mu sync.Mutex
	// rest holds the mount, UTS and IPC namespaces. They are made for the first
	// program, since most nodes of a large cluster never run one.
	rest []*os.File
}

// Build makes a node for each host. That of a remote one has no namespaces, and
// must not be used.
func Build(hosts []topology.Host, subnet netip.Prefix) ([]*Node, error) {
	if err := disableIPv6(); err != nil {
		return nil, err
	}
	nodes := make([]*Node, len(hosts))
	builders := min(runtime.NumCPU(), maxBuilders, len(hosts))
	// The processes of a cluster that runs in a node must not bear the marks of this one.
	firstMark := 1 + rand.N[mark](1<<30)
	var group errgroup.Group
	for first := range builders {
		group.Go(func() error {
			return onOwnThread(func() error {
				hub, err := openNetlink()
				if err != nil {
					return err
				}
				defer hub.Close()
				for i := first; i < len(hosts); i += builders {
					nodes[i] = &Node{Host: hosts[i], mark: (firstMark + mark(i)) * (programMarks + 1)}
					if hosts[i].Remote {
						continue
					}
					if err := nodes[i].connect(hub, FirstIfindex+i, subnet); err != nil {
						return fmt.Errorf("node %s: %w", hosts[i].Name, err)
					}
				}
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// A machine that forbids a node's mounts should say so now.
	local := slices.IndexFunc(hosts, func(h topology.Host) bool { return !h.Remote })
	return nodes, nodes[local].enter(func() error { return nil })
}

// OpenPort opens a packet socket for one port of the node's NIC.
func (n *Node) OpenPort(port uint16, g packet.Geometry) (socket packet.Socket, err error) {
	err = n.onNetwork(func() error {
		socket, err = packet.OpenPort(n.ifindex, port, g)
		return err
	})
	return socket, err
}

// enter runs job in all of the node's namespaces.
func (n *Node) enter(job func() error) error {
	return onOwnThread(func() error {
		// A thread that shares its root and working directory cannot change mount namespace.
		if err := errors.Join(os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_FS)), join(n.network)); err != nil {
			return err
		}
		if err := n.joinRest(); err != nil {
			return fmt.Errorf("node %s: %w", n.Host.Name, err)
		}
		return job()
	})
}

func (n *Node) joinRest() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.rest == nil {
		if err := furnish(n.Host.Name); err != nil {
			return err
		}
		if n.rest, err = holdNamespaces("mnt", "uts", "ipc"); err != nil {
			return err
		}
	}
	return join(n.rest...)
}

// forgetIPC gives the node a new IPC namespace and an empty /dev/shm, as a reboot
// would. Its other mounts stay, since they may hold its files.
func (n *Node) forgetIPC() error {
	n.mu.Lock()
	used := n.rest != nil
	n.mu.Unlock()
	if !used {
		return nil
	}
	return n.enter(func() error {
		if err := unix.Unshare(unix.CLONE_NEWIPC); err != nil {
			return fmt.Errorf("new IPC namespace: %w", err)
		}
		held, err := holdNamespaces("ipc")
		if err != nil {
			return err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		old := n.rest[2]
		n.rest[2] = held[0]
		return errors.Join(old.Close(), unmountIPC(), mountIPC())
	})
}

// onOwnThread runs job on a thread that ends with it, so that no other goroutine
// finds itself in a node.
func onOwnThread(job func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- job()
	}()
	return <-done
}

// holdNamespaces opens namespaces of the calling thread.
func holdNamespaces(kinds ...string) ([]*os.File, error) {
	var held []*os.File
	for _, kind := range kinds {
		file, err := os.Open("/proc/thread-self/ns/" + kind)
		if err != nil {
			control.CloseAll(held)
			return nil, err
		}
		held = append(held, file)
	}
	return held, nil
}

func join(namespaces ...*os.File) error {
	for _, namespace := range namespaces {
		if err := unix.Setns(int(namespace.Fd()), 0); err != nil {
			return os.NewSyscallError("setns", err)
		}
	}
	return nil
}
