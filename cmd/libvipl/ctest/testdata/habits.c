/* Whole patterns from the programs of VIA's time. */

#include "fixture.h"

#include <sys/wait.h>

/* VIP_ULONG had 32 bits, so programs keep these in an int. */
TEST(limits_survive_an_int)
{
	VIP_NIC_ATTRIBUTES nic;

	OK(VipQueryNic(open_end()->nic, &nic));
	VIP_ULONG limits[] = {nic.MaxRegisterBytes, nic.MaxRegisterRegions, nic.MaxRegisterBlockBytes, nic.MaxVI,
		nic.MaxDescriptorsPerQueue, nic.MaxCQ, nic.MaxCQEntries, nic.MaxTransferSize, nic.NativeMTU, nic.MaxPtags};
	for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
		TRUE((int)limits[i] >= 1024);
}

static sem_t released, reached;

static void hold_up(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d)
{
	await(&released);
	sem_post(&reached);
}

/* An idle VI flushes a send at once. */
static void hold_up_handlers(struct end *e)
{
	post_send(e, message(e, 0, 0, 0));
	OK(VipSendNotify(e->vi, NULL, hold_up));
}

/* A program frees a handler's context once it has destroyed the queue. */
TEST(destroying_cancels_handlers_that_are_due)
{
	struct end *e = open_end();
	VIP_DESCRIPTOR *d;
	void *vi, *cq;

	sem_init(&released, 0, 0), sem_init(&reached, 0, 0);
	hold_up_handlers(e);
	OK(VipCreateCQ(e->nic, 1, &cq)), OK(VipCreateVi(e->nic, &e->attributes, cq, NULL, &vi));
	OK(VipCQNotify(cq, NULL, never_cq)), OK(VipPostSend(vi, message(e, 1, 0, 0), e->region));
	OK(VipPostRecv(vi, message(e, 2, 0, 0), e->region)), OK(VipRecvNotify(vi, NULL, never));
	OK(VipDisconnect(vi));
	WANT(VipSendDone(vi, &d), VIP_DESCRIPTOR_ERROR);
	OK(VipDestroyVi(vi)), OK(VipDestroyCQ(cq));
	hold_up_handlers(e);
	for (int i = 0; i < 2; i++)
		sem_post(&released), await(&reached);
}

#define PUT 65472

/* What a client asks for: that the server write PUT bytes of a pattern there. */
struct order {
	VIP_UINT64 address;
	int region, seed;
};

enum { ORDERS = 3 };
static const char *servers[] = {"first", "second"};

/* As in ARMCI, a thread serves the other side through a NIC handle of its own, on a VI with no tag. */
static void *serve_orders(void *own)
{
	struct end *e = own;
	VIP_NET_ADDRESS *local = address_of(e, "localhost", servers[side]), *remote = address_of(e, "localhost", "room");
	VIP_BOOLEAN is_recv;
	VIP_DESCRIPTOR *d;
	void *cq, *request, *vi;

	e->attributes.Ptag = NULL;
	OK(VipCreateCQ(e->nic, 1, &cq)), OK(VipCreateVi(e->nic, &e->attributes, NULL, cq, &e->vi));
	post_recv(e, message(e, 0, 0, 2 * DATA_SIZE));
	OK(VipConnectWait(e->nic, local, -1, remote, NULL, &request)), OK(VipConnectAccept(request, e->vi));
	for (int i = 0; i < ORDERS; i++) {
		struct order order;

		OK(VipCQWait(cq, -1, &vi, &is_recv)), OK(VipRecvDone(vi, &d));
		memcpy(&order, e->data, sizeof order);
		post_recv(e, d);
		fill(e->data + 64, PUT, order.seed);
		post_send(e, rdma(e, 1, VIP_CONTROL_OP_RDMAWRITE, order.address, order.region, 64, PUT));
		WANT(sent(e), WRITTEN);
	}
	return NULL;
}

/* As with a registration cache, the buffer is also in an older region, which goes first. */
static void fetch(struct end *e, unsigned char *buffer, int seed)
{
	VIP_MEM_ATTRIBUTES writable = {e->tag, VIP_TRUE, VIP_FALSE};
	VIP_MEM_HANDLE older, region;
	volatile unsigned char *tail = buffer + PUT - 1;

	memset(buffer, 0, PUT);
	OK(VipRegisterMem(e->nic, buffer, PUT / 2, NULL, &older)), OK(VipRegisterMem(e->nic, buffer, PUT, &writable, &region));
	OK(VipDeregisterMem(e->nic, buffer, older));
	memcpy(e->data, &(struct order){(VIP_UINT64)buffer, region, seed}, sizeof(struct order));
	post_send(e, message(e, 0, 0, sizeof(struct order)));
	while (!*tail)
		sched_yield();
	atomic_thread_fence(memory_order_acquire);
	TRUE(filled(buffer, PUT, seed));
	WANT(sent(e), SENT);
	OK(VipDeregisterMem(e->nic, buffer, region));
}

TEST(pair_server_threads)
{
	static unsigned char in_data[PUT];
	unsigned char on_stack[PUT + 1], *buffers[ORDERS] = {in_data, on_stack + 1, malloc(PUT)};
	struct end *e = open_end();
	VIP_NET_ADDRESS *local = address_of(e, "localhost", "from"), *remote = address_of(e, peer_host, servers[!side]);
	VIP_RETURN result;
	pthread_t server;

	pthread_create(&server, NULL, serve_orders, open_end());
	OK(VipNSShutdown(e->nic));
	while ((result = VipConnectRequest(e->vi, local, remote, 60000, NULL)) == VIP_NO_MATCH)
		usleep(1000);
	OK(result);
	for (int i = 0; i < ORDERS; i++)
		fetch(e, buffers[i], i + side);
	pthread_join(server, NULL);
}

/* A launcher forks its workers before any of them uses VIPL. With one address for both, their connections' names decide who asks. */
TEST(forked_workers_connect)
{
	pid_t child = fork();
	struct end *e = open_end();
	int status;

	post_recv(e, message(e, 0, 0, 0));
	join(e, e->vi, "workers");
	post_send(e, message(e, 1, 0, 0));
	WANT(received(e), RECEIVED);
	if (child != 0)
		TRUE(waitpid(child, &status, 0) == child && status == 0);
}
