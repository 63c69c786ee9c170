package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/live/control"
)

// nobody is also what every other user looks like from within a user namespace,
// which makes it the hardest owner to keep a cluster private for.
const nobody, stranger = 65534, 65533

// commons is a directory where root's tests run vianet as any user.
type commons struct {
	dir string
	env []string
}

func newCommons(t *testing.T) commons {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can become other users; the other tests run as an ordinary one")
	}
	testenv.Live(t)
	dir, err := os.MkdirTemp("", "vianet-users") // t.TempDir is inside one that only root can enter
	testenv.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	testenv.Must(t, os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS("testdata")))
	testenv.Must(t, exec.Command("cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), filepath.Join(dir, "vianet")).Run())
	testenv.Must(t, os.Link(filepath.Join(dir, "vianet"), filepath.Join(dir, "vianet.test")))
	testenv.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o755))
	}))
	key, scope := testenv.PrivateScope()
	return commons{dir, append(os.Environ(), key+"="+scope, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=", "TMPDIR=/tmp")}
}

func (c commons) run(uid uint32, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// up starts a cluster, and returns its supervisor.
func (c commons) up(t *testing.T, uid uint32) (pid int) {
	t.Helper()
	output, err := c.run(uid, "./vianet", "up", "--json")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == statusUnsupported {
		testenv.Missing(t, errors.New(output))
	}
	t.Cleanup(func() { _, _ = c.run(uid, "./vianet", "down") })
	var status cluster.Status
	if err := errors.Join(err, json.Unmarshal([]byte(output), &status)); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return status.PID
}

func TestClustersWorkForAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	c := newCommons(t)
	c.up(t, nobody)
	output, err := c.run(nobody, "./vianet.test", "-test.v", "-test.run=^TestScripts$/^cluster-|^TestTerminal")
	if err != nil || !strings.Contains(output, "--- PASS: TestScripts/cluster-") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestClusterIsPrivate(t *testing.T) {
	t.Parallel()
	for _, owner := range []uint32{0, nobody} {
		c := newCommons(t)
		pid := c.up(t, owner)
		if output, err := c.run(stranger, "./vianet", "ls", "--json"); err != nil || output != "[]\n" {
			t.Errorf("ls beside the cluster of %d: %v\n%s", owner, err, output)
		}
		for _, args := range [][]string{{"status"}, {"down"}, {"fault", "clear"}, {"exec", "n1", "true"}} {
			if output, err := c.run(stranger, "./vianet", append(args[:len(args):len(args)], "--name=default")...); err == nil {
				t.Errorf("%v on the cluster of %d:\n%s", args, owner, output)
			}
		}
		socket := fmt.Sprintf("/proc/%d/cwd/%s", pid, control.SocketName)
		_, asOwner := c.run(owner, "test", "-S", socket)
		if _, asStranger := c.run(stranger, "test", "-e", socket); asOwner != nil || asStranger == nil {
			t.Errorf("the socket of %d: %v for its owner, %v for a stranger", owner, asOwner, asStranger)
		}
		if c.up(t, stranger) == pid {
			t.Error("two users share the cluster named default")
		}
	}
}
