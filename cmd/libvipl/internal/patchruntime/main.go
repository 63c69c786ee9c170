// Patchruntime is the last step of building libvipl. It edits the Go runtime's
// table of signals in the linked library, so that the library's threads keep the
// program's signals blocked.
//
// The runtime unblocks some signals on every thread that it uses, SIGCHLD among
// them. It does so with a raw system call, before any code of ours runs on the
// thread, and has no setting for it. The kernel could then deliver the program's
// signals to those threads, where its handlers and sigwait do not expect them.
//
// If the table is not exactly as expected, the build fails.
package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
)

// The layout of runtime.sigtable, from sigtab_linux_generic.go and runtime2.go.
const (
	tableName   = "runtime.sigtable"
	signals     = 65
	entrySize   = 24     // 32 bits of flags, and a string
	unblockFlag = 1 << 7 // _SigUnblock
)

// These are the signals that have unblockFlag.
var (
	// SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV belong to the thread that causes them, and glibc needs 32 and 33.
	keepUnblocked = []int{4, 5, 7, 8, 11, 32, 33}
	// SIGSTKFLT, SIGCHLD, SIGPROF and SIGRTMIN are the program's.
	keepBlocked = []int{16, 17, 27, 34}
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: patchruntime LIBRARY")
	}
	if err := patch(os.Args[1]); err != nil {
		log.Fatalf("libvipl cannot use this Go runtime: %v", err)
	}
}

func patch(path string) error {
	image, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	library, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return err
	}
	offset, err := tableOffset(library)
	if err != nil {
		return err
	}
	for signal := range signals {
		entry := image[offset+signal*entrySize:]
		flags := library.ByteOrder.Uint32(entry)
		block := slices.Contains(keepBlocked, signal)
		if expected := block || slices.Contains(keepUnblocked, signal); expected != (flags&unblockFlag != 0) {
			return fmt.Errorf("%s has unexpected flags %#x for signal %d", tableName, flags, signal)
		}
		if block {
			library.ByteOrder.PutUint32(entry, flags&^unblockFlag)
		}
	}
	return os.WriteFile(path, image, 0o644)
}

// tableOffset returns where the table is in the file.
func tableOffset(library *elf.File) (int, error) {
	symbols, err := library.Symbols()
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == tableName })
	if i < 0 || symbols[i].Size != signals*entrySize {
		return 0, errors.New(tableName + " is missing, or has an unexpected size")
	}
	section := library.Sections[symbols[i].Section]
	return int(section.Offset + symbols[i].Value - section.Addr), nil
}
