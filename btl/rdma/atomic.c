/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/atomic.h"

#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/rma.h"

#include <string.h>

static struct ferry_piece *first_piece(const struct ferry_channel *channel)
{
    return FERRY_CONTAINER(channel->atomics.first, struct ferry_piece, queued);
}

/* An adapter has only 64-bit atomics. To swap a 32-bit word with one could undo a store to its neighbour. */
static bool uses_adapter(const struct ferry_channel *channel, const struct ferry_op *op)
{
    return ferry_key_needs_adapter(&op->key) && op->atomic.width == 8 && channel->link->qp->has_atomics &&
           channel->engine->settings->atomics == FERRY_ATOMICS_AUTO;
}

/* The adapter adds, and compares and swaps. Any other operation swaps in its outcome for a guess at the old
 * value. */
static void post(struct ferry_channel *channel, struct ferry_piece *piece)
{
    const struct ferry_op *op = piece->op;
    const struct ferry_atomic *atomic = &op->atomic;
    const struct ferry_frag *result = channel->atomic_result;
    struct ferry_link *link = channel->link;
    struct ibv_sge element = {(uintptr_t)result->header, 8,
                              result->block->pins[link->port->domain].local_key};
    bool adds = atomic->kind == FERRY_ATOMIC_ADD;
    struct ferry_burst burst;
    if (atomic->kind == FERRY_ATOMIC_COMPARE_SWAP)
        channel->atomic_guess = atomic->compare;
    ferry_burst_begin(&burst, link);
    struct ibv_send_wr *request =
        ferry_burst_add(&burst, adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, element,
                        (struct ferry_held){.piece = piece});
    request->wr.atomic.remote_addr = op->remote;
    request->wr.atomic.rkey = ferry_le32(op->key.keys[link->peer_domain]);
    request->wr.atomic.compare_add = adds ? atomic->operand : channel->atomic_guess;
    request->wr.atomic.swap = adds ? 0 : ferry_atomic_outcome(atomic, channel->atomic_guess);
    ferry_burst_post(&burst);
}

void ferry_atomic_start(struct ferry_channel *channel)
{
    struct ferry_piece *piece = first_piece(channel);
    if (!uses_adapter(channel, piece->op)) {
        channel->is_atomic_in_flight = ferry_piece_ask(channel, piece, FERRY_ATOMIC_TICKET);
    } else if (ferry_link_takes_piece(channel->link)) {
        channel->is_atomic_in_flight = (channel->atomic_result = ferry_bounce_take(channel->engine, 8));
        if (channel->is_atomic_in_flight)
            post(channel, piece);
        else
            ferry_pump_later(channel);
    }
}

void ferry_atomic_finish(struct ferry_channel *channel, uint64_t old, bool failed)
{
    struct ferry_piece *piece = first_piece(channel);
    ferry_queue_take(&channel->atomics);
    channel->is_atomic_in_flight = false;
    piece->op->result = old;
    ferry_piece_finish(channel, piece, failed);
}

static uint64_t take_result(struct ferry_channel *channel)
{
    uint64_t old;
    memcpy(&old, channel->atomic_result->header, sizeof old);
    ferry_frag_release(channel->atomic_result);
    channel->atomic_result = NULL;
    channel->is_atomic_in_flight = false;
    return old;
}

void ferry_atomic_completed(struct ferry_channel *channel)
{
    const struct ferry_atomic *atomic = &first_piece(channel)->op->atomic;
    uint64_t old = take_result(channel), guess = channel->atomic_guess;
    channel->atomic_guess = old;
    /* A wrong guess is still a right result if the operation would have left that value alone. */
    if (atomic->kind == FERRY_ATOMIC_ADD || old == guess || ferry_atomic_outcome(atomic, old) == old)
        ferry_atomic_finish(channel, old, false);
}

void ferry_atomic_lost(struct ferry_link *link)
{
    struct ferry_channel *channel = link->channel;
    take_result(channel);
    if (!channel->has_left)
        ferry_channel_fail(channel, link->port,
                           "may or may not have applied an atomic operation, whose connection was lost: %s. "
                           "Set btl_ferry_atomics to messages for atomics that survive this.",
                           link->why ? link->why : "the other end gave it up");
    ferry_rma_abandon(channel);
}
