// Package lo is the loopback NIC that processes share with no cluster. It joins
// those of one user in one network namespace. For handles of a single process,
// and for the simulator, there is emu.NewLoopback.
//
// No process owns the NIC, so any may exit. A handle is a datagram socket whose
// abstract name holds its port, and it takes another name for each key that it
// waits for. Names go with their process, so they are a directory that is never
// stale, and each handle runs its own agent over that.
package lo

import "github.com/vianet/vianet/nic"

// Open returns a new handle, whose address is all zeros. Handles reach each
// other only if they have the same scope. It needs Linux.
func Open(scope string) (nic.Device, error) { return open(scope) }
