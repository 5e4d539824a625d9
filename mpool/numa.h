/* SPDX-License-Identifier: BSD-3-Clause */
/* Placement of memory on a NUMA node. */
#ifndef FERRY_MPOOL_NUMA_H
#define FERRY_MPOOL_NUMA_H

#include "mpool/ferry.h"

struct hwloc_topology;

/* Zeroed at first. It has a topology of its own, since Open MPI's may belong to a private copy of hwloc. */
struct ferry_numa {
    struct hwloc_topology *topology;
    bool has_failed;
};

/* Whether this host has several nodes. If not, loading a topology would be a waste of time. */
bool ferry_numa_matters(void);

/* Has untouched pages prefer that node, or those of the processors that this process is bound to. */
bool ferry_numa_place(struct ferry_numa *numa, void *start, size_t length, int node);
void ferry_numa_release(struct ferry_numa *numa);

#endif
