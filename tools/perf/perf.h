/* SPDX-License-Identifier: BSD-3-Clause */
/* ferry_perf: what its parts share. */
#ifndef FERRY_TOOLS_PERF_PERF_H
#define FERRY_TOOLS_PERF_PERF_H

#include "opal/base/compiler.h"
#include "tools/perf/matrix.h"

#include <mpi.h>

enum operation { OPERATION_SEND, OPERATION_PUT, OPERATION_GET, OPERATION_FETCH_ADD, OPERATIONS };

extern const char *const operation_names[OPERATIONS];

struct plan {
    bool wanted[OPERATIONS];
    size_t smallest, largest;
    size_t factor;  /* between one size and the next */
    double seconds; /* for each measurement */
    bool alloc_mem;
    enum format format;
    bool pairs;
    bool by_rank;    /* --pairs treats each rank as a host */
    double patience; /* seconds of silence after which --pairs calls a pair broken */
};

enum verdict { PLAN_RUN, PLAN_HELP, PLAN_WRONG };

/* arguments.c */
enum verdict plan_parse(struct plan *plan, int argc, char **argv, char *why);
void plan_print_usage(void);

/* support.c */
_Noreturn void perf_abort(const char *format, ...) FERRY_PRINTF(1, 2);
void *perf_allocate(size_t size);
void perf_nap(void);
void perf_show_progress(double started, size_t done, size_t total);

/* paths.c: tells from ferry's performance variables which paths carried something. */
enum { PATHS = 3 };

struct path_counts {
    unsigned long long bytes[PATHS];
};

void paths_open(void);
void paths_close(void);
struct path_counts paths_read(void);
void paths_used_since(const struct path_counts *before, char name[PATH_NAME_SIZE]);

/* measure.c: collective over the two ranks of `comm`. Rank 0 leads, and only its result counts. */
struct measurement {
    enum operation operation;
    size_t size;
    double latency; /* seconds: half a round trip for a send, else one operation and its flush */
    double rate;    /* operations a second, with many in flight */
    char path[PATH_NAME_SIZE];
};

struct rig {
    MPI_Comm comm;
    int rank;
    double seconds;
    bool alloc_mem;
    size_t capacity;
    unsigned char *source; /* also holds what a get or an atomic brings back */
    unsigned char *target; /* receives, and is the window */
    MPI_Win window;
    uint64_t seed;
};

void rig_open(struct rig *rig, MPI_Comm comm, const struct plan *plan);
void rig_close(struct rig *rig);
struct measurement rig_measure(struct rig *rig, enum operation operation, size_t size);

/* sweep.c and pairs.c return the exit status. */
int sweep_run(const struct plan *plan);
int pairs_run(const struct plan *plan);

/* probe.c: tries one link without ever blocking on it. */
struct link probe_link(int peer, bool leads, const struct plan *plan);

#endif
