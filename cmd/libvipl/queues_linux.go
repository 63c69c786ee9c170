package main

// #include "shell.h"
import "C"

import "github.com/vianet/vianet/via"

//export goPostSend
func goPostSend(handle, descriptor C.word, region C.VIP_MEM_HANDLE) C.VIP_RETURN {
	return post(handle, descriptor, region, false)
}

//export goPostRecv
func goPostRecv(handle, descriptor C.word, region C.VIP_MEM_HANDLE) C.VIP_RETURN {
	return post(handle, descriptor, region, true)
}

func post(handle, descriptor C.word, region C.VIP_MEM_HANDLE, isRecv bool) C.VIP_RETURN {
	vi, n := vis.get(handle)
	if vi == nil || descriptor == 0 {
		return invalid
	}
	d := n.translate(vi.VI, descriptor, region, isRecv)
	var err error
	if isRecv {
		err = vi.PostRecv(d)
	} else {
		err = vi.PostSend(d)
	}
	if err != nil {
		posted.remove(d, false)
	}
	return code(err)
}

// release ends the posting of a dequeued descriptor, and returns the C descriptor's address.
func release(d *via.Descriptor) C.word {
	if d == nil {
		return 0
	}
	address := C.word(d.ID)
	posted.remove(d, d.Err() == nil)
	return address
}

//export goSendDone
func goSendDone(handle C.word, out *C.word) C.VIP_RETURN {
	return dequeue(handle, out, (*via.VI).SendDone)
}

//export goRecvDone
func goRecvDone(handle C.word, out *C.word) C.VIP_RETURN {
	return dequeue(handle, out, (*via.VI).RecvDone)
}

//export goSendWait
func goSendWait(handle C.word, timeout C.VIP_ULONG, out *C.word) C.VIP_RETURN {
	return dequeue(handle, out, func(vi *via.VI) (*via.Descriptor, error) { return vi.SendWait(duration(timeout)) })
}

//export goRecvWait
func goRecvWait(handle C.word, timeout C.VIP_ULONG, out *C.word) C.VIP_RETURN {
	return dequeue(handle, out, func(vi *via.VI) (*via.Descriptor, error) { return vi.RecvWait(duration(timeout)) })
}

func dequeue(handle C.word, out *C.word, take func(*via.VI) (*via.Descriptor, error)) C.VIP_RETURN {
	vi, _ := vis.get(handle)
	if vi == nil || out == nil {
		return invalid
	}
	d, err := take(vi.VI)
	*out = release(d)
	return code(err)
}

//export goSendNotify
func goSendNotify(handle, context C.word, handler C.VIP_VI_CALLBACK) C.VIP_RETURN {
	return notify(handle, context, handler, (*via.VI).SendNotify)
}

//export goRecvNotify
func goRecvNotify(handle, context C.word, handler C.VIP_VI_CALLBACK) C.VIP_RETURN {
	return notify(handle, context, handler, (*via.VI).RecvNotify)
}

func notify(handle, context C.word, handler C.VIP_VI_CALLBACK, arm func(*via.VI, func(*via.Descriptor)) error) C.VIP_RETURN {
	vi, n := vis.get(handle)
	if vi == nil || handler == nil {
		return invalid
	}
	return code(arm(vi.VI, func(d *via.Descriptor) {
		address := release(d)
		if vis.has(handle) { // destroying the VI cancels even a handler that is due
			C.call_queue_handler(handler, context, n.handle, handle, address)
		}
	}))
}

//export goCreateCQ
func goCreateCQ(handle C.word, entries C.VIP_ULONG, out *C.word) C.VIP_RETURN {
	n, _ := nics.get(handle)
	if n == nil || out == nil {
		return invalid
	}
	cq, err := n.NewCQ(count(entries))
	if err == nil {
		*out = newHandle()
		cq.ID = uint64(*out)
		cqs.put(*out, cq, n)
	}
	return code(err)
}

//export goResizeCQ
func goResizeCQ(handle C.word, entries C.VIP_ULONG) C.VIP_RETURN {
	return cqs.with(handle, func(cq *via.CQ) error { return cq.Resize(count(entries)) })
}

//export goDestroyCQ
func goDestroyCQ(handle C.word) C.VIP_RETURN { return cqs.destroy(handle, (*via.CQ).Destroy) }

//export goCQDone
func goCQDone(handle C.word, vi *C.word, isRecv *C.VIP_BOOLEAN) C.VIP_RETURN {
	return takeEntry(handle, vi, isRecv, (*via.CQ).Done)
}

//export goCQWait
func goCQWait(handle C.word, timeout C.VIP_ULONG, vi *C.word, isRecv *C.VIP_BOOLEAN) C.VIP_RETURN {
	return takeEntry(handle, vi, isRecv, func(cq *via.CQ) (via.Completion, error) { return cq.Wait(duration(timeout)) })
}

func takeEntry(handle C.word, vi *C.word, isRecv *C.VIP_BOOLEAN, take func(*via.CQ) (via.Completion, error)) C.VIP_RETURN {
	cq, _ := cqs.get(handle)
	if cq == nil || vi == nil || isRecv == nil {
		return invalid
	}
	c, err := take(cq)
	if err == nil {
		*vi, *isRecv = C.word(c.VI.ID), boolean(c.IsRecv)
	}
	return code(err)
}

//export goCQNotify
func goCQNotify(handle, context C.word, handler C.VIP_CQ_CALLBACK) C.VIP_RETURN {
	cq, n := cqs.get(handle)
	if cq == nil || handler == nil {
		return invalid
	}
	return code(cq.Notify(func(c via.Completion) {
		if cqs.has(handle) { // destroying the CQ cancels even a handler that is due
			C.call_cq_handler(handler, context, n.handle, C.word(c.VI.ID), boolean(c.IsRecv))
		}
	}))
}
