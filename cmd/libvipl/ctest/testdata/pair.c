/* Tests of two processes. pair_calls makes every call there is. */

#include "fixture.h"

#include <time.h>

#define SIZE 100000
#define FAR (DATA_SIZE / 2)

static void ask_about_the_nic(struct end *e)
{
	VIP_NIC_ATTRIBUTES nic;
	VIP_AUTODISCOVERY_LIST found;
	VIP_NET_ADDRESS *peer = address_of(e, peer_host, "");
	VIP_ULONG length = 256;
	char name[256];
	int peers = 0;

	OK(VipQueryNic(e->nic, &nic));
	TRUE(nic.NicAddressLen == 6 && nic.ThreadSafe && nic.MaxTransferSize >= 65536 && nic.MaxTransferSize < 1UL << 31);
	TRUE(nic.ReliabilityLevelSupport == 7 && nic.RDMAReadSupport == 6);
	gethostname(name, sizeof name);
	WANT(memcmp(address_of(e, name, "")->HostAddress, nic.LocalNicAddress, 6), 0);
	OK(VipNSGetHostByAddr(e->nic, peer, name, &length));
	TRUE(strcmp(name, peer_host) == 0 && length == strlen(name));
	OK(VipQuerySystemManagementInfo(e->nic, VIP_SMI_AUTODISCOVERY, &found));
	for (VIP_ULONG i = 0; i < found.NumAdAddrs; i++)
		peers += memcmp(found.ADAddrArray[i], peer, 10) == 0;
	WANT(peers, 1);
}

/* The server rejects one request, and accepts the next once its VI fits. */
static void serve(struct end *e)
{
	VIP_NET_ADDRESS *local = address_of(e, "localhost", "server"), *remote = calloc(1, 128);
	VIP_VI_ATTRIBUTES client, small = e->attributes;
	VIP_CONN_HANDLE request;

	OK(VipConnectWait(e->nic, local, FOREVER, remote, &client, &request));
	OK(VipConnectReject(request));
	BAD(VipConnectReject(request));
	OK(VipConnectWait(e->nic, local, -1, remote, &client, &request));
	WANT(memcmp(remote, address_of(e, peer_host, "client"), 128), 0);
	TRUE(client.MaxTransferSize == DATA_SIZE && client.EnableRdmaWrite == VIP_TRUE);
	small.MaxTransferSize = 100;
	OK(VipSetViAttributes(e->vi, &small));
	WANT(VipConnectAccept(request, e->vi), VIP_INVALID_MTU);
	OK(VipSetViAttributes(e->vi, &e->attributes));
	OK(VipConnectAccept(request, e->vi));
	BAD(VipConnectAccept(request, e->vi));
}

static void request(struct end *e)
{
	VIP_NET_ADDRESS *local = address_of(e, "localhost", "client"), *remote = address_of(e, peer_host, "server");
	VIP_VI_ATTRIBUTES server;

	WANT(VipConnectRequest(e->vi, local, address_of(e, peer_host, "nobody"), 60000, &server), VIP_NO_MATCH);
	WANT(VipConnectRequest(e->vi, local, remote, FOREVER, &server), VIP_REJECT);
	OK(VipConnectRequest(e->vi, local, remote, FOREVER, &server));
	WANT(server.ReliabilityLevel, level);
}

struct place {
	VIP_UINT64 address;
	VIP_MEM_HANDLE region;
};

/* Tells the other side where this one's data is, through a receive that it has posted at offset 0. */
static struct place swap_places(struct end *e)
{
	struct place place = {(VIP_UINT64)e->data, e->region};

	memcpy(e->data + 64, &place, sizeof place);
	post_send(e, message(e, 15, 64, sizeof place));
	WANT(sent(e), SENT);
	WANT(received(e), RECEIVED);
	memcpy(&place, e->data, sizeof place);
	return place;
}

