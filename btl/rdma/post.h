/* SPDX-License-Identifier: BSD-3-Clause */
/* A link's send queue: requests are gathered into a burst and posted as one chain. */
#ifndef FERRY_BTL_RDMA_POST_H
#define FERRY_BTL_RDMA_POST_H

#include "btl/rdma/state.h"

enum { FERRY_BURST = 8 };

struct ferry_burst {
    struct ferry_link *link;
    unsigned count;
    struct ibv_send_wr requests[FERRY_BURST];
    struct ibv_sge elements[FERRY_BURST];
    struct ferry_frag *inlined[FERRY_BURST]; /* held until the post has copied them */
};

static inline void ferry_burst_begin(struct ferry_burst *burst, struct ferry_link *link)
{
    burst->link = link;
    burst->count = 0;
}

static inline unsigned ferry_link_in_flight(const struct ferry_link *link)
{
    return (uint16_t)(link->posted - link->retired);
}

/* Less than half of the queue is ever unsignalled, so a full queue always has a completion to come. */
static inline unsigned ferry_link_unsignalled_room(const struct ferry_link *link)
{
    return link->depth / 2U - 1 - (uint16_t)(link->posted - link->signalled);
}

static inline bool ferry_link_inlines(const struct ferry_link *link, size_t size)
{
    return size <= link->qp->inline_size;
}

/* The odd wr_id of a send names no memory, since its completion may outlive the link. */
static inline uint64_t ferry_send_id(const struct ferry_link *link, uint16_t position)
{
    return (uint64_t)link->serial << 32 | (uint64_t)position << 16 | 1;
}

/* The caller has seen to a free slot, and adds the remote address to the request that it gets back. */
struct ibv_send_wr *ferry_burst_add(struct ferry_burst *burst, enum ibv_wr_opcode opcode,
                                    struct ibv_sge element, struct ferry_held held);
/* The same for the first bytes of a fragment, which is pinned or fits inline. It takes a hold of its own. */
struct ibv_send_wr *ferry_burst_add_frag(struct ferry_burst *burst, enum ibv_wr_opcode opcode,
                                         struct ferry_frag *frag, size_t size);
void ferry_burst_post(struct ferry_burst *burst);

void ferry_send_completed(struct ferry_rdma *engine, const struct ibv_wc *completion);
void ferry_link_completion_failed(struct ferry_link *link, const struct ibv_wc *completion);

#endif
