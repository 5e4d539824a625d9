/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads btl_ferry_PATH_bytes through MPI_T. Where a variable is missing, that path carries nothing. */
#include "tools/perf/perf.h"

#include <string.h>

static const char *const names[PATHS] = {"shm", "verbs", "dat"};

static MPI_T_pvar_session session;
static MPI_T_pvar_handle handles[PATHS];
static bool present[PATHS];

void paths_open(void)
{
    int provided;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    for (size_t path = 0; path < PATHS; path++) {
        char name[64];
        int index;
        int count;

        snprintf(name, sizeof(name), "btl_ferry_%s_bytes", names[path]);
        present[path] = MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS &&
                        MPI_T_pvar_handle_alloc(session, index, NULL, &handles[path], &count) == MPI_SUCCESS;
    }
}

void paths_close(void)
{
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

struct path_counts paths_read(void)
{
    struct path_counts counts = {{0}};

    for (size_t path = 0; path < PATHS; path++)
        if (present[path])
            MPI_T_pvar_read(session, handles[path], &counts.bytes[path]);
    return counts;
}

void paths_used_since(const struct path_counts *before, char name[PATH_NAME_SIZE])
{
    struct path_counts now = paths_read();
    unsigned long long most = 0;
    const char *busiest = NOT_FERRY;

    for (size_t path = 0; path < PATHS; path++) {
        if (now.bytes[path] - before->bytes[path] > most) {
            most = now.bytes[path] - before->bytes[path];
            busiest = names[path];
        }
    }
    snprintf(name, PATH_NAME_SIZE, "%s", busiest);
}
