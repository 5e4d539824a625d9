/* SPDX-License-Identifier: BSD-3-Clause */
/* One-sided operations at their origin: by the adapter where both ends are pinned, and by messages otherwise.
 */
#ifndef FERRY_BTL_RDMA_RMA_H
#define FERRY_BTL_RDMA_RMA_H

#include "btl/rdma/post.h"

static inline bool ferry_rma_is_waiting(const struct ferry_channel *channel)
{
    return channel->transfers.first || channel->atomics.first || channel->again.first;
}

/* Starts what there is room for. Returns whether it has queued messages. */
bool ferry_rma_pump(struct ferry_channel *channel);

void ferry_piece_completed(struct ferry_link *link, struct ferry_piece *piece);
/* Its queue pair has been destroyed under it. */
void ferry_piece_lost(struct ferry_link *link, struct ferry_piece *piece);
void ferry_piece_finish(struct ferry_channel *channel, struct ferry_piece *piece, bool failed);

/* One of the first `count` tickets, or `count` if those are all in use. */
static inline uint32_t ferry_free_ticket(const struct ferry_channel *channel, uint32_t count)
{
    uint32_t ticket = 0;
    while (ticket < count && channel->asked[ticket])
        ticket++;
    return ticket;
}

/* Asks the peer to do the piece. Returns false when memory is short. */
bool ferry_piece_ask(struct ferry_channel *channel, struct ferry_piece *piece, uint32_t ticket);
/* Returns false if nothing of the kind was asked. */
bool ferry_rma_answered(struct ferry_link *link, const struct ferry_request *answer, bool is_denied,
                        const void *data, size_t length);

/* A write of a lost lane must not land after its piece has been done again, so the peer closes its end first.
 */
void ferry_rma_fence_lane(struct ferry_link *lane);
void ferry_rma_abandon(struct ferry_channel *channel);

/* Reads the peer's probe byte, which its adapter answers only after the writes before it are in memory. */
void ferry_burst_add_probe(struct ferry_burst *burst, struct ferry_piece *piece);

/* Room for a write and its probe. A quarter of the queue is kept for messages. */
static inline bool ferry_link_takes_piece(const struct ferry_link *link)
{
    return link && link->is_open && !link->is_broken &&
           ferry_link_in_flight(link) + 2 <= link->depth - link->depth / 4U;
}

#endif
