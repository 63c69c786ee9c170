package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
)

func requireThorough(t *testing.T) {
	t.Helper()
	if !testenv.Thorough() {
		t.Skip("it is slow; set VIANET_THOROUGH=1")
	}
}

// withoutARP is what testdata/all-pairs prints if each ping takes a request and a reply, and nothing else.
func withoutARP(nodes int) string {
	pairs := nodes * (nodes - 1)
	return fmt.Sprintf("%d answers\n%d frames\n", pairs, 2*pairs)
}

func TestManyNodesAllPingEachOther(t *testing.T) {
	requireThorough(t)
	testenv.Live(t)
	testenv.Programs(t, "fping")
	t.Setenv(testenv.PrivateScope())
	output, err := exec.Command("testdata/all-pairs", "250").CombinedOutput()
	if want := withoutARP(250); err != nil || string(output) != want {
		t.Errorf("%v\n%swant\n%s", err, output, want)
	}
}

// inVM runs a script as an ordinary user under Debian's kernel. Its folder has testdata, and vianet is on its PATH.
func inVM(t *testing.T, script string) string {
	t.Helper()
	requireThorough(t)
	testenv.Programs(t, "qemu-system-x86_64", "busybox", "cpio", "kmod", "apt-get")
	harness, err := filepath.Abs("../../.ci/in-vm")
	testenv.Must(t, err)
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS("testdata")))
	testenv.Must(t, exec.Command("cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), filepath.Join(dir, "vianet")).Run())
	testenv.Must(t, exec.Command("chmod", "-R", "a+rX", dir).Run())
	cmd := exec.Command(harness, "bash", "-ec", "PATH=$PWD:$PATH\n"+script)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// Linux's default neighbour table holds the entries of 32 nodes. The second cluster,
// whose rule makes it use ARP, shows that this limit is in force.
func TestFortyNodesTalkUnderDefaultLimits(t *testing.T) {
	testenv.Programs(t, "fping")
	output := inVM(t, `
		cat /proc/sys/net/ipv4/neigh/default/gc_thresh3
		testdata/all-pairs 40
		echo 'faults: [{match: {proto: arp, nth: 1000000}, drop: true}]' >/tmp/arp.yaml
		testdata/all-pairs 40 /tmp/arp.yaml 2>/dev/null`)
	found := regexp.MustCompile(`^1024\n` + withoutARP(40) + `(\d+) answers\n`).FindStringSubmatch(output)
	if found == nil {
		t.Fatalf("got\n%swant 1024, and then\n%s", output, withoutARP(40))
	}
	if answers, _ := strconv.Atoi(found[1]); answers >= 40*39 {
		t.Errorf("all pings were answered with ARP too, so the limit was not reached:\n%s", output)
	}
}
