/* What the shell accepts and refuses. */

#include "fixture.h"

#include <sys/mman.h>

/* Gives h to every call, with all else in order. */
static void refuse(struct end *e, void *h)
{
	VIP_NET_ADDRESS *address = address_of(e, "localhost", "x");
	VIP_NIC_ATTRIBUTES nic;
	VIP_AUTODISCOVERY_LIST list;
	VIP_MEM_ATTRIBUTES memory = {0};
	VIP_VI_ATTRIBUTES vi;
	VIP_MEM_HANDLE region;
	VIP_VI_STATE state;
	VIP_DESCRIPTOR *d = message(e, 0, 0, 0);
	VIP_BOOLEAN flag;
	VIP_ULONG length = 64;
	char name[64];
	void *out;

	BAD(VipCloseNic(h)), BAD(VipQueryNic(h, &nic)), BAD(VipErrorCallback(h, NULL, NULL));
	BAD(VipQuerySystemManagementInfo(h, VIP_SMI_AUTODISCOVERY, &list));
	BAD(VipCreatePtag(h, &out)), BAD(VipDestroyPtag(h, e->tag)), BAD(VipDestroyPtag(e->nic, h));
	BAD(VipRegisterMem(h, e, 1, &memory, &region)), BAD(VipDeregisterMem(h, e, e->region));
	BAD(VipQueryMem(h, e, e->region, &memory)), BAD(VipSetMemAttributes(h, e, e->region, &memory));
	BAD(VipCreateVi(h, &e->attributes, NULL, NULL, &out)), BAD(VipDestroyVi(h));
	BAD(VipQueryVi(h, &state, &vi, &flag, &flag)), BAD(VipSetViAttributes(h, &e->attributes));
	BAD(VipConnectWait(h, address, 1, address, &vi, &out)), BAD(VipConnectAccept(h, e->vi)), BAD(VipConnectReject(h));
	BAD(VipConnectRequest(h, address, address, 1, &vi)), BAD(VipConnectPeerRequest(h, address, address, 1));
	BAD(VipConnectPeerDone(h, &vi)), BAD(VipConnectPeerWait(h, &vi)), BAD(VipDisconnect(h));
	BAD(VipPostSend(h, d, e->region)), BAD(VipSendDone(h, &d)), BAD(VipSendWait(h, 1, &d)), BAD(VipSendNotify(h, NULL, never));
	BAD(VipPostRecv(h, d, e->region)), BAD(VipRecvDone(h, &d)), BAD(VipRecvWait(h, 1, &d)), BAD(VipRecvNotify(h, NULL, never));
	BAD(VipCreateCQ(h, 1, &out)), BAD(VipResizeCQ(h, 1)), BAD(VipDestroyCQ(h));
	BAD(VipCQDone(h, &out, &flag)), BAD(VipCQWait(h, 1, &out, &flag)), BAD(VipCQNotify(h, NULL, never_cq));
	BAD(VipNSInit(h, NULL)), BAD(VipNSGetHostByName(h, "localhost", address, 0));
	BAD(VipNSGetHostByAddr(h, address, name, &length)), BAD(VipNSShutdown(h));
	VipSetUserData(h, e);
	WANT(VipGetUserData(h), NULL);
	if (h) {
		memory.Ptag = h;
		WANT(VipRegisterMem(e->nic, e, 1, &memory, &region), VIP_INVALID_PTAG);
		BAD(VipCreateVi(e->nic, &e->attributes, h, NULL, &out)), BAD(VipCreateVi(e->nic, &e->attributes, NULL, h, &out));
	}
}

