/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Transfers that must complete while the peer makes no MPI call. Rank 1 stays away until rank 0 has
 * finished and says so with a put, which it watches for in its own memory.
 */
#include "test/mpi/suite/suite.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { ACTIVE = 0, ABSENT = 1, PATIENCE_MS = 60000, SEED = 7 };
#define PAYLOAD (600 * KIB)

struct exposed {
    _Atomic int32_t stage;
    unsigned char data[PAYLOAD];
};

struct meeting {
    MPI_Win window;
    struct exposed *exposed;
};

static void announce_stage(const struct meeting *meeting, int32_t stage)
{
    MPI_Win_lock(MPI_LOCK_SHARED, ABSENT, MPI_MODE_NOCHECK, meeting->window);
    MPI_Put(&stage, 1, MPI_INT32_T, ABSENT, offsetof(struct exposed, stage), 1, MPI_INT32_T, meeting->window);
    MPI_Win_unlock(ABSENT, meeting->window);
}

/* Returns when rank 1 has left MPI, which it shows by storing 1. */
static void await_absence(const struct meeting *meeting)
{
    int32_t stage = 0;

    while (stage != 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, ABSENT, MPI_MODE_NOCHECK, meeting->window);
        MPI_Get(&stage, 1, MPI_INT32_T, ABSENT, offsetof(struct exposed, stage), 1, MPI_INT32_T,
                meeting->window);
        MPI_Win_unlock(ABSENT, meeting->window);
        sleep_ms(1);
    }
}

static void stay_outside(const struct meeting *meeting)
{
    atomic_store(&meeting->exposed->stage, 1);
    for (int waited = 0; atomic_load(&meeting->exposed->stage) != 2; waited++) {
        if (waited == PATIENCE_MS)
            fail("rank %d cannot finish while this rank is outside MPI", ACTIVE);
        sleep_ms(1);
    }
}

/* Takes a lock once while everyone is present, since making a connection does need both ends. */
static struct meeting meeting_open(void)
{
    struct meeting meeting = {.exposed = allocate(sizeof(struct exposed))};

    MPI_Win_create(meeting.exposed, sizeof(struct exposed), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &meeting.window);
    if (job.rank == ACTIVE) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, ABSENT, 0, meeting.window);
        MPI_Win_unlock(ABSENT, meeting.window);
        announce_stage(&meeting, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return meeting;
}

static void meeting_close(struct meeting *meeting)
{
    MPI_Win_free(&meeting->window);
    free(meeting->exposed);
}

void case_outside_receive(void)
{
    struct meeting meeting = meeting_open();
    void *buffer = allocate(PAYLOAD);
    MPI_Request request;

    if (job.rank == ABSENT) {
        pattern_fill(buffer, PAYLOAD, SEED);
        MPI_Isend(buffer, PAYLOAD, MPI_BYTE, ACTIVE, 0, MPI_COMM_WORLD, &request);
        MPI_Recv(NULL, 0, MPI_BYTE, ACTIVE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        stay_outside(&meeting);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (job.rank == ACTIVE) {
        MPI_Probe(ABSENT, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, ABSENT, 0, MPI_COMM_WORLD);
        await_absence(&meeting);
        MPI_Recv(buffer, PAYLOAD, MPI_BYTE, ABSENT, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        pattern_check(buffer, PAYLOAD, SEED);
        announce_stage(&meeting, 2);
    }
    free(buffer);
    meeting_close(&meeting);
}

void case_outside_lock(void)
{
    struct meeting meeting = meeting_open();
    void *buffer = allocate(PAYLOAD);

    if (job.rank == ABSENT) {
        stay_outside(&meeting);
        pattern_check(meeting.exposed->data, PAYLOAD, SEED);
    } else if (job.rank == ACTIVE) {
        pattern_fill(buffer, PAYLOAD, SEED);
        await_absence(&meeting);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, ABSENT, 0, meeting.window);
        MPI_Put(buffer, PAYLOAD, MPI_BYTE, ABSENT, offsetof(struct exposed, data), PAYLOAD, MPI_BYTE,
                meeting.window);
        MPI_Win_unlock(ABSENT, meeting.window);
        announce_stage(&meeting, 2);
    }
    free(buffer);
    meeting_close(&meeting);
}