/* Three segments run past the end of the structure. */
static void send_and_poll(struct end *e)
{
	VIP_DESCRIPTOR *d = message(e, 4, 128, 10), *done;
	VIP_DATA_SEGMENT *segments = (VIP_DATA_SEGMENT *)((char *)e + 4 * sizeof *d + sizeof d->Control);
	VIP_RETURN result;

	fill(e->data + 128, SIZE, side);
	segments[1] = (VIP_DATA_SEGMENT){{0}, 0, 0};
	segments[2] = (VIP_DATA_SEGMENT){{.Address = e->data + 138}, e->region, SIZE - 10};
	d->Control.SegCount = 3, d->Control.Length = SIZE;
	d->Control.Control = VIP_CONTROL_IMMEDIATE, d->Control.ImmediateData = 0xC0DE + side;
	post_send(e, d);
	while ((result = VipSendDone(e->vi, &done)) == VIP_NOT_DONE)
		;
	TRUE(result == VIP_SUCCESS && done == d && d->CS.Status == SENT);
	while ((result = VipRecvDone(e->vi, &done)) == VIP_NOT_DONE)
		;
	TRUE(result == VIP_SUCCESS && done == &e->d[1] && done->CS.Length == SIZE && filled(e->data + FAR, SIZE, !side));
	WANT(done->CS.Status, RECEIVED | VIP_STATUS_IMMEDIATE);
	WANT(done->CS.ImmediateData, 0xC0DE + !side);
}

/* Side 0 reads what it sent, and writes it back changed. */
static void read_and_write(struct end *e, struct place peer)
{
	if (side == 0) {
		post_send(e, rdma(e, 4, VIP_CONTROL_OP_RDMAREAD, peer.address + FAR, peer.region, FAR, SIZE));
		WANT(sent(e), VIP_STATUS_DONE | VIP_STATUS_OP_RDMA_READ);
		TRUE(filled(e->data + FAR, SIZE, 0));
		fill(e->data, SIZE, 9);
		post_send(e, rdma(e, 4, VIP_CONTROL_OP_RDMAWRITE | VIP_CONTROL_IMMEDIATE | VIP_CONTROL_QFENCE, peer.address + FAR + 1, peer.region, 0, SIZE));
		WANT(sent(e), WRITTEN);
	} else {
		WANT(received(e), VIP_STATUS_DONE | VIP_STATUS_OP_REMOTE_RDMA_WRITE | VIP_STATUS_IMMEDIATE);
		TRUE(filled(e->data + FAR + 1, SIZE, 9));
	}
}

static struct notice {
	sem_t given;
	VIP_NIC_HANDLE nic;
	VIP_VI_HANDLE vi;
	long what;
} notices[3];

static void on_entry(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN is_recv)
{
	struct notice *n = context;

	n->nic = nic, n->vi = vi, n->what += is_recv;
	sem_post(&n->given);
}

static void on_descriptor(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d)
{
	((struct notice *)context)->what = (long)d;
	on_entry(context, nic, vi, 0);
}

static void await_notice(int i, struct end *e, VIP_VI_HANDLE vi, long what)
{
	await(&notices[i].given);
	TRUE(notices[i].nic == e->nic && notices[i].vi == vi && notices[i].what == what);
}

static void notify(struct end *e)
{
	VIP_DESCRIPTOR *d;

	for (int i = 0; i < 3; i++)
		sem_init(&notices[i].given, 0, 0);
	OK(VipRecvNotify(e->vi, &notices[0], on_descriptor));
	post_send(e, message(e, 4, 0, 0));
	OK(VipSendNotify(e->vi, &notices[1], on_descriptor));
	await_notice(0, e, e->vi, (long)&e->d[3]);
	await_notice(1, e, e->vi, (long)&e->d[4]);
	WANT(VipSendDone(e->vi, &d), VIP_DESCRIPTOR_ERROR);
	WANT(d, NULL);
}

