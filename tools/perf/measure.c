/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times one operation at one size. Each trial writes new contents before the clock starts and checks
 * them after it has stopped, so that checking costs no measured time.
 */
#include "tools/perf/perf.h"

#include "tools/common/pattern.h"

#include <stdlib.h>

enum {
    LEADER = 0,
    FOLLOWER = 1,
    MOST_IN_FLIGHT = 64,
    BYTES_IN_FLIGHT = 8 << 20,
    MOST_GROWTH = 30, /* of the rounds, from one trial to the next */
};

/* `rounds` times: start `depth` operations, each on its own slot of the buffers, and wait for them. */
struct trial {
    enum operation operation;
    size_t size;
    size_t depth;
    int64_t rounds;
    bool ping_pong;
};

static size_t depth_for(size_t size)
{
    if (size >= BYTES_IN_FLIGHT)
        return 1;
    return size * MOST_IN_FLIGHT <= BYTES_IN_FLIGHT ? MOST_IN_FLIGHT : BYTES_IN_FLIGHT / size;
}

static unsigned char *buffer_new(const struct rig *rig)
{
    void *memory;

    if (!rig->alloc_mem)
        return perf_allocate(rig->capacity);
    MPI_Alloc_mem((MPI_Aint)rig->capacity, MPI_INFO_NULL, (void *)&memory);
    return memory;
}

static void buffer_free(const struct rig *rig, void *memory)
{
    if (rig->alloc_mem)
        MPI_Free_mem(memory);
    else
        free(memory);
}

void rig_open(struct rig *rig, MPI_Comm comm, const struct plan *plan)
{
    size_t largest = plan->largest < sizeof(int64_t) ? sizeof(int64_t) : plan->largest;
    size_t in_flight = depth_for(largest) == MOST_IN_FLIGHT ? MOST_IN_FLIGHT * largest : BYTES_IN_FLIGHT;

    *rig = (struct rig){.comm = comm,
                        .seconds = plan->seconds,
                        .alloc_mem = plan->alloc_mem,
                        .capacity = largest > in_flight ? largest : in_flight,
                        .window = MPI_WIN_NULL};
    MPI_Comm_rank(comm, &rig->rank);
    rig->source = buffer_new(rig);
    rig->target = buffer_new(rig);
}

/* Made on first need, so that the sends are measured and shown even where no window can be had. */
static void open_window(struct rig *rig)
{
    MPI_Win_create(rig->target, (MPI_Aint)rig->capacity, 1, MPI_INFO_NULL, rig->comm, &rig->window);
    MPI_Win_lock_all(0, rig->window);
}

void rig_close(struct rig *rig)
{
    if (rig->window != MPI_WIN_NULL) {
        MPI_Win_unlock_all(rig->window);
        MPI_Win_free(&rig->window);
    }
    buffer_free(rig, rig->source);
    buffer_free(rig, rig->target);
}

