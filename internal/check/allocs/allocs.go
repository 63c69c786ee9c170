// Package allocs checks that a steady path allocates nothing, and weighs the heap.
package allocs

import (
	"runtime/debug"
	"slices"
	"testing"
)

// None fails the test if a round allocates, on average over so many. The race
// detector makes sync.Pool lose items on purpose, so under it the rounds only run.
func None(t testing.TB, rounds int, round func()) {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	racing := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if count := testing.AllocsPerRun(rounds, round); count != 0 && !racing {
		t.Errorf("%v allocations a round", count)
	}
}
