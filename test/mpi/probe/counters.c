/* SPDX-License-Identifier: BSD-3-Clause */
/* The performance variables. */
#include "test/mpi/probe/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGES = 50, SMALL = 100, LARGE = 1 << 20 };

struct counter counter_open(const char *path, const char *name)
{
    char full_name[100];
    struct counter counter;
    int index, count;
    snprintf(full_name, sizeof full_name, "btl_ferry_%s_%s", path, name);
    check(MPI_T_pvar_get_index(full_name, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS);
    check(MPI_T_pvar_session_create(&counter.session) == MPI_SUCCESS);
    check(MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count) == MPI_SUCCESS &&
          count == 1);
    return counter;
}

unsigned long long counter_close(struct counter counter)
{
    unsigned long long value;
    check(MPI_T_pvar_read(counter.session, counter.handle, &value) == MPI_SUCCESS);
    MPI_T_pvar_session_free(&counter.session);
    return value;
}

static void exchange(int size)
{
    char *out = calloc(2, (size_t)size);
    MPI_Sendrecv(out, size, MPI_BYTE, !rank, 0, out + size, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    free(out);
}

void probe_counters(const char *path)
{
    struct counter messages = counter_open(path, "messages"), bytes = counter_open(path, "bytes");
    struct counter elsewhere = counter_open(strcmp(path, "shm") ? "shm" : "verbs", "bytes");
    for (int i = 0; i < MESSAGES; i++)
        exchange(SMALL);
    check(counter_close(messages) == MESSAGES);
    unsigned long long carried = counter_close(bytes);
    check(carried > MESSAGES * SMALL && carried < 2 * MESSAGES * SMALL);

    bytes = counter_open(path, "bytes");
    exchange(LARGE);
    carried = counter_close(bytes);
    check(carried >= LARGE && carried < 2 * LARGE);
    check(counter_close(elsewhere) == 0);
}
