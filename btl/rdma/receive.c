/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/receive.h"

#include "btl/rdma/chores.h"
#include "btl/rdma/connect.h"
#include "btl/rdma/control.h"
#include "btl/rdma/inbox.h"
#include "btl/rdma/link.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/ring.h"
#include "btl/rdma/send.h"

#include <string.h>

enum { HEADER = sizeof(struct ferry_header), POLL_BATCH = 16 };

FERRY_INLINE bool acknowledge(struct ferry_channel *channel, uint16_t delivered)
{
    /* The ring and the receive queue overtake each other, so an older count is no fault. */
    int count = (int16_t)(delivered - channel->heard.delivered);
    if (count <= 0)
        return true;
    if (ferry_unlikely(count > (uint16_t)(channel->sequence - channel->heard.delivered)))
        return false;
    channel->heard.delivered = delivered;
    do
        ferry_frag_release(ferry_frag_of(ferry_queue_take(&channel->unacknowledged)));
    while (--count);
    return true;
}

bool ferry_channel_acknowledged(struct ferry_channel *channel, uint16_t delivered)
{
    return acknowledge(channel, delivered);
}

FERRY_INLINE bool take_counts(struct ferry_link *link, struct ferry_channel *channel,
                              const struct ferry_header *header, bool is_in_ring)
{
    struct ferry_counts counts = ferry_counts_swap(header->counts);
    if (ferry_unlikely(counts.epoch != channel->epoch))
        return ferry_link_malformed(link, "a header from another connection");
    if (!is_in_ring) {
        if (ferry_unlikely((uint16_t)(counts.reposted - channel->heard.reposted) >
                           (uint16_t)(channel->packets - channel->heard.reposted)))
            return ferry_link_malformed(link, "credit for packets that were never sent");
        channel->heard.reposted = counts.reposted;
    }
    channel->heard.ring_read = counts.ring_read;
    return ferry_likely(acknowledge(channel, counts.delivered)) ||
           ferry_link_malformed(link, "an acknowledgement of messages that were never sent");
}

static bool assemble(struct ferry_link *link, const void *data, size_t length)
{
    struct ferry_channel *channel = link->channel;
    size_t size = channel->assembled + length;
    if (size > FERRY_MOST_MESSAGE || !length)
        return ferry_link_malformed(link, "a piece of an impossible length");
    if (size > channel->assembly_size) {
        char *larger = realloc(channel->assembly, 2 * size);
        if (!larger) {
            ferry_link_break(link, FERRY_LOSS_LOCAL, "out of memory");
            ferry_link_fence(link);
            return false;
        }
        channel->assembly = larger;
        channel->assembly_size = (uint32_t)(2 * size);
    }
    memcpy(channel->assembly + channel->assembled, data, length);
    channel->assembled = (uint32_t)size;
    return true;
}

/* Anything in sequence but a whole message for the user. */
static FERRY_NOINLINE bool take_other(struct ferry_link *link, struct ferry_header *header, size_t length)
{
    struct ferry_channel *channel = link->channel;
    uint8_t kind = header->kind;
    void *data = header + 1;
    if (kind > FERRY_KIND_PIECE)
        return ferry_link_malformed(link, "a record of an unknown kind");
    if (kind == FERRY_KIND_PIECE || channel->assembled) {
        if (!assemble(link, data, length))
            return false;
        if (kind == FERRY_KIND_PIECE)
            return true;
        data = channel->assembly;
        length = channel->assembled;
        channel->assembled = 0;
    }
    channel->counts.delivered++;
    if (kind == FERRY_KIND_CONTROL)
        return ferry_control_take(link, header->tag, data, length);
    channel->engine->host.deliver(channel->peer, header->tag, data, length);
    return true;
}

FERRY_INLINE bool take_message(struct ferry_link *link, struct ferry_channel *channel,
                               struct ferry_header *header, size_t length)
{
    if (ferry_unlikely(header->kind | channel->assembled))
        return take_other(link, header, length);
    channel->counts.delivered++;
    channel->engine->host.deliver(channel->peer, header->tag, header + 1, length);
    return true;
}

FERRY_INLINE bool is_next(const struct ferry_channel *channel, const struct ferry_header *header)
{
    return ferry_le16(header->sequence) == channel->counts.delivered;
}

