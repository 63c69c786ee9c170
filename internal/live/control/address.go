package control

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
)

// The environment of a process in a node. Launchers copy it from one node to
// another, and env -i clears it, so it does not prove where a process is.
const (
	EnvCluster = "VIANET_CLUSTER"
	EnvNode    = "VIANET_NODE"
	EnvNodes   = "VIANET_NODES"
	EnvSeed    = "VIANET_SEED"
)

// EnvScope names a set of clusters that is apart from the user's others.
const EnvScope = "VIANET_SCOPE"

// Self is this program, even if its file has been deleted or replaced.
const Self = "/proc/self/exe"

// SupervisorName is a supervisor's first argument. Its second is its cluster's name.
const SupervisorName = "vianet-supervisor"

// SocketName is the control socket, in the supervisor's working directory. That
// is a file system of the supervisor's own, so it goes when the supervisor
// does, and the only way in is /proc, which the kernel opens to the owner alone.
// Credentials would not be enough: in a user namespace every other user appears
// as the user "nobody", which may also be the owner.
const SocketName = "vianet.sock"

// NameSocket returns the abstract socket that holds a cluster's name. It carries
// no data: binding it takes the name, and connecting tells who has it.
func NameSocket(name string) string {
	scope := sha256.Sum256([]byte(os.Getenv(EnvScope)))
	return fmt.Sprintf("@vianet/%d/%x/%s", os.Geteuid(), scope[:8], name)
}

// Address identifies one supervisor process. It never reaches a later cluster of the same name.
type Address struct {
	Name string
	// PID is the supervisor as this process sees it, which is 1 inside a node.
	PID       int
	directory *os.File
	socket    os.FileInfo
	watchdog  watchdog
}

// Names lists, in order, the clusters that may be up.
func Names() ([]string, error) {
	if err := Supported(); err != nil {
		return nil, err
	}
	return namesIn(func() ([]byte, error) { return os.ReadFile("/proc/self/net/unix") })
}

// namesIn reads the list of sockets until it finds no new name. The kernel gives it
// a page at a time, and skips a socket if a neighbour closes between two pages.
func namesIn(list func() ([]byte, error)) ([]string, error) {
	const mostReads = 5
	names, prefix := map[string]bool{}, " "+NameSocket("")
	if name := os.Getenv(EnvCluster); name != "" {
		names[name] = true
	}
	for reads, known := 0, -1; reads < 2 || reads < mostReads && len(names) > known; reads++ {
		sockets, err := list()
		if err != nil {
			return nil, err
		}
		known = len(names)
		for line := range strings.Lines(string(sockets)) {
			if _, name, ok := strings.Cut(line, prefix); ok {
				names[strings.TrimSpace(name)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

// Locate finds a cluster's supervisor, without waiting for it to answer.
func Locate(name string) (*Address, error) {
	if err := Supported(); err != nil {
		return nil, err
	}
	// A node can hold a cluster that is named like its own. Only the environment tells which is meant.
	own := name != "" && name == Enclosing()
	if own && name == os.Getenv(EnvCluster) {
		if address, err := Enter(name, 1); err == nil {
			return address, nil
		}
	}
	conn, pid, err := dial(name, NameSocket(name))
	if own && errors.Is(err, ErrNotUp) {
		return Enter(name, 1)
	} else if err != nil {
		return nil, err
	}
	defer conn.Close()
	return Enter(name, pid)
}

// Enclosing returns the name of the cluster that this process runs in, if any.
// Its supervisor is PID 1.
func Enclosing() string {
	args, _ := os.ReadFile("/proc/1/cmdline") // a supervisor's can always be read
	name, ok := strings.CutPrefix(string(args), SupervisorName+"\x00")
	if !ok {
		return ""
	}
	return strings.TrimSuffix(name, "\x00")
}

// Enter returns the address of the supervisor that has the given process number.
func Enter(name string, pid int) (*Address, error) {
	a := &Address{Name: name, PID: pid}
	var err error
	if a.socket, err = os.Stat(a.path(SocketName)); err == nil {
		a.directory, err = os.Open(a.path(""))
	}
	if errors.Is(err, syscall.EMFILE) {
		return nil, err
	} else if err != nil {
		return nil, notUp(name)
	}
	return a, nil
}

func (a *Address) path(file string) string { return fmt.Sprintf("/proc/%d/cwd/%s", a.PID, file) }

// Current reports whether PID is still the supervisor's.
func (a *Address) Current() bool {
	socket, err := os.Stat(a.path(SocketName))
	return err == nil && os.SameFile(socket, a.socket) && socket.ModTime().Equal(a.socket.ModTime())
}

// Close lets go of the address. Connections that are open stay so.
func (a *Address) Close() error { return a.directory.Close() }

func (a *Address) dial() (*net.UnixConn, error) {
	raw, err := a.directory.SyscallConn()
	if err != nil {
		return nil, err
	}
	var conn *net.UnixConn
	if closed := raw.Control(func(fd uintptr) {
		conn, _, err = dial(a.Name, fmt.Sprintf("/proc/self/fd/%d/%s", fd, SocketName))
	}); closed != nil {
		return nil, fmt.Errorf("cluster %q: %w", a.Name, os.ErrClosed)
	}
	if errors.Is(err, ErrNotUp) {
		err = a.wentDown()
	}
	return conn, err
}

func (a *Address) wentDown() error { return Mark(ErrWentDown, "cluster %q went down", a.Name) }

// dial connects to a socket of the named cluster, if it is this user's.
func dial(name, path string) (conn *net.UnixConn, pid int, err error) {
	conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, 0, notUp(name)
	} else if err != nil {
		return nil, 0, err
	}
	pid, uid, err := peer(conn)
	if err == nil && uid != os.Geteuid() {
		err = fmt.Errorf("user %d has taken the socket of cluster %q\n  hint: choose another name", uid, name)
	}
	if err != nil {
		return nil, 0, errors.Join(err, conn.Close())
	}
	return conn, pid, nil
}

func notUp(name string) error {
	return Mark(ErrNotUp, "cluster %q is not up\n  hint: 'vianet ls' lists those that are", name)
}
