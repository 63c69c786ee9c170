package supervisor

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func machineWith(root bool, setting, value string) settings {
	tree := fstest.MapFS{"user/max_user_namespaces": {Data: []byte("1000\n")}}
	tree[setting] = &fstest.MapFile{Data: []byte(value + "\n")}
	return settings{tree, root}
}

func TestRefusalNamesCauseAndCure(t *testing.T) {
	const appArmor = "kernel/apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		machine settings
		refusal error
		want    string
	}{
		{machineWith(false, appArmor, "1"), unix.EPERM, "sysctl kernel.apparmor_restrict_unprivileged_userns=0"},
		{machineWith(true, appArmor, "1"), unix.EPERM, "--privileged"},
		{machineWith(false, appArmor, "0"), unix.EACCES, "--privileged"},
		{machineWith(false, "kernel/unprivileged_userns_clone", "0"), unix.EPERM, "sysctl kernel.unprivileged_userns_clone=1"},
		{machineWith(false, "user/max_user_namespaces", "0"), unix.ENOSPC, "sysctl user.max_user_namespaces="},
		{machineWith(true, "user/max_net_namespaces", "8"), unix.ENOSPC, "the limit is 8, and 8 nodes need 9"},
		{machineWith(true, "user/max_net_namespaces", "9"), unix.EOPNOTSUPP, "modprobe"},
	} {
		err := c.machine.diagnose(c.refusal, 8)
		for _, want := range []string{c.want, c.refusal.Error(), "simulator"} {
			if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q in: %v", want, err)
			}
		}
	}
}