static VIP_VI_HANDLE use_a_cq(struct end *e, VIP_CQ_HANDLE cq)
{
	VIP_VI_HANDLE vi, named;
	VIP_BOOLEAN is_recv;
	VIP_DESCRIPTOR *d;
	VIP_RETURN result;

	OK(VipCreateVi(e->nic, &e->attributes, NULL, cq, &vi));
	VipSetUserData(vi, e);
	OK(VipResizeCQ(cq, 8));
	WANT(VipCQWait(cq, 1, &named, &is_recv), VIP_TIMEOUT);
	for (int i = 0; i < 3; i++)
		OK(VipPostRecv(vi, message(e, i, 0, 8), e->region));
	OK(VipConnectPeerRequest(vi, address_of(e, "localhost", "cq"), address_of(e, peer_host, "cq"), 60000));
	while ((result = VipConnectPeerDone(vi, NULL)) == VIP_NOT_DONE)
		;
	OK(result);
	for (int i = 0; i < 3; i++) {
		OK(VipPostSend(vi, message(e, 4, 8, 8), e->region));
		OK(VipSendWait(vi, FOREVER, &d));
	}
	OK(VipCQWait(cq, FOREVER, &named, &is_recv));
	TRUE(VipGetUserData(named) == e && is_recv == VIP_TRUE);
	while ((result = VipCQDone(cq, &named, &is_recv)) == VIP_NOT_DONE)
		;
	TRUE(result == VIP_SUCCESS && named == vi);
	OK(VipCQNotify(cq, &notices[2], on_entry));
	await_notice(2, e, vi, VIP_TRUE);
	for (int i = 0; i < 3; i++)
		TRUE(VipRecvDone(vi, &d) == VIP_SUCCESS && d == &e->d[i]);
	return vi;
}

static void take_apart(struct end *e)
{
	VIP_MEM_ATTRIBUTES memory;

	OK(VipDisconnect(e->vi));
	OK(VipDestroyVi(e->vi));
	OK(VipQueryMem(e->nic, e, e->region, &memory));
	TRUE(memory.Ptag == e->tag && memory.EnableRdmaRead);
	WANT(VipDestroyPtag(e->nic, e->tag), VIP_ERROR_RESOURCE);
	memory.Ptag = NULL;
	OK(VipSetMemAttributes(e->nic, e, e->region, &memory));
	OK(VipDestroyPtag(e->nic, e->tag));
	OK(VipDeregisterMem(e->nic, e, e->region));
	OK(VipNSShutdown(e->nic));
	OK(VipCloseNic(e->nic));
}

TEST(pair_calls)
{
	struct end *e = open_end();
	struct place peer;
	VIP_CQ_HANDLE cq;
	VIP_VI_HANDLE second;

	ask_about_the_nic(e);
	post_recv(e, message(e, 1, FAR, FAR));
	post_recv(e, message(e, 0, 0, sizeof peer));
	for (int i = 3 - side; i < 4; i++)
		post_recv(e, message(e, i, 0, 0));
	side ? serve(e) : request(e);
	WANT(state_of(e->vi), VIP_STATE_CONNECTED);
	send_and_poll(e);
	peer = swap_places(e); /* only now, so that no write lands on what has yet to be checked */
	read_and_write(e, peer);
	notify(e);
	OK(VipCreateCQ(e->nic, 1, &cq));
	second = use_a_cq(e, cq);
	if (side == 1) {
		VIP_ERROR_DESCRIPTOR *error = next_error(e);

		TRUE(error->ErrorCode == VIP_ERROR_CONN_LOST && error->ResourceCode == VIP_RESOURCE_VI);
		WANT(state_of(error->ViHandle), VIP_STATE_ERROR);
	}
	OK(VipDisconnect(second));
	OK(VipDestroyVi(second));
	OK(VipDestroyCQ(cq));
	take_apart(e);
}

/* Each side spins on a status and then on the tail of an RDMA Write. Yielding only spares a busy machine. */
TEST(pair_spin)
{
	struct end *e = open_end();
	struct place peer;
	volatile unsigned char *tail = e->data + FAR + SIZE - 1;

	post_recv(e, message(e, 0, 0, sizeof peer));
	post_recv(e, message(e, 1, 32, 16));
	join(e, e->vi, "spin");
	peer = swap_places(e);
	for (int round = 0; round < 5; round++) {
		fill(e->data + 128, SIZE, round);
		post_send(e, message(e, 2, 128, round + 1));
		while (!(e->d[1].CS.Status & VIP_STATUS_DONE))
			sched_yield();
		atomic_thread_fence(memory_order_acquire);
		TRUE(e->d[1].CS.Length == round + 1u && filled(e->data + 32, round + 1, round));
		WANT(received(e), RECEIVED);
		WANT(sent(e), SENT);
		post_recv(e, &e->d[1]); /* with its old status */

		post_send(e, rdma(e, 2, VIP_CONTROL_OP_RDMAWRITE, peer.address + FAR, peer.region, 128, SIZE));
		while (!*tail || !(e->d[2].CS.Status & VIP_STATUS_DONE))
			sched_yield();
		atomic_thread_fence(memory_order_acquire);
		TRUE(filled(e->data + FAR, SIZE, round));
		*tail = 0;
		WANT(sent(e), WRITTEN);
	}
}

