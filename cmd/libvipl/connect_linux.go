package main

// #include "shell.h"
import "C"

import (
	"errors"

	"github.com/vianet/vianet/via"
)

//export goConnectWait
func goConnectWait(handle C.word, local *C.VIP_NET_ADDRESS, timeout C.VIP_ULONG, remote *C.VIP_NET_ADDRESS, attributes *C.VIP_VI_ATTRIBUTES, out *C.word) C.VIP_RETURN {
	n, _ := nics.get(handle)
	discriminator, ok := discriminatorOf(local)
	if n == nil || !ok || out == nil {
		return invalid
	}
	request, err := n.ConnectWait(discriminator, duration(timeout))
	if err != nil {
		return code(err)
	}
	// The address is written first. If the program's buffer for it is too small, the
	// overflow is likely to hit one of the other results, which are then still right.
	if remote != nil {
		putAddress(remote, request.Remote)
	}
	putVIAttributes(attributes, request.Attributes)
	*out = newHandle()
	requests.put(*out, request, n)
	return success
}

//export goConnectAccept
func goConnectAccept(handle, viHandle C.word) C.VIP_RETURN {
	request, _ := requests.get(handle)
	vi, _ := vis.get(viHandle)
	if request == nil || vi == nil {
		return invalid
	}
	err := request.Accept(vi.VI)
	if err == nil || errors.Is(err, via.ErrTimeout) {
		requests.remove(handle)
	}
	return code(err)
}

//export goConnectReject
func goConnectReject(handle C.word) C.VIP_RETURN {
	return requests.destroy(handle, (*via.Request).Reject)
}

// addressesOf reads the two addresses of a request.
func addressesOf(local, remote *C.VIP_NET_ADDRESS) (from string, to via.Address, ok bool) {
	from, localOK := discriminatorOf(local)
	host, hostOK := hostOf(remote)
	discriminator, remoteOK := discriminatorOf(remote)
	return from, via.Address{Host: host, Discriminator: discriminator}, localOK && hostOK && remoteOK
}

//export goConnectRequest
func goConnectRequest(handle C.word, local, remote *C.VIP_NET_ADDRESS, timeout C.VIP_ULONG, out *C.VIP_VI_ATTRIBUTES) C.VIP_RETURN {
	from, to, ok := addressesOf(local, remote)
	if !ok {
		return invalid
	}
	return connected(handle, out, func(vi *via.VI) (via.VIAttributes, error) { return vi.Connect(from, to, duration(timeout)) })
}

//export goConnectPeerRequest
func goConnectPeerRequest(handle C.word, local, remote *C.VIP_NET_ADDRESS, timeout C.VIP_ULONG) C.VIP_RETURN {
	vi, _ := vis.get(handle)
	from, to, ok := addressesOf(local, remote)
	if vi == nil || !ok {
		return invalid
	}
	return code(vi.ConnectPeer(from, to, duration(timeout)))
}

//export goConnectPeerDone
func goConnectPeerDone(handle C.word, out *C.VIP_VI_ATTRIBUTES) C.VIP_RETURN {
	return connected(handle, out, (*via.VI).PeerDone)
}

//export goConnectPeerWait
func goConnectPeerWait(handle C.word, out *C.VIP_VI_ATTRIBUTES) C.VIP_RETURN {
	return connected(handle, out, (*via.VI).PeerWait)
}

// connected makes a call that gives the attributes of the VI at the other end.
func connected(handle C.word, out *C.VIP_VI_ATTRIBUTES, call func(*via.VI) (via.VIAttributes, error)) C.VIP_RETURN {
	return vis.with(handle, func(vi *openVI) error {
		attributes, err := call(vi.VI)
		if err == nil {
			putVIAttributes(out, attributes)
		}
		return err
	})
}

//export goDisconnect
func goDisconnect(handle C.word) C.VIP_RETURN { return vis.with(handle, (*openVI).Disconnect) }
