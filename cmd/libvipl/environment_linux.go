package main

// #include "shell.h"
import "C"

import (
	"os"
	"strings"
	"sync"
	"unsafe"
)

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
