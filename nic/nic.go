// Package nic defines the Ethernet device that a VI provider runs on.
package nic

import (
	"net"

	"github.com/vianet/vianet/sched"
)

// HeaderSize is the size of an Ethernet header, which an MTU does not count.
const HeaderSize = 14

// Addr is an Ethernet address.
type Addr [6]byte

func (a Addr) String() string { return net.HardwareAddr(a[:]).String() }

// Info describes a Device, and does not change while it is open.
type Info struct {
	Name string
	Addr Addr
	MTU  int
	// Port tells this handle from the others on the same NIC. It is never 0.
	Port uint16
}

// A Device is one open handle of a NIC. It sends any frame, and receives the
// VI frames that are addressed to its port. Buffers stay the caller's: a
// Device keeps none after a call returns.
//
// The caller never overlaps Send, Receive and Close, and has at most one Wait
// in progress, which may overlap Send and Receive but not Close. Wake may be
// called at any time before Close.
type Device interface {
	Info() Info
	// Send takes frames in order, without blocking, and returns how many it
	// took. It may overwrite those. If that is not all, Wait returns when it is
	// worth trying again.
	// An error means that the device is gone for good.
	Send(frames [][]byte) (int, error)
	// Receive fills buffers from the front, without blocking, and returns how
	// many it filled. Each is resliced to its frame's length, and must have
	// the capacity for HeaderSize plus the MTU. An error means that the device
	// is gone for good.
	Receive(buffers [][]byte) (int, error)
	// Wait blocks until a frame can be received, a refused Send can go on,
	// Wake is called or the deadline comes. It may return early.
	Wait(deadline sched.Time)
	// Wake ends the Wait in progress, or else the next one.
	Wake()
	Close() error
}
