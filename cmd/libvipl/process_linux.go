package main

// #cgo CFLAGS: -Wall
// #cgo LDFLAGS: -Wl,--wrap=sigaction -Wl,--wrap=pthread_create
// #include "shell.h"
import "C"

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via/transport"
)

const (
	// spareProcessors keeps the background tasks going. A thread that has returned
	// to C holds on to one of Go's processors, for milliseconds at worst.
	spareProcessors = 4

	// Go doubles a stack as it fills, so these frames leave one of 1 MiB.
	stackFrames    = 9
	stackFrameSize = 64 << 10
)

func init() {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	go closeAtExit()
}

func closeAtExit() {
	C.await_exit()
	var closing sync.WaitGroup
	for _, n := range nics.all() {
		closing.Go(func() { _ = n.Shutdown(transport.Linger) }) // nobody is left to tell
	}
	closing.Wait()
	C.allow_exit()
}

// goGrowStack makes room for the program's signal handlers: see process_linux.c.
//
//export goGrowStack
func goGrowStack() { descend(stackFrames) }

// descend leaves its frames untouched, so the room costs addresses and not memory.
//
//go:noinline
func descend(frames int) byte {
	if frames > 0 {
		return descend(frames - 1)
	}
	if frames < 0 { // never, but the compiler must find a place for the array
		var frame [stackFrameSize]byte
		frame[-frames] = 1
		return frame[stackFrameSize+frames]
	}
	return 0
}

// threads is the scheduler of callers that are each locked to a thread.
type threads struct{ sched.Scheduler }

// Now spares each reading of the clock a second call through an interface.
func (threads) Now() sched.Time { return sched.Real().Now() }

// Yield does not give way to goroutines, which would take two switches of thread.
func (threads) Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// complain avoids os.Stderr, which would end the program if it were a broken pipe.
func complain(message string) { _, _ = unix.Write(unix.Stderr, []byte("libvipl: "+message+"\n")) }
