/* SPDX-License-Identifier: BSD-3-Clause */
/* Collectives, at sizes that make Open MPI choose different algorithms. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>

static void for_each_size(void (*run)(size_t size))
{
    static const size_t sizes[] = {8, 1000, 100000, 1500000};

    for (size_t i = 0; i < COUNT_OF(sizes) - scaled(1, 0); i++)
        run(sizes[i]);
}

static void broadcast(size_t size)
{
    for (int root = 0; root < job.size; root++) {
        struct guarded buffer = guarded_new(size, 0);

        if (job.rank == root)
            pattern_fill(buffer.data, size, seed_of(root, 0, size));
        MPI_Bcast(buffer.data, (int)size, MPI_BYTE, root, MPI_COMM_WORLD);
        guarded_check_and_free(&buffer, seed_of(root, 0, size));
    }
}

static void allreduce(size_t size)
{
    size_t count = size / sizeof(int64_t);
    int64_t *values = allocate(size);
    int64_t rank_sum = (int64_t)job.size * (job.size + 1) / 2;

    for (size_t i = 0; i < count; i++)
        values[i] = (int64_t)(i + 1) * (job.rank + 1);
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (size_t i = 0; i < count; i++)
        expect_equal(values[i], (int64_t)(i + 1) * rank_sum, "a sum");
    free(values);
}

static void allgather(size_t size)
{
    unsigned char *all = allocate(size * (size_t)job.size);

    pattern_fill(all + size * (size_t)job.rank, size, seed_of(job.rank, 0, size));
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)size, MPI_BYTE, MPI_COMM_WORLD);
    for (int peer = 0; peer < job.size; peer++)
        pattern_check(all + size * (size_t)peer, size, seed_of(peer, 0, size));
    free(all);
}

static void alltoall(size_t size)
{
    unsigned char *outgoing = allocate(size * (size_t)job.size);
    unsigned char *incoming = allocate(size * (size_t)job.size);

    for (int peer = 0; peer < job.size; peer++)
        pattern_fill(outgoing + size * (size_t)peer, size, seed_of(job.rank, peer, size));
    MPI_Alltoall(outgoing, (int)size, MPI_BYTE, incoming, (int)size, MPI_BYTE, MPI_COMM_WORLD);
    for (int peer = 0; peer < job.size; peer++)
        pattern_check(incoming + size * (size_t)peer, size, seed_of(peer, job.rank, size));
    free(outgoing);
    free(incoming);
}

void case_broadcast(void)
{
    for_each_size(broadcast);
}

void case_allreduce(void)
{
    for_each_size(allreduce);
}

void case_allgather(void)
{
    for_each_size(allgather);
}

void case_alltoall(void)
{
    for_each_size(alltoall);
}