TEST(bad_handles)
{
	struct end *e = open_end(), *closed = open_end(), *other = open_end();
	void *cq, *vi, *tag, *closed_cq;

	OK(VipCreateCQ(other->nic, 1, &cq));
	BAD(VipCreateVi(e->nic, &e->attributes, cq, NULL, &vi));
	BAD(VipDestroyPtag(e->nic, other->tag));
	WANT(VipCreateVi(e->nic, &other->attributes, NULL, NULL, &vi), VIP_INVALID_PTAG);
	BAD(VipCloseNic(e->vi)), BAD(VipDestroyVi(e->nic)), BAD(VipDestroyCQ(e->tag)), BAD(VipConnectReject(cq));
	BAD(VipDeregisterMem(e->nic, e->data, e->region)), BAD(VipDeregisterMem(e->nic, e, 0)), BAD(VipDeregisterMem(e->nic, e, -1));

	OK(VipDestroyCQ(cq)), OK(VipDestroyVi(other->vi));
	OK(VipCreatePtag(e->nic, &tag)), OK(VipDestroyPtag(e->nic, tag));
	OK(VipCreateCQ(closed->nic, 1, &closed_cq)), OK(VipCloseNic(closed->nic));
	OK(VipCreateVi(e->nic, &e->attributes, NULL, NULL, &vi)); /* it must not bring a handle back to life */
	void *bad[] = {NULL, (void *)1, (void *)-1, e, cq, other->vi, tag, closed->nic, closed->vi, closed->tag, closed_cq};
	for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
		refuse(e, bad[i]);
}

TEST(bad_values)
{
	struct end *e = open_end();
	VIP_VI_ATTRIBUTES a = e->attributes;
	VIP_NET_ADDRESS *address = address_of(e, "localhost", "x");
	VIP_MEM_HANDLE region;
	char *pages = mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *out;

	munmap(pages + getpagesize(), getpagesize());
	BAD(VipRegisterMem(e->nic, pages, getpagesize() + 1, NULL, &region)), BAD(VipRegisterMem(e->nic, NULL, 1, NULL, &region));
	BAD(VipRegisterMem(e->nic, e, 0, NULL, &region)), BAD(VipRegisterMem(e->nic, e, -1, NULL, &region));
	BAD(VipRegisterMem(e->nic, e, 1, NULL, NULL)), BAD(VipOpenNic(NULL, &out)), BAD(VipOpenNic(device, NULL));
	BAD(VipQueryNic(e->nic, NULL)), BAD(VipCreatePtag(e->nic, NULL)), BAD(VipCreateCQ(e->nic, 1, NULL));
	BAD(VipCreateVi(e->nic, NULL, NULL, NULL, &out)), BAD(VipQueryVi(e->vi, NULL, NULL, NULL, NULL));
	BAD(VipPostSend(e->vi, NULL, e->region)), BAD(VipRecvDone(e->vi, NULL)), BAD(VipRecvNotify(e->vi, NULL, NULL));
	BAD(VipConnectRequest(e->vi, NULL, address, 1, &a)), BAD(VipConnectRequest(e->vi, address, address, 0, &a));
	BAD(VipQuerySystemManagementInfo(e->nic, 2, e->data));
	WANT(VipCreateCQ(e->nic, -1, &out), VIP_ERROR_RESOURCE);
	WANT(VipConnectWait(e->nic, address, 1, address, &a, &out), VIP_TIMEOUT);
	address->DiscriminatorLen = 65;
	BAD(VipConnectWait(e->nic, address, 1, address, &a, &out));
	a.MaxTransferSize = -1;
	WANT(VipSetViAttributes(e->vi, &a), VIP_INVALID_MTU);
	a.QoS = e;
	WANT(VipSetViAttributes(e->vi, &a), VIP_INVALID_QOS);
	a.ReliabilityLevel = 0x102;
	WANT(VipSetViAttributes(e->vi, &a), VIP_INVALID_RELIABILITY_LEVEL);
}

