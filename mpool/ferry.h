/* SPDX-License-Identifier: BSD-3-Clause */
/* What ferry's mpool offers beyond Open MPI's interface. It is another plug-in, so it is called only through
 * these pointers: ferry_mpool_of(mca_mpool_base_component_lookup("ferry")). Any thread may call them, from
 * the time when the mpool framework is open, which is before any BTL starts, until after the BTLs have
 * closed. */
#ifndef FERRY_MPOOL_FERRY_H
#define FERRY_MPOOL_FERRY_H

#include "opal/base/compiler.h"

enum ferry_page_kind { FERRY_PAGES_ORDINARY, FERRY_PAGES_TRANSPARENT, FERRY_PAGES_HUGETLB, FERRY_PAGE_KINDS };

/* A block from MPI_Alloc_mem that a peer on this host can map: it opens /proc/PID/fd/FD and maps `length`
 * bytes at `offset`, shared. The descriptor stays open and the file cannot shrink while the block lives. */
struct ferry_shared_block {
    char *start;
    size_t length; /* whole pages of the file, which may be huge ones */
    uint64_t offset;
    uint64_t serial; /* never 0, and never used again by this process */
    uint64_t inode;  /* of the file, to check what was opened */
    int fd;
};

struct ferry_mpool_sharer {
    /* A block is about to be freed, so peers should drop their mappings. They need not hurry: its pages go
     * back to the system at once, and no later block uses its file. Called inside MPI_Free_mem with no lock
     * held, and only for a block that `find_shared` has returned. May be NULL. */
    void (*freed)(void *context, const struct ferry_shared_block *block);
    void *context;
};

/* Totals since the start. */
struct ferry_mpool_counters {
    uint64_t ordinary_bytes, transparent_bytes, hugetlb_bytes; /* mapped, by the kind of page */
    uint64_t page_fallbacks; /* mappings that were to have huge pages and got none from hugetlb */
    uint64_t shared_blocks;
    uint64_t unshared_blocks;  /* large enough to share, but the system refused */
    uint64_t unplaced_buffers; /* could not be put on the NUMA node that was asked for */
    uint64_t exhaustions;      /* the pool returned NULL, and its caller fell back */
};

enum { FERRY_NODE_OF_RANK = -1 };

struct ferry_mpool_extras {
    /* The shared-memory transport is in use: the pool now bids for MPI_Alloc_mem without hints, and makes
     * large blocks mappable. The struct is copied. NULL ends that; call it so before the BTL closes. */
    void (*share)(const struct ferry_mpool_sharer *sharer);
    /* Whether the whole range lies in one mappable block. Takes no lock while there is no such block. */
    bool (*find_shared)(const void *address, size_t length, struct ferry_shared_block *block);

    /* Private, page-aligned memory for ferry's own buffers, not zeroed, or NULL. `numa_node` is the operating
     * system's number or FERRY_NODE_OF_RANK. Use this unless mca_mpool_base_module_lookup(hints) gives a
     * module that is neither ferry's nor mca_mpool_base_default_module. `hints` may be NULL. */
    void *(*allocate_buffer)(const char *hints, size_t size, int numa_node);
    void (*free_buffer)(void *buffer);

    void (*read_counters)(struct ferry_mpool_counters *counters);
    /* For the report, such as "4 MiB in hugetlb pages, 2 MiB in ordinary pages, 1 fallback from hugetlb". */
    void (*describe)(char *text, size_t size);
};

/* The rest needs "opal/mca/mpool/mpool.h" to have been included. */
#ifdef MCA_MPOOL_H
#include <string.h>

#define FERRY_MPOOL_INTERFACE UINT64_C(0x6665727279500001) /* changes with anything in this file */

struct ferry_mpool_component {
    mca_mpool_base_component_t super;
    uint64_t interface;
    struct ferry_mpool_extras extras;
};

/* NULL for NULL, for another pool, and for ferry's pool from another release. */
static inline const struct ferry_mpool_extras *ferry_mpool_of(const mca_mpool_base_component_t *component)
{
    if (!component || strcmp(component->mpool_version.mca_component_name, "ferry") != 0)
        return NULL;
    const struct ferry_mpool_component *own = (const struct ferry_mpool_component *)component;
    return own->interface == FERRY_MPOOL_INTERFACE ? &own->extras : NULL;
}
#endif

#endif
