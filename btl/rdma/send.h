/* SPDX-License-Identifier: BSD-3-Clause */
/* The fast path for a message that is packed in place: reserve, fill ferry_frag_payload, commit. */
#ifndef FERRY_BTL_RDMA_SEND_H
#define FERRY_BTL_RDMA_SEND_H

#include "btl/rdma/state.h"

struct ferry_frag *ferry_rdma_reserve_slow(struct ferry_peer *peer, size_t length);
void ferry_rdma_commit_slow(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag, size_t length);
void ferry_ring_send_fast(struct ferry_channel *channel, struct ferry_frag *frag, size_t size);
void ferry_channel_post_last_fast(struct ferry_channel *channel);
void ferry_link_post_failed(struct ferry_link *link, int error);

/* Whether ferry_rdma_reserve_fast and then ferry_channel_send_fast may be used for a message. */
FERRY_INLINE bool ferry_rdma_is_fast(const struct ferry_peer *peer, size_t length)
{
    return length < peer->channel->fast_below && peer->engine->pools[FERRY_POOL_SMALL].free;
}

FERRY_INLINE struct ferry_frag *ferry_rdma_reserve_fast(struct ferry_peer *peer)
{
    struct ferry_pool *pool = &peer->engine->pools[FERRY_POOL_SMALL];
    struct ferry_queued *free = pool->free;
    pool->free = free->next;
    return ferry_frag_of(free);
}

/* Returns NULL unless the message can go at once. To give the fragment up unsent, use ferry_rdma_free. */
FERRY_INLINE struct ferry_frag *ferry_rdma_reserve(struct ferry_peer *peer, size_t length)
{
    return ferry_likely(ferry_rdma_is_fast(peer, length)) ? ferry_rdma_reserve_fast(peer)
                                                          : ferry_rdma_reserve_slow(peer, length);
}

FERRY_INLINE void ferry_link_post(struct ferry_link *link, struct ibv_send_wr *request)
{
    struct ibv_send_wr *bad;
    int error = link->qp->post_send(link->qp->send_queue, request, &bad);
    if (ferry_unlikely(error))
        ferry_link_post_failed(link, error);
}

/* Posts the channel's prebuilt request for the first `size` bytes of the fragment. */
FERRY_INLINE void ferry_channel_post_fast(struct ferry_channel *channel, struct ferry_frag *frag, size_t size)
{
    channel->fast_element.addr = (uintptr_t)frag->header;
    channel->fast_element.length = (uint32_t)size;
    channel->sequence++;
    ferry_queue_push(&channel->unacknowledged, &frag->queued);
    if (ferry_unlikely(!--channel->fast_left)) {
        ferry_channel_post_last_fast(channel);
        return;
    }
    channel->link->posted++;
    ferry_link_post(channel->link, &channel->fast_request);
}

/* The caller's hold on the fragment becomes the peer's. */
FERRY_INLINE void ferry_channel_send_fast(struct ferry_channel *channel, struct ferry_frag *frag, uint8_t tag,
                                          size_t length)
{
    struct ferry_header *header = frag->header;
    ferry_header_fill(header, FERRY_KIND_USER, tag, length);
    header->sequence = ferry_le16(channel->sequence);
    channel->engine->counters.messages++;
    channel->engine->counters.bytes += length;
    if (channel->ring.slots) {
        ferry_ring_send_fast(channel, frag, sizeof *header + length);
        return;
    }
    header->counts = ferry_counts_swap(channel->told = channel->counts);
    channel->packets++;
    ferry_channel_post_fast(channel, frag, sizeof *header + length);
}

/* Sends the message and ends the caller's hold. `length` is at most what was reserved. */
FERRY_INLINE void ferry_rdma_commit(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag,
                                    size_t length)
{
    if (ferry_likely(length < peer->channel->fast_below))
        ferry_channel_send_fast(peer->channel, frag, tag, length);
    else
        ferry_rdma_commit_slow(peer, frag, tag, length);
}

#endif
