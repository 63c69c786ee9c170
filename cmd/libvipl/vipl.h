/*
 * vipl.h: the Virtual Interface Provider Library, as vianet provides it.
 *
 * Link with -lvipl. Timeouts are in milliseconds. Any call may return
 * VIP_INVALID_PARAMETER for a bad handle or pointer, and may be made from any
 * thread. docs/libvipl.md has the devices, the choices made and the limits.
 */
#ifndef VIPL_H
#define VIPL_H

#include <stdint.h>

/* <sys/reg.h> makes macros of these, which are members of a descriptor. */
#undef CS
#undef DS

#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Scalars and handles */

typedef void *VIP_PVOID;
typedef int VIP_BOOLEAN;
typedef char VIP_CHAR;
typedef unsigned char VIP_UCHAR;
typedef short VIP_SHORT;
typedef unsigned short VIP_USHORT;
typedef long VIP_LONG;
typedef unsigned long VIP_ULONG;
typedef uint8_t VIP_UINT8;
typedef uint16_t VIP_UINT16;
typedef uint32_t VIP_UINT32;
typedef uint64_t VIP_UINT64;

typedef VIP_PVOID VIP_QOS;
typedef VIP_USHORT VIP_RELIABILITY_LEVEL;

/* A handle is never 0 or all ones. */
typedef VIP_PVOID VIP_NIC_HANDLE;
typedef VIP_PVOID VIP_VI_HANDLE;
typedef VIP_PVOID VIP_CQ_HANDLE;
typedef VIP_PVOID VIP_CONN_HANDLE;
typedef VIP_PVOID VIP_PROTECTION_HANDLE;
typedef VIP_UINT32 VIP_MEM_HANDLE;

#define VIP_TRUE 1
#define VIP_FALSE 0
#define VIP_INFINITE 0xFFFFFFFFU /* and so is any longer timeout, -1 among them */
#define VIP_DESCRIPTOR_ALIGNMENT 64
#define VIP_SMI_AUTODISCOVERY ((VIP_ULONG)1)

#define VIP_SERVICE_UNRELIABLE 0x1
#define VIP_SERVICE_RELIABLE_DELIVERY 0x2
#define VIP_SERVICE_RELIABLE_RECEPTION 0x4
/* Giganet's. No VI can have the last two. */
#define VIP_BASE_SERVICES 0x7
#define VIP_SERVICE_ACK 0x4000
#define VIP_SERVICE_DFC 0x8000

/* Codes */

typedef enum _VIP_RETURN {
	VIP_SUCCESS,
	VIP_NOT_DONE,
	VIP_INVALID_PARAMETER,
	VIP_ERROR_RESOURCE,
	VIP_TIMEOUT,
	VIP_REJECT,
	VIP_INVALID_RELIABILITY_LEVEL,
	VIP_INVALID_MTU,
	VIP_INVALID_QOS,
	VIP_INVALID_PTAG,
	VIP_INVALID_RDMAREAD,
	VIP_DESCRIPTOR_ERROR,
	VIP_INVALID_STATE,
	VIP_ERROR_NAMESERVICE,
	VIP_NO_MATCH,
	VIP_NOT_REACHABLE,
	VIP_ERROR_NOT_SUPPORTED
} VIP_RETURN;

#define VIP_ERROR VIP_DESCRIPTOR_ERROR /* Giganet's */

typedef enum _VIP_ERROR_CODE {
	VIP_ERROR_POST_DESC,
	VIP_ERROR_CONN_LOST,
	VIP_ERROR_RECVQ_EMPTY,
	VIP_ERROR_VI_OVERRUN,
	VIP_ERROR_RDMAW_PROT,
	VIP_ERROR_RDMAW_DATA,
	VIP_ERROR_RDMAW_ABORT,
	VIP_ERROR_RDMAR_PROT,
	VIP_ERROR_COMP_PROT,
	VIP_ERROR_RDMA_TRANSPORT,
	VIP_ERROR_CATASTROPHIC
} VIP_ERROR_CODE;

typedef enum _VIP_VI_STATE {
	VIP_STATE_IDLE,
	VIP_STATE_CONNECTED,
	VIP_STATE_CONNECT_PENDING,
	VIP_STATE_ERROR
} VIP_VI_STATE;

typedef enum _VIP_RESOURCE_CODE {
	VIP_RESOURCE_NIC,
	VIP_RESOURCE_VI,
	VIP_RESOURCE_CQ,
	VIP_RESOURCE_DESCRIPTOR
} VIP_RESOURCE_CODE;

/* Descriptors */

