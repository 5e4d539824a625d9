/* SPDX-License-Identifier: BSD-3-Clause */
/* A message's tag and bytes follow from its sender, receiver, number and length, so the receiver can check
 * all. */
#include "btl/rdma/send.h"
#include "test/model/engine/work.h"

/* What a rank has sent to one peer, and received from it. Bulk messages keep an order of their own. */
struct tally {
    struct tally *next;
    uint64_t sent[2], received[2];
};

static struct tally *tallies;

void pattern_fill(void *bytes, size_t length, uint64_t seed)
{
    uint64_t word = unit_random(&seed), stride = unit_random(&seed) | 1;
    size_t at = 0;

    for (; at + sizeof word <= length; at += sizeof word, word += stride)
        memcpy((char *)bytes + at, &word, sizeof word);
    memcpy((char *)bytes + at, &word, length - at);
}

bool pattern_matches(const void *bytes, size_t length, uint64_t seed)
{
    uint64_t word = unit_random(&seed), stride = unit_random(&seed) | 1, found;
    size_t at = 0;

    for (; at + sizeof word <= length; at += sizeof word, word += stride) {
        memcpy(&found, (const char *)bytes + at, sizeof found);
        if (found != word)
            return false;
    }
    return memcmp((const char *)bytes + at, &word, length - at) == 0;
}

static uint64_t identify(uint64_t from, uint64_t to, uint64_t number, size_t length)
{
    uint64_t state = from << 51 ^ to << 38 ^ number << 18 ^ length;

    return unit_random(&state);
}

static struct tally *tally_of(struct ferry_peer *peer)
{
    if (!peer->user) {
        struct tally *tally = peer->user = calloc(1, sizeof *tally);

        require(tally);
        tally->next = tallies;
        tallies = tally;
    }
    return peer->user;
}

void messages_release(void)
{
    for (struct tally *tally; (tally = tallies); free(tally))
        tallies = tally->next;
}

struct ferry_peer *peer_of(struct rank *rank, unsigned other)
{
    struct ferry_peer *peer = ferry_rdma_peer(rank->engine, other);

    require(peer);
    return peer;
}

static bool is_bulk(size_t length)
{
    return work.bulk_length && length == work.bulk_length;
}

static void has_gone(struct ferry_task *task)
{
    require(work.callbacks > 0);
    work.callbacks--;
    work.failed += task->failed;
    ferry_rdma_free(FERRY_CONTAINER(task, struct ferry_frag, task));
}

static void send_queued(struct rank *rank, struct ferry_peer *peer, size_t length, uint64_t identity)
{
    struct ferry_frag *frag = ferry_rdma_alloc(rank->engine, length);

    require(frag && frag->capacity >= length);
    pattern_fill(ferry_frag_payload(frag), length, identity);
    frag->task.done = has_gone;
    if ((is_bulk(length) ? ferry_rdma_send_bulk : ferry_rdma_send)(peer, frag, (uint8_t)identity, length))
        ferry_rdma_free(frag);
    else
        work.callbacks++;
}

/* As ob1 does, it tries the immediate path or takes a descriptor, and now and then frees one unsent. */
void send_message(unsigned from, unsigned to, size_t length)
{
    struct rank *rank = &cluster.ranks[from];
    struct ferry_peer *peer = peer_of(rank, to);
    uint64_t identity = identify(from, to, tally_of(peer)->sent[is_bulk(length)]++, length);

    work.messages++;
    run_soon(rank);
    if (fabric_random(16) == 0)
        ferry_rdma_free(ferry_rdma_alloc(rank->engine, length));
    struct ferry_frag *frag = fabric_random(3) && !is_bulk(length) ? ferry_rdma_reserve(peer, length) : NULL;

    if (!frag) {
        send_queued(rank, peer, length, identity);
        return;
    }
    pattern_fill(ferry_frag_payload(frag), length, identity);
    ferry_rdma_commit(peer, frag, (uint8_t)identity, length);
}

void work_deliver(struct ferry_peer *peer, uint8_t tag, void *data, size_t length)
{
    struct rank *rank = peer->engine->host.context;
    uint64_t number = tally_of(peer)->received[is_bulk(length)]++;
    uint64_t identity = identify(peer->id, rank->number, number, length);

    require((uintptr_t)data % 8 == 0);
    if (!is_bulk(length))
        work.bulk_ahead = tally_of(peer)->received[true];
    if (work.echoes && fabric_random(100) < work.echoes && !peer->engine->is_leaving) {
        send_message(rank->number, (unsigned)peer->id, fabric_random(400));
        require(ferry_rdma_progress(rank->engine) == 0);
    }
    if (!(tag == (uint8_t)identity && pattern_matches(data, length, identity) && work.messages) &&
        !work.may_be_garbled)
        trial_fail("message %u from rank %u to rank %u, of %zu bytes, is not what was sent", (unsigned)number,
                   (unsigned)peer->id, rank->number, length);
    work.messages -= work.messages > 0;
    if (work.on_delivery)
        work.on_delivery();
}
