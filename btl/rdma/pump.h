/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving a channel's waiting work to the device. */
#ifndef FERRY_BTL_RDMA_PUMP_H
#define FERRY_BTL_RDMA_PUMP_H

#include "btl/rdma/state.h"

/* Posts all that credits and queues allow. It makes no upcall, and may be called at any time. */
void ferry_pump(struct ferry_channel *channel);

/* Has the chores pump the channel again: it lacks a bounce buffer or other memory. */
void ferry_pump_later(struct ferry_channel *channel);

/* Queues a control message, for the next pump. Returns false when memory is short. */
bool ferry_control_queue(struct ferry_channel *channel, enum ferry_control control,
                         const struct ferry_request *request, const void *data, size_t length);

/* Converts between host and wire order. */
struct ferry_request ferry_request_swap(struct ferry_request request);

/* The message has gone, or never will. */
static inline void ferry_frag_stop_waiting(struct ferry_rdma *engine, struct ferry_frag *frag, bool failed)
{
    if (ferry_unlikely(frag->is_waiting)) {
        frag->is_waiting = false;
        frag->task.failed = failed;
        ferry_rdma_defer(engine, &frag->task);
    }
}

static inline unsigned ferry_channel_credits(const struct ferry_channel *channel)
{
    return channel->link->peer_hello.window - (uint16_t)(channel->packets - channel->heard.reposted);
}

static inline bool ferry_channel_owes_credits(const struct ferry_channel *channel)
{
    return (uint16_t)(channel->counts.reposted - channel->told.reposted) >= channel->half_window;
}

#endif
