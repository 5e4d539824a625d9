/* SPDX-License-Identifier: BSD-3-Clause */
/* Eager rings: slots that a busy peer writes and this rank polls, sharing one sequence with its sends. */
#ifndef FERRY_BTL_RDMA_RING_H
#define FERRY_BTL_RDMA_RING_H

#include "btl/rdma/post.h"

/* Gives the link a ring if it has earned one and that is safe. */
void ferry_ring_consider(struct ferry_link *link);
/* Takes up a peer's offer. Returns false if that is malformed. */
bool ferry_ring_adopt(struct ferry_link *link, const struct ferry_request *offer);

/* Free slots in the ring that this end writes. */
static inline unsigned ferry_ring_room(const struct ferry_channel *channel)
{
    unsigned used = (uint16_t)(channel->ring.written - channel->heard.ring_read);
    return channel->ring.slots - FERRY_MIN(used, channel->ring.slots);
}

/* The largest record that takes at most `size` bytes with its trailer. */
static inline size_t ferry_ring_record_within(size_t size)
{
    size -= FERRY_MIN(size, sizeof(struct ferry_trailer));
    return size - size % FERRY_RECORD_ALIGNMENT;
}

/* Returns false, with no effect, if the record does not fit or the ring is full. */
bool ferry_ring_write(struct ferry_channel *channel, struct ferry_burst *burst, struct ferry_frag *frag,
                      size_t size);

static inline struct ferry_trailer *ferry_ring_trailer(const struct ferry_link *link)
{
    return (struct ferry_trailer *)(void *)(link->ring_block->memory +
                                            (link->ring.slot + 1U) * (size_t)FERRY_RING_SLOT) -
           1;
}

static inline bool ferry_ring_has_news(const struct ferry_link *link)
{
    return __atomic_load_n(&ferry_ring_trailer(link)->lap, __ATOMIC_ACQUIRE) == link->ring.lap;
}

/* The record in a slot that has news, with its padded size, or NULL until all of it has landed. */
struct ferry_header *ferry_ring_peek(struct ferry_link *link, size_t *size);
void ferry_ring_consume(struct ferry_link *link);

#endif
