/* SPDX-License-Identifier: BSD-3-Clause */
/* usage: traffic FOLDER [--atomics]
 *
 * Two ranks exchange checked messages and one-sided transfers, round after round, while a script breaks their
 * links. The first rank keeps FOLDER/progress up to date, and ends the job once FOLDER/stop exists.
 *
 * All messages share one tag and no two have the same contents, so a lost, repeated or overtaken one puts
 * wrong bytes into a receive. */
#include "test/mpi/suite/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BURST = 48, LARGE_EVERY = 24, LARGE = 768 * 1024, WINDOW = 384 * 1024, ADDS = 8 };

struct job job = {.running = "traffic"};

struct windows {
    MPI_Win data, counter;
    char *exposed;
    int64_t count;
};

static int peer(void)
{
    return 1 - job.rank;
}

/* From nothing to beyond the eager limit, and now and then enough to be striped over the rails. */
static size_t size_of(size_t serial)
{
    uint64_t random = seed_of(0, 0, serial);

    if (serial % LARGE_EVERY == 0)
        return LARGE + random % 4096;
    return (random >> 8) % ((size_t)1 << random % 17);
}

static void exchange_burst(size_t first)
{
    struct guarded incoming[BURST];
    void *outgoing[BURST];
    MPI_Request requests[2 * BURST];
    MPI_Status statuses[2 * BURST];

    for (size_t i = 0; i < BURST; i++) {
        size_t size = size_of(first + i);

        incoming[i] = guarded_new(size, i % 8);
        outgoing[i] = allocate(size);
        pattern_fill(outgoing[i], size, seed_of(job.rank, peer(), first + i));
        MPI_Irecv(incoming[i].data, (int)size, MPI_BYTE, peer(), 0, MPI_COMM_WORLD, &requests[i]);
    }
    for (size_t i = 0; i < BURST; i++)
        MPI_Isend(outgoing[i], (int)incoming[i].size, MPI_BYTE, peer(), 0, MPI_COMM_WORLD,
                  &requests[BURST + i]);
    MPI_Waitall(2 * BURST, requests, statuses);
    for (size_t i = 0; i < BURST; i++) {
        int length;

        MPI_Get_count(&statuses[i], MPI_BYTE, &length);
        expect_equal(length, (int64_t)incoming[i].size, "a message's length");
        guarded_check_and_free(&incoming[i], seed_of(peer(), job.rank, first + i));
        free(outgoing[i]);
    }
}

/* The owner overwrites what was put before the peer gets it, so a put that lands again later is noticed. */
static void put_and_get(const struct windows *windows, size_t serial)
{
    struct guarded buffer = guarded_new(WINDOW, 0);

    pattern_fill(buffer.data, WINDOW, seed_of(job.rank, peer(), ~serial));
    MPI_Win_fence(0, windows->data);
    MPI_Put(buffer.data, WINDOW, MPI_BYTE, peer(), 0, WINDOW, MPI_BYTE, windows->data);
    MPI_Win_fence(0, windows->data);
    pattern_check(windows->exposed, WINDOW, seed_of(peer(), job.rank, ~serial));

    pattern_fill(windows->exposed, WINDOW, seed_of(job.rank, job.rank, serial));
    MPI_Win_fence(0, windows->data);
    MPI_Get(buffer.data, WINDOW, MPI_BYTE, peer(), 0, WINDOW, MPI_BYTE, windows->data);
    MPI_Win_fence(0, windows->data);
    guarded_check_and_free(&buffer, seed_of(peer(), peer(), serial));
}

/* Only this rank adds to the peer's counter, so every old value is known. */
static void add_to_counter(const struct windows *windows, size_t round)
{
    const int64_t one = 1;
    int64_t old;

    MPI_Win_lock(MPI_LOCK_SHARED, peer(), 0, windows->counter);
    for (size_t i = 0; i < ADDS; i++) {
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, peer(), 0, MPI_SUM, windows->counter);
        MPI_Win_flush(peer(), windows->counter);
        expect_equal(old, (int64_t)(round * ADDS + i), "the counter");
    }
    MPI_Win_unlock(peer(), windows->counter);
}

/* Renamed into place, so that the script never reads half of it. */
static void write_progress(size_t rounds, const int pids[2])
{
    FILE *file = fopen("progress.new", "w");

    if (!file || fprintf(file, "%zu %d %d\n", rounds, pids[0], pids[1]) < 0 || fclose(file) != 0 ||
        rename("progress.new", "progress") != 0)
        fail("cannot write the progress file");
}

static size_t run_rounds(const struct windows *windows, bool atomics)
{
    int pid = getpid();
    int pids[2];
    int stop = 0;
    size_t round = 0;

    MPI_Gather(&pid, 1, MPI_INT, pids, 1, MPI_INT, 0, MPI_COMM_WORLD);
    while (!stop) {
        exchange_burst(round * BURST);
        put_and_get(windows, round);
        if (atomics)
            add_to_counter(windows, round);
        round++;
        if (job.rank == 0) {
            write_progress(round, pids);
            stop = access("stop", F_OK) == 0;
        }
        MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return round;
}

int main(int argc, char **argv)
{
    struct windows windows = {0};
    int stray;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.size);
    bool atomics = argc == 3 && strcmp(argv[2], "--atomics") == 0;

    if (job.size != 2 || argc != 2 + atomics || (job.rank == 0 && chdir(argv[1]) != 0))
        fail("usage: mpirun -n 2 traffic FOLDER [--atomics]");
    windows.exposed = allocate(WINDOW);
    MPI_Win_create(windows.exposed, WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &windows.data);
    MPI_Win_create(&windows.count, sizeof(windows.count), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &windows.counter);

    size_t rounds = run_rounds(&windows, atomics);

    MPI_Win_free(&windows.counter);
    MPI_Win_free(&windows.data);
    free(windows.exposed);
    expect_equal(windows.count, atomics ? (int64_t)rounds * ADDS : 0, "the final counter");
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray, MPI_STATUS_IGNORE);
    expect_equal(stray, 0, "the number of stray messages");
    MPI_Finalize();
    if (job.rank == 0)
        printf("traffic: done after %zu rounds\n", rounds);
    return 0;
}
