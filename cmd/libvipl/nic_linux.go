package main

// #include "shell.h"
import "C"

import (
	"crypto/rand"
	"encoding/binary"
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/nic/lo"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

const (
	version = 1
	// VIP_ULONG once had 32 bits, so old programs keep limits in an int, where a round
	// number of gigabytes could become 0. With lowBits set, it becomes nearly 2 GiB.
	lowBits = 0x7FFF_F000
)

// devices has the names that providers have given to their first NIC. Programs
// count upwards until an open fails, so there must be no second.
var devices = map[string]func(via.Config) (*via.NIC, error){
	"/dev/via_eth0": node.OpenNIC,
	"via_eth0":      node.OpenNIC,
	"/dev/clanvi0":  node.OpenNIC,
	"VINIC":         node.OpenNIC,
	"VINIC0":        node.OpenNIC,
	"nic0":          node.OpenNIC,
	"/dev/via_lo":   openLoopback,
	"/etc/via_lo":   openLoopback,
	"via_lo":        openLoopback,
}

type openNIC struct {
	*via.NIC
	handle  C.word
	names   atomic.Pointer[via.NameService]
	regions table[*via.Region]
}

func newConfig() via.Config {
	// Go seeds its own generator from bytes that the kernel gives a program at exec,
	// so processes that were forked before their first call all draw the same numbers.
	var incarnation [8]byte
	rand.Read(incarnation[:])
	return via.Config{
		Scheduler:   threadScheduler{sched.Real()},
		Limits:      via.Limits{RegisteredBytes: 1<<40 | lowBits, RegionBytes: 64<<30 | lowBits},
		Log:         warn,
		Completed:   publish,
		Spinning:    true,
		Incarnation: binary.NativeEndian.Uint64(incarnation[:]),
	}
}

func openLoopback(config via.Config) (*via.NIC, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	device, err := lo.Open(os.Getenv(control.EnvScope))
	if err != nil {
		return nil, err
	}
	short, _, _ := strings.Cut(name, ".")
	if config.Hosts = []via.Host{{Name: name}}; short != name {
		config.Hosts = append(config.Hosts, via.Host{Name: short})
	}
	return via.Open(device, config)
}

//export goOpenNic
func goOpenNic(device *C.char, out *C.word) C.VIP_RETURN {
	name := C.GoString(device)
	open := devices[name]
	if open == nil || out == nil {
		return invalid
	}
	importEnvironment()
	provider, err := open(newConfig())
	if err != nil {
		warn("cannot open " + name + ": " + err.Error())
		return code(err)
	}
	n := &openNIC{NIC: provider, handle: newHandle()}
	nics.put(n.handle, n, n)
	*out = n.handle
	return success
}

//export goCloseNic
func goCloseNic(handle C.word) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil {
		return invalid
	}
	err := n.Close()
	posted.removeAllOf(n)
	tags.removeAllOf(n)
	vis.removeAllOf(n)
	cqs.removeAllOf(n)
	requests.removeAllOf(n)
	nics.remove(handle)
	return code(err)
}

//export goQueryNic
func goQueryNic(handle C.word, out *C.VIP_NIC_ATTRIBUTES) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil || out == nil {
		return invalid
	}
	a, err := n.Attributes()
	if err != nil {
		return code(err)
	}
	clear(out.Name[:])
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&out.Name)), len(out.Name)-1), a.Name)
	out.HardwareVersion, out.ProviderVersion = version, version
	out.NicAddressLen = C.VIP_UINT16(hostSize)
	*asWord(&out.LocalNicAddress) = C.word(uintptr(unsafe.Pointer(&internAddresses(a.Addr)[0].HostAddress)))
	out.ThreadSafe = C.VIP_TRUE
	out.MaxDiscriminatorLen = via.MaxDiscriminator
	out.MaxRegisterBytes = C.VIP_ULONG(a.Limits.RegisteredBytes)
	out.MaxRegisterRegions = C.VIP_ULONG(a.Limits.Regions)
	out.MaxRegisterBlockBytes = C.VIP_ULONG(a.Limits.RegionBytes)
	out.MaxVI = C.VIP_ULONG(a.Limits.VIs)
	out.MaxDescriptorsPerQueue = C.VIP_ULONG(a.Limits.Descriptors)
	out.MaxSegmentsPerDesc = via.MaxSegments
	out.MaxCQ = C.VIP_ULONG(a.Limits.CQs)
	out.MaxCQEntries = C.VIP_ULONG(a.Limits.CQEntries)
	out.MaxTransferSize = via.MaxTransferSize
	out.NativeMTU = C.VIP_ULONG(a.NativeMTU)
	out.MaxPtags = C.VIP_ULONG(a.Limits.Tags)
	out.ReliabilityLevelSupport = C.VIP_RELIABILITY_LEVEL(a.Levels)
	out.RDMAReadSupport = C.VIP_RELIABILITY_LEVEL(a.ReadLevels)
	return success
}

//export goErrorCallback
func goErrorCallback(handle, context C.word, handler C.VIP_ERROR_HANDLER) C.VIP_RETURN {
	return nics.with(handle, func(n *openNIC) error {
		if handler == nil {
			return n.OnError(nil)
		}
		return n.OnError(func(e *via.AsyncError) { callErrorHandler(handler, context, handle, e) })
	})
}

func callErrorHandler(handler C.VIP_ERROR_HANDLER, context, nic C.word, e *via.AsyncError) {
	var vi, cq, descriptor C.word
	var op uint32
	resource := C.VIP_RESOURCE_CODE(C.VIP_RESOURCE_NIC)
	if e.CQ != nil {
		cq, resource = C.word(e.CQ.ID), C.VIP_RESOURCE_CQ
	}
	if e.VI != nil {
		vi, resource = C.word(e.VI.ID), C.VIP_RESOURCE_VI
	}
	if e.Descriptor != nil {
		descriptor, op = C.word(e.Descriptor.ID), operation(e.Descriptor, e.IsRecv)
	}
	switch e.Code {
	case via.PostedTwice, via.HomeLost:
		resource = C.VIP_RESOURCE_DESCRIPTOR
	case via.RecvQueueEmpty:
		op = C.VIP_STATUS_OP_RECEIVE
	case via.WriteRefused, via.WriteAborted:
		op = C.VIP_STATUS_OP_REMOTE_RDMA_WRITE
	case via.ReadRefused:
		op = C.VIP_STATUS_OP_RDMA_READ
	default:
	}
	C.call_error_handler(handler, context, nic, vi, cq, descriptor, C.VIP_ULONG(op), resource, C.VIP_ERROR_CODE(e.Code))
}