#define VIP_CONTROL_OP_SENDRECV 0x0000
#define VIP_CONTROL_OP_RDMAWRITE 0x0001
#define VIP_CONTROL_OP_RDMAREAD 0x0002
#define VIP_CONTROL_OP_RESERVED 0x0003
#define VIP_CONTROL_OP_MASK 0x0003
#define VIP_CONTROL_IMMEDIATE 0x0004
#define VIP_CONTROL_QFENCE 0x0008
#define VIP_CONTROL_RESERVED 0xFFF0

#define VIP_STATUS_DONE 0x00000001
#define VIP_STATUS_FORMAT_ERROR 0x00000002
#define VIP_STATUS_PROTECTION_ERROR 0x00000004
#define VIP_STATUS_LENGTH_ERROR 0x00000008
#define VIP_STATUS_PARTIAL_ERROR 0x00000010
#define VIP_STATUS_DESC_FLUSHED_ERROR 0x00000020
#define VIP_STATUS_TRANSPORT_ERROR 0x00000040
#define VIP_STATUS_RDMA_PROT_ERROR 0x00000080
#define VIP_STATUS_REMOTE_DESC_ERROR 0x00000100
#define VIP_STATUS_ERROR_MASK 0x000001FE
#define VIP_STATUS_OP_SEND 0x00000000
#define VIP_STATUS_OP_RECEIVE 0x00010000
#define VIP_STATUS_OP_RDMA_WRITE 0x00020000
#define VIP_STATUS_OP_REMOTE_RDMA_WRITE 0x00030000
#define VIP_STATUS_OP_RDMA_READ 0x00040000
#define VIP_STATUS_OP_MASK 0x00070000
#define VIP_STATUS_IMMEDIATE 0x00080000
#define VIP_STATUS_RESERVED 0xFFF0FE00

struct _VIP_DESCRIPTOR;

typedef union _VIP_PVOID64 {
	VIP_UINT64 AddressBits;
	VIP_PVOID Address;
	struct _VIP_DESCRIPTOR *Descriptor;
} VIP_PVOID64;

typedef struct _VIP_CONTROL_SEGMENT {
	VIP_PVOID64 Next;          /* ignored */
	VIP_MEM_HANDLE NextHandle; /* ignored */
	VIP_UINT16 SegCount;       /* an address segment counts too */
	VIP_UINT16 Control;
	VIP_UINT32 Reserved; /* zero */
	VIP_UINT32 ImmediateData;
	VIP_UINT32 Length;          /* to send: the sum of the data segments; received: what arrived */
	volatile VIP_UINT32 Status; /* cleared at posting, and written last at completion */
} VIP_CONTROL_SEGMENT;

/* The first segment of an RDMA: an address in the peer's process, and its region. */
typedef struct _VIP_ADDRESS_SEGMENT {
	VIP_PVOID64 Data;
	VIP_MEM_HANDLE Handle;
	VIP_UINT32 Reserved; /* zero */
} VIP_ADDRESS_SEGMENT;

typedef struct _VIP_DATA_SEGMENT {
	VIP_PVOID64 Data;
	VIP_MEM_HANDLE Handle;
	VIP_UINT32 Length;
} VIP_DATA_SEGMENT;

typedef union _VIP_DESCRIPTOR_SEGMENT {
	VIP_ADDRESS_SEGMENT Remote;
	VIP_DATA_SEGMENT Local;
} VIP_DESCRIPTOR_SEGMENT;

/*
 * A descriptor lies on a 64-byte boundary in registered memory, and further
 * segments follow it there. CS and DS are Intel's names for the members, and
 * Control and Data are Giganet's.
 */
__extension__ typedef struct _VIP_DESCRIPTOR {
	union {
		VIP_CONTROL_SEGMENT CS;
		VIP_CONTROL_SEGMENT Control;
	};
	union {
		VIP_DESCRIPTOR_SEGMENT DS[2];
		VIP_DATA_SEGMENT Data[2];
	};
} VIP_DESCRIPTOR;

/* Addresses and attributes */

/* The caller allocates room for 6 bytes of host, and for the discriminator after them. */
typedef struct _VIP_NET_ADDRESS {
	VIP_UINT16 HostAddressLen;
	VIP_UINT16 DiscriminatorLen;
	VIP_UINT8 HostAddress[1];
} VIP_NET_ADDRESS;