static void *wait_for_ever(void *e)
{
	received(e);
	_exit(3);
}

/* Side 0 posts far more than can leave at once, and returns from main. */
TEST(pair_exit)
{
	struct end *e = open_end();
	pthread_t waiter;

	fill(e->data, DATA_SIZE, side);
	for (int i = 0; i < (side ? 9 : 1); i++)
		post_recv(e, message(e, i, 0, DATA_SIZE));
	join(e, e->vi, "exit");
	if (side == 0) {
		pthread_create(&waiter, NULL, wait_for_ever, e);
		for (int i = 1; i <= 8; i++)
			post_send(e, message(e, i, 0, DATA_SIZE));
		return;
	}
	for (int i = 0; i < 8; i++)
		WANT(received(e), RECEIVED);
	TRUE(filled(e->data, DATA_SIZE, 0));
	WANT(received(e), RECEIVED | VIP_STATUS_DESC_FLUSHED_ERROR);
	WANT(next_error(e)->ErrorCode, VIP_ERROR_CONN_LOST);
}

/* Side 0 sends its local variables, which its exit overwrites long before all of them have left. */
TEST(pair_exit_with_data_on_the_stack)
{
	struct end *e = open_end();
	unsigned char local[DATA_SIZE];
	VIP_MEM_HANDLE region;

	for (int i = 0; i < 8; i++)
		post_recv(e, message(e, i, 0, DATA_SIZE));
	join(e, e->vi, "stack");
	if (side == 1) {
		for (int i = 0; i < 8; i++)
			WANT(received(e), RECEIVED);
		TRUE(filled(e->data, DATA_SIZE, 0));
		return;
	}
	fill(local, DATA_SIZE, 0);
	OK(VipRegisterMem(e->nic, local, DATA_SIZE, NULL, &region));
	for (int i = 8; i < 16; i++) {
		message(e, i, 0, DATA_SIZE)->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = local}, region, DATA_SIZE};
		post_send(e, &e->d[i]);
	}
}

static void post_semaphore(VIP_PVOID semaphore, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d) { sem_post(semaphore); }

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Side 0 sends and disconnects. Side 1 looks for the message only when the connection has gone. */
TEST(pair_last_message_comes_before_the_error)
{
	struct end *e = open_end();
	static sem_t notified;
	long start = now_ms(), dequeued;

	post_recv(e, message(e, 0, 0, 0));
	join(e, e->vi, "last");
	if (side == 0) {
		post_send(e, message(e, 1, 0, 0));
		WANT(sent(e), SENT);
		OK(VipDisconnect(e->vi));
		return;
	}
	while (state_of(e->vi) != VIP_STATE_ERROR)
		usleep(1000);
	/* Handlers run in order, so an error that was due has been reported once this one has run. */
	sem_init(&notified, 0, 0);
	post_send(e, message(e, 1, 0, 0));
	OK(VipSendNotify(e->vi, &notified, post_semaphore));
	await(&notified);
	/* On a machine that stalls for a second, the error rightly stops waiting. */
	TRUE(e->reported == 0 || now_ms() - start >= 1000);
	dequeued = now_ms();
	WANT(received(e), RECEIVED);
	WANT(next_error(e)->ErrorCode, VIP_ERROR_CONN_LOST);
	/* No further call showed that the receive had returned, so the error waited for one. */
	TRUE(now_ms() - dequeued >= 100 || now_ms() - start >= 1000);
}
