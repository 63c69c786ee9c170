package allocs

import "runtime"

// Held returns how many more bytes are in use after job than before it. The caller keeps the measured
// objects alive, and runs no other test meanwhile.
func Held(job func()) int {
	before := Live()
	job()
	return Live() - before
}

// Live returns how many bytes of the heap are in use, garbage and pools aside.
func Live() int {
	runtime.GC()
	runtime.GC() // pools empty only at the second collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