/* Stops at a record that has to wait for a packet. */
static FERRY_NOINLINE void drain_ring(struct ferry_link *link)
{
    struct ferry_channel *channel = link->channel;
    for (unsigned left = link->ring.slots; left && !link->is_fenced && ferry_ring_has_news(link); left--) {
        size_t size;
        struct ferry_header *header = ferry_ring_peek(link, &size);
        if (!header || !is_next(channel, header))
            break;
        size_t length = ferry_le32(header->length);
        if (length > size - HEADER) {
            ferry_link_malformed(link, "a record longer than its slot");
            return;
        }
        if (!take_counts(link, channel, header, true) || !take_message(link, channel, header, length))
            return;
        ferry_ring_consume(link);
        channel->engine->happened++;
    }
    if (channel->must_ack || channel->backlog.first)
        ferry_pump(channel);
}

/* A record that is only counts, or that follows writes to the ring, which are in place once it has arrived.
 */
static FERRY_NOINLINE bool take_unusual(struct ferry_link *link, struct ferry_header *header, size_t length)
{
    struct ferry_channel *channel = link->channel;
    if (header->kind == FERRY_KIND_CREDIT || header->kind == FERRY_KIND_ACK) {
        if (!link->is_greeted)
            ferry_link_greeted(link);
        return true;
    }
    if (!is_next(channel, header) && link->ring.slots)
        drain_ring(link);
    if (link->is_fenced)
        return false;
    return is_next(channel, header) ? take_message(link, channel, header, length)
                                    : ferry_link_malformed(link, "a message out of sequence");
}

FERRY_INLINE void take_packet(struct ferry_link *link, struct ferry_channel *channel, char *packet,
                              size_t size)
{
    for (;;) {
        struct ferry_header *header = (void *)packet;
        size_t length = ferry_le32(header->length);
        if (ferry_unlikely((uint64_t)length + HEADER > size)) {
            ferry_link_malformed(link, "a record longer than its packet");
            return;
        }
        if (!take_counts(link, channel, header, false))
            return;
        bool is_usual = is_next(channel, header) && header->kind == FERRY_KIND_USER;
        if (!(ferry_likely(is_usual) ? take_message(link, channel, header, length)
                                     : take_unusual(link, header, length)))
            return;
        if (ferry_likely(size - length < 2 * HEADER))
            return;
        size_t span = ferry_round_up(HEADER + length, FERRY_RECORD_ALIGNMENT);
        if (size - span < HEADER)
            return;
        packet += span;
        size -= span;
    }
}

static FERRY_NOINLINE void repost(struct ferry_link *link)
{
    bool is_shared = link->inbox == &link->port->inbox;
    if (link->is_fenced && !is_shared)
        return;
    int error = ferry_inbox_post(link->inbox, link->port, link);
    if (ferry_unlikely(error) && !is_shared)
        ferry_link_post_failed(link, error);
    if (!link->was_offered_ring)
        ferry_ring_consider(link);
}

/* The completion failed, or its link is gone and with it any buffer of the link's own. */
static FERRY_COLD void discard(struct ferry_port *port, struct ferry_link *link,
                               const struct ibv_wc *completion)
{
    if (link)
        ferry_link_completion_failed(link, completion);
    if (port->rail->post_shared && ferry_inbox_return(&port->inbox, (void *)(uintptr_t)completion->wr_id))
        ferry_inbox_post(&port->inbox, port, NULL);
}

FERRY_INLINE void receive_completed(struct ferry_port *port, const struct ibv_wc *completion)
{
    struct ferry_link *link = ferry_table_find(&port->receivers, completion->qp_num);
    if (ferry_unlikely(!link || completion->status != IBV_WC_SUCCESS)) {
        discard(port, link, completion);
        return;
    }
    struct ferry_channel *channel = link->channel;
    struct ferry_buffer *buffer = (void *)(uintptr_t)completion->wr_id;
    struct ferry_header *first = (void *)(uintptr_t)buffer->element.addr;
    take_packet(link, channel, (char *)first, completion->byte_len);
    if (ferry_likely(first->kind != FERRY_KIND_CREDIT))
        channel->counts.reposted++;
    if (ferry_unlikely(ferry_inbox_return(link->inbox, buffer)))
        repost(link);
    if (ferry_unlikely(first->kind || channel->backlog.first || channel->must_ack ||
                       ferry_channel_owes_credits(channel)))
        ferry_pump(channel);
}

