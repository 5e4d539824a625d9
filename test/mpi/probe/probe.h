/* SPDX-License-Identifier: BSD-3-Clause */
/* btl_probe: checks of what the MPI suite cannot see, such as calls into the BTL itself. It runs on two
 * ranks; `sleeps` and `polls` take more. */
#ifndef FERRY_TEST_MPI_PROBE_PROBE_H
#define FERRY_TEST_MPI_PROBE_PROBE_H

#include <mpi.h>
#include <stdbool.h>

extern int rank;

#define check(condition) ((condition) ? (void)0 : probe_fail(__FILE__, __LINE__, #condition))
_Noreturn void probe_fail(const char *file, int line, const char *condition);

/* The argument is the path that is to carry the traffic: "shm", "verbs" or "dat". */
void probe_calls(const char *path);
void probe_counters(const char *path);
void probe_sleeps(const char *path);
void probe_spins(const char *path);
void probe_polls(const char *path);
void probe_wakes(const char *path);
void probe_contacted(const char *path);
void probe_served(const char *path);
void probe_limits(const char *path);

/* btl_ferry_PATH_NAME, as it has grown since counter_open. */
struct counter {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
};

struct counter counter_open(const char *path, const char *name);
unsigned long long counter_close(struct counter counter);

#endif
