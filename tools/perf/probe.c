/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tries the link to one peer with checked round trips, short and long. Every wait has a deadline. Requests
 * that miss it are abandoned together with their buffer, which the transport may still use.
 */
#include "tools/perf/perf.h"

#include "tools/common/pattern.h"

#include <stdlib.h>

enum { SHORT_SIZE = 8, LONG_SIZE = 1 << 20, SHORT_TRIPS = 200, LONG_TRIPS = 8 };

struct probe {
    int peer;
    bool leads;
    double patience;
    unsigned char *buffer;
    uint64_t seed;
    enum link_state state;
    bool is_corrupt; /* the round trips go on, since the follower does not know */
};

static void transfer(struct probe *probe, bool sending, size_t size)
{
    double deadline = MPI_Wtime() + probe->patience;
    MPI_Request request;
    int done = 0;
    int status;

    if (probe->state != LINK_OK)
        return;
    if (sending)
        status = MPI_Isend(probe->buffer, (int)size, MPI_BYTE, probe->peer, 0, MPI_COMM_WORLD, &request);
    else
        status = MPI_Irecv(probe->buffer, (int)size, MPI_BYTE, probe->peer, 0, MPI_COMM_WORLD, &request);
    while (status == MPI_SUCCESS && !done && MPI_Wtime() < deadline)
        status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (status != MPI_SUCCESS)
        probe->state = LINK_UNREACHABLE;
    else if (!done)
        probe->state = LINK_SILENT;
}

/* The follower returns what it got, so the leader's check covers both directions. */
static double round_trip(struct probe *probe, size_t size)
{
    unsigned char *outgoing = probe->buffer;

    probe->seed = ferry_pattern_scramble(probe->seed + 1);
    if (!probe->leads) {
        transfer(probe, false, size);
        transfer(probe, true, size);
        return 0;
    }
    ferry_pattern_fill(outgoing, size, probe->seed);
    double start = MPI_Wtime();

    transfer(probe, true, size);
    probe->buffer = outgoing + LONG_SIZE;
    transfer(probe, false, size);
    double elapsed = MPI_Wtime() - start;

    probe->is_corrupt |=
        probe->state == LINK_OK && ferry_pattern_mismatch(probe->buffer, size, probe->seed) < size;
    probe->buffer = outgoing;
    return elapsed;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* The median leaves out connecting, registering and the odd interruption. */
static double median_one_way(struct probe *probe, size_t size, size_t trips)
{
    double times[SHORT_TRIPS] = {0};

    for (size_t i = 0; i < trips && probe->state == LINK_OK; i++)
        times[i] = round_trip(probe, size);
    qsort(times, trips, sizeof(times[0]), compare_times);
    return times[trips / 2] / 2;
}

struct link probe_link(int peer, bool leads, const struct plan *plan)
{
    struct probe probe = {.peer = peer,
                          .leads = leads,
                          .patience = plan->patience,
                          .buffer = perf_allocate((size_t)2 * LONG_SIZE),
                          .seed = (uint64_t)peer,
                          .state = LINK_OK};
    struct path_counts before = paths_read();
    double latency = median_one_way(&probe, SHORT_SIZE, SHORT_TRIPS);
    double transit = median_one_way(&probe, LONG_SIZE, LONG_TRIPS);
    struct link link = {.state = probe.is_corrupt ? LINK_CORRUPT : probe.state, .path = NOT_FERRY};

    if (probe.state != LINK_OK)
        return link;
    free(probe.buffer);
    if (leads) {
        link.latency_us = latency * 1e6;
        link.megabytes_per_second = LONG_SIZE / transit / 1e6;
        paths_used_since(&before, link.path);
    }
    return link;
}
