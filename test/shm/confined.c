/* SPDX-License-Identifier: BSD-3-Clause */
/* confined CASE [FOLDER]: what the byte-checking suite cannot ask of the same-host transport. */
#include "test/shm/seccomp.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static int rank, ranks;
static const char *folder;
static unsigned char out[4 * MIB], in[4 * MIB];

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d: %s\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static unsigned char pattern(int sender, size_t at)
{
    return (unsigned char)(1 + (at * 31 + at / 251 + (size_t)sender) % 255);
}

static void check_from(int sender, size_t at, size_t length)
{
    for (size_t i = 0; i < length; i++)
        require(in[at + i] == pattern(sender, i), "a wrong byte arrived");
    memset(in + at, 0, length);
}

static void exchange(int distance, int length)
{
    int from = (rank + ranks - distance) % ranks;
    MPI_Sendrecv(out, length, MPI_BYTE, (rank + distance) % ranks, 0, in, length, MPI_BYTE, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_from(from, 0, (size_t)length);
}

static void exchange_sizes(void)
{
    for (int length = 1; length <= (int)sizeof out; length *= 4)
        exchange(1, length);
}

/* Files order the ranks without MPI, whose progress would hide a fault. */
static const char *flag(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void raise_flag(const char *name)
{
    require(close(creat(flag(name), 0644)) == 0, "cannot make a file");
}

static void compute_until(const char *name)
{
    while (access(flag(name), F_OK) != 0)
        usleep(1000);
}

static void denied_later(void)
{
    exchange_sizes();
    require(deny_attach(), "cannot install a seccomp filter");
    exchange_sizes();
}

static void undumpable(void)
{
    exchange_sizes();
}

/* Far more eager messages than a ring holds, from a sender that then stays outside MPI. */
static void sender_computes(void)
{
    enum { COUNT = 128, LENGTH = 20 * KIB };
    MPI_Request requests[COUNT];
    if (rank == 0) {
        for (int i = 0; i < COUNT; i++)
            MPI_Isend(out, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        raise_flag("sent");
        compute_until("received");
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        compute_until("sent");
        for (int i = 0; i < COUNT; i++) {
            MPI_Recv(in, LENGTH, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            check_from(0, 0, LENGTH);
        }
        raise_flag("received");
    }
}

/* A send ends although the receiver only posts its receive, for a message that it has seen announced. */
static void receiver_computes(void)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(out, sizeof out, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        compute_until("posted");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        raise_flag("ended");
    } else if (rank == 1) {
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, sizeof in, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        raise_flag("posted");
        compute_until("ended");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_from(0, 0, sizeof in);
    }
}

/* The same with a sender that is inside MPI, and so takes a share of the copying. */
static void receiver_computes_while_sender_helps(void)
{
    for (int round = 0; round < 100 && rank < 2; round++) {
        MPI_Request request;
        char name[32];
        snprintf(name, sizeof name, "ended-%d", round);
        if (rank == 0) {
            MPI_Send(out, sizeof out, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
            raise_flag(name);
            continue;
        }
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, sizeof in, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        compute_until(name);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (rank == 1)
        check_from(0, 0, sizeof in);
}

/* Messages that wait for room take about their own size. */
static void backlog_stays_small(void)
{
    enum { COUNT = 20000, LENGTH = 512 };
    static MPI_Request requests[COUNT];
    if (rank == 0) {
        size_t before = mallinfo2().uordblks;
        for (int i = 0; i < COUNT; i++)
            MPI_Isend(out, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        require(mallinfo2().uordblks < before + (size_t)COUNT * 4 * KIB, "the backlog takes too much memory");
        raise_flag("flooded");
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        compute_until("flooded");
        for (int i = 0; i < COUNT; i++) {
            MPI_Recv(in, LENGTH, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            check_from(0, 0, LENGTH);
        }
    }
}

static void computing(void)
{
    sender_computes();
    receiver_computes();
    receiver_computes_while_sender_helps();
    backlog_stays_small();
}

/* This rank's share of the pages in all the segments that it maps. */
static long segment_kib(void)
{
    char line[512];
    long total = 0;
    bool is_segment = false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    require(maps != NULL, "cannot read smaps");
    while (fgets(line, sizeof line, maps)) {
        if (strncmp(line, "Pss:", 4) == 0) {
            total += is_segment ? strtol(line + 4, NULL, 10) : 0;
            is_segment = false;
        }
        is_segment |= strstr(line, "memfd:ferry-shm") != NULL;
    }
    fclose(maps);
    return total;
}

static void footprint(void)
{
    for (int distance = 1; distance < ranks; distance++)
        for (int round = 0; round < 6; round++)
            exchange(distance, 30 * KIB);
    MPI_Barrier(MPI_COMM_WORLD);
    long kib = segment_kib();
    MPI_Allreduce(MPI_IN_PLACE, &kib, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%ld KiB for each of %d ranks\n", kib / ranks, ranks);
    require(kib > 0 && kib / ranks <= 4L * KIB, "the segments take nothing, or over 4 MiB for each rank");
}

static void killed(void)
{
    exchange_sizes();
    MPI_Barrier(MPI_COMM_WORLD);
    printf("exchanged\n");
    fflush(stdout);
    raise(SIGKILL);
}

/* Stays until the job file has tried to attach from outside the job. */
static void watched(void)
{
    exchange_sizes();
    if (rank != 0)
        return;
    FILE *file = fopen(flag("pid"), "w");
    require(file && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0, "cannot write the PID");
    raise_flag("ready");
    compute_until("tried");
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {{"denied-later", denied_later}, {"undumpable", undumpable}, {"computing", computing},
             {"footprint", footprint},       {"killed", killed},         {"watched", watched}};

int main(int argc, char **argv)
{
    size_t chosen = 0;
    while (chosen < sizeof cases / sizeof *cases && (argc < 2 || strcmp(argv[1], cases[chosen].name) != 0))
        chosen++;
    if (chosen == sizeof cases / sizeof *cases)
        return fputs("confined: no such case\n", stderr), 2;
    folder = argc > 2 ? argv[2] : ".";
    if (cases[chosen].run == undumpable)
        prctl(PR_SET_DUMPABLE, 0UL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (size_t at = 0; at < (cases[chosen].run == footprint ? 30 * KIB : sizeof out); at++)
        out[at] = pattern(rank, at);
    cases[chosen].run();
    return MPI_Finalize();
}
