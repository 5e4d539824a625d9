/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/pump.h"

#include "btl/rdma/pool.h"
#include "btl/rdma/post.h"
#include "btl/rdma/ring.h"
#include "btl/rdma/rma.h"
#include "btl/rdma/send.h"

#include <string.h>

enum {
    HEADER = sizeof(struct ferry_header),
    MOST_COALESCED = 64, /* in a packet; with the window, this keeps the 16-bit sequence unambiguous */
    MOST_COALESCED_PAYLOAD = FERRY_KIB,
};

static size_t payload_of(const struct ferry_frag *frag)
{
    return ferry_le32(frag->header->length);
}

static void stamp(struct ferry_channel *channel, struct ferry_header *header)
{
    header->sequence = ferry_le16(channel->sequence);
    header->counts = ferry_counts_swap(channel->told = channel->counts);
    channel->must_ack = false;
}

static void first_has_gone(struct ferry_channel *channel)
{
    struct ferry_queued *first = ferry_queue_take(&channel->backlog);
    if (first == channel->leading_bulk && (channel->leading_bulk = ferry_queue_take(&channel->bulk)))
        ferry_queue_push(&channel->backlog, channel->leading_bulk);
    ferry_queue_push(&channel->unacknowledged, first);
    ferry_frag_stop_waiting(channel->engine, ferry_frag_of(first), false);
    channel->sequence++;
    channel->sent_of_first = 0;
}

void ferry_pump_later(struct ferry_channel *channel)
{
    ferry_list_enlist(&channel->engine->starved, &channel->starved);
    ferry_chores_soon(channel->engine);
}

static struct ferry_frag *take_bounce(struct ferry_channel *channel, size_t payload)
{
    struct ferry_frag *bounce = ferry_bounce_take(channel->engine, payload);
    if (!bounce)
        ferry_pump_later(channel);
    return bounce;
}

static void send_bounce(struct ferry_burst *burst, struct ferry_frag *bounce, size_t size)
{
    ferry_burst_add_frag(burst, IBV_WR_SEND, bounce, size);
    ferry_frag_release(bounce);
}

static bool send_counts(struct ferry_channel *channel, struct ferry_burst *burst, enum ferry_kind kind)
{
    struct ferry_frag *bounce = take_bounce(channel, 0);
    if (!bounce)
        return false;
    ferry_header_fill(bounce->header, kind, 0, 0);
    stamp(channel, bounce->header);
    send_bounce(burst, bounce, HEADER);
    if (kind == FERRY_KIND_ACK) {
        channel->packets++;
        channel->must_greet = false;
    }
    return true;
}

static size_t packet_room(const struct ferry_channel *channel, size_t capacity)
{
    return FERRY_MIN(channel->link->peer_hello.buffer_size, HEADER + capacity);
}

/* Copies as much of the first message as fits a packet. This serves a fragment that is not pinned, too. */
static bool send_piece(struct ferry_channel *channel, struct ferry_burst *burst,
                       const struct ferry_frag *frag)
{
    size_t left = payload_of(frag) - channel->sent_of_first;
    struct ferry_frag *bounce = take_bounce(channel, packet_room(channel, left) - HEADER);
    if (!bounce)
        return false;
    size_t length = FERRY_MIN(left, packet_room(channel, bounce->capacity) - HEADER);
    ferry_header_fill(bounce->header, length < left ? FERRY_KIND_PIECE : frag->header->kind,
                      frag->header->tag, length);
    stamp(channel, bounce->header);
    memcpy(ferry_frag_payload(bounce), (char *)ferry_frag_payload(frag) + channel->sent_of_first, length);
    send_bounce(burst, bounce, HEADER + length);
    channel->packets++;
    channel->sent_of_first += (uint32_t)length;
    if (length == left)
        first_has_gone(channel);
    return true;
}

static size_t span_of(struct ferry_queued *queued)
{
    return ferry_round_up(HEADER + payload_of(ferry_frag_of(queued)), FERRY_RECORD_ALIGNMENT);
}

/* Counts the small messages at the head of the backlog that fit one packet, and their bytes. */
static unsigned count_coalescing(const struct ferry_channel *channel, size_t *size)
{
    size_t room = packet_room(channel, channel->engine->pools[FERRY_POOL_BOUNCE].capacity);
    unsigned count = 0;
    *size = 0;
    for (struct ferry_queued *at = channel->backlog.first; at && count < MOST_COALESCED;
         at = at->next, count++) {
        if (span_of(at) > HEADER + MOST_COALESCED_PAYLOAD || *size + span_of(at) > room)
            break;
        *size += span_of(at);
    }
    return count;
}

