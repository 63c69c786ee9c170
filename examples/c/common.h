/* What both examples do before they send: open the NIC, register memory and connect. */
#ifndef COMMON_H
#define COMMON_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <vipl.h>

#define CHECK(call) check(call, #call)

static void check(VIP_RETURN result, const char *call)
{
	if (result != VIP_SUCCESS) {
		fprintf(stderr, "%s returned %d\n", call, result);
		exit(1);
	}
}

/* A slot is a descriptor and its message. */
struct slot {
	VIP_DESCRIPTOR descriptor;
	VIP_UINT32 words[16];
};

struct endpoint {
	VIP_NIC_HANDLE nic;
	VIP_VI_HANDLE vi;
	VIP_MEM_HANDLE region;
	struct slot *slots;
};

/* A peer that finishes also causes VIP_ERROR_CONN_LOST, so that one is not printed. */
static void report(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error)
{
	(void)context;
	if (error->ErrorCode != VIP_ERROR_CONN_LOST)
		fprintf(stderr, "asynchronous error %d\n", error->ErrorCode);
}

static void open_endpoint(struct endpoint *e, const char *device, VIP_RELIABILITY_LEVEL level, size_t slots)
{
	VIP_NIC_ATTRIBUTES nic;
	VIP_VI_ATTRIBUTES vi = {.ReliabilityLevel = level};
	VIP_MEM_ATTRIBUTES memory = {0};
	size_t i, size = slots * sizeof *e->slots;

	CHECK(VipOpenNic(device, &e->nic));
	CHECK(VipQueryNic(e->nic, &nic));
	CHECK(VipErrorCallback(e->nic, NULL, report));
	CHECK(VipCreatePtag(e->nic, &memory.Ptag));
	vi.Ptag = memory.Ptag;
	vi.MaxTransferSize = nic.MaxTransferSize;
	CHECK(VipCreateVi(e->nic, &vi, NULL, NULL, &e->vi));

	e->slots = aligned_alloc(VIP_DESCRIPTOR_ALIGNMENT, size);
	CHECK(VipRegisterMem(e->nic, e->slots, size, &memory, &e->region));
	memset(e->slots, 0, size);
	for (i = 0; i < slots; i++) {
		VIP_DESCRIPTOR *d = &e->slots[i].descriptor;

		d->CS.SegCount = 1;
		d->CS.Length = d->DS[0].Local.Length = sizeof e->slots[i].words;
		d->DS[0].Local.Data.Address = e->slots[i].words;
		d->DS[0].Local.Handle = e->region;
	}
}

static VIP_NET_ADDRESS *new_address(struct endpoint *e, char *host, const char *discriminator)
{
	VIP_NET_ADDRESS *address;
	VIP_NIC_ATTRIBUTES nic;

	CHECK(VipQueryNic(e->nic, &nic));
	if (!(address = malloc(sizeof *address + nic.NicAddressLen + nic.MaxDiscriminatorLen)))
		abort();
	CHECK(VipNSInit(e->nic, NULL));
	if (VipNSGetHostByName(e->nic, host, address, 0) != VIP_SUCCESS) {
		fprintf(stderr, "no host is named %s\n", host);
		exit(2);
	}
	address->DiscriminatorLen = strlen(discriminator);
	memcpy(address->HostAddress + address->HostAddressLen, discriminator, address->DiscriminatorLen);
	return address;
}

/* Connects to the server's host or, if that is NULL, waits for a client. */
static void connect_endpoint(struct endpoint *e, char *server, const char *discriminator)
{
	VIP_NET_ADDRESS *local = new_address(e, "localhost", discriminator);
	VIP_NET_ADDRESS *remote = new_address(e, server ? server : "localhost", discriminator);
	VIP_VI_ATTRIBUTES peer;
	VIP_CONN_HANDLE request;

	if (server) {
		/* With no timeout, a request waits for the server to start. */
		CHECK(VipConnectRequest(e->vi, local, remote, VIP_INFINITE, &peer));
	} else {
		CHECK(VipConnectWait(e->nic, local, VIP_INFINITE, remote, &peer, &request));
		CHECK(VipConnectAccept(request, e->vi));
	}
	free(local);
	free(remote);
}

#endif
