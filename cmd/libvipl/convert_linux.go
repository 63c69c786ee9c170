package main

// #include "shell.h"
import "C"

import (
	"errors"
	"math"
	"time"
	"unsafe"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/via"
)

const (
	success = C.VIP_SUCCESS
	invalid = C.VIP_INVALID_PARAMETER

	hostSize = len(nic.Addr{})

	errInvalidQoS = via.Error(C.VIP_INVALID_QOS)
)

// code returns the VIPL code for an error. Package via's errors have the same numbers.
func code(err error) C.VIP_RETURN {
	if err == nil {
		return success
	}
	if known, ok := errors.AsType[via.Error](err); ok {
		return C.VIP_RETURN(known)
	}
	if _, ok := errors.AsType[via.DescriptorError](err); ok {
		return C.VIP_DESCRIPTOR_ERROR
	}
	return C.VIP_ERROR_RESOURCE
}

// at turns an address in the program's memory into a pointer.
func at[T any](address C.word) *T { return *(**T)(unsafe.Pointer(&address)) }

// asWord gives access to a pointer field of a C structure as a number: see shell.h.
func asWord[P any](field *P) *C.word { return (*C.word)(unsafe.Pointer(field)) }

func boolean(b bool) C.VIP_BOOLEAN {
	if b {
		return C.VIP_TRUE
	}
	return C.VIP_FALSE
}

// count converts to an int, and clamps a huge number so that it does not become negative.
func count(n C.VIP_ULONG) int { return int(min(n, math.MaxInt)) }

func duration(milliseconds C.VIP_ULONG) time.Duration {
	if milliseconds >= C.VIP_INFINITE {
		return via.Forever
	}
	return time.Duration(milliseconds) * time.Millisecond
}

// addressBytes returns the start of an address's host and discriminator.
func addressBytes(a *C.VIP_NET_ADDRESS, size int) []byte {
	return unsafe.Slice((*byte)(&a.HostAddress[0]), size)
}

// discriminatorOf does not look at the host, which some programs leave unset in
// a local address.
func discriminatorOf(a *C.VIP_NET_ADDRESS) (string, bool) {
	if a == nil || a.HostAddressLen != 0 && int(a.HostAddressLen) != hostSize || a.DiscriminatorLen > via.MaxDiscriminator {
		return "", false
	}
	return string(addressBytes(a, int(a.HostAddressLen+a.DiscriminatorLen))[a.HostAddressLen:]), true
}

func hostOf(a *C.VIP_NET_ADDRESS) (nic.Addr, bool) {
	if a == nil || int(a.HostAddressLen) != hostSize {
		return nic.Addr{}, false
	}
	return nic.Addr(addressBytes(a, hostSize)), true
}

// putHost leaves the discriminator as it is.
func putHost(a *C.VIP_NET_ADDRESS, host nic.Addr) {
	a.HostAddressLen = C.VIP_UINT16(hostSize)
	copy(addressBytes(a, hostSize), host[:])
}

func putAddress(a *C.VIP_NET_ADDRESS, address via.Address) {
	putHost(a, address.Host)
	a.DiscriminatorLen = C.VIP_UINT16(len(address.Discriminator))
	copy(addressBytes(a, hostSize+len(address.Discriminator))[hostSize:], address.Discriminator)
}

func tagOf(field *C.VIP_PROTECTION_HANDLE) (*via.Tag, error) {
	handle := *asWord(field)
	tag, _ := tags.get(handle)
	if tag == nil && handle != 0 {
		return nil, via.ErrInvalidTag
	}
	return tag, nil
}

func putTag(field *C.VIP_PROTECTION_HANDLE, tag *via.Tag) {
	if *asWord(field) = 0; tag != nil {
		*asWord(field) = C.word(tag.ID)
	}
}

func viAttributesOf(a *C.VIP_VI_ATTRIBUTES) (via.VIAttributes, error) {
	switch {
	case a == nil:
		return via.VIAttributes{}, via.ErrInvalidParameter
	case a.ReliabilityLevel > C.VIP_BASE_SERVICES:
		return via.VIAttributes{}, via.ErrInvalidReliability
	case *asWord(&a.QoS) != 0:
		return via.VIAttributes{}, errInvalidQoS
	}
	tag, err := tagOf(&a.Ptag)
	return via.VIAttributes{
		Reliability:     via.Reliability(a.ReliabilityLevel),
		MaxTransferSize: count(a.MaxTransferSize),
		Tag:             tag,
		RDMAWrite:       a.EnableRdmaWrite != 0,
		RDMARead:        a.EnableRdmaRead != 0,
	}, err
}

// putVIAttributes writes nothing if the program gave NULL.
func putVIAttributes(out *C.VIP_VI_ATTRIBUTES, a via.VIAttributes) {
	if out == nil {
		return
	}
	out.ReliabilityLevel = C.VIP_RELIABILITY_LEVEL(a.Reliability)
	out.MaxTransferSize = C.VIP_ULONG(a.MaxTransferSize)
	*asWord(&out.QoS) = 0
	putTag(&out.Ptag, a.Tag)
	out.EnableRdmaWrite, out.EnableRdmaRead = boolean(a.RDMAWrite), boolean(a.RDMARead)
}

// memAttributesOf reads NULL as any tag and no RDMA.
func memAttributesOf(a *C.VIP_MEM_ATTRIBUTES) (via.MemAttributes, error) {
	if a == nil {
		return via.MemAttributes{}, nil
	}
	tag, err := tagOf(&a.Ptag)
	return via.MemAttributes{Tag: tag, RDMAWrite: a.EnableRdmaWrite != 0, RDMARead: a.EnableRdmaRead != 0}, err
}