TEST(names)
{
	struct end *e = open_end();
	VIP_NET_ADDRESS *address = address_of(e, "localhost", "kept");
	FILE *file = fopen("hosts", "w");
	VIP_ULONG length = 5;
	char name[8];

	fputs("# two NICs\n02:00:00:00:00:01 alpha a\n\n02:00:00:00:00:02 alpha # the second\n", file);
	fclose(file);
	WANT(VipNSGetHostByName(e->nic, "alpha", address, 0), VIP_ERROR_NAMESERVICE);
	OK(VipNSInit(e->nic, "hosts"));
	OK(VipNSGetHostByName(e->nic, "alpha", address, 1));
	TRUE(address->DiscriminatorLen == 4 && memcmp((char *)address + 4, "\2\0\0\0\0\2kept", 10) == 0);
	WANT(VipNSGetHostByName(e->nic, "alpha", address, 2), VIP_ERROR_NAMESERVICE);
	BAD(VipNSGetHostByAddr(e->nic, address, name, &length));
	WANT(length, 6);
	OK(VipNSGetHostByAddr(e->nic, address, name, &length));
	TRUE(length == 5 && strcmp(name, "alpha") == 0);
	WANT(VipNSInit(e->nic, "missing"), VIP_ERROR_NAMESERVICE);
	OK(VipNSShutdown(e->nic));
	WANT(VipNSGetHostByName(e->nic, "alpha", address, 0), VIP_ERROR_NAMESERVICE);
}

/* Run in a node, and outside one. */
TEST(devices)
{
	const char *own[] = {"/dev/via_eth0", "via_eth0", "/dev/clanvi0", "VINIC", "VINIC0", "nic0"};
	const char *loopback[] = {"/dev/via_lo", "/etc/via_lo", "via_lo"};
	const char *unknown[] = {"/dev/via_eth1", "/dev/clanvi1", "VINIC1", "nic1", "", "eth0"};
	VIP_NIC_HANDLE nic, last = NULL;
	VIP_NIC_ATTRIBUTES attributes;

	for (int i = 0; i < 6; i++) {
		WANT(VipOpenNic(own[i], &nic), strcmp(device, "via_lo") ? VIP_SUCCESS : VIP_ERROR_RESOURCE);
		BAD(VipOpenNic(unknown[i], &nic));
		OK(VipOpenNic(loopback[i / 2], &nic));
		TRUE(nic && nic != (void *)-1 && nic != last);
		OK(VipQueryNic(last = nic, &attributes));
		OK(VipCloseNic(nic));
		TRUE(strcmp(attributes.Name, "via_lo") == 0 && memcmp(attributes.LocalNicAddress, "\0\0\0\0\0", 6) == 0);
	}
}

TEST(liberties)
{
	struct end *a = open_end(), *b = open_end();
	VIP_NET_ADDRESS *junk = address_of(a, "localhost", "x");
	VIP_MEM_HANDLE small;
	VIP_DESCRIPTOR *d;

	memset((char *)junk + 4, 0xEE, 6);
	WANT(VipConnectRequest(a->vi, junk, address_of(a, "localhost", "nobody"), 60000, NULL), VIP_NO_MATCH);
	a->attributes.Ptag = NULL;
	OK(VipSetViAttributes(a->vi, &a->attributes));
	OK(VipRegisterMem(b->nic, b->data, 65472, NULL, &small));
	TRUE(small != 0 && small != (VIP_MEM_HANDLE)-1);
	link_ends(a, b);

	d = message(b, 0, 0, 1 << 30);
	d->DS[0].Local.Handle = small;
	d->CS.Control = VIP_CONTROL_IMMEDIATE;
	d->CS.Status = d->CS.NextHandle = d->CS.Length = -1, d->CS.Next.AddressBits = 0xBAD;
	post_recv(b, d);
	WANT(d->CS.Status, 0);
	d = message(a, 0, 0, 65472);
	d->CS.Status = d->CS.NextHandle = -1, d->CS.Next.AddressBits = 0xBAD;
	fill(a->data, 65473, 1);
	post_send(a, d);
	WANT(sent(a), SENT);
	WANT(received(b), RECEIVED);
	TRUE(b->d[0].CS.Length == 65472 && filled(b->data, 65472, 1));

	post_recv(b, &b->d[0]); /* but no byte goes past the region */
	post_send(a, message(a, 0, 0, 65473));
	WANT(received(b), RECEIVED | VIP_STATUS_PROTECTION_ERROR);
	WANT(b->data[65472], 0);
	OK(VipDisconnect(a->vi)), OK(VipDisconnect(a->vi));

	post_recv(a, message(a, 1, 0, 0)); /* closing leaves it alone, for it may have been freed */
	WANT(VipDestroyVi(a->vi), VIP_INVALID_STATE);
	OK(VipCloseNic(a->nic));
	WANT(a->d[1].CS.Status, 0);
}

