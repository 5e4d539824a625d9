/* SPDX-License-Identifier: BSD-3-Clause */
/* Where messages enter a channel. */
#include "btl/rdma/send.h"

#include "btl/rdma/channel.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/post.h"
#include "btl/rdma/pump.h"

#include <string.h>

void ferry_rdma_defer(struct ferry_rdma *engine, struct ferry_task *task)
{
    ferry_queue_push(&engine->finished, &task->queued);
}

static void queue(struct ferry_channel *channel, struct ferry_frag *frag)
{
    channel->fast_below = 0;
    ferry_queue_push(&channel->backlog, &frag->queued);
    if (ferry_unlikely(!channel->link))
        ferry_channel_need(channel);
}

static void label(struct ferry_rdma *engine, struct ferry_frag *frag, uint8_t tag, size_t length)
{
    engine->counters.messages++;
    engine->counters.bytes += length;
    ferry_header_fill(frag->header, FERRY_KIND_USER, tag, length);
}

/* Takes over one hold. Returns whether the message has gone. */
static bool send_slowly(struct ferry_channel *channel, struct ferry_frag *frag, uint8_t tag, size_t length)
{
    bool was_stalled = channel->backlog.first;
    label(channel->engine, frag, tag, length);
    queue(channel, frag);
    if (was_stalled)
        return false;
    ferry_pump(channel);
    /* The pump may have sent it, and queued requests of its own. */
    bool is_waiting = channel->backlog.first == &frag->queued;
    channel->engine->counters.credit_stalls += is_waiting && channel->link;
    return !is_waiting;
}

bool ferry_rdma_send(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag, size_t length)
{
    if (length < peer->channel->fast_below) {
        frag->holds++;
        ferry_channel_send_fast(peer->channel, frag, tag, length);
        return true;
    }
    struct ferry_channel *channel = ferry_channel_of(peer);
    if (ferry_unlikely(!channel || channel->has_left || channel->has_failed)) {
        frag->task.failed = !channel || channel->has_failed;
        ferry_rdma_defer(peer->engine, &frag->task);
        return false;
    }
    frag->holds++;
    frag->is_waiting = !send_slowly(channel, frag, tag, length);
    return !frag->is_waiting;
}

bool ferry_rdma_send_bulk(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag, size_t length)
{
    if (!peer->channel->leading_bulk || peer->channel->has_left) {
        bool has_gone = ferry_rdma_send(peer, frag, tag, length);
        if (frag->is_waiting)
            peer->channel->leading_bulk = &frag->queued;
        return has_gone;
    }
    label(peer->engine, frag, tag, length);
    frag->holds++;
    frag->is_waiting = true;
    ferry_queue_push(&peer->channel->bulk, &frag->queued);
    return false;
}

struct ferry_frag *ferry_rdma_reserve_slow(struct ferry_peer *peer, size_t length)
{
    const struct ferry_channel *channel = peer->channel;
    const struct ferry_link *link = channel->link;
    if (!link || channel->backlog.first || channel->must_greet || channel->has_left ||
        !ferry_channel_credits(channel) || ferry_link_in_flight(link) == link->depth ||
        sizeof(struct ferry_header) + length > link->peer_hello.buffer_size)
        return NULL;
    struct ferry_frag *frag = ferry_rdma_alloc(peer->engine, length);
    if (frag && !frag->block) {
        ferry_frag_release(frag);
        return NULL;
    }
    return frag;
}

void ferry_rdma_commit_slow(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag, size_t length)
{
    send_slowly(peer->channel, frag, tag, length);
}

struct ferry_request ferry_request_swap(struct ferry_request request)
{
    request.address = ferry_le64(request.address);
    request.operand = ferry_le64(request.operand);
    request.compare = ferry_le64(request.compare);
    request.ticket = ferry_le32(request.ticket);
    request.region = ferry_le32(request.region);
    request.serial = ferry_le32(request.serial);
    request.length = ferry_le32(request.length);
    request.epoch = ferry_le16(request.epoch);
    return request;
}

bool ferry_control_queue(struct ferry_channel *channel, enum ferry_control control,
                         const struct ferry_request *request, const void *data, size_t length)
{
    if (channel->has_left || channel->has_failed)
        return true;
    struct ferry_frag *frag = ferry_rdma_alloc(channel->engine, sizeof *request + length);
    if (!frag)
        return false;
    struct ferry_request *payload = ferry_frag_payload(frag);
    *payload = ferry_request_swap(*request);
    if (length)
        memcpy(payload + 1, data, length);
    ferry_header_fill(frag->header, FERRY_KIND_CONTROL, (uint8_t)control, sizeof *request + length);
    queue(channel, frag);
    return true;
}
