/* SPDX-License-Identifier: BSD-3-Clause */
/* The first and the last messages of a job. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>

enum { GREETING = 200 };

/* Every rank sends to every other before it receives, so connection requests cross. */
static void greet_everyone(void)
{
    size_t ranks = (size_t)job.size;
    unsigned char(*outgoing)[GREETING] = allocate(ranks * GREETING);
    unsigned char incoming[GREETING];
    MPI_Request *requests = (MPI_Request *)allocate(ranks * sizeof(MPI_Request));

    for (int distance = 1; distance < job.size; distance++) {
        pattern_fill(outgoing[distance], GREETING, seed_of(job.rank, rank_after(distance), 0));
        MPI_Isend(outgoing[distance], GREETING, MPI_BYTE, rank_after(distance), 0, MPI_COMM_WORLD,
                  &requests[distance]);
    }
    for (int distance = 1; distance < job.size; distance++) {
        MPI_Recv(incoming, GREETING, MPI_BYTE, rank_before(distance), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        pattern_check(incoming, GREETING, seed_of(rank_before(distance), job.rank, 0));
    }
    for (int distance = 1; distance < job.size; distance++)
        MPI_Wait(&requests[distance], MPI_STATUS_IGNORE);
    free((void *)requests);
    free(outgoing);
}

void case_first_alltoall(void)
{
    greet_everyone();
}

/* The last rank leaves its peers' connection requests unanswered for longer than they wait before retrying.
 */
void case_late_peer(void)
{
    if (job.rank == job.size - 1)
        sleep_ms(3000);
    greet_everyone();
}

/* The senders are in MPI_Finalize, as far as their sends let them, before rank 0 begins to receive. */
void case_last_words(void)
{
    enum { COUNT = 300 };
    unsigned char buffer[GREETING];

    if (job.rank != 0) {
        for (size_t i = 0; i < COUNT; i++) {
            pattern_fill(buffer, sizeof(buffer), seed_of(job.rank, 0, i));
            MPI_Send(buffer, sizeof(buffer), MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
        return;
    }
    sleep_ms(200);
    for (int from = 1; from < job.size; from++) {
        for (size_t i = 0; i < COUNT; i++) {
            MPI_Recv(buffer, sizeof(buffer), MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            pattern_check(buffer, sizeof(buffer), seed_of(from, 0, i));
        }
    }
}
