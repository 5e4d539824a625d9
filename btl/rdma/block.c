/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/pool.h"

#include <errno.h>

enum { PAGE = 4096 };

static int pin(struct ferry_rdma *engine, struct ferry_block *block, const struct ferry_block_plan *plan,
               unsigned at)
{
    struct ferry_domain *domain = engine->domains[at];
    int error;
    do
        error = domain->pin(domain, block->memory, plan->size, plan->access, plan->is_read_target,
                            &block->pins[at]);
    while (error == ENOMEM &&
           (plan->is_optional ? engine->host.evict(engine->host.context) : ferry_make_room(engine)));
    if (!error) {
        block->pinned |= 1U << at;
        engine->pinned_bytes += block->size;
    }
    return error;
}

static bool is_over_budget(const struct ferry_rdma *engine, const struct ferry_block_plan *plan)
{
    size_t wanted = plan->size * (size_t)__builtin_popcount(plan->domains);
    return plan->is_optional && engine->host.pin_budget &&
           engine->pinned_bytes + wanted > engine->host.pin_budget / 2;
}

struct ferry_block *ferry_block_make(struct ferry_rdma *engine, const struct ferry_block_plan *plan)
{
    struct ferry_block *block =
        is_over_budget(engine, plan) ? NULL : calloc(1, sizeof *block + plan->count * plan->item_size);
    if (!block) {
        errno = ENOMEM;
        return NULL;
    }
    ferry_list_init(&block->node);
    block->count = plan->count;
    block->size = ferry_round_up(plan->size, PAGE);
    block->memory = engine->host.allocate(engine->host.context, block->size);
    int error = block->memory ? 0 : ENOMEM;
    for (unsigned at = 0; !error && at < engine->domain_count; at++)
        if (plan->domains & 1U << at)
            error = pin(engine, block, plan, at);
    if (!error)
        return block;
    ferry_block_destroy(engine, block);
    errno = error;
    return NULL;
}

void ferry_block_destroy(struct ferry_rdma *engine, struct ferry_block *block)
{
    if (!block)
        return;
    for (unsigned at = 0; at < engine->domain_count; at++) {
        if (block->pinned & 1U << at) {
            engine->domains[at]->unpin(engine->domains[at], &block->pins[at]);
            engine->pinned_bytes -= block->size;
        }
    }
    if (block->memory)
        engine->host.release(engine->host.context, block->memory, block->size);
    free(block);
}

void ferry_blocks_destroy(struct ferry_rdma *engine, struct ferry_list *blocks)
{
    for (struct ferry_list *node; (node = ferry_list_take(blocks));)
        ferry_block_destroy(engine, FERRY_CONTAINER(node, struct ferry_block, node));
}
