package main

// #cgo CFLAGS: -Wall
// #cgo LDFLAGS: -Wl,--wrap=sigaction -Wl,--wrap=pthread_create -Wl,--wrap=setenv -Wl,--wrap=unsetenv
// #include "shell.h"
import "C"

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/vi/transport"
	"github.com/vianet/vianet/sched"
)

// spareProcessors is added to GOMAXPROCS so that background goroutines can always run.
// A thread that has returned to C can keep one of Go's processors for milliseconds.
const spareProcessors = 4

func init() {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	go closeAtExit()
}

func closeAtExit() {
	C.await_exit()
	var closing sync.WaitGroup
	for _, n := range nics.all() {
		closing.Go(func() { _ = n.Shutdown(transport.Linger) }) // the program can no longer be told
	}
	closing.Wait()
	C.allow_exit()
}

var environmentMu sync.Mutex

// importEnvironment makes Go's copy of the environment match the program's. Go copies
// the one that the process started with, and does not see the program's setenv.
func importEnvironment() {
	environmentMu.Lock()
	defer environmentMu.Unlock()
	current := map[string]bool{}
	for entry := C.environment(); entry != nil && *entry != nil; entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), C.sizeof_word)) {
		// As for getenv, the first entry with a name counts.
		if name, value, ok := strings.Cut(C.GoString(*entry), "="); ok && !current[name] {
			current[name] = true
			_ = os.Setenv(name, value) // it fails only for an empty name
		}
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); !current[name] {
			_ = os.Unsetenv(name) // it cannot fail
		}
	}
}

// goGrowStack enlarges the calling thread's goroutine stack for the program's signal
// handlers, and returns an address near its lower end: see process_linux.c.
//
//export goGrowStack
func goGrowStack() C.word {
	reserveFrame(nil)
	var top byte
	// Some processors write to the very bottom of a frame, which the guard must not cover
	// when a later thread reuses this goroutine.
	return C.word(uintptr(unsafe.Pointer(&top))) - C.word(len(largeFrame{})) + C.GUARD_SIZE
}

// largeFrame leaves some room for other frames, since Go rounds a stack up to a power of two.
type largeFrame [C.STACK_SIZE - C.GUARD_SIZE]byte

// reserveFrame makes the runtime grow the stack to fit a largeFrame, which it never
// touches, so the stack costs address space and not memory. The frame is an argument
// because the compiler would move so large a variable to the heap.
//
//go:noinline
func reserveFrame(never *largeFrame) {
	if never != nil {
		takeFrame(*never)
	}
}

//go:noinline
func takeFrame(largeFrame) {}

// threadScheduler is the scheduler for callers that are each locked to a thread.
type threadScheduler struct{ sched.Scheduler }

// Now saves a second call through an interface each time that the clock is read.
func (threadScheduler) Now() sched.Time { return sched.Real().Now() }

// Yield yields to other threads. Yielding to goroutines would take two thread switches.
func (threadScheduler) Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// warn writes to standard error. It avoids os.Stderr, which would end the program if it were a broken pipe.
func warn(message string) { _, _ = unix.Write(unix.Stderr, []byte("libvipl: "+message+"\n")) }