FERRY_INLINE void take_completions(struct ferry_port *port, const struct ibv_wc *completion, int count)
{
    if (ferry_unlikely(count < 0)) {
        ferry_port_poll_failed(port);
        return;
    }
    port->engine->happened += count;
    do {
        if (completion->wr_id & 1)
            ferry_send_completed(port->engine, completion);
        else
            receive_completed(port, completion);
    } while (completion++, --count);
}

static int poll_port(struct ferry_port *port)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = port->rail->poll(port->rail->completions, POLL_BATCH, completions);
    if (count)
        take_completions(port, completions, count);
    return count;
}

/* Draining a ring can fence no link but its own. */
static FERRY_NOINLINE void poll_rings(struct ferry_rdma *engine)
{
    ferry_list_for_each_safe (node, &engine->rings) {
        struct ferry_link *link = FERRY_CONTAINER(node, struct ferry_link, node);
        if (ferry_ring_has_news(link))
            drain_ring(link);
    }
}

/* Receiving returns credits, so under a flood a queue never empties. This stops after all that it can hold.
 */
static void drain_port(struct ferry_port *port)
{
    enum { MOST_FOR_A_LINK = FERRY_SEND_DEPTH + 2 * FERRY_MOST_WINDOW };
    int64_t left = port->inbox.count + (port->engine->link_count + INT64_C(1)) * MOST_FOR_A_LINK;
    for (int count = 1; count > 0 && left > 0; left -= count)
        count = poll_port(port);
}

void ferry_receive_all(struct ferry_rdma *engine)
{
    for (unsigned at = 0; at < engine->port_count; at++)
        drain_port(&engine->ports[at]);
    poll_rings(engine);
}

/* Outside the busy part, so that a callback may call progress. */
FERRY_NOINLINE int ferry_tasks_finish(struct ferry_rdma *engine)
{
    int count = 0;
    for (struct ferry_queued *queued; (queued = ferry_queue_take(&engine->finished)); count++) {
        struct ferry_task *task = FERRY_CONTAINER(queued, struct ferry_task, queued);
        task->done(task);
    }
    return count;
}

/* Counts a call towards the chores, and returns false if they are due. */
FERRY_INLINE bool put_off_chores(struct ferry_rdma *engine)
{
    uint32_t until_chores = __atomic_load_n(&engine->until_chores, __ATOMIC_RELAXED);
    if (ferry_likely(until_chores))
        __atomic_store_n(&engine->until_chores, until_chores - 1, __ATOMIC_RELAXED);
    return until_chores;
}

FERRY_INLINE void begin_round(struct ferry_rdma *engine)
{
    engine->is_busy = true;
    engine->happened = 0;
}

FERRY_INLINE int end_round(struct ferry_rdma *engine)
{
    if (ferry_unlikely(!put_off_chores(engine)))
        ferry_do_chores(engine);
    engine->is_busy = false;
    int happened = engine->happened;
    return ferry_unlikely(engine->finished.first) ? happened + ferry_tasks_finish(engine) : happened;
}

static FERRY_NOINLINE int progress_everywhere(struct ferry_rdma *engine)
{
    if (engine->is_busy)
        return 0;
    begin_round(engine);
    if (engine->ring_count)
        poll_rings(engine);
    for (unsigned at = 0; at < engine->port_count; at++)
        poll_port(&engine->ports[at]);
    return end_round(engine);
}

static FERRY_NOINLINE int progress_with(struct ferry_rdma *engine, const struct ibv_wc *completions,
                                        int count)
{
    begin_round(engine);
    if (ferry_likely(count))
        take_completions(engine->ports, completions, count);
    return end_round(engine);
}

/* One rail and no ring is the lean case, whose idle call saves no register that it does not need. */
int ferry_rdma_progress(struct ferry_rdma *engine)
{
    struct ibv_wc completions[POLL_BATCH];
    if (engine->is_busy || engine->port_count + engine->ring_count > 1)
        return progress_everywhere(engine);
    const struct ferry_rail *rail = engine->ports->rail;
    int count = rail->poll(rail->completions, POLL_BATCH, completions);
    if (!count && !engine->finished.first && put_off_chores(engine))
        return 0;
    return progress_with(engine, completions, count);
}
