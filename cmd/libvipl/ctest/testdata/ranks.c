/* Each rank prints its host's name, and the name of the node whose NIC it has opened. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <vipl.h>

int main(int argc, char **argv)
{
	char host[64], owner[64];
	VIP_ULONG length = sizeof owner;
	VIP_NET_ADDRESS *address = calloc(1, 128);
	VIP_NIC_ATTRIBUTES attributes;
	VIP_NIC_HANDLE nic;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (gethostname(host, sizeof host) || VipOpenNic("/dev/via_eth0", &nic) || VipQueryNic(nic, &attributes) || VipNSInit(nic, NULL))
		return 1;
	address->HostAddressLen = attributes.NicAddressLen;
	memcpy(address->HostAddress, attributes.LocalNicAddress, attributes.NicAddressLen);
	if (VipNSGetHostByAddr(nic, address, owner, &length))
		return 1;
	printf("rank %d on %s has the NIC of %s\n", rank, host, owner);
	fflush(stdout);
	return MPI_Finalize();
}
