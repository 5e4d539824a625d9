/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting, and the progress thread. A nap shows as a voluntary context switch, however busy the machine is.
 */
#include "test/mpi/probe/probe.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SOME_NAPS = 50, ATTEMPTS = 8, POLLS = 50000, DELAY_MICROSECONDS = 250000 };

struct usage {
    long naps;
    double seconds;
};

static struct usage usage_now(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct usage){usage.ru_nvcsw,
                          (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                              (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6};
}

static void signal_peer(void)
{
    MPI_Send(NULL, 0, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
}

static void await_peer(void)
{
    MPI_Recv(NULL, 0, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Returns, on both ranks, how many naps rank 0 took. */
static long wait_for(useconds_t microseconds)
{
    struct usage before = usage_now();
    if (rank == 0) {
        await_peer();
    } else if (rank == 1) {
        usleep(microseconds);
        signal_peer();
    }
    struct usage after = usage_now();
    long naps = after.naps - before.naps;
    if (rank == 0)
        printf("a wait of %.2f s: %ld naps, %.3f s of processor time\n", microseconds / 1e6, naps,
               after.seconds - before.seconds);
    MPI_Bcast(&naps, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    return naps;
}

void probe_sleeps(const char *path)
{
    int attempt = 1;
    while (wait_for((useconds_t)attempt * DELAY_MICROSECONDS) < SOME_NAPS)
        check(attempt++ < ATTEMPTS);
}

void probe_spins(const char *path)
{
    check(wait_for(DELAY_MICROSECONDS) < SOME_NAPS);
}

/* The tightest compute loop there is. */
void probe_polls(const char *path)
{
    MPI_Request request;
    int is_done;
    MPI_Irecv(NULL, 0, MPI_BYTE, rank, 1, MPI_COMM_WORLD, &request);
    long before = usage_now().naps;
    for (int i = 0; i < POLLS; i++)
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    check(usage_now().naps - before < SOME_NAPS);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* With btl_ferry_wait_nap at a second, naps double from 50 us, and one lasts from about 0.41 to 0.82 s. Only
 * a wake-up gets a prompt answer out of it, so one prompt answer is proof. */
void probe_wakes(const char *path)
{
    int is_prompt = false;
    for (int attempt = 0; !is_prompt; attempt++) {
        check(attempt < ATTEMPTS);
        if (rank == 0) {
            await_peer();
            signal_peer();
        } else {
            usleep(2 * DELAY_MICROSECONDS);
            double began = MPI_Wtime();
            signal_peer();
            await_peer();
            is_prompt = MPI_Wtime() - began < 0.15;
        }
        MPI_Bcast(&is_prompt, 1, MPI_INT, 1, MPI_COMM_WORLD);
    }
}

/* Rank 0 stays outside MPI until the job's first message is in its buffer. */
void probe_contacted(const char *path)
{
    static int word;
    MPI_Request request;
    if (rank == 1)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank != 0)
        return;
    MPI_Irecv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    while (!__atomic_load_n(&word, __ATOMIC_RELAXED))
        usleep(1000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(word == 1);
}

/* Rank 0 stays outside MPI until rank 1 has changed its window with atomics, which its processor must apply.
 */
void probe_served(const char *path)
{
    static int64_t word;
    const int64_t one = 1, additions = 20;
    MPI_Win window;
    MPI_Win_create(&word, sizeof word, sizeof word, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int64_t i = 0, old; rank == 1 && i < additions; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        check(old == i);
    }
    while (rank == 0 && __atomic_load_n(&word, __ATOMIC_RELAXED) < additions)
        usleep(1000);
    MPI_Win_free(&window);
}
