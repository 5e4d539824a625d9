/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpool/arena.h"

#include <stdlib.h>

enum { TAG_FREE = 0x80 };

static size_t length_of(unsigned order)
{
    return (size_t)FERRY_ARENA_SMALLEST << order;
}

static unsigned order_for(size_t size)
{
    unsigned order = 0;
    while (order < FERRY_ARENA_ORDERS && length_of(order) < size)
        order++;
    return order;
}

static size_t offset_of(const struct ferry_arena *arena, const void *block)
{
    return (size_t)((const char *)block - arena->start);
}

static uint8_t *tag_at(const struct ferry_arena *arena, size_t offset)
{
    return &arena->tags[offset / FERRY_ARENA_SMALLEST];
}

static struct ferry_list *node_at(const struct ferry_arena *arena, size_t offset)
{
    return (void *)(arena->start + offset);
}

static void add_free(struct ferry_arena *arena, size_t offset, unsigned order)
{
    *tag_at(arena, offset) = (uint8_t)(TAG_FREE | order);
    ferry_list_append(&arena->free[order], node_at(arena, offset));
}

size_t ferry_arena_fit(size_t size)
{
    return length_of(order_for(size));
}

bool ferry_arena_init(struct ferry_arena *arena, void *start, size_t length)
{
    arena->start = start;
    arena->top_order = order_for(length);
    arena->tags = arena->top_order < FERRY_ARENA_ORDERS ? calloc(length / FERRY_ARENA_SMALLEST, 1) : NULL;
    if (!arena->tags)
        return false;
    for (unsigned order = 0; order < FERRY_ARENA_ORDERS; order++)
        ferry_list_init(&arena->free[order]);
    add_free(arena, 0, arena->top_order);
    return true;
}

void ferry_arena_release(struct ferry_arena *arena)
{
    free(arena->tags);
}

void *ferry_arena_allocate(struct ferry_arena *arena, size_t size)
{
    unsigned wanted = order_for(size), order = wanted;
    while (order <= arena->top_order && ferry_list_is_empty(&arena->free[order]))
        order++;
    if (order > arena->top_order)
        return NULL;
    void *block = ferry_list_take(&arena->free[order]);
    size_t offset = offset_of(arena, block);
    for (; order > wanted; order--)
        add_free(arena, offset + length_of(order - 1), order - 1);
    *tag_at(arena, offset) = (uint8_t)wanted;
    return block;
}

void ferry_arena_free(struct ferry_arena *arena, void *block)
{
    size_t offset = offset_of(arena, block);
    unsigned order = *tag_at(arena, offset);
    ferry_assert(!(order & TAG_FREE));
    for (; order < arena->top_order; order++) {
        size_t buddy = offset ^ length_of(order);
        if (*tag_at(arena, buddy) != (TAG_FREE | order))
            break;
        ferry_list_remove(node_at(arena, buddy));
        offset &= buddy;
    }
    add_free(arena, offset, order);
}

size_t ferry_arena_size_of(const struct ferry_arena *arena, const void *block)
{
    return length_of(*tag_at(arena, offset_of(arena, block)));
}
