/* SPDX-License-Identifier: BSD-3-Clause */
/* A buddy allocator over one piece of memory. A block is a power of two long, and aligned to that within the
 * piece. */
#ifndef FERRY_MPOOL_ARENA_H
#define FERRY_MPOOL_ARENA_H

#include "opal/base/list.h"

enum { FERRY_ARENA_SMALLEST = FERRY_CACHE_LINE, FERRY_ARENA_ORDERS = 40 };

struct ferry_arena {
    char *start;
    unsigned top_order; /* a block of order N is FERRY_ARENA_SMALLEST << N long */
    uint8_t *tags; /* for each smallest unit at which a block starts: its order, and whether it is free */
    struct ferry_list free[FERRY_ARENA_ORDERS]; /* linked through the free blocks themselves */
};

/* The length of the block that serves this size. */
size_t ferry_arena_fit(size_t size);

/* `length` is a power of two. Returns false when memory is short. */
bool ferry_arena_init(struct ferry_arena *arena, void *start, size_t length);
void ferry_arena_release(struct ferry_arena *arena);

void *ferry_arena_allocate(struct ferry_arena *arena, size_t size);
void ferry_arena_free(struct ferry_arena *arena, void *block);
size_t ferry_arena_size_of(const struct ferry_arena *arena, const void *block);

static inline bool ferry_arena_is_unused(const struct ferry_arena *arena)
{
    return !ferry_list_is_empty(&arena->free[arena->top_order]);
}

#endif
