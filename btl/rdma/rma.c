/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/rma.h"

#include "btl/rdma/atomic.h"
#include "btl/rdma/channel.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/stripe.h"

#include <stdlib.h>
#include <string.h>

/* A piece that keeps breaking connections may have a wrong key. The peer will say, if it is asked by message.
 */
enum { MOST_FAILURES = 3 };

static struct ferry_piece *piece_of(struct ferry_queued *queued)
{
    return FERRY_CONTAINER(queued, struct ferry_piece, queued);
}

void ferry_piece_finish(struct ferry_channel *channel, struct ferry_piece *piece, bool failed)
{
    struct ferry_op *op = piece->op;
    if (piece != &op->whole)
        free(piece);
    op->task.failed |= failed;
    if (!--op->unfinished)
        ferry_rdma_defer(channel->engine, &op->task);
}

static void count(struct ferry_rdma_counters *counters, const struct ferry_op *op)
{
    if (op->kind == FERRY_OP_ATOMIC)
        counters->atomics++;
    else
        *(op->kind == FERRY_OP_PUT ? &counters->put_bytes : &counters->get_bytes) += op->length;
}

void ferry_rdma_start(struct ferry_peer *peer, struct ferry_op *op)
{
    struct ferry_channel *channel = ferry_channel_of(peer);
    bool is_atomic = op->kind == FERRY_OP_ATOMIC;
    op->task.failed =
        !channel || channel->has_left || (is_atomic && !ferry_atomic_is_valid(&op->atomic, op->remote));
    if (op->task.failed || (!is_atomic && !op->length)) {
        ferry_rdma_defer(peer->engine, &op->task);
        return;
    }
    count(&peer->engine->counters, op);
    op->whole = (struct ferry_piece){.op = op, .length = is_atomic ? 0 : op->length};
    op->unfinished = 1;
    ferry_queue_push(is_atomic ? &channel->atomics : &channel->transfers, &op->whole.queued);
    ferry_channel_need(channel);
    ferry_pump(channel);
}

/* Takes the first `length` bytes, or all, of the queue's first piece. NULL when memory is short. */
static struct ferry_piece *split(struct ferry_channel *channel, struct ferry_queue *queue, size_t length)
{
    struct ferry_piece *rest = piece_of(queue->first);
    if (length >= rest->length)
        return piece_of(ferry_queue_take(queue));
    struct ferry_piece *piece = malloc(sizeof *piece);
    if (!piece) {
        ferry_pump_later(channel);
        return NULL;
    }
    *piece = *rest;
    piece->length = length;
    rest->offset += length;
    rest->length -= length;
    rest->op->unfinished++;
    return piece;
}

void ferry_burst_add_probe(struct ferry_burst *burst, struct ferry_piece *piece)
{
    const struct ferry_link *link = burst->link;
    const struct ferry_block *sink = link->port->sink;
    struct ibv_sge element = {(uintptr_t)sink->memory, 1, sink->pins[link->port->domain].local_key};
    struct ibv_send_wr *request =
        ferry_burst_add(burst, IBV_WR_RDMA_READ, element, (struct ferry_held){.piece = piece});
    request->wr.rdma.remote_addr = link->probe_address;
    request->wr.rdma.rkey = link->probe_key;
}

static bool is_pinned(const struct ferry_region *region)
{
    return region && region->is_pinned;
}

/* A write's own completion says nothing of the peer's memory, so a put's piece rides on the probe behind it.
 */
static void post(struct ferry_link *link, struct ferry_piece *piece)
{
    const struct ferry_op *op = piece->op;
    bool is_put = op->kind == FERRY_OP_PUT;
    struct ibv_sge element = {(uintptr_t)op->local + piece->offset, (uint32_t)piece->length,
                              is_pinned(op->region) ? op->region->keys[link->port->domain].local : 0};
    struct ferry_burst burst;
    ferry_burst_begin(&burst, link);
    struct ibv_send_wr *request =
        ferry_burst_add(&burst, is_put ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, element,
                        (struct ferry_held){.piece = is_put ? NULL : piece});
    request->wr.rdma.remote_addr = op->remote + piece->offset;
    request->wr.rdma.rkey = ferry_le32(op->key.keys[link->peer_domain]);
    if (is_put)
        ferry_burst_add_probe(&burst, piece);
    link->bytes_in_flight += piece->length;
    ferry_burst_post(&burst);
}

static bool start_directly(struct ferry_channel *channel, struct ferry_queue *queue)
{
    size_t length;
    const struct ferry_op *op = piece_of(queue->first)->op;
    struct ferry_link *link = ferry_stripe_choose(channel, is_pinned(op->region) ? op->length : 0, &length);
    struct ferry_piece *piece = link ? split(channel, queue, length) : NULL;
    if (piece)
        post(link, piece);
    return piece;
}

bool ferry_piece_ask(struct ferry_channel *channel, struct ferry_piece *piece, uint32_t ticket)
{
    static const enum ferry_control controls[] = {[FERRY_OP_PUT] = FERRY_CONTROL_PUT,
                                                  [FERRY_OP_GET] = FERRY_CONTROL_GET,
                                                  [FERRY_OP_ATOMIC] = FERRY_CONTROL_ATOMIC};
    const struct ferry_op *op = piece->op;
    bool is_put = op->kind == FERRY_OP_PUT;
    struct ferry_request request = {.address = op->remote + piece->offset,
                                    .ticket = ticket,
                                    .region = ferry_le32(op->key.region),
                                    .serial = ferry_le32(op->key.serial),
                                    .length = (uint32_t)piece->length};
    if (op->kind == FERRY_OP_ATOMIC) {
        request.operand = op->atomic.operand;
        request.compare = op->atomic.kind == FERRY_ATOMIC_COMPARE_SWAP ? op->atomic.compare : 0;
        request.kind = op->atomic.kind;
        request.width = op->atomic.width;
    }
    if (!ferry_control_queue(channel, controls[op->kind], &request, is_put ? op->local + piece->offset : NULL,
                             is_put ? piece->length : 0)) {
        ferry_pump_later(channel);
        return false;
    }
    channel->asked[ticket] = piece;
    channel->engine->counters.copied_bytes += piece->length;
    return true;
}

