/* Starts the library, has it run a handler and exits, without calling the C library. */

#include <vipl.h>

static volatile int notified;

static void notify(VIP_PVOID context, VIP_NIC_HANDLE nic, VIP_VI_HANDLE vi, VIP_DESCRIPTOR *d)
{
	(void)context, (void)nic, (void)vi, (void)d;
	notified = 1;
}

int main(void)
{
	static VIP_DESCRIPTOR d __attribute__((aligned(VIP_DESCRIPTOR_ALIGNMENT)));
	static VIP_VI_ATTRIBUTES attributes = {.ReliabilityLevel = VIP_SERVICE_RELIABLE_DELIVERY};
	VIP_NIC_HANDLE nic;
	VIP_MEM_HANDLE region;
	VIP_VI_HANDLE vi;

	if (VipOpenNic("via_lo", &nic) || VipRegisterMem(nic, &d, sizeof d, 0, &region) || VipCreateVi(nic, &attributes, 0, 0, &vi) ||
		VipPostSend(vi, &d, region) || VipSendNotify(vi, 0, notify))
		return 1;
	while (!notified)
		;
	return 0;
}
