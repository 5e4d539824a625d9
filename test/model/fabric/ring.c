/* SPDX-License-Identifier: BSD-3-Clause */
/* A growing queue of fixed-size items. Its capacity is a power of two. */
#include <string.h>

#include "test/model/fabric/objects.h"

void *fabric_ring_at(const struct fabric_ring *ring, uint32_t index, size_t item_size)
{
    return ring->items + ((ring->first + index) & (ring->capacity - 1)) * item_size;
}

void *fabric_ring_push(struct fabric_ring *ring, size_t item_size)
{
    if (ring->count == ring->capacity) {
        size_t bytes = ring->capacity * item_size;

        ring->capacity = ring->capacity ? ring->capacity * 2 : 8;
        ring->items = fabric_grow(ring->items, bytes, ring->capacity * item_size);
        memcpy(ring->items + bytes, ring->items, ring->first * item_size);
    }
    return fabric_ring_at(ring, ring->count++, item_size);
}

/* The item stays valid until the next push. */
void *fabric_ring_pop(struct fabric_ring *ring, size_t item_size)
{
    void *item = fabric_ring_at(ring, 0, item_size);

    ring->first = (ring->first + 1) & (ring->capacity - 1);
    ring->count--;
    return item;
}
