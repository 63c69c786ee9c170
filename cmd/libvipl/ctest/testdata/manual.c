/*
 * A program for the first release, which uses only what its manual shows. If it stops
 * building or passing, users' programs have too: mend the library, and not this file.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <vipl.h>

#define CHECK(call) do { if ((call) != VIP_SUCCESS) { fprintf(stderr, "%s failed\n", #call); exit(1); } } while (0)
#define NAMED(call) (void (*)(void))Vip##call

/* The linker must find every call. */
void (*calls[])(void) = {
	NAMED(OpenNic), NAMED(CloseNic), NAMED(QueryNic), NAMED(QuerySystemManagementInfo), NAMED(ErrorCallback),
	NAMED(CreatePtag), NAMED(DestroyPtag), NAMED(RegisterMem), NAMED(DeregisterMem), NAMED(QueryMem), NAMED(SetMemAttributes),
	NAMED(CreateVi), NAMED(DestroyVi), NAMED(QueryVi), NAMED(SetViAttributes), NAMED(SetUserData), NAMED(GetUserData),
	NAMED(ConnectWait), NAMED(ConnectAccept), NAMED(ConnectReject), NAMED(ConnectRequest), NAMED(Disconnect),
	NAMED(ConnectPeerRequest), NAMED(ConnectPeerDone), NAMED(ConnectPeerWait),
	NAMED(PostSend), NAMED(SendDone), NAMED(SendWait), NAMED(SendNotify),
	NAMED(PostRecv), NAMED(RecvDone), NAMED(RecvWait), NAMED(RecvNotify),
	NAMED(CreateCQ), NAMED(ResizeCQ), NAMED(DestroyCQ), NAMED(CQDone), NAMED(CQWait), NAMED(CQNotify),
	NAMED(NSInit), NAMED(NSShutdown), NAMED(NSGetHostByName), NAMED(NSGetHostByAddr),
};

struct slot {
	VIP_DESCRIPTOR descriptor;
	char text[VIP_DESCRIPTOR_ALIGNMENT];
};

/* With an argument it sends that, and with none it prints what it receives. */
int main(int argc, char **argv)
{
	struct slot *slot = aligned_alloc(VIP_DESCRIPTOR_ALIGNMENT, sizeof *slot);
	VIP_VI_ATTRIBUTES peer, attributes = {.ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY};
	VIP_DESCRIPTOR *d = &slot->descriptor;
	VIP_NIC_ATTRIBUTES limits;
	VIP_NET_ADDRESS *address;
	VIP_CONN_HANDLE request;
	VIP_MEM_HANDLE region;
	VIP_NIC_HANDLE nic;
	VIP_VI_HANDLE vi;

	CHECK(VipOpenNic("/dev/via_lo", &nic));
	CHECK(VipQueryNic(nic, &limits));
	CHECK(VipCreateVi(nic, &attributes, NULL, NULL, &vi));
	CHECK(VipRegisterMem(nic, slot, sizeof *slot, NULL, &region));
	memset(slot, 0, sizeof *slot);
	d->CS.SegCount = 1;
	d->CS.Length = d->DS[0].Local.Length = sizeof slot->text;
	d->DS[0].Local.Data.Address = slot->text;
	d->DS[0].Local.Handle = region;

	address = malloc(10 + limits.MaxDiscriminatorLen);
	CHECK(VipNSInit(nic, NULL));
	CHECK(VipNSGetHostByName(nic, "localhost", address, 0));
	address->DiscriminatorLen = 0;

	if (argc > 1) {
		snprintf(slot->text, sizeof slot->text, "%s", argv[1]);
		CHECK(VipConnectRequest(vi, address, address, VIP_INFINITE, &peer));
		CHECK(VipPostSend(vi, d, region));
		CHECK(VipSendWait(vi, VIP_INFINITE, &d));
	} else {
		CHECK(VipPostRecv(vi, d, region));
		CHECK(VipConnectWait(nic, address, VIP_INFINITE, NULL, NULL, &request));
		CHECK(VipConnectAccept(request, vi));
		CHECK(VipRecvWait(vi, VIP_INFINITE, &d));
		puts(slot->text);
	}
	CHECK(VipCloseNic(nic));
	return 0;
}
