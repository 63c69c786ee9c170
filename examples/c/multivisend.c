/*
 * Many threads send on one VI. Every message must arrive once, intact and in its
 * thread's order. multivisend.yaml runs this on networks that do and do not allow it.
 */

#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "common.h"

enum { THREADS = 64, MESSAGES = 32, TOTAL = THREADS * MESSAGES };

static struct endpoint e;

/* A message starts with its index, and the rest follows from that. */
static void fill(struct slot *slot, VIP_UINT32 index)
{
	size_t i;

	for (i = 0; i < sizeof slot->words / sizeof *slot->words; i++)
		slot->words[i] = index * (i + 1);
}

/*
 * The send queue is first in, first out, so a thread gets back whichever
 * descriptor is oldest, and goes on with that one.
 */
static void *send_all(void *argument)
{
	int thread = (intptr_t)argument, message;
	VIP_DESCRIPTOR *d = &e.slots[thread].descriptor;

	for (message = 0; message < MESSAGES; message++) {
		fill((struct slot *)d, thread * MESSAGES + message);
		CHECK(VipPostSend(e.vi, d, e.region));
		CHECK(VipSendWait(e.vi, VIP_INFINITE, &d));
	}
	return NULL;
}

static int sender(char *receiver)
{
	pthread_t threads[THREADS];
	intptr_t i;

	connect_endpoint(&e, receiver, "multivisend");
	for (i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, send_all, (void *)i) != 0)
			abort();
	for (i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	CHECK(VipDisconnect(e.vi));
	return 0;
}

static int fail(int index, const char *what)
{
	fprintf(stderr, "thread %d, message %d %s\n", index / MESSAGES, index % MESSAGES, what);
	return 1;
}

/* The sender's disconnect flushes the receives that are left, so no timeout has to guess what is lost. */
static int receiver(void)
{
	static char seen[TOTAL];
	int next[THREADS] = {0}, late = -1, i;
	VIP_DESCRIPTOR *d;

	for (i = 0; i <= TOTAL; i++)
		CHECK(VipPostRecv(e.vi, &e.slots[i].descriptor, e.region));
	connect_endpoint(&e, NULL, "multivisend");
	while (VipRecvWait(e.vi, VIP_INFINITE, &d) == VIP_SUCCESS) {
		struct slot *got = (struct slot *)d, want;
		VIP_UINT32 index = got->words[0];

		fill(&want, index);
		if (index >= TOTAL || d->CS.Length != sizeof want.words || memcmp(got->words, want.words, sizeof want.words) != 0)
			return fail(index, "is damaged");
		if (seen[index]++)
			return fail(index, "arrived twice");
		if ((int)index < next[index / MESSAGES] && late < 0)
			late = index;
		next[index / MESSAGES] = index + 1;
	}
	for (i = 0; i < TOTAL; i++)
		if (!seen[i])
			return fail(i, "never arrived");
	if (late >= 0)
		return fail(late, "arrived out of order");
	printf("all %d messages arrived\n", TOTAL);
	return 0;
}

int main(int argc, char **argv)
{
	const char *device = "/dev/via_eth0";
	VIP_RELIABILITY_LEVEL level = VIP_SERVICE_UNRELIABLE;
	int option;

	while ((option = getopt(argc, argv, "d:r")) == 'd' || option == 'r') {
		if (option == 'd')
			device = optarg;
		else
			level = VIP_SERVICE_RELIABLE_DELIVERY;
	}
	if (option != -1 || argc - optind > 1) {
		fprintf(stderr, "usage: multivisend [-d DEVICE] [-r] [RECEIVER]    -r is Reliable Delivery\n"
			"example: multivisend -d via_lo & multivisend -d via_lo localhost\n");
		return 2;
	}
	open_endpoint(&e, device, level, TOTAL + 1);
	return argv[optind] ? sender(argv[optind]) : receiver();
}
