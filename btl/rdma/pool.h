/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned blocks, and the fragments cut from them. */
#ifndef FERRY_BTL_RDMA_POOL_H
#define FERRY_BTL_RDMA_POOL_H

#include "btl/rdma/state.h"

#include <stdlib.h>

struct ferry_block_plan {
    size_t size, item_size;
    uint32_t count;
    unsigned domains; /* a bit for each */
    unsigned access;
    bool is_read_target;
    bool is_optional; /* then it keeps to the budget, and pushes out no pool */
};

/* NULL comes with errno. */
struct ferry_block *ferry_block_make(struct ferry_rdma *engine, const struct ferry_block_plan *plan);
void ferry_block_destroy(struct ferry_rdma *engine, struct ferry_block *block);
void ferry_blocks_destroy(struct ferry_rdma *engine, struct ferry_list *blocks);

/* Unpins what can be spared. Returns whether there was any. */
bool ferry_make_room(struct ferry_rdma *engine);

/* False, with errno, if not even the bounce buffers can be pinned. */
bool ferry_pools_open(struct ferry_rdma *engine);
void ferry_pools_close(struct ferry_rdma *engine);

/* A pinned fragment to copy into, which holds less than `size` if that is over the eager limit. NULL while
 * all are in flight; they come back without any help from a peer's processor. */
struct ferry_frag *ferry_bounce_take(struct ferry_rdma *engine, size_t size);

/* A free fragment keeps one hold, which is that of whoever takes it next. */
FERRY_INLINE void ferry_frag_release(struct ferry_frag *frag)
{
    struct ferry_pool *pool = frag->pool;
    if (frag->holds > 1) {
        frag->holds--;
    } else if (ferry_likely(pool)) {
        frag->queued.next = pool->free;
        pool->free = &frag->queued;
    } else {
        free(frag);
    }
}

#endif