typedef struct _VIP_NIC_ATTRIBUTES {
	VIP_CHAR Name[64];
	VIP_ULONG HardwareVersion;
	VIP_ULONG ProviderVersion;
	VIP_UINT16 NicAddressLen;
	const VIP_UINT8 *LocalNicAddress; /* lasts as long as the process */
	VIP_BOOLEAN ThreadSafe;
	VIP_UINT16 MaxDiscriminatorLen;
	VIP_ULONG MaxRegisterBytes;
	VIP_ULONG MaxRegisterRegions;
	VIP_ULONG MaxRegisterBlockBytes;
	VIP_ULONG MaxVI;
	VIP_ULONG MaxDescriptorsPerQueue;
	VIP_ULONG MaxSegmentsPerDesc;
	VIP_ULONG MaxCQ;
	VIP_ULONG MaxCQEntries;
	VIP_ULONG MaxTransferSize;
	VIP_ULONG NativeMTU;
	VIP_ULONG MaxPtags;
	VIP_RELIABILITY_LEVEL ReliabilityLevelSupport;
	VIP_RELIABILITY_LEVEL RDMAReadSupport;
} VIP_NIC_ATTRIBUTES;

typedef struct _VIP_VI_ATTRIBUTES {
	VIP_RELIABILITY_LEVEL ReliabilityLevel;
	VIP_ULONG MaxTransferSize;
	VIP_QOS QoS;                /* zero */
	VIP_PROTECTION_HANDLE Ptag; /* NULL matches any */
	VIP_BOOLEAN EnableRdmaWrite;
	VIP_BOOLEAN EnableRdmaRead;
} VIP_VI_ATTRIBUTES;

typedef struct _VIP_MEM_ATTRIBUTES {
	VIP_PROTECTION_HANDLE Ptag; /* NULL matches any */
	VIP_BOOLEAN EnableRdmaWrite;
	VIP_BOOLEAN EnableRdmaRead;
} VIP_MEM_ATTRIBUTES;

typedef struct _VIP_AUTODISCOVERY_LIST {
	VIP_ULONG NumberOfHops;        /* ignored */
	VIP_NET_ADDRESS **ADAddrArray; /* the library's, and lasts as long as the process */
	VIP_ULONG NumAdAddrs;
} VIP_AUTODISCOVERY_LIST;

/* Handlers run one at a time for each NIC handle, on a thread of the library's. */

typedef struct _VIP_ERROR_DESCRIPTOR {
	VIP_NIC_HANDLE NicHandle;
	VIP_VI_HANDLE ViHandle;
	VIP_CQ_HANDLE CQHandle;
	VIP_DESCRIPTOR *DescriptorPtr;
	VIP_ULONG OpCode;
	VIP_RESOURCE_CODE ResourceCode;
	VIP_ERROR_CODE ErrorCode;
} VIP_ERROR_DESCRIPTOR;

typedef void (*VIP_ERROR_HANDLER)(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error);
typedef void (*VIP_VI_CALLBACK)(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor);
typedef void (*VIP_CQ_CALLBACK)(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN isRecv);

/* NICs */

VIP_RETURN VipOpenNic(const VIP_CHAR *device, OUT VIP_NIC_HANDLE *nic);
VIP_RETURN VipCloseNic(VIP_NIC_HANDLE nic);
VIP_RETURN VipQueryNic(VIP_NIC_HANDLE nic, OUT VIP_NIC_ATTRIBUTES *attributes);
VIP_RETURN VipQuerySystemManagementInfo(VIP_NIC_HANDLE nic, VIP_ULONG infoType, OUT VIP_PVOID info);
VIP_RETURN VipErrorCallback(VIP_NIC_HANDLE nic, VIP_PVOID context, VIP_ERROR_HANDLER handler);

/* Memory */

VIP_RETURN VipCreatePtag(VIP_NIC_HANDLE nic, OUT VIP_PROTECTION_HANDLE *tag);
VIP_RETURN VipDestroyPtag(VIP_NIC_HANDLE nic, VIP_PROTECTION_HANDLE tag);
VIP_RETURN VipRegisterMem(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_ULONG length, VIP_MEM_ATTRIBUTES *attributes,
	OUT VIP_MEM_HANDLE *region);
VIP_RETURN VipDeregisterMem(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE region);
VIP_RETURN VipQueryMem(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE region, OUT VIP_MEM_ATTRIBUTES *attributes);
VIP_RETURN VipSetMemAttributes(VIP_NIC_HANDLE nic, VIP_PVOID address, VIP_MEM_HANDLE region, VIP_MEM_ATTRIBUTES *attributes);

/* VIs */

VIP_RETURN VipCreateVi(VIP_NIC_HANDLE nic, VIP_VI_ATTRIBUTES *attributes, VIP_CQ_HANDLE sendCQ, VIP_CQ_HANDLE recvCQ,
	OUT VIP_VI_HANDLE *vi);
VIP_RETURN VipDestroyVi(VIP_VI_HANDLE vi);
VIP_RETURN VipQueryVi(VIP_VI_HANDLE vi, OUT VIP_VI_STATE *state, OUT VIP_VI_ATTRIBUTES *attributes,
	OUT VIP_BOOLEAN *sendEmpty, OUT VIP_BOOLEAN *recvEmpty);
