/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/ring.h"

#include "btl/rdma/link.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/send.h"

#include <string.h>

enum { MOST_RECORD = FERRY_RING_SLOT - sizeof(struct ferry_trailer), MOST_SLOTS = 256 };

/* Covers the slot's number too, so that nothing left from an earlier lap can pass. */
static uint64_t checksum(const void *record, size_t size, uint16_t number)
{
    uint64_t sum = (uint64_t)number << 32 | size;
    for (size_t at = 0; at < size; at += sizeof sum) {
        uint64_t word;
        memcpy(&word, (const char *)record + at, sizeof word);
        sum = (sum ^ ferry_le64(word)) * UINT64_C(0xbf58476d1ce4e5b9);
        sum = (sum ^ sum >> 32) * UINT64_C(0x94d049bb133111eb);
        sum ^= sum >> 29;
    }
    return ferry_le64(sum);
}

static void advance(struct ferry_ring *ring)
{
    if (++ring->slot < ring->slots)
        return;
    ring->slot = 0;
    ring->lap = (uint8_t)(ring->lap % UINT8_MAX + 1);
}

static bool is_wanted(const struct ferry_link *link)
{
    const struct ferry_rdma *engine = link->port->engine;
    int64_t use = engine->settings->use_eager_rdma;
    return use > 0 || (use < 0 && link->qp->in_order && !engine->host.may_sleep);
}

void ferry_ring_consider(struct ferry_link *link)
{
    struct ferry_rdma *engine = link->port->engine;
    const struct ferry_rdma_settings *settings = engine->settings;
    if (!link->is_open || link->is_broken ||
        link->channel->counts.reposted < settings->eager_rdma_threshold || engine->is_leaving)
        return;
    link->was_offered_ring = true;
    if (!is_wanted(link) || engine->ring_count >= settings->max_eager_rdma)
        return;
    struct ferry_block_plan plan = {.size = (size_t)settings->eager_rdma_num * FERRY_RING_SLOT,
                                    .domains = 1U << link->port->domain,
                                    .access = FERRY_ACCESS_REMOTE_WRITE,
                                    .is_optional = true};
    struct ferry_block *block = link->ring_block = ferry_block_make(engine, &plan);
    if (!block)
        return;
    memset(block->memory, 0, plan.size);
    link->ring = (struct ferry_ring){
        .slots = (uint16_t)settings->eager_rdma_num, .lap = 1, .has_checksum = !link->qp->in_order};
    engine->ring_count++;
    ferry_list_append(&engine->rings, &link->node);
    struct ferry_request offer = {.address = (uintptr_t)block->memory,
                                  .region = block->pins[link->port->domain].remote_key,
                                  .length = link->ring.slots,
                                  .epoch = (uint16_t)link->serial,
                                  .kind = link->ring.has_checksum};
    ferry_control_queue(link->channel, FERRY_CONTROL_RING, &offer, NULL, 0);
}

bool ferry_ring_adopt(struct ferry_link *link, const struct ferry_request *offer)
{
    struct ferry_channel *channel = link->channel;
    /* An offer that is replayed on a later connection names a ring that is gone. */
    if (offer->epoch != link->peer_hello.epoch)
        return true;
    if (!offer->length || offer->length > MOST_SLOTS || channel->ring.slots)
        return false;
    channel->fast_below = 0;
    channel->ring = (struct ferry_ring){.address = offer->address,
                                        .key = offer->region,
                                        .slots = (uint16_t)offer->length,
                                        .lap = 1,
                                        .has_checksum = offer->kind};
    return true;
}

FERRY_INLINE size_t with_trailer(size_t size)
{
    return ferry_round_up(size, FERRY_RECORD_ALIGNMENT) + sizeof(struct ferry_trailer);
}

/* Completes a record for the next slot, takes that slot and aims the request at it. Credits do not travel
 * here: they would overtake the packets that bound the use of the reserved receives. */
FERRY_INLINE void seal(struct ferry_channel *channel, struct ferry_header *header, size_t size,
                       struct ibv_send_wr *request)
{
    struct ferry_ring *ring = &channel->ring;
    size_t padded = ferry_round_up(size, FERRY_RECORD_ALIGNMENT);
    char *record = (char *)header;
    header->counts = ferry_counts_swap(channel->counts);
    channel->told.delivered = channel->counts.delivered;
    channel->told.ring_read = channel->counts.ring_read;
    channel->must_ack = false;
    memset(record + size, 0, FERRY_RECORD_ALIGNMENT);
    *(struct ferry_trailer *)(void *)(record + padded) =
        (struct ferry_trailer){.checksum = ring->has_checksum ? checksum(record, padded, ring->written) : 0,
                               .size = ferry_le16(padded),
                               .lap = ring->lap};
    request->wr.rdma.remote_addr =
        ring->address + (ring->slot + 1U) * (uint64_t)FERRY_RING_SLOT - with_trailer(size);
    request->wr.rdma.rkey = ring->key;
    ring->written++;
    advance(ring);
    channel->engine->counters.ring_messages++;
}

bool ferry_ring_write(struct ferry_channel *channel, struct ferry_burst *burst, struct ferry_frag *frag,
                      size_t size)
{
    size_t total = with_trailer(size);
    if (total > FERRY_RING_SLOT || !ferry_ring_room(channel) ||
        !(frag->block || ferry_link_inlines(burst->link, total)))
        return false;
    frag->header->sequence = ferry_le16(channel->sequence);
    seal(channel, frag->header, size, ferry_burst_add_frag(burst, IBV_WR_RDMA_WRITE, frag, total));
    return true;
}

void ferry_ring_send_fast(struct ferry_channel *channel, struct ferry_frag *frag, size_t size)
{
    channel->fast_request.opcode = IBV_WR_RDMA_WRITE;
    seal(channel, frag->header, size, &channel->fast_request);
    ferry_channel_post_fast(channel, frag, with_trailer(size));
}

struct ferry_header *ferry_ring_peek(struct ferry_link *link, size_t *size)
{
    struct ferry_trailer *trailer = ferry_ring_trailer(link);
    *size = ferry_le16(__atomic_load_n(&trailer->size, __ATOMIC_RELAXED));
    if (*size < sizeof(struct ferry_header) || *size > MOST_RECORD || *size % FERRY_RECORD_ALIGNMENT) {
        if (!link->ring.has_checksum)
            ferry_link_malformed(link, "a ring slot of an impossible size");
        return NULL;
    }
    char *record = (char *)trailer - *size;
    if (link->ring.has_checksum &&
        checksum(record, *size, link->channel->counts.ring_read) != trailer->checksum)
        return NULL;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return (void *)record;
}

void ferry_ring_consume(struct ferry_link *link)
{
    struct ferry_channel *channel = link->channel;
    advance(&link->ring);
    if ((uint16_t)(++channel->counts.ring_read - channel->told.ring_read) > link->ring.slots / 2)
        channel->must_ack = true;
}