static void fails(struct end *e, VIP_DESCRIPTOR *d, VIP_UINT32 error)
{
	post_send(e, d);
	WANT(sent(e) & VIP_STATUS_ERROR_MASK, error);
}

/* An unreliable connection survives them all. */
TEST(faulty_descriptors)
{
	struct end *a, *b;
	VIP_MEM_ATTRIBUTES memory = {0};
	VIP_DESCRIPTOR *d;

	level = VIP_SERVICE_UNRELIABLE;
	a = open_end(), b = open_end();
	link_ends(a, b);
	d = message(a, 0, 0, 8), d->CS.Control = VIP_CONTROL_OP_RESERVED, fails(a, d, VIP_STATUS_FORMAT_ERROR);
	d = message(a, 0, 0, 8), d->CS.Control = 0x10, fails(a, d, VIP_STATUS_FORMAT_ERROR);
	d = message(a, 0, 0, 8), d->CS.Reserved = 1, fails(a, d, VIP_STATUS_FORMAT_ERROR);
	d = message(a, 0, 0, 8), d->CS.SegCount = 0xFFFF, fails(a, d, VIP_STATUS_FORMAT_ERROR);
	d = message(a, 0, 0, 0), d->CS.SegCount = 0, d->CS.Control = VIP_CONTROL_OP_RDMAWRITE, fails(a, d, VIP_STATUS_FORMAT_ERROR);
	d = message(a, 0, 0, 8), d->CS.Length = 9, fails(a, d, VIP_STATUS_LENGTH_ERROR);
	d = message(a, 0, 0, 8), d->DS[0].Local.Handle = 99, fails(a, d, VIP_STATUS_PROTECTION_ERROR);
	d = message(a, 0, 0, 8), d->DS[0].Local.Data.Address = (char *)a - 1, fails(a, d, VIP_STATUS_PROTECTION_ERROR);
	fails(a, message(a, 0, DATA_SIZE - 7, 8), VIP_STATUS_PROTECTION_ERROR);
	OK(VipCreatePtag(a->nic, &memory.Ptag));
	d = message(a, 0, 0, 8);
	OK(VipRegisterMem(a->nic, a->data, 8, &memory, &d->DS[0].Local.Handle));
	fails(a, d, VIP_STATUS_PROTECTION_ERROR);

	fails(a, rdma(a, 0, VIP_CONTROL_OP_RDMAWRITE, (VIP_UINT64)b - 1, b->region, 0, 8), 0);
	WANT(next_error(b)->ErrorCode, VIP_ERROR_RDMAW_PROT);
	fails(a, message(a, 0, 0, 8), 0);
	WANT(next_error(b)->ErrorCode, VIP_ERROR_RECVQ_EMPTY);
	post_recv(b, message(b, 0, 0, 7));
	post_recv(b, rdma(b, 1, VIP_CONTROL_OP_RDMAWRITE, 0, 0, 0, 8));
	fails(a, &a->d[0], 0), fails(a, &a->d[0], 0);
	WANT(received(b), RECEIVED | VIP_STATUS_LENGTH_ERROR);
	WANT(received(b), RECEIVED | VIP_STATUS_FORMAT_ERROR);
}