VIP_RETURN VipSetViAttributes(VIP_VI_HANDLE vi, VIP_VI_ATTRIBUTES *attributes);
/* Giganet's. A bad handle is ignored by the first, and gives NULL from the second. */
void VipSetUserData(VIP_VI_HANDLE vi, VIP_PVOID data);
VIP_PVOID VipGetUserData(VIP_VI_HANDLE vi);

/* Connections */

VIP_RETURN VipConnectWait(VIP_NIC_HANDLE nic, VIP_NET_ADDRESS *local, VIP_ULONG timeout, OUT VIP_NET_ADDRESS *remote,
	OUT VIP_VI_ATTRIBUTES *remoteAttributes, OUT VIP_CONN_HANDLE *request);
VIP_RETURN VipConnectAccept(VIP_CONN_HANDLE request, VIP_VI_HANDLE vi);
VIP_RETURN VipConnectReject(VIP_CONN_HANDLE request);
VIP_RETURN VipConnectRequest(VIP_VI_HANDLE vi, VIP_NET_ADDRESS *local, VIP_NET_ADDRESS *remote, VIP_ULONG timeout,
	OUT VIP_VI_ATTRIBUTES *remoteAttributes);
VIP_RETURN VipConnectPeerRequest(VIP_VI_HANDLE vi, VIP_NET_ADDRESS *local, VIP_NET_ADDRESS *remote, VIP_ULONG timeout);
VIP_RETURN VipConnectPeerDone(VIP_VI_HANDLE vi, OUT VIP_VI_ATTRIBUTES *remoteAttributes);
VIP_RETURN VipConnectPeerWait(VIP_VI_HANDLE vi, OUT VIP_VI_ATTRIBUTES *remoteAttributes);
VIP_RETURN VipDisconnect(VIP_VI_HANDLE vi);

/* Work queues. VIP_DESCRIPTOR_ERROR comes with a failed descriptor, or with NULL for an empty queue. */

VIP_RETURN VipPostSend(VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor, VIP_MEM_HANDLE region);
VIP_RETURN VipSendDone(VIP_VI_HANDLE vi, OUT VIP_DESCRIPTOR **descriptor);
VIP_RETURN VipSendWait(VIP_VI_HANDLE vi, VIP_ULONG timeout, OUT VIP_DESCRIPTOR **descriptor);
VIP_RETURN VipSendNotify(VIP_VI_HANDLE vi, VIP_PVOID context, VIP_VI_CALLBACK handler);
VIP_RETURN VipPostRecv(VIP_VI_HANDLE vi, VIP_DESCRIPTOR *descriptor, VIP_MEM_HANDLE region);
VIP_RETURN VipRecvDone(VIP_VI_HANDLE vi, OUT VIP_DESCRIPTOR **descriptor);
VIP_RETURN VipRecvWait(VIP_VI_HANDLE vi, VIP_ULONG timeout, OUT VIP_DESCRIPTOR **descriptor);
VIP_RETURN VipRecvNotify(VIP_VI_HANDLE vi, VIP_PVOID context, VIP_VI_CALLBACK handler);

/* Completion queues */

VIP_RETURN VipCreateCQ(VIP_NIC_HANDLE nic, VIP_ULONG entries, OUT VIP_CQ_HANDLE *cq);
VIP_RETURN VipResizeCQ(VIP_CQ_HANDLE cq, VIP_ULONG entries);
VIP_RETURN VipDestroyCQ(VIP_CQ_HANDLE cq);
VIP_RETURN VipCQDone(VIP_CQ_HANDLE cq, OUT VIP_VI_HANDLE *vi, OUT VIP_BOOLEAN *isRecv);
VIP_RETURN VipCQWait(VIP_CQ_HANDLE cq, VIP_ULONG timeout, OUT VIP_VI_HANDLE *vi, OUT VIP_BOOLEAN *isRecv);
VIP_RETURN VipCQNotify(VIP_CQ_HANDLE cq, VIP_PVOID context, VIP_CQ_CALLBACK handler);

/* The name service. hostsFile is NULL, or the path of a file with lines of "ADDRESS NAME...". */

VIP_RETURN VipNSInit(VIP_NIC_HANDLE nic, VIP_PVOID hostsFile);
VIP_RETURN VipNSGetHostByName(VIP_NIC_HANDLE nic, VIP_CHAR *name, OUT VIP_NET_ADDRESS *address, VIP_ULONG index);
VIP_RETURN VipNSGetHostByAddr(VIP_NIC_HANDLE nic, VIP_NET_ADDRESS *address, OUT VIP_CHAR *name, IN OUT VIP_ULONG *nameLen);
VIP_RETURN VipNSShutdown(VIP_NIC_HANDLE nic);

#ifdef __cplusplus
}
#endif

#endif
