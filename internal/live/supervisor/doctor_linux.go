package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/live/control"
)

const (
	// spareDescriptors are what a supervisor needs besides one for each node: its rings,
	// its sockets and those of its first few clients.
	spareDescriptors = 100

	orSimulate = "; or use the simulator, which needs none of this"
)

// settings reads the kernel's settings from a tree laid out as /proc/sys is.
type settings struct {
	tree fs.FS
	root bool
}

func thisMachine() settings { return settings{os.DirFS("/proc/sys"), os.Geteuid() == 0} }

// CheckMachine says whether this machine's settings allow a cluster of so many nodes.
func CheckMachine(nodes int) []Check {
	s := thisMachine()
	return append(s.permissions(nodes), checkDescriptors(nodes))
}

// get returns a setting, or absent if this kernel has none of that name.
func (s settings) get(name string, absent int) int {
	content, _ := fs.ReadFile(s.tree, strings.ReplaceAll(name, ".", "/"))
	value, err := strconv.Atoi(strings.TrimSpace(string(content)))
	if err != nil {
		return absent
	}
	return value
}

// permissions returns the checks without which no cluster starts.
func (s settings) permissions(nodes int) []Check {
	return []Check{s.userNamespaces(), s.appArmor(), s.networkNamespaces(nodes)}
}

func (s settings) userNamespaces() Check {
	const name = "user namespaces"
	switch {
	case s.root:
		return Check{name, true, "root needs none", ""}
	case s.get("kernel.unprivileged_userns_clone", 1) == 0:
		return Check{name, false, "only root may make them", sysctl("kernel.unprivileged_userns_clone", 1)}
	case s.get("user.max_user_namespaces", 0) == 0:
		return Check{name, false, "they are turned off", sysctl("user.max_user_namespaces", 10000)}
	default:
		return Check{name, true, "an ordinary user may make them", ""}
	}
}

func (s settings) appArmor() Check {
	const name, setting = "AppArmor", "kernel.apparmor_restrict_unprivileged_userns"
	if s.root || s.get(setting, 0) == 0 {
		return Check{name, true, "it does not restrict this user's namespaces", ""}
	}
	return Check{
		name, false, "it denies user namespaces to programs whose profile does not allow them",
		sysctl(setting, 0) + ", or give vianet the profile in docs/clusters.md",
	}
}

func (s settings) networkNamespaces(nodes int) Check {
	const setting = "user.max_net_namespaces"
	// The supervisor has one too.
	return checkLimit("network namespaces", s.get(setting, nodes+1), nodes+1, nodes, sysctl(setting, 2*nodes+1000))
}

func checkDescriptors(nodes int) Check {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	// A Go program raises its soft limit to the hard one. Running programs takes
	// three more for each node, and some for each program.
	return checkLimit("open files", int(min(limit.Max, 1<<30)), nodes+spareDescriptors, nodes,
		fmt.Sprintf("raise the hard limit: 'ulimit -n %d' as root, or nofile in /etc/security/limits.conf", 8*nodes+1024))
}

func checkLimit(name string, limit, need, nodes int, cure string) Check {
	check := Check{Name: name, OK: need <= limit, Detail: fmt.Sprintf("the limit is %d, and %d nodes need %d", limit, nodes, need)}
	if !check.OK {
		check.Cure = cure
	}
	return check
}

func unsupported(c Check) error {
	return control.Mark(errors.ErrUnsupported, "%s: %s\n  hint: %s", c.Name, c.Detail, c.Cure)
}

func sysctl(name string, value int) string {
	return fmt.Sprintf("run 'sudo sysctl %s=%d'", name, value)
}

// diagnose turns the kernel's refusal to make part of a cluster into a cause and a cure.
func (s settings) diagnose(err error, nodes int) error {
	for _, check := range s.permissions(nodes) {
		if !check.OK {
			check.Detail += fmt.Sprintf(" (%v)", err)
			check.Cure += orSimulate
			return unsupported(check)
		}
	}
	cure := "run 'vianet doctor'"
	switch {
	case errors.Is(err, fs.ErrPermission):
		cure = "a container or a security policy forbids it; Docker needs --privileged"
	case errors.Is(err, unix.ENOSPC):
		cure = "a limit on namespaces is used up; raise it among 'sysctl user'"
	case errors.Is(err, unix.EMFILE):
		cure = "raise the limit on open files with 'ulimit -n'"
	case errors.Is(err, unix.ENOMEM):
		cure = "free some memory, or use fewer nodes"
	case errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.EAFNOSUPPORT):
		cure = "run 'sudo modprobe -a veth af_packet'"
	}
	return control.Mark(errors.ErrUnsupported, "this machine cannot run a live cluster: %v\n  hint: %s%s", err, cure, orSimulate)
}