static void ping_pong(const struct rig *rig, const struct trial *trial)
{
    int size = (int)trial->size;

    for (int64_t round = 0; round < trial->rounds; round++) {
        if (rig->rank == LEADER) {
            MPI_Send(rig->source, size, MPI_BYTE, FOLLOWER, 0, rig->comm);
            MPI_Recv(rig->target, size, MPI_BYTE, FOLLOWER, 0, rig->comm, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(rig->target, size, MPI_BYTE, LEADER, 0, rig->comm, MPI_STATUS_IGNORE);
            MPI_Send(rig->source, size, MPI_BYTE, LEADER, 0, rig->comm);
        }
    }
}

static void stream_round(const struct rig *rig, const struct trial *trial)
{
    MPI_Request requests[MOST_IN_FLIGHT];
    int size = (int)trial->size;

    for (size_t slot = 0; slot < trial->depth; slot++) {
        if (rig->rank == LEADER)
            MPI_Isend(rig->source + slot * trial->size, size, MPI_BYTE, FOLLOWER, 0, rig->comm,
                      &requests[slot]);
        else
            MPI_Irecv(rig->target + slot * trial->size, size, MPI_BYTE, LEADER, 0, rig->comm,
                      &requests[slot]);
    }
    MPI_Waitall((int)trial->depth, requests, MPI_STATUSES_IGNORE);
    if (rig->rank == LEADER)
        MPI_Recv(NULL, 0, MPI_BYTE, FOLLOWER, 0, rig->comm, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, LEADER, 0, rig->comm);
}

static void one_sided_round(const struct rig *rig, const struct trial *trial)
{
    static const int64_t one = 1;
    int size = (int)trial->size;

    for (size_t offset = 0, slot = 0; slot < trial->depth; slot++, offset += trial->size) {
        void *local = rig->source + offset;

        if (trial->operation == OPERATION_PUT)
            MPI_Put(local, size, MPI_BYTE, FOLLOWER, (MPI_Aint)offset, size, MPI_BYTE, rig->window);
        else if (trial->operation == OPERATION_GET)
            MPI_Get(local, size, MPI_BYTE, FOLLOWER, (MPI_Aint)offset, size, MPI_BYTE, rig->window);
        else
            MPI_Fetch_and_op(&one, local, MPI_INT64_T, FOLLOWER, 0, MPI_SUM, rig->window);
    }
    MPI_Win_flush(FOLLOWER, rig->window);
}

static void perform(const struct rig *rig, const struct trial *trial)
{
    if (trial->ping_pong) {
        ping_pong(rig, trial);
    } else if (trial->operation == OPERATION_SEND) {
        for (int64_t round = 0; round < trial->rounds; round++)
            stream_round(rig, trial);
    } else if (rig->rank == LEADER) {
        for (int64_t round = 0; round < trial->rounds; round++)
            one_sided_round(rig, trial);
    }
}

static void prepare(struct rig *rig, const struct trial *trial)
{
    size_t bytes = trial->size * trial->depth;
    bool backwards = trial->operation == OPERATION_GET;

    rig->seed = ferry_pattern_scramble(rig->seed + 1);
    ferry_pattern_fill(backwards ? rig->target : rig->source, bytes, rig->seed);
    memset(backwards ? rig->source : rig->target, 0, bytes);
}

static void verify_counter(const struct rig *rig, const struct trial *trial)
{
    int64_t total = trial->rounds * (int64_t)trial->depth;
    int64_t expected = rig->rank == LEADER ? total - 1 : total;
    int64_t found;

    memcpy(&found, rig->rank == LEADER ? rig->source + (trial->depth - 1) * trial->size : rig->target,
           sizeof(found));
    if (found != expected)
        perf_abort("WRONG DATA: fetch_add counted to %lld, not %lld", (long long)found, (long long)expected);
}

static void verify_bytes(const struct rig *rig, const struct trial *trial)
{
    size_t bytes = trial->size * trial->depth;
    bool backwards = trial->operation == OPERATION_GET;

    if (!trial->ping_pong && rig->rank != (backwards ? LEADER : FOLLOWER))
        return;
    size_t wrong = ferry_pattern_mismatch(backwards ? rig->source : rig->target, bytes, rig->seed);

    if (wrong < bytes)
        perf_abort("WRONG DATA: a %s of %zu bytes differs near byte %zu", operation_names[trial->operation],
                   trial->size, wrong % trial->size);
}

static void meet(const struct rig *rig)
{
    if (rig->window != MPI_WIN_NULL)
        MPI_Win_sync(rig->window);
    MPI_Barrier(rig->comm);
    if (rig->window != MPI_WIN_NULL)
        MPI_Win_sync(rig->window);
}

/* Returns the leader's time on both ranks, so that they agree on what comes next. */
static double run_trial(struct rig *rig, const struct trial *trial)
{
    prepare(rig, trial);
    meet(rig);
    double start = MPI_Wtime();

    perform(rig, trial);
    double elapsed = MPI_Wtime() - start;

    meet(rig);
    if (trial->operation == OPERATION_FETCH_ADD)
        verify_counter(rig, trial);
    else
        verify_bytes(rig, trial);
    MPI_Bcast(&elapsed, 1, MPI_DOUBLE, LEADER, rig->comm);
    return elapsed;
}

/* After a round that connects and registers, lengthens the trial until it lasts long enough. */
static double seconds_per_round(struct rig *rig, struct trial trial)
{
    trial.rounds = 1;
    run_trial(rig, &trial);
    for (;;) {
        double elapsed = run_trial(rig, &trial);

        if (elapsed >= 0.7 * rig->seconds)
            return elapsed / (double)trial.rounds;
        double growth = elapsed * MOST_GROWTH < rig->seconds ? MOST_GROWTH : rig->seconds / elapsed;

        trial.rounds = (int64_t)((double)trial.rounds * growth) + 1;
    }
}

struct measurement rig_measure(struct rig *rig, enum operation operation, size_t size)
{
    struct measurement result = {.operation = operation, .size = size};
    struct trial alone = {operation, size, 1, 0, operation == OPERATION_SEND};
    struct trial together = {operation, size, depth_for(size), 0, false};
    struct path_counts before = paths_read();

    if (operation != OPERATION_SEND && rig->window == MPI_WIN_NULL)
        open_window(rig);
    result.latency = seconds_per_round(rig, alone) / (alone.ping_pong ? 2 : 1);
    result.rate = (double)together.depth / seconds_per_round(rig, together);
    paths_used_since(&before, result.path);
    return result;
}
