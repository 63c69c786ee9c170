#include "fixture.h"

#include <malloc.h>

char *device, *peer_host;
VIP_RELIABILITY_LEVEL level;
int side;

static struct {
	const char *name;
	void (*run)(void);
} tests[64];
static int test_count;

void add_test(const char *name, void (*run)(void))
{
	tests[test_count].name = name;
	tests[test_count++].run = run;
}

/* ctest NAME DEVICE LEVEL SIDE PEER runs a test. With no arguments, it lists them. */
int main(int argc, char **argv)
{
	for (int i = 0; i < test_count; i++) {
		if (argc == 1) {
			puts(tests[i].name);
		} else if (argc == 6 && strcmp(argv[1], tests[i].name) == 0) {
			device = argv[2], level = atoi(argv[3]), side = atoi(argv[4]), peer_host = argv[5];
			tests[i].run();
			return 0;
		}
	}
	return argc != 1;
}

void want_equal(long got, long want, const char *what, const char *file, int line)
{
	if (got != want) {
		fprintf(stderr, "%s:%d: %s is %#lx, want %#lx\n", file, line, what, got, want);
		_exit(1);
	}
}

static void note_error(VIP_PVOID context, VIP_ERROR_DESCRIPTOR *error)
{
	struct end *e = context;

	TRUE(e->reported < 16);
	e->errors[e->reported++] = *error;
	sem_post(&e->has_error);
}

struct end *open_end(void)
{
	struct end *e = memalign(VIP_DESCRIPTOR_ALIGNMENT, sizeof *e);
	VIP_MEM_ATTRIBUTES memory = {NULL, VIP_TRUE, VIP_TRUE};

	memset(e, 0, sizeof *e);
	sem_init(&e->has_error, 0, 0);
	OK(VipOpenNic(device, &e->nic));
	OK(VipErrorCallback(e->nic, e, note_error));
	OK(VipNSInit(e->nic, NULL));
	OK(VipCreatePtag(e->nic, &e->tag));
	memory.Ptag = e->tag;
	OK(VipRegisterMem(e->nic, e, sizeof e->d + sizeof e->data, &memory, &e->region));
	e->attributes = (VIP_VI_ATTRIBUTES){level, DATA_SIZE, 0, e->tag, VIP_TRUE, level != VIP_SERVICE_UNRELIABLE};
	OK(VipCreateVi(e->nic, &e->attributes, NULL, NULL, &e->vi));
	return e;
}

VIP_ERROR_DESCRIPTOR *next_error(struct end *e)
{
	await(&e->has_error);
	WANT(e->errors[e->taken].NicHandle, e->nic);
	return &e->errors[e->taken++];
}

VIP_VI_STATE state_of(VIP_VI_HANDLE vi)
{
	VIP_VI_STATE state;
	VIP_VI_ATTRIBUTES attributes;
	VIP_BOOLEAN empty;

	OK(VipQueryVi(vi, &state, &attributes, &empty, &empty));
	return state;
}

VIP_NET_ADDRESS *address_of(struct end *e, char *host, const char *discriminator)
{
	VIP_NET_ADDRESS *address = calloc(1, 128);

	address->DiscriminatorLen = strlen(discriminator);
	memcpy((char *)address + 10, discriminator, address->DiscriminatorLen);
	OK(VipNSGetHostByName(e->nic, host, address, 0));
	return address;
}

static void request_peer(struct end *e, VIP_VI_HANDLE vi, const char *discriminator)
{
	OK(VipConnectPeerRequest(vi, address_of(e, "localhost", discriminator), address_of(e, peer_host, discriminator), FOREVER));
}

void join(struct end *e, VIP_VI_HANDLE vi, const char *discriminator)
{
	VIP_VI_ATTRIBUTES peer;

	request_peer(e, vi, discriminator);
	OK(VipConnectPeerWait(vi, &peer));
	WANT(peer.ReliabilityLevel, level);
}

void link_ends(struct end *a, struct end *b)
{
	char name[32];

	sprintf(name, "%p", (void *)a);
	request_peer(a, a->vi, name);
	join(b, b->vi, name);
	OK(VipConnectPeerWait(a->vi, NULL));
}

VIP_DESCRIPTOR *message(struct end *e, int i, size_t offset, size_t length)
{
	VIP_DESCRIPTOR *d = memset(&e->d[i], 0, sizeof *d);

	d->CS.SegCount = 1;
	d->CS.Length = length;
	d->DS[0].Local = (VIP_DATA_SEGMENT){{.Address = e->data + offset}, e->region, length};
	return d;
}

VIP_DESCRIPTOR *rdma(struct end *e, int i, int op, VIP_UINT64 remote, VIP_MEM_HANDLE region, size_t offset, size_t length)
{
	VIP_DESCRIPTOR *d = message(e, i, offset, length);

	d->CS.SegCount = 2;
	d->CS.Control = op;
	d->DS[1] = d->DS[0];
	d->DS[0].Remote = (VIP_ADDRESS_SEGMENT){{remote}, region, 0};
	return d;
}

void post_send(struct end *e, VIP_DESCRIPTOR *d) { OK(VipPostSend(e->vi, d, e->region)); }
void post_recv(struct end *e, VIP_DESCRIPTOR *d) { OK(VipPostRecv(e->vi, d, e->region)); }

static VIP_UINT32 status_of(VIP_RETURN (*wait)(VIP_VI_HANDLE, VIP_ULONG, VIP_DESCRIPTOR **), VIP_VI_HANDLE vi)
{
	VIP_DESCRIPTOR *d;
	VIP_RETURN result = wait(vi, FOREVER, &d);

	TRUE(d);
	WANT(result, d->CS.Status & VIP_STATUS_ERROR_MASK ? VIP_DESCRIPTOR_ERROR : VIP_SUCCESS);
	return d->CS.Status;
}

VIP_UINT32 sent(struct end *e) { return status_of(VipSendWait, e->vi); }
VIP_UINT32 received(struct end *e) { return status_of(VipRecvWait, e->vi); }

void never(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d) { abort(); }
void never_cq(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_BOOLEAN is_recv) { abort(); }

/* No byte is zero. */
static unsigned char pattern(size_t i, int seed) { return (i + i / 255 + 7 * seed) % 255 + 1; }

void fill(unsigned char *data, size_t length, int seed)
{
	for (size_t i = 0; i < length; i++)
		data[i] = pattern(i, seed);
}

int filled(const unsigned char *data, size_t length, int seed)
{
	for (size_t i = 0; i < length; i++)
		if (data[i] != pattern(i, seed))
			return 0;
	return 1;
}

void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		;
}
