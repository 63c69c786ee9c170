package main

// #include "shell.h"
import "C"

import (
	"sync/atomic"

	"github.com/vianet/vianet/via"
)

type openVI struct {
	*via.VI
	userData atomic.Uintptr
}

//export goCreateVi
func goCreateVi(handle C.word, in *C.VIP_VI_ATTRIBUTES, send, recv C.word, out *C.word) C.VIP_RETURN {
	n, _ := nics.get(handle)
	sendCQ, _ := cqs.get(send)
	recvCQ, _ := cqs.get(recv)
	if n == nil || out == nil || sendCQ == nil && send != 0 || recvCQ == nil && recv != 0 {
		return invalid
	}
	attributes, err := viAttributesOf(in)
	if err != nil {
		return code(err)
	}
	vi, err := n.NewVI(attributes, sendCQ, recvCQ)
	if err == nil {
		*out = newHandle()
		vi.ID = uint64(*out)
		vis.put(*out, &openVI{VI: vi}, n)
	}
	return code(err)
}

//export goDestroyVi
func goDestroyVi(handle C.word) C.VIP_RETURN { return vis.destroy(handle, (*openVI).Destroy) }

//export goQueryVi
func goQueryVi(handle C.word, state *C.VIP_VI_STATE, out *C.VIP_VI_ATTRIBUTES, sendEmpty, recvEmpty *C.VIP_BOOLEAN) C.VIP_RETURN {
	vi, _ := vis.get(handle)
	if vi == nil || state == nil || out == nil || sendEmpty == nil || recvEmpty == nil {
		return invalid
	}
	status, err := vi.Query()
	if err == nil {
		*state, *sendEmpty, *recvEmpty = C.VIP_VI_STATE(status.State), boolean(status.Sends == 0), boolean(status.Recvs == 0)
		putVIAttributes(out, status.Attributes)
	}
	return code(err)
}

//export goSetViAttributes
func goSetViAttributes(handle C.word, in *C.VIP_VI_ATTRIBUTES) C.VIP_RETURN {
	return vis.with(handle, func(vi *openVI) error {
		attributes, err := viAttributesOf(in)
		if err != nil {
			return err
		}
		return vi.SetAttributes(attributes)
	})
}

//export goSetUserData
func goSetUserData(handle, data C.word) {
	if vi, _ := vis.get(handle); vi != nil {
		vi.userData.Store(uintptr(data))
	}
}

//export goGetUserData
func goGetUserData(handle C.word) C.word {
	if vi, _ := vis.get(handle); vi != nil {
		return C.word(vi.userData.Load())
	}
	return 0
}
