/* SPDX-License-Identifier: BSD-3-Clause */
/* Contiguous messages of every size, alignment and mode. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>

/* In a ring some neighbours share a host and some do not, so one lap tries both paths. */
static void sweep(struct sizes sizes)
{
    struct route route = route_in_ring(1);

    exchange(&route, sizes);
    if (!job.quick) {
        route = route_in_ring(job.size - 1);
        route.arrival = ARRIVE_UNEXPECTED;
        exchange(&route, sizes);
    }
    free(sizes.values);
}

void case_small_sizes(void)
{
    sweep(sizes_small());
}

void case_powers_of_two(void)
{
    sweep(sizes_powers());
}

void case_boundaries(void)
{
    sweep(sizes_around_limits());
}

void case_alignments(void)
{
    static const size_t offsets[] = {1, 7, 0, 4, 63, 2, 3, 8, 13, 32};
    size_t count = scaled(2, COUNT_OF(offsets));
    struct route route = route_in_ring(1);

    for (size_t i = 0; i < count * count; i++) {
        route.send_misalignment = offsets[i / count];
        route.receive_misalignment = offsets[i % count];
        route.arrival = i % 2 ? ARRIVE_UNEXPECTED : ARRIVE_EXPECTED;
        route.tag = (int)i;
        exchange_each_protocol(&route);
    }
}

/* Blocking calls on an idle path, often enough for a busy peer's fast path to be set up and to wrap. */
void case_ping_pong(void)
{
    unsigned char buffer[600];
    int partner = job.size - 1 - job.rank;

    if (partner == job.rank)
        return;
    for (size_t turn = 0; turn < scaled(200, 10000); turn++) {
        size_t size = turn * 37 % sizeof(buffer);

        if ((turn % 2 == 0) == (job.rank < partner)) {
            pattern_fill(buffer, size, seed_of(job.rank, partner, turn));
            MPI_Send(buffer, (int)size, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, (int)size, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            pattern_check(buffer, size, seed_of(partner, job.rank, turn));
        }
    }
}

typedef int send_function(const void *, int, MPI_Datatype, int, int, MPI_Comm);

/* The buffer is overwritten as soon as the send returns, which a transport that still reads it delivers. */
static void send_round_ring(send_function *send, size_t size, size_t serial)
{
    struct guarded incoming = guarded_new(size, 0);
    void *outgoing = allocate(size);
    MPI_Request request;

    MPI_Irecv(incoming.data, (int)size, MPI_BYTE, rank_before(1), 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    pattern_fill(outgoing, size, seed_of(job.rank, rank_after(1), serial));
    send(outgoing, (int)size, MPI_BYTE, rank_after(1), 0, MPI_COMM_WORLD);
    pattern_fill(outgoing, size, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    guarded_check_and_free(&incoming, seed_of(rank_before(1), job.rank, serial));
    free(outgoing);
}

void case_send_modes(void)
{
    static send_function *const modes[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    struct sizes sizes = sizes_one_per_protocol();
    int room = (int)(2 * MIB);
    void *attached = allocate((size_t)room);

    MPI_Buffer_attach(attached, room);
    for (size_t i = 0; i < COUNT_OF(modes) * sizes.count; i++)
        send_round_ring(modes[i / sizes.count], sizes.values[i % sizes.count], i);
    MPI_Buffer_detach((void *)&attached, &room);
    free(attached);
    free(sizes.values);
}

void case_self(void)
{
    struct route route = route_in_ring(0);

    exchange_each_protocol(&route);
    route.arrival = ARRIVE_UNEXPECTED;
    exchange_each_protocol(&route);
}
