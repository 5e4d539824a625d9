/* SPDX-License-Identifier: BSD-3-Clause */
/* Times MPI_Alltoall on any number of ranks, and checks its bytes.
 * Usage: alltoall SECONDS_PER_SIZE
 * Prints "name value us 0 0" for each slice, as the yardstick does. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SLICES = 5, LEAST_CALLS = 4 };

static int rank, ranks;

static unsigned char pattern(int sender, int receiver, size_t at)
{
    return (unsigned char)(1 + (at * 31 + (size_t)sender * 7 + (size_t)receiver * 13) % 255);
}

/* The slowest rank's seconds. */
static double timed(const unsigned char *out, unsigned char *in, int size, long calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    for (long i = 0; i < calls; i++)
        MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static void run(size_t size, double budget)
{
    size_t total = size * (size_t)ranks;
    unsigned char *out = malloc(total), *in = calloc(total, 1);
    long calls = LEAST_CALLS;
    if (!out || !in)
        abort();
    for (size_t at = 0; at < total; at++)
        out[at] = pattern(rank, (int)(at / size), at % size);
    timed(out, in, (int)size, 8L * LEAST_CALLS);
    while (timed(out, in, (int)size, calls) < budget / (2 * SLICES))
        calls *= 2;
    for (int slice = 0; slice < SLICES; slice++) {
        double seconds = timed(out, in, (int)size, calls);
        if (rank == 0)
            printf("alltoall_%zu %.3f us 0 0\n", size, seconds / (double)calls * 1e6);
    }
    for (size_t at = 0; at < total; at++) {
        if (in[at] != pattern((int)(at / size), rank, at % size)) {
            fprintf(stderr, "alltoall: wrong byte at offset %zu\n", at);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    static const size_t sizes[] = {8, 1024, 8192, 32768, 262144};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        run(sizes[i], argc > 1 ? strtod(argv[1], NULL) : 0.05);
    return MPI_Finalize();
}
