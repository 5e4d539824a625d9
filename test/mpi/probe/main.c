/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/mpi/probe/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank;

static const struct {
    const char *name;
    void (*run)(const char *path);
} probes[] = {
    {"calls", probe_calls},   {"counters", probe_counters}, {"sleeps", probe_sleeps},
    {"spins", probe_spins},   {"polls", probe_polls},       {"wakes", probe_wakes},
    {"served", probe_served}, {"limits", probe_limits},     {"contacted", probe_contacted},
};

void probe_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "btl_probe: rank %d: %s:%d: not true: %s\n", rank, file, line, condition);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static void run(const char *name, const char *path)
{
    size_t i = 0;
    while (i < sizeof probes / sizeof *probes && strcmp(probes[i].name, name) != 0)
        i++;
    check(i < sizeof probes / sizeof *probes);
    if (probes[i].run != probe_contacted)
        MPI_Barrier(MPI_COMM_WORLD);
    probes[i].run(path);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("btl_probe: %s passed\n", name);
}

int main(int argc, char **argv)
{
    int provided;
    if (argc < 3) {
        fprintf(stderr, "usage: btl_probe shm|verbs|dat PROBE...\n");
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 2; i < argc; i++)
        run(argv[i], argv[1]);
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
