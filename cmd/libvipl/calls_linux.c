/* The library's entry points, and its calls to the program's handlers. */

#include "_cgo_export.h"

#define CALL(name, parameters, arguments)          \
	VIP_RETURN Vip##name parameters            \
	{                                          \
		VIP_RETURN result;                 \
		if (!enter())                      \
			return VIP_ERROR_RESOURCE; \
		result = go##name arguments;       \
		leave();                           \
		return result;                     \
	}

#define W(value) ((word)(value))
#define WP(pointer) ((word *)(pointer))

typedef VIP_NIC_HANDLE NIC;
typedef VIP_VI_HANDLE VI;
typedef VIP_CQ_HANDLE CQ;

CALL(OpenNic, (const VIP_CHAR *device, NIC *nic), ((char *)device, WP(nic)))
CALL(CloseNic, (NIC nic), (W(nic)))
CALL(QueryNic, (NIC nic, VIP_NIC_ATTRIBUTES *out), (W(nic), out))
CALL(QuerySystemManagementInfo, (NIC nic, VIP_ULONG type, VIP_PVOID out), (W(nic), type, out))
CALL(ErrorCallback, (NIC nic, VIP_PVOID context, VIP_ERROR_HANDLER handler), (W(nic), W(context), handler))

CALL(CreatePtag, (NIC nic, VIP_PROTECTION_HANDLE *tag), (W(nic), WP(tag)))
CALL(DestroyPtag, (NIC nic, VIP_PROTECTION_HANDLE tag), (W(nic), W(tag)))
CALL(RegisterMem, (NIC nic, VIP_PVOID start, VIP_ULONG length, VIP_MEM_ATTRIBUTES *in, VIP_MEM_HANDLE *region),
	(W(nic), W(start), length, in, region))
CALL(DeregisterMem, (NIC nic, VIP_PVOID start, VIP_MEM_HANDLE region), (W(nic), W(start), region))
CALL(QueryMem, (NIC nic, VIP_PVOID start, VIP_MEM_HANDLE region, VIP_MEM_ATTRIBUTES *out), (W(nic), W(start), region, out))
CALL(SetMemAttributes, (NIC nic, VIP_PVOID start, VIP_MEM_HANDLE region, VIP_MEM_ATTRIBUTES *in), (W(nic), W(start), region, in))

CALL(CreateVi, (NIC nic, VIP_VI_ATTRIBUTES *in, CQ send, CQ recv, VI *vi), (W(nic), in, W(send), W(recv), WP(vi)))
CALL(DestroyVi, (VI vi), (W(vi)))
CALL(QueryVi, (VI vi, VIP_VI_STATE *state, VIP_VI_ATTRIBUTES *out, VIP_BOOLEAN *send_empty, VIP_BOOLEAN *recv_empty),
	(W(vi), state, out, send_empty, recv_empty))
CALL(SetViAttributes, (VI vi, VIP_VI_ATTRIBUTES *in), (W(vi), in))

CALL(ConnectWait,
	(NIC nic, VIP_NET_ADDRESS *local, VIP_ULONG timeout, VIP_NET_ADDRESS *remote, VIP_VI_ATTRIBUTES *out, VIP_CONN_HANDLE *request),
	(W(nic), local, timeout, remote, out, WP(request)))
CALL(ConnectAccept, (VIP_CONN_HANDLE request, VI vi), (W(request), W(vi)))
CALL(ConnectReject, (VIP_CONN_HANDLE request), (W(request)))
CALL(ConnectRequest, (VI vi, VIP_NET_ADDRESS *local, VIP_NET_ADDRESS *remote, VIP_ULONG timeout, VIP_VI_ATTRIBUTES *out),
	(W(vi), local, remote, timeout, out))
CALL(ConnectPeerRequest, (VI vi, VIP_NET_ADDRESS *local, VIP_NET_ADDRESS *remote, VIP_ULONG timeout), (W(vi), local, remote, timeout))
CALL(ConnectPeerDone, (VI vi, VIP_VI_ATTRIBUTES *out), (W(vi), out))
CALL(ConnectPeerWait, (VI vi, VIP_VI_ATTRIBUTES *out), (W(vi), out))
CALL(Disconnect, (VI vi), (W(vi)))

