package main

// #include "shell.h"
import "C"

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/via"
)

//export goCreatePtag
func goCreatePtag(handle C.word, out *C.word) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil || out == nil {
		return invalid
	}
	tag, err := n.NewTag()
	if err == nil {
		*out = newHandle()
		tag.ID = uint64(*out)
		tags.put(*out, tag, n)
	}
	return code(err)
}

//export goDestroyPtag
func goDestroyPtag(handle, tag C.word) C.VIP_RETURN {
	if _, owner := tags.get(tag); owner == nil || owner.handle != handle {
		return invalid
	}
	return tags.destroy(tag, (*via.Tag).Destroy)
}

// mapped reports whether the process has all of a range. If not, a peer's RDMA could crash it.
func mapped(start C.word, length C.VIP_ULONG) bool {
	end := uintptr(start) + uintptr(length)
	page := uintptr(start) &^ uintptr(os.Getpagesize()-1)
	// With MS_ASYNC, msync does nothing but check.
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, page, end-page, unix.MS_ASYNC)
	return end > uintptr(start) && errno == 0
}

//export goRegisterMem
func goRegisterMem(handle, start C.word, length C.VIP_ULONG, in *C.VIP_MEM_ATTRIBUTES, out *C.VIP_MEM_HANDLE) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil || out == nil || !mapped(start, length) {
		return invalid
	}
	attributes, err := memAttributesOf(in)
	if err != nil {
		return code(err)
	}
	region, err := n.RegisterAt(uint64(start), unsafe.Slice(at[byte](start), length), attributes)
	if err != nil {
		return code(err)
	}
	made := C.VIP_MEM_HANDLE(region.Remote(0).Handle)
	n.regions.put(C.word(made), region, n)
	*out = made
	return success
}

// segment returns a range of a region. Package via checks the range when it is used.
func (n *openNIC) segment(address uint64, length int, handle C.VIP_MEM_HANDLE) via.Segment {
	region, _ := n.regions.get(C.word(handle))
	if region == nil {
		return via.Segment{Length: length}
	}
	return region.Segment(int(address-region.Remote(0).Offset), length)
}

// withRegion calls use with the region that has both that start and that handle.
func withRegion(nic, start C.word, handle C.VIP_MEM_HANDLE, use func(*openNIC, *via.Region) error) C.VIP_RETURN {
	return nics.with(nic, func(n *openNIC) error {
		s := n.segment(uint64(start), 0, handle)
		if s.Region == nil || s.Offset != 0 {
			return via.ErrInvalidParameter
		}
		return use(n, s.Region)
	})
}

//export goDeregisterMem
func goDeregisterMem(nic, start C.word, handle C.VIP_MEM_HANDLE) C.VIP_RETURN {
	return withRegion(nic, start, handle, func(n *openNIC, region *via.Region) error {
		n.regions.remove(C.word(handle))
		return region.Deregister()
	})
}

//export goQueryMem
func goQueryMem(nic, start C.word, handle C.VIP_MEM_HANDLE, out *C.VIP_MEM_ATTRIBUTES) C.VIP_RETURN {
	if out == nil {
		return invalid
	}
	return withRegion(nic, start, handle, func(_ *openNIC, region *via.Region) error {
		a, err := region.Attributes()
		putTag(&out.Ptag, a.Tag)
		out.EnableRdmaWrite, out.EnableRdmaRead = boolean(a.RDMAWrite), boolean(a.RDMARead)
		return err
	})
}

//export goSetMemAttributes
func goSetMemAttributes(nic, start C.word, handle C.VIP_MEM_HANDLE, in *C.VIP_MEM_ATTRIBUTES) C.VIP_RETURN {
	return withRegion(nic, start, handle, func(_ *openNIC, region *via.Region) error {
		attributes, err := memAttributesOf(in)
		if err != nil {
			return err
		}
		return region.SetAttributes(attributes)
	})
}