static bool send_coalesced(struct ferry_channel *channel, struct ferry_burst *burst)
{
    size_t size;
    unsigned count = count_coalescing(channel, &size);
    struct ferry_frag *bounce = count > 1 ? ferry_bounce_take(channel->engine, size - HEADER) : NULL;
    if (!bounce)
        return false;
    channel->engine->counters.coalesced_messages += count;
    for (char *at = (char *)bounce->header; count--; first_has_gone(channel)) {
        const struct ferry_frag *frag = ferry_frag_of(channel->backlog.first);
        size_t span = span_of(channel->backlog.first);
        memset(at + span - FERRY_RECORD_ALIGNMENT, 0, FERRY_RECORD_ALIGNMENT);
        memcpy(at, frag->header, HEADER + payload_of(frag));
        stamp(channel, (void *)at);
        at += span;
    }
    send_bounce(burst, bounce, size);
    channel->packets++;
    return true;
}

static bool send_first(struct ferry_channel *channel, struct ferry_burst *burst)
{
    struct ferry_frag *frag = ferry_frag_of(channel->backlog.first);
    size_t size = HEADER + payload_of(frag);
    bool has_credit = ferry_channel_credits(channel), is_whole = !channel->sent_of_first;
    if (is_whole && has_credit && frag->queued.next && channel->engine->settings->use_message_coalescing &&
        send_coalesced(channel, burst))
        return true;
    if (is_whole && channel->ring.slots && ferry_ring_write(channel, burst, frag, size)) {
        first_has_gone(channel);
        return true;
    }
    if (!has_credit)
        return false;
    if (!is_whole || size > channel->link->peer_hello.buffer_size ||
        !(frag->block || ferry_link_inlines(channel->link, size)))
        return send_piece(channel, burst, frag);
    stamp(channel, frag->header);
    ferry_burst_add_frag(burst, IBV_WR_SEND, frag, size);
    channel->packets++;
    first_has_gone(channel);
    return true;
}

static bool send_next(struct ferry_channel *channel, struct ferry_burst *burst)
{
    if (channel->must_greet)
        return send_counts(channel, burst, FERRY_KIND_ACK);
    if (channel->backlog.first && send_first(channel, burst))
        return true;
    /* At most two of these can be on their way, since a third would need more than a window of packets. */
    if (ferry_channel_owes_credits(channel))
        return send_counts(channel, burst, FERRY_KIND_CREDIT);
    return channel->must_ack && ferry_channel_credits(channel) && send_counts(channel, burst, FERRY_KIND_ACK);
}

static void open_fast_path(struct ferry_channel *channel)
{
    const struct ferry_link *link = channel->link;
    size_t size = FERRY_MIN(packet_room(channel, FERRY_SMALL_PAYLOAD), link->qp->inline_size);
    if (channel->ring.slots)
        size = ferry_ring_record_within(size);
    if (channel->backlog.first || channel->must_greet || size < HEADER)
        return;
    unsigned room =
        FERRY_MIN(ferry_link_unsignalled_room(link) + 1, link->depth - ferry_link_in_flight(link));
    channel->fast_left =
        FERRY_MIN(room, channel->ring.slots ? ferry_ring_room(channel) : ferry_channel_credits(channel));
    channel->fast_below = channel->fast_left ? (uint32_t)(size - HEADER + 1) : 0;
}

/* The last request of a run is signalled if one is due, and starts the next run. */
void ferry_channel_post_last_fast(struct ferry_channel *channel)
{
    struct ferry_link *link = channel->link;
    struct ibv_send_wr request = channel->fast_request;
    if (!ferry_link_unsignalled_room(link)) {
        request.wr_id = ferry_send_id(link, link->posted);
        request.send_flags |= IBV_SEND_SIGNALED;
        link->signalled = (uint16_t)(link->posted + 1);
    }
    link->posted++;
    channel->fast_below = 0;
    ferry_link_post(link, &request);
    if (channel->link)
        open_fast_path(channel);
}

static void pump_messages(struct ferry_channel *channel)
{
    struct ferry_link *link = channel->link;
    struct ferry_burst burst;
    if (!link)
        return;
    ferry_burst_begin(&burst, link);
    while (channel->link && ferry_link_in_flight(link) < link->depth && send_next(channel, &burst))
        ;
    ferry_burst_post(&burst);
}

void ferry_pump(struct ferry_channel *channel)
{
    channel->fast_below = 0;
    pump_messages(channel);
    /* Operations may be carried by messages of their own. */
    if (ferry_unlikely(ferry_rma_is_waiting(channel)) && ferry_rma_pump(channel))
        pump_messages(channel);
    if (channel->link)
        open_fast_path(channel);
}
