/* SPDX-License-Identifier: BSD-3-Clause */
/* Checked two-way traffic, in batches: ranks that share a core pay dearly for each round trip. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>

enum { BATCH = 64 };

struct batch {
    const struct route *route;
    const size_t *sizes;
    int count;
    int rank;
    struct guarded outgoing[BATCH];
    struct guarded incoming[BATCH];
    MPI_Request sends[BATCH];
    MPI_Request receives[BATCH];
};

static uint64_t message_seed(const struct batch *batch, int from, int to, int index)
{
    return seed_of(from, to, batch->sizes[index] * 4099 + (size_t)batch->route->tag * BATCH + (size_t)index);
}

static void post_sends(struct batch *batch)
{
    const struct route *route = batch->route;

    for (int i = 0; i < batch->count; i++) {
        struct guarded *buffer = &batch->outgoing[i];

        *buffer = guarded_new(batch->sizes[i], route->send_misalignment);
        pattern_fill(buffer->data, buffer->size, message_seed(batch, batch->rank, route->to, i));
        MPI_Isend(buffer->data, (int)buffer->size, MPI_BYTE, route->to, 2 * route->tag, route->comm,
                  &batch->sends[i]);
    }
}

static void post_receives(struct batch *batch)
{
    const struct route *route = batch->route;

    for (int i = 0; i < batch->count; i++) {
        struct guarded *buffer = &batch->incoming[i];

        *buffer = guarded_new(batch->sizes[i], route->receive_misalignment);
        MPI_Irecv(buffer->data, (int)buffer->size, MPI_BYTE, route->from, 2 * route->tag, route->comm,
                  &batch->receives[i]);
    }
}

static void pass_token(const struct route *route, int to, int from)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, to, 2 * route->tag + 1, NULL, 0, MPI_BYTE, from, 2 * route->tag + 1,
                 route->comm, MPI_STATUS_IGNORE);
}

static void finish(struct batch *batch)
{
    const struct route *route = batch->route;
    MPI_Status statuses[BATCH];

    MPI_Waitall(batch->count, batch->receives, statuses);
    for (int i = 0; i < batch->count; i++) {
        int received;

        MPI_Get_count(&statuses[i], MPI_BYTE, &received);
        expect_equal(received, (int64_t)batch->sizes[i], "a message's length");
        guarded_check_and_free(&batch->incoming[i], message_seed(batch, route->from, batch->rank, i));
    }
    MPI_Waitall(batch->count, batch->sends, statuses);
    for (int i = 0; i < batch->count; i++)
        guarded_check_and_free(&batch->outgoing[i], message_seed(batch, batch->rank, route->to, i));
}

void exchange(const struct route *route, struct sizes sizes)
{
    struct batch batch = {.route = route};

    MPI_Comm_rank(route->comm, &batch.rank);
    for (size_t done = 0; done < sizes.count; done += BATCH) {
        batch.sizes = sizes.values + done;
        batch.count = (int)(sizes.count - done < BATCH ? sizes.count - done : BATCH);
        if (route->arrival == ARRIVE_EXPECTED) {
            post_receives(&batch);
            pass_token(route, route->from, route->to);
            post_sends(&batch);
        } else {
            post_sends(&batch);
            pass_token(route, route->to, route->from);
            post_receives(&batch);
        }
        finish(&batch);
    }
}

void exchange_each_protocol(const struct route *route)
{
    struct sizes sizes = sizes_one_per_protocol();

    exchange(route, sizes);
    free(sizes.values);
}

struct route route_in_ring(int distance)
{
    return (struct route){.comm = MPI_COMM_WORLD, .to = rank_after(distance), .from = rank_before(distance)};
}
