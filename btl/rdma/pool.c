/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/pool.h"

#include <string.h>

enum {
    LEAST_BLOCK = 16 * FERRY_KIB,
    MOST_BLOCK = FERRY_MIB,
    MOST_POOL = 32 * FERRY_MIB, /* a longer backlog waits in ordinary memory */
    LEAST_BOUNCES = 2,
};

/* A ring's trailer is written behind the payload. */
static size_t buffer_size(size_t capacity)
{
    return ferry_round_up(sizeof(struct ferry_header) + capacity + sizeof(struct ferry_trailer),
                          FERRY_CACHE_LINE);
}

static size_t frag_size(const struct ferry_rdma *engine)
{
    return ferry_round_up(sizeof(struct ferry_frag) + engine->host.frag_extra, 16);
}

static bool add_block(struct ferry_rdma *engine, struct ferry_pool *pool, uint32_t count, bool is_optional)
{
    size_t stride = buffer_size(pool->capacity);
    struct ferry_block_plan plan = {.size = count * stride,
                                    .item_size = frag_size(engine),
                                    .count = count,
                                    .domains = (1U << engine->domain_count) - 1,
                                    .access = FERRY_ACCESS_LOCAL_WRITE,
                                    .is_optional = is_optional};
    struct ferry_block *block = ferry_block_make(engine, &plan);
    if (!block)
        return false;
    ferry_list_append(&pool->blocks, &block->node);
    pool->count += count;
    while (count--) {
        struct ferry_frag *frag = (void *)(block->items + count * plan.item_size);
        *frag = (struct ferry_frag){.header = (void *)(block->memory + count * stride),
                                    .pool = pool,
                                    .block = block,
                                    .holds = 1,
                                    .capacity = pool->capacity};
        ferry_frag_release(frag);
    }
    return true;
}

/* Messages that wait for a connection must not pin the memory that it needs. */
static bool must_leave_room(const struct ferry_rdma *engine, size_t size)
{
    return engine->host.pin_budget && !ferry_list_is_empty(&engine->timers) &&
           size > engine->host.pin_budget / 32;
}

static FERRY_COLD bool grow(struct ferry_rdma *engine, struct ferry_pool *pool)
{
    size_t stride = buffer_size(pool->capacity), size = pool->count * stride;
    if (engine->now < pool->grow_after || size >= MOST_POOL)
        return false;
    size = FERRY_MIN(FERRY_MAX(size, LEAST_BLOCK), MOST_BLOCK);
    if (must_leave_room(engine, pool->count * stride + FERRY_MAX(size, stride)))
        return false;
    if (add_block(engine, pool, (uint32_t)FERRY_MAX(size / stride, 1), true))
        return true;
    pool->grow_after = engine->now + FERRY_SECOND;
    return false;
}

static struct ferry_frag *take(struct ferry_rdma *engine, struct ferry_pool *pool)
{
    if (ferry_unlikely(!pool->free) && !grow(engine, pool))
        return NULL;
    struct ferry_queued *first = pool->free;
    pool->free = first->next;
    return ferry_frag_of(first);
}

static FERRY_COLD struct ferry_frag *make_unpinned(const struct ferry_rdma *engine, size_t size)
{
    struct ferry_frag *frag = malloc(frag_size(engine) + buffer_size(size));
    if (!frag)
        return NULL;
    memset(frag, 0, frag_size(engine));
    frag->header = (void *)((char *)frag + frag_size(engine));
    frag->holds = 1;
    frag->capacity = (uint32_t)size;
    return frag;
}

struct ferry_frag *ferry_rdma_alloc(struct ferry_rdma *engine, size_t size)
{
    struct ferry_pool *pool = engine->pools;
    while (size > pool->capacity && pool < &engine->pools[FERRY_POOL_LARGE])
        pool++;
    struct ferry_frag *frag = size <= pool->capacity ? take(engine, pool) : NULL;
    return frag || size > FERRY_MOST_MESSAGE ? frag : make_unpinned(engine, size);
}

void ferry_rdma_free(struct ferry_frag *frag)
{
    ferry_frag_release(frag);
}

struct ferry_frag *ferry_bounce_take(struct ferry_rdma *engine, size_t size)
{
    struct ferry_frag *frag =
        size <= FERRY_SMALL_PAYLOAD ? take(engine, &engine->pools[FERRY_POOL_SMALL]) : NULL;
    return frag ? frag : take(engine, &engine->pools[FERRY_POOL_BOUNCE]);
}

static struct ferry_block *block_of(struct ferry_queued *queued)
{
    return (struct ferry_block *)ferry_frag_of(queued)->block;
}

/* Destroys the blocks whose fragments are all free. */
static bool trim(struct ferry_rdma *engine, struct ferry_pool *pool)
{
    uint32_t before = pool->count;
    for (struct ferry_queued *at = pool->free; at; at = at->next)
        block_of(at)->idle++;
    for (struct ferry_queued **at = &pool->free; *at;) {
        if (block_of(*at)->idle == block_of(*at)->count)
            *at = (*at)->next;
        else
            at = &(*at)->next;
    }
    ferry_list_for_each_safe (node, &pool->blocks) {
        struct ferry_block *block = FERRY_CONTAINER(node, struct ferry_block, node);
        bool is_idle = block->idle == block->count;
        block->idle = 0;
        if (is_idle) {
            pool->count -= block->count;
            ferry_list_remove(node);
            ferry_block_destroy(engine, block);
        }
    }
    return pool->count < before;
}

bool ferry_make_room(struct ferry_rdma *engine)
{
    if (engine->host.evict(engine->host.context))
        return true;
    for (int at = FERRY_POOL_LARGE; at >= FERRY_POOL_SMALL; at--)
        if (trim(engine, &engine->pools[at]))
            return true;
    return false;
}

bool ferry_pools_open(struct ferry_rdma *engine)
{
    uint32_t eager = (uint32_t)FERRY_MAX(engine->settings->eager_limit, FERRY_SMALL_PAYLOAD);
    uint32_t capacities[FERRY_POOLS] = {FERRY_SMALL_PAYLOAD, eager, (uint32_t)engine->settings->max_send_size,
                                        FERRY_MIN(eager, LEAST_BLOCK)};
    for (int at = 0; at < FERRY_POOLS; at++)
        engine->pools[at].capacity = capacities[at];
    return add_block(engine, &engine->pools[FERRY_POOL_BOUNCE], LEAST_BOUNCES, false);
}

void ferry_pools_close(struct ferry_rdma *engine)
{
    for (int at = 0; at < FERRY_POOLS; at++)
        ferry_blocks_destroy(engine, &engine->pools[at].blocks);
}
