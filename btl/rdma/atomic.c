/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/atomic.h"

#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/rma.h"

#include <string.h>

/* An adapter has only 64-bit atomics. To swap a 32-bit word with one could undo a store to its neighbour. */
static enum ferry_atomic_way way_of(const struct ferry_channel *channel, const struct ferry_op *op)
{
    if (!ferry_key_needs_adapter(&op->key) || op->atomic.width != 8 || !channel->link->qp->has_atomics ||
        channel->engine->settings->atomics != FERRY_ATOMICS_AUTO)
        return FERRY_BY_MESSAGE;
    return op->atomic.kind == FERRY_ATOMIC_ADD || op->atomic.kind == FERRY_ATOMIC_COMPARE_SWAP
               ? FERRY_BY_ADAPTER
               : FERRY_BY_GUESSING;
}

static void post(struct ferry_channel *channel, struct ferry_piece *piece)
{
    const struct ferry_op *op = piece->op;
    const struct ferry_atomic *atomic = &op->atomic;
    struct ferry_link *link = channel->link;
    struct ibv_sge element = {(uintptr_t)piece->result->header, 8,
                              piece->result->block->pins[link->port->domain].local_key};
    bool adds = atomic->kind == FERRY_ATOMIC_ADD;
    uint64_t expected = atomic->kind == FERRY_ATOMIC_COMPARE_SWAP ? atomic->compare : channel->atomic_guess;
    struct ferry_burst burst;
    ferry_burst_begin(&burst, link);
    struct ibv_send_wr *request =
        ferry_burst_add(&burst, adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, element,
                        (struct ferry_held){.piece = piece});
    request->wr.atomic.remote_addr = op->remote;
    request->wr.atomic.rkey = ferry_le32(op->key.keys[link->peer_domain]);
    request->wr.atomic.compare_add = adds ? atomic->operand : expected;
    request->wr.atomic.swap = adds ? 0 : ferry_atomic_outcome(atomic, expected);
    ferry_burst_post(&burst);
}

/* The peer may have given a handshake up while this rank computed, and an atomic must not be lost to that.
 * Returns whether the link is known to work. If not, a completion will come and pump the channel. */
static bool prove(struct ferry_link *link)
{
    struct ferry_burst burst;
    if (link->is_greeted || link->has_completed)
        return true;
    if ((int16_t)(link->signalled - link->retired) <= 0) {
        ferry_burst_begin(&burst, link);
        ferry_burst_add_probe(&burst, NULL);
        ferry_burst_post(&burst);
    }
    return false;
}

static bool start(struct ferry_channel *channel, struct ferry_piece *piece, enum ferry_atomic_way way)
{
    if (way == FERRY_BY_MESSAGE) {
        uint32_t ticket = ferry_free_ticket(channel, FERRY_TICKETS);
        return ticket < FERRY_TICKETS && ferry_piece_ask(channel, piece, ticket);
    }
    if (!ferry_link_takes_piece(channel->link) || !prove(channel->link))
        return false;
    if (!(piece->result = ferry_bounce_take(channel->engine, 8))) {
        ferry_pump_later(channel);
        return false;
    }
    post(channel, piece);
    return true;
}

/* Several go at once, since osc/rdma does not wait for the release of a lock and the application may not be
 * back soon. */
void ferry_atomics_start(struct ferry_channel *channel)
{
    while (channel->link && channel->atomics.first) {
        struct ferry_piece *piece = FERRY_CONTAINER(channel->atomics.first, struct ferry_piece, queued);
        enum ferry_atomic_way way = way_of(channel, piece->op);
        if ((channel->atomics_in_flight && (way != channel->atomic_way || way == FERRY_BY_GUESSING)) ||
            !start(channel, piece, way))
            return;
        ferry_queue_take(&channel->atomics);
        channel->atomic_way = way;
        channel->atomics_in_flight++;
    }
}

void ferry_atomic_finish(struct ferry_channel *channel, struct ferry_piece *piece, uint64_t old, bool failed)
{
    channel->atomics_in_flight--;
    piece->op->result = old;
    ferry_piece_finish(channel, piece, failed);
}

static void guess_again(struct ferry_channel *channel, struct ferry_piece *piece)
{
    struct ferry_queue first;
    ferry_queue_init(&first);
    ferry_queue_push(&first, &piece->queued);
    ferry_queue_prepend(&channel->atomics, &first);
    channel->atomics_in_flight--;
}

void ferry_atomic_completed(struct ferry_channel *channel, struct ferry_piece *piece)
{
    uint64_t old;
    memcpy(&old, piece->result->header, sizeof old);
    ferry_frag_release(piece->result);
    uint64_t outcome = ferry_atomic_outcome(&piece->op->atomic, old);
    /* A wrong guess is still a right result if the operation would have left that value alone. */
    if (channel->atomic_way == FERRY_BY_GUESSING && old != channel->atomic_guess && outcome != old) {
        channel->atomic_guess = old;
        guess_again(channel, piece);
    } else {
        channel->atomic_guess = outcome;
        ferry_atomic_finish(channel, piece, old, false);
    }
}

void ferry_atomic_lost(struct ferry_link *link, struct ferry_piece *piece)
{
    struct ferry_channel *channel = link->channel;
    ferry_frag_release(piece->result);
    if (!channel->has_left)
        ferry_channel_fail(channel, link->port,
                           "may or may not have applied an atomic operation, whose connection was lost: %s. "
                           "Set btl_ferry_atomics to messages for atomics that survive this.",
                           link->why ? link->why : "the other end gave it up");
    ferry_atomic_finish(channel, piece, 0, true);
}