CALL(PostSend, (VI vi, VIP_DESCRIPTOR *d, VIP_MEM_HANDLE region), (W(vi), W(d), region))
CALL(SendDone, (VI vi, VIP_DESCRIPTOR **d), (W(vi), WP(d)))
CALL(SendWait, (VI vi, VIP_ULONG timeout, VIP_DESCRIPTOR **d), (W(vi), timeout, WP(d)))
CALL(SendNotify, (VI vi, VIP_PVOID context, VIP_VI_CALLBACK handler), (W(vi), W(context), handler))
CALL(PostRecv, (VI vi, VIP_DESCRIPTOR *d, VIP_MEM_HANDLE region), (W(vi), W(d), region))
CALL(RecvDone, (VI vi, VIP_DESCRIPTOR **d), (W(vi), WP(d)))
CALL(RecvWait, (VI vi, VIP_ULONG timeout, VIP_DESCRIPTOR **d), (W(vi), timeout, WP(d)))
CALL(RecvNotify, (VI vi, VIP_PVOID context, VIP_VI_CALLBACK handler), (W(vi), W(context), handler))

CALL(CreateCQ, (NIC nic, VIP_ULONG entries, CQ *cq), (W(nic), entries, WP(cq)))
CALL(ResizeCQ, (CQ cq, VIP_ULONG entries), (W(cq), entries))
CALL(DestroyCQ, (CQ cq), (W(cq)))
CALL(CQDone, (CQ cq, VI *vi, VIP_BOOLEAN *is_recv), (W(cq), WP(vi), is_recv))
CALL(CQWait, (CQ cq, VIP_ULONG timeout, VI *vi, VIP_BOOLEAN *is_recv), (W(cq), timeout, WP(vi), is_recv))
CALL(CQNotify, (CQ cq, VIP_PVOID context, VIP_CQ_CALLBACK handler), (W(cq), W(context), handler))

CALL(NSInit, (NIC nic, VIP_PVOID hosts_file), (W(nic), hosts_file))
CALL(NSGetHostByName, (NIC nic, VIP_CHAR *name, VIP_NET_ADDRESS *out, VIP_ULONG index), (W(nic), name, out, index))
CALL(NSGetHostByAddr, (NIC nic, VIP_NET_ADDRESS *in, VIP_CHAR *name, VIP_ULONG *length), (W(nic), in, name, length))
CALL(NSShutdown, (NIC nic), (W(nic)))

void VipSetUserData(VI vi, VIP_PVOID data)
{
	if (enter()) {
		goSetUserData(W(vi), W(data));
		leave();
	}
}

VIP_PVOID VipGetUserData(VI vi)
{
	word data = 0;

	if (enter()) {
		data = goGetUserData(W(vi));
		leave();
	}
	return (VIP_PVOID)data;
}

void call_error_handler(VIP_ERROR_HANDLER handler, word context, word nic, word vi, word cq, word descriptor,
	VIP_ULONG op, VIP_RESOURCE_CODE resource, VIP_ERROR_CODE code)
{
	VIP_ERROR_DESCRIPTOR error = {(NIC)nic, (VI)vi, (CQ)cq, (VIP_DESCRIPTOR *)descriptor, op, resource, code};

	handler((VIP_PVOID)context, &error);
}

void call_queue_handler(VIP_VI_CALLBACK handler, word context, word nic, word vi, word descriptor)
{
	handler((VIP_PVOID)context, (NIC)nic, (VI)vi, (VIP_DESCRIPTOR *)descriptor);
}

void call_cq_handler(VIP_CQ_CALLBACK handler, word context, word nic, word vi, VIP_BOOLEAN is_recv)
{
	handler((VIP_PVOID)context, (NIC)nic, (VI)vi, is_recv);
}
