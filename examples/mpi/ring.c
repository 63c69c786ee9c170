// Each rank passes blocks round a ring, and checks every word that it receives.
#include <mpi.h>
#include <stdio.h>

enum { WORDS = 16384, ROUNDS = 8 };

static int word(int rank, int round, int place) { return (rank * ROUNDS + round) * WORDS + place; }

int main(int argc, char **argv) {
	static int out[WORDS], in[WORDS];
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, ranks, length, wrong = 0, all_wrong;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Get_processor_name(host, &length);
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < WORDS; i++)
			out[i] = word(rank, round, i);
		MPI_Sendrecv(out, WORDS, MPI_INT, next, round, in, WORDS, MPI_INT, previous, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		for (int i = 0; i < WORDS; i++)
			wrong += in[i] != word(previous, round, i);
	}
	MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	printf("rank %d on %s: %zu bytes received, %d wrong words in all\n", rank, host, ROUNDS * sizeof in, all_wrong);
	MPI_Finalize();
	return all_wrong != 0;
}
