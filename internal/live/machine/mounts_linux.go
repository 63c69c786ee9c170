package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/topology"
)

const (
	plainMount = unix.MS_NOSUID | unix.MS_NODEV
	cgroups    = "/sys/fs/cgroup"
)

// Prepare makes the mounts that all nodes share, in the supervisor's own mount
// namespace, and moves to a working directory that only it can see.
func Prepare(hosts []topology.Host) error {
	// Later mounts of the host still arrive, and none of these go back.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	if err := mount("proc", "/proc", "proc", plainMount|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	// Each node covers /dev/shm with its own, so this hides nothing more.
	if err := mount("vianet", "/dev/shm", "tmpfs", plainMount, "mode=0700"); err != nil {
		return err
	}
	if err := os.Chdir("/dev/shm"); err != nil {
		return err
	}
	return errors.Join(listHosts(hosts), ifPresent(resolveFromFiles()))
}

func listHosts(hosts []topology.Host) error {
	var names strings.Builder
	names.WriteString("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n")
	for _, host := range hosts {
		for _, address := range addressesOf(host) {
			fmt.Fprintf(&names, "%s\t%s\n", address, host.Name)
		}
	}
	return bindOver("/etc/hosts", "hosts", names.String())
}

// resolveFromFiles keeps the C library from asking a resolver of the host, such
// as systemd's, which knows no node and is reached without the network.
func resolveFromFiles() error {
	const path = "/etc/nsswitch.conf"
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return bindOver(path, "nsswitch.conf", regexp.MustCompile(`(?m)^hosts:.*`).ReplaceAllString(string(content), "hosts: files"))
}

// isolate moves the calling thread, which is in a node's network namespace, to
// new mount, UTS and IPC namespaces. Nodes then share no way to talk but the
// network and the user's files.
func isolate(name string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC); err != nil {
		return fmt.Errorf("new mount namespace: %w", err)
	}
	return errors.Join(
		os.NewSyscallError("sethostname", unix.Sethostname([]byte(name))),
		ifPresent(bindOver("/etc/hostname", "hostname."+name, name+"\n")),
		mountIPC(),
		mountSys())
}

// mountIPC gives the calling thread an empty /dev/shm, and shows the message queues of its IPC namespace.
func mountIPC() error {
	return errors.Join(
		mount("shm", "/dev/shm", "tmpfs", plainMount, "mode=1777"),
		ifPresent(mount("mqueue", "/dev/mqueue", "mqueue", plainMount, "")))
}

// unmountIPC undoes mountIPC, which frees the memory. A program may have done so already.
func unmountIPC() (err error) {
	for _, target := range []string{"/dev/shm", "/dev/mqueue"} {
		if failure := ifPresent(unix.Unmount(target, unix.MNT_DETACH)); !errors.Is(failure, unix.EINVAL) {
			err = errors.Join(err, os.NewSyscallError("umount "+target, failure))
		}
	}
	return err
}

// mountSys makes /sys/class/net show the node's interfaces. It keeps the control
// groups in sight, as runtimes read their limits there.
func mountSys() error {
	var old unix.Statfs_t
	if err := unix.Statfs("/sys", &old); err != nil {
		return os.NewSyscallError("statfs /sys", err)
	}
	groups, err := os.Open(cgroups)
	if ifPresent(err) != nil {
		return err
	}
	defer groups.Close()
	// In a user namespace it may be no more writable than the old one.
	flags := plainMount | unix.MS_NOEXEC | uintptr(old.Flags&unix.ST_RDONLY)
	if err := mount("sysfs", "/sys", "sysfs", flags, ""); err != nil || groups == nil {
		return err
	}
	return mount(fmt.Sprintf("/proc/self/fd/%d", groups.Fd()), cgroups, "", unix.MS_BIND|unix.MS_REC, "")
}

// bindOver hides target behind a new file of the working directory.
func bindOver(target, file, content string) error {
	// Chmod, since programs that drop root must read it whatever the umask.
	if err := errors.Join(os.WriteFile(file, []byte(content), 0o600), os.Chmod(file, 0o644)); err != nil {
		return err
	}
	return mount(file, target, "", unix.MS_BIND, "")
}

func mount(source, target, kind string, flags uintptr, options string) error {
	return os.NewSyscallError("mount "+target, unix.Mount(source, target, kind, flags, options))
}

func ifPresent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