static void want_descriptor_error(struct end *e, VIP_ERROR_CODE code, void *d)
{
	VIP_ERROR_DESCRIPTOR *error = next_error(e);

	TRUE(error->ErrorCode == code && error->DescriptorPtr == d && error->ViHandle == e->vi);
	TRUE(error->ResourceCode == VIP_RESOURCE_DESCRIPTOR && error->OpCode == VIP_STATUS_OP_RECEIVE);
	WANT(state_of(e->vi), VIP_STATE_ERROR);
	OK(VipDisconnect(e->vi));
}

TEST(misplaced_descriptors)
{
	struct end *a = open_end(), *b = open_end();
	VIP_DESCRIPTOR *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	VIP_DESCRIPTOR *last = (void *)(a->data + DATA_SIZE - 64), *done;
	void *bad[] = {(char *)a + 8, page, (void *)64, last};
	VIP_MEM_HANDLE region;

	last->CS.SegCount = 3;
	for (int i = 0; i < 4; i++) {
		BAD(VipPostRecv(a->vi, bad[i], a->region));
		want_descriptor_error(a, VIP_ERROR_POST_DESC, bad[i]);
	}

	OK(VipRegisterMem(a->nic, page, 64, NULL, &region));
	OK(VipPostRecv(a->vi, page, region));
	OK(VipDeregisterMem(a->nic, page, region));
	mprotect(page, getpagesize(), PROT_NONE);
	link_ends(a, b);
	post_send(b, message(b, 0, 0, 0));
	want_descriptor_error(a, VIP_ERROR_COMP_PROT, page);
	TRUE(VipRecvDone(a->vi, &done) == VIP_DESCRIPTOR_ERROR && done == page);
}

/* The second posting is on the same queue, the VI's other queue, or a VI of another NIC handle. */
TEST(descriptors_posted_twice)
{
	struct end *a = open_end(), *b = open_end();
	VIP_DESCRIPTOR *d = message(a, 0, 0, 0);
	VIP_MEM_HANDLE in_b;

	post_recv(a, d);
	BAD(VipPostRecv(a->vi, d, a->region));
	want_descriptor_error(a, VIP_ERROR_POST_DESC, d);

	/* It has been flushed, but is on its queue until it is dequeued. */
	BAD(VipPostSend(a->vi, d, a->region));
	WANT(next_error(a)->ErrorCode, VIP_ERROR_POST_DESC);
	OK(VipDisconnect(a->vi));
	OK(VipRegisterMem(b->nic, d, sizeof *d, NULL, &in_b));
	BAD(VipPostRecv(b->vi, d, in_b));
	want_descriptor_error(b, VIP_ERROR_POST_DESC, d);
	WANT(received(a), RECEIVED | VIP_STATUS_DESC_FLUSHED_ERROR);

	/* Dequeuing it, deregistering it and closing its NIC each make it free to post again. */
	OK(VipPostRecv(b->vi, d, in_b));
	OK(VipDeregisterMem(b->nic, d, in_b));
	post_recv(a, d);
	OK(VipCloseNic(a->nic));
	OK(VipRegisterMem(b->nic, d, sizeof *d, NULL, &in_b));
	OK(VipPostRecv(b->vi, d, in_b));
}

TEST(one_of_many_descriptors_posted_twice)
{
	enum { COUNT = 1000 };
	struct end *e = open_end();
	VIP_DESCRIPTOR *d = (VIP_DESCRIPTOR *)e->data, *done;

	for (int twice = 0; twice < COUNT; twice += 111) {
		for (int i = 0; i < COUNT; i++)
			post_recv(e, &d[i]);
		OK(VipCloseNic(open_end()->nic));
		BAD(VipPostRecv(e->vi, &d[twice], e->region));
		want_descriptor_error(e, VIP_ERROR_POST_DESC, &d[twice]);
		for (int i = 0; i < COUNT; i++)
			TRUE(VipRecvDone(e->vi, &done) == VIP_DESCRIPTOR_ERROR && done == &d[i]);
	}
}