static bool start_by_message(struct ferry_channel *channel, struct ferry_queue *queue)
{
    uint32_t ticket = ferry_free_ticket(channel, FERRY_COPY_TICKETS);
    struct ferry_piece *piece =
        ticket < FERRY_COPY_TICKETS ? split(channel, queue, FERRY_COPIED_PIECE) : NULL;
    if (!piece)
        return false;
    if (ferry_piece_ask(channel, piece, ticket))
        return true;
    ferry_queue_push(queue, &piece->queued);
    return false;
}

static bool can_go_directly(const struct ferry_channel *channel, const struct ferry_piece *piece)
{
    const struct ferry_op *op = piece->op;
    return op->key.flags & FERRY_KEY_PINNED && piece->failures < MOST_FAILURES &&
           (is_pinned(op->region) ||
            (op->kind == FERRY_OP_PUT && ferry_link_inlines(channel->link, op->length)));
}

static void start_all(struct ferry_channel *channel, struct ferry_queue *queue)
{
    while (channel->link && queue->first &&
           (can_go_directly(channel, piece_of(queue->first)) ? start_directly(channel, queue)
                                                             : start_by_message(channel, queue)))
        ;
}

/* Nothing starts without a link for messages: to have a new one means that the peer has fenced the last. */
bool ferry_rma_pump(struct ferry_channel *channel)
{
    ferry_atomics_start(channel);
    if (!channel->fences)
        start_all(channel, &channel->again);
    start_all(channel, &channel->transfers);
    return channel->backlog.first;
}

void ferry_piece_completed(struct ferry_link *link, struct ferry_piece *piece)
{
    if (piece->op->kind == FERRY_OP_ATOMIC) {
        ferry_atomic_completed(link->channel, piece);
        return;
    }
    link->bytes_in_flight -= piece->length;
    link->port->engine->counters.rail_bytes[link->port->index] += piece->length;
    ferry_piece_finish(link->channel, piece, false);
}

void ferry_piece_lost(struct ferry_link *link, struct ferry_piece *piece)
{
    struct ferry_channel *channel = link->channel;
    if (piece->op->kind == FERRY_OP_ATOMIC) {
        ferry_atomic_lost(link, piece);
    } else if (channel->conn.state == FERRY_CONN_ENDED) {
        ferry_piece_finish(channel, piece, true);
    } else {
        piece->failures++;
        ferry_queue_push(&channel->again, &piece->queued);
        ferry_channel_need(channel);
    }
}

bool ferry_rma_answered(struct ferry_link *link, const struct ferry_request *answer, bool is_denied,
                        const void *data, size_t length)
{
    struct ferry_channel *channel = link->channel;
    if (answer->ticket == FERRY_FENCE_TICKET)
        return channel->fences && channel->fences--;
    struct ferry_piece *piece = answer->ticket < FERRY_TICKETS ? channel->asked[answer->ticket] : NULL;
    if (!piece || length != (piece->op->kind == FERRY_OP_GET && !is_denied ? piece->length : 0))
        return false;
    channel->asked[answer->ticket] = NULL;
    if (is_denied && !piece->op->task.failed)
        ferry_channel_tell(channel, link->port, FERRY_ERROR,
                           "denied access to its memory at %#llx. The buffer or window has been freed, or "
                           "the range lies outside it.",
                           (unsigned long long)piece->op->remote + piece->offset);
    if (length)
        memcpy(piece->op->local + piece->offset, data, length);
    if (piece->op->kind == FERRY_OP_ATOMIC)
        ferry_atomic_finish(channel, piece, answer->operand, is_denied);
    else
        ferry_piece_finish(channel, piece, is_denied);
    return true;
}

void ferry_rma_fence_lane(struct ferry_link *lane)
{
    struct ferry_channel *channel = lane->channel;
    struct ferry_request request = {
        .ticket = FERRY_FENCE_TICKET, .address = lane->conn->route, .operand = lane->attempt};
    channel->fences++;
    if (ferry_control_queue(channel, FERRY_CONTROL_FENCE, &request, NULL, 0))
        ferry_pump_later(channel);
    else
        ferry_channel_fail(channel, lane->port, "cannot be recovered, since this rank is out of memory.");
}

static void fail_all(struct ferry_channel *channel, struct ferry_queue *queue)
{
    for (struct ferry_queued *queued; (queued = ferry_queue_take(queue));)
        ferry_piece_finish(channel, piece_of(queued), true);
}

/* Pieces that the adapter holds are failed when their link is destroyed. */
void ferry_rma_abandon(struct ferry_channel *channel)
{
    for (unsigned ticket = 0; ticket < FERRY_TICKETS; ticket++)
        if (channel->asked[ticket])
            ferry_piece_finish(channel, channel->asked[ticket], true);
    memset(channel->asked, 0, sizeof channel->asked);
    fail_all(channel, &channel->again);
    fail_all(channel, &channel->transfers);
    fail_all(channel, &channel->atomics);
}
