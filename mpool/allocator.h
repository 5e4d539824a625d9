/* SPDX-License-Identifier: BSD-3-Clause */
/* The pool: a large block is a mapping of its own, and small ones are cut from arenas. Any thread may call
 * it. */
#ifndef FERRY_MPOOL_ALLOCATOR_H
#define FERRY_MPOOL_ALLOCATOR_H

#include "mpool/numa.h"
#include "mpool/settings.h"
#include "opal/base/intervals.h"
#include "opal/base/list.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    FERRY_LARGE_BLOCK = 64 * FERRY_KIB, /* in huge pages, a block is large above half a page */
    FERRY_FOR_USER = FERRY_NODE_OF_RANK - 1,
};

struct ferry_allocation {
    size_t size;
    size_t alignment; /* rounded up to a power of two */
    size_t page_size; /* of huge pages, or 0 */
    int node;         /* of one of ferry's buffers, or FERRY_FOR_USER */
};

struct ferry_allocator {
    struct ferry_mpool_settings settings;
    bool places; /* the host has several NUMA nodes */
    atomic_bool is_sharing;
    atomic_uint shared_now;
    pthread_mutex_t lock; /* guards the rest */
    struct ferry_intervals mappings;
    struct ferry_list arenas;
    uint64_t user_bytes, last_serial;
    struct ferry_mpool_sharer sharer;
    struct ferry_numa numa;
    struct ferry_mpool_counters counters;
};

void ferry_allocator_open(struct ferry_allocator *allocator, const struct ferry_mpool_settings *settings);
/* Blocks that were never freed stay mapped, since a program may use them after MPI_Finalize. */
void ferry_allocator_close(struct ferry_allocator *allocator);

void *ferry_allocator_allocate(struct ferry_allocator *allocator, struct ferry_allocation request);
/* Ignores what is not the pool's. */
void ferry_allocator_free(struct ferry_allocator *allocator, void *block);
/* At least what was asked for, or 0 if it is not the pool's. */
size_t ferry_allocator_size_of(struct ferry_allocator *allocator, const void *block);

/* As in struct ferry_mpool_extras. */
void ferry_allocator_share(struct ferry_allocator *allocator, const struct ferry_mpool_sharer *sharer);
bool ferry_allocator_find_shared(struct ferry_allocator *allocator, const void *address, size_t length,
                                 struct ferry_shared_block *block);
void ferry_allocator_read_counters(struct ferry_allocator *allocator, struct ferry_mpool_counters *counters);

#endif
