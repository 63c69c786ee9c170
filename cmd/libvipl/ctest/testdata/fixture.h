#ifndef FIXTURE_H
#define FIXTURE_H

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <vipl.h>

#define WANT(got, want) want_equal((long)(got), (long)(want), #got, __FILE__, __LINE__)
#define TRUE(condition) WANT(!!(condition), 1)
#define OK(call) WANT(call, VIP_SUCCESS)
#define BAD(call) WANT(call, VIP_INVALID_PARAMETER)
void want_equal(long got, long want, const char *what, const char *file, int line);

/* TEST defines a test that main can run by its name. */
#define TEST(name)                                                                    \
	static void test_##name(void);                                                \
	__attribute__((constructor)) static void add_##name(void) { add_test(#name, test_##name); } \
	static void test_##name(void)
void add_test(const char *name, void (*run)(void));

/* From the command line. A test of two processes runs once as each side. */
extern char *device, *peer_host;
extern VIP_RELIABILITY_LEVEL level;
extern int side;

#define FOREVER VIP_INFINITE
#define DATA_SIZE (256 << 10)

/* An end has a NIC handle, a VI, and one region that allows RDMA. */
struct end {
	VIP_DESCRIPTOR d[16];
	unsigned char data[DATA_SIZE];

	VIP_NIC_HANDLE nic;
	VIP_PROTECTION_HANDLE tag;
	VIP_MEM_HANDLE region;
	VIP_VI_HANDLE vi;
	VIP_VI_ATTRIBUTES attributes;
	VIP_ERROR_DESCRIPTOR errors[16];
	int reported, taken;
	sem_t has_error;
};

struct end *open_end(void);
VIP_ERROR_DESCRIPTOR *next_error(struct end *e);
VIP_VI_STATE state_of(VIP_VI_HANDLE vi);
VIP_NET_ADDRESS *address_of(struct end *e, char *host, const char *discriminator);

/* join connects a VI to the other side's, and link_ends connects two ends of this process. */
void join(struct end *e, VIP_VI_HANDLE vi, const char *discriminator);
void link_ends(struct end *a, struct end *b);

/* These fill in descriptor i, over a range of the end's data. */
VIP_DESCRIPTOR *message(struct end *e, int i, size_t offset, size_t length);
VIP_DESCRIPTOR *rdma(struct end *e, int i, int op, VIP_UINT64 remote, VIP_MEM_HANDLE region, size_t offset, size_t length);

void post_send(struct end *e, VIP_DESCRIPTOR *d);
void post_recv(struct end *e, VIP_DESCRIPTOR *d);
/* These wait for the oldest descriptor, and return its status. */
VIP_UINT32 sent(struct end *e);
VIP_UINT32 received(struct end *e);

#define SENT (VIP_STATUS_DONE | VIP_STATUS_OP_SEND)
#define RECEIVED (VIP_STATUS_DONE | VIP_STATUS_OP_RECEIVE)
#define WRITTEN (VIP_STATUS_DONE | VIP_STATUS_OP_RDMA_WRITE)

/* Handlers that must not be called. */
void never(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d);
void never_cq(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN is_recv);

void fill(unsigned char *data, size_t length, int seed);
int filled(const unsigned char *data, size_t length, int seed);
void await(sem_t *semaphore);

#endif
