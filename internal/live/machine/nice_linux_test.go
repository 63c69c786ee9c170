package machine

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestNicenessGrowsWithTheCluster(t *testing.T) {
	for nodes, want := range map[int]Niceness{1: 0, 8: 0, 9: 1, 16: 4, 250: 16, 1000: 19} {
		if got := NicenessFor(nodes, 2); got != want {
			t.Errorf("%d nodes on two processors: %d, want %d", nodes, got, want)
		}
	}
}

func TestNicenessStaysWithItsThread(t *testing.T) {
	nice := func() int {
		priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
		return 20 - priority
	}
	before := nice()
	_ = onOwnThread(func() error {
		Niceness(3).apply(true)
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		if nice() != min(before+3, nicest) || slack != 200_000 {
			t.Errorf("niceness went from %d to %d, and the slack is %d", before, nice(), slack)
		}
		return nil
	})
	if nice() != before {
		t.Errorf("another thread's niceness went from %d to %d", before, nice())
	}
}
