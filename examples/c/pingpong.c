/* Bounces a 64-byte message between two processes, and prints the median latency. */

#include <time.h>
#include <unistd.h>

#include "common.h"

#define MAX_TRIPS 100000000

/* With two receives posted, a reply never has to wait for one. */
enum { RECEIVES = 2, SEND = RECEIVES, SLOTS };

static struct endpoint e;

static long now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000L + t.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void send_number(long trip)
{
	e.slots[SEND].words[0] = trip;
	CHECK(VipPostSend(e.vi, &e.slots[SEND].descriptor, e.region));
}

/* Checks a message, and posts its receive again. */
static void check_number(VIP_DESCRIPTOR *d, long trip)
{
	if (((struct slot *)d)->words[0] != trip) {
		fprintf(stderr, "the message of round trip %ld is damaged\n", trip);
		exit(1);
	}
	CHECK(VipPostRecv(e.vi, d, e.region));
}

static void ping(long trips)
{
	long trip, *times = calloc(trips, sizeof *times);
	VIP_DESCRIPTOR *d;

	if (!times)
		abort();
	for (trip = 0; trip < trips; trip++) {
		long start = now_ns();

		send_number(trip);
		CHECK(VipRecvWait(e.vi, VIP_INFINITE, &d));
		times[trip] = now_ns() - start;
		check_number(d, trip);
		CHECK(VipSendWait(e.vi, VIP_INFINITE, &d));
	}
	qsort(times, trips, sizeof *times, compare);
	printf("%ld ns one way, the median of %ld round trips\n", times[trips / 2] / 2, trips);
	free(times);
}

static void pong(long trips)
{
	VIP_DESCRIPTOR *d, *sent;
	long trip;

	for (trip = 0; trip < trips; trip++) {
		CHECK(VipRecvWait(e.vi, VIP_INFINITE, &d));
		if (trip > 0)
			CHECK(VipSendWait(e.vi, VIP_INFINITE, &sent));
		send_number(trip);
		check_number(d, trip);
	}
	CHECK(VipSendWait(e.vi, VIP_INFINITE, &sent));
}

int main(int argc, char **argv)
{
	const char *device = "/dev/via_eth0";
	long trips = 10000;
	int option, i;

	while ((option = getopt(argc, argv, "d:n:")) == 'd' || option == 'n') {
		if (option == 'd')
			device = optarg;
		else
			trips = atol(optarg);
	}
	if (option != -1 || trips < 1 || trips > MAX_TRIPS || argc - optind > 1) {
		fprintf(stderr, "usage: pingpong [-d DEVICE] [-n TRIPS] [SERVER]\n"
			"example: pingpong -d via_lo & pingpong -d via_lo localhost\n");
		return 2;
	}
	open_endpoint(&e, device, VIP_SERVICE_RELIABLE_DELIVERY, SLOTS);
	for (i = 0; i < RECEIVES; i++)
		CHECK(VipPostRecv(e.vi, &e.slots[i].descriptor, e.region));
	connect_endpoint(&e, argv[optind], "pingpong");
	if (argv[optind])
		ping(trips);
	else
		pong(trips);
	CHECK(VipCloseNic(e.nic));
	return 0;
}
