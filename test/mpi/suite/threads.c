/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_THREAD_MULTIPLE. Thread N of each rank talks to thread N of the others, under its own tag. */
#include "test/mpi/suite/suite.h"

#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 4 };
#define WINDOW_SIZE (96 * KIB)

struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    void (*work)(const struct worker *worker);
    int index;
    const MPI_Win *windows;
};

static void *worker_main(void *argument)
{
    const struct worker *worker = argument;

    pthread_barrier_wait(worker->start);
    worker->work(worker);
    return NULL;
}

static void run_threads(void (*work)(const struct worker *worker), const MPI_Win *windows)
{
    struct worker workers[THREADS];
    pthread_barrier_t start;

    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.start = &start, .work = work, .index = i, .windows = windows};
        if (pthread_create(&workers[i].thread, NULL, worker_main, &workers[i]) != 0)
            fail("cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

static void contact_everyone(const struct worker *worker)
{
    size_t sizes[] = {16, 3000};

    for (int distance = 1; distance < job.size; distance++) {
        struct route route = route_in_ring(distance);

        route.tag = worker->index;
        route.arrival = ARRIVE_UNEXPECTED;
        exchange(&route, (struct sizes){sizes, COUNT_OF(sizes)});
    }
}

void case_thread_contact(void)
{
    run_threads(contact_everyone, NULL);
}

static void exchange_repeatedly(const struct worker *worker)
{
    struct sizes small = sizes_small();
    struct route route = route_in_ring(1);

    route.tag = worker->index;
    small.count = scaled(128, 1024);
    exchange(&route, small);
    for (size_t turn = 0; turn < scaled(2, 20); turn++) {
        route.arrival = turn % 2 ? ARRIVE_UNEXPECTED : ARRIVE_EXPECTED;
        exchange_each_protocol(&route);
    }
    free(small.values);
}

void case_thread_traffic(void)
{
    run_threads(exchange_repeatedly, NULL);
}

static void put_and_get_back(const struct worker *worker)
{
    MPI_Win window = worker->windows[worker->index];
    void *outgoing = allocate(WINDOW_SIZE);

    for (size_t turn = 0; turn < scaled(4, 40); turn++) {
        int size = turn % 2 ? 24 : (int)(WINDOW_SIZE - turn);
        uint64_t seed = seed_of(job.rank, worker->index, turn);
        struct guarded fetched = guarded_new((size_t)size, 0);

        pattern_fill(outgoing, (size_t)size, seed);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_after(1), 0, window);
        MPI_Put(outgoing, size, MPI_BYTE, rank_after(1), 0, size, MPI_BYTE, window);
        MPI_Win_flush(rank_after(1), window);
        MPI_Get(fetched.data, size, MPI_BYTE, rank_after(1), 0, size, MPI_BYTE, window);
        MPI_Win_unlock(rank_after(1), window);
        guarded_check_and_free(&fetched, seed);
    }
    free(outgoing);
}

void case_thread_windows(void)
{
    unsigned char *memory = allocate(THREADS * WINDOW_SIZE);
    MPI_Win windows[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        MPI_Win_create(memory + i * WINDOW_SIZE, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &windows[i]);
    run_threads(put_and_get_back, windows);
    for (size_t i = 0; i < THREADS; i++)
        MPI_Win_free(&windows[i]);
    free(memory);
}
