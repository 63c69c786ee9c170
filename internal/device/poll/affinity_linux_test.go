package poll

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/sched"
)

func TestPollerLeavesTheFabricsProcessor(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Fatal(err)
	}
	cpu, err := NewFabricCPU()
	if err != nil {
		t.Fatal(err)
	}
	if err := Avoid(cpu.File); err != nil {
		t.Fatal(err)
	}
	defer avoided.Store(nil)

	// The kernel may move the thread by itself at any time, so count what happens mostly.
	const rounds = 100
	moves := func(prepare func(fabric, poller *affinity)) (moved int) {
		for range rounds {
			fabric, poller := affinity{own: cpu}, affinity{}
			fabric.check(1)
			first := processor()
			prepare(&fabric, &poller)
			if poller.check(1); processor() != first {
				moved++
			}
		}
		return moved
	}
	if moved := moves(func(_, _ *affinity) {}); (moved > rounds/2) != (before.Count() > 1) {
		t.Errorf("with %d processors, it moved %d times in %d", before.Count(), moved, rounds)
	}
	if moved := moves(func(fabric, _ *affinity) { fabric.sleep() }); moved > rounds/2 {
		t.Errorf("it left a sleeping fabric %d times", moved)
	}
	if moved := moves(func(_, poller *affinity) { poller.streaming.Store(true) }); moved > rounds/2 {
		t.Errorf("it moved %d times in a stream", moved)
	}
	if err := unix.SchedGetaffinity(0, &after); err != nil || after != before {
		t.Errorf("the thread may run on %v, and could on %v (%v)", after, before, err)
	}
}

func TestPollerThatKeepsBeingMovedBackGivesWay(t *testing.T) {
	var s affinity
	now, moves := sched.Time(1), 0
	for ; now < sched.Time(10*maxBackoff); now = s.checkAt {
		s.noteMove(now)
		moves++
	}
	if moves > 20 {
		t.Errorf("it moved %d times", moves)
	}
	if s.noteMove(now.Add(10 * maxBackoff)); s.backoff != checkEvery {
		t.Errorf("after a long rest it waits %v", s.backoff)
	}
}
