/* SPDX-License-Identifier: BSD-3-Clause */
/* More messages than any queue holds. Each stream has one tag, so its contents also prove its order. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>

typedef size_t size_function(size_t serial);

struct stream {
    size_t count;
    void **buffers;
    MPI_Request *requests;
};

static size_t no_bytes(size_t serial)
{
    (void)serial;
    return 0;
}

static size_t few_bytes(size_t serial)
{
    return serial % 16 == 15 ? 1500 + serial % 1000 : serial * 7 % 200;
}

/* Neighbours in the stream take different queues and protocols. */
static size_t mixed_bytes(size_t serial)
{
    static const size_t sizes[] = {8, 11000, 0, 300, 70000, 1, 2100, 40, 30000, 5, 4000, 100, 16};

    return sizes[serial % COUNT_OF(sizes)];
}

static struct stream stream_start(int to, size_t count, size_function *size_of)
{
    struct stream stream = {count, (void **)allocate(count * sizeof(void *)),
                            (MPI_Request *)allocate(count * sizeof(MPI_Request))};

    for (size_t i = 0; i < count; i++) {
        stream.buffers[i] = allocate(size_of(i));
        pattern_fill(stream.buffers[i], size_of(i), seed_of(job.rank, to, i));
    }
    for (size_t i = 0; i < count; i++)
        MPI_Isend(stream.buffers[i], (int)size_of(i), MPI_BYTE, to, 0, MPI_COMM_WORLD, &stream.requests[i]);
    return stream;
}

static void stream_finish(struct stream *stream)
{
    for (size_t i = 0; i < stream->count; i++) {
        MPI_Wait(&stream->requests[i], MPI_STATUS_IGNORE);
        free(stream->buffers[i]);
    }
    free((void *)stream->buffers);
    free((void *)stream->requests);
}

/* Receives `count` messages from `from`, which may be MPI_ANY_SOURCE. */
static void receive_streams(int from, size_t count, size_function *size_of)
{
    size_t room = 128 * KIB;
    void *buffer = allocate(room);
    size_t *next = allocate((size_t)job.size * sizeof(*next));

    for (size_t i = 0; i < count; i++) {
        MPI_Status status;
        int received;

        MPI_Recv(buffer, (int)room, MPI_BYTE, from, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &received);
        size_t serial = next[status.MPI_SOURCE]++;

        expect_equal(received, (int64_t)size_of(serial), "the length of a stream's next message");
        pattern_check(buffer, (size_t)received, seed_of(status.MPI_SOURCE, job.rank, serial));
    }
    free(next);
    free(buffer);
}

/* Both ends of a pair send everything before either receives. */
static void flood_both_ways(size_t count, size_function *size_of)
{
    int partner = job.size - 1 - job.rank;
    struct stream stream = stream_start(partner, count, size_of);

    receive_streams(partner, count, size_of);
    stream_finish(&stream);
}

static void flood_rank_zero(size_t count, size_function *size_of, long nap_ms)
{
    if (job.rank == 0) {
        sleep_ms(nap_ms);
        receive_streams(MPI_ANY_SOURCE, count * (size_t)(job.size - 1), size_of);
    } else {
        struct stream stream = stream_start(0, count, size_of);

        stream_finish(&stream);
    }
}

void case_flood(void)
{
    flood_both_ways(scaled(1500, 12000), few_bytes);
}

void case_flood_empty(void)
{
    flood_both_ways(scaled(2000, 16000), no_bytes);
}

void case_flood_sleeper(void)
{
    flood_rank_zero(scaled(1200, 10000), few_bytes, 200);
}

void case_order(void)
{
    flood_both_ways(scaled(130, 2600), mixed_bytes);
}

void case_many_to_one(void)
{
    flood_rank_zero(scaled(65, 1300), mixed_bytes, 0);
}
