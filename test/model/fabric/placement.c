/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the effects of writes and atomics reach memory. A write lands in pieces, some time after it was
 * acknowledged: front to back where the device promises that, and otherwise in any order. An atomic is a read
 * and a later write, between which the processor or another adapter can slip in.
 */
#include <string.h>

#include "test/model/fabric/objects.h"

#define PIECES 4U

/* The last piece is the last word, so that a trailing flag can land alone. */
static uint32_t piece_start(uint32_t size, unsigned piece)
{
    uint32_t body = size > 8 ? size - 8 : size - 1;

    return piece == PIECES ? size : (uint32_t)((uint64_t)body * piece / (PIECES - 1));
}

static void place_piece(struct fabric_qp *qp, struct fabric_placement *write)
{
    struct ibv_sge range = {write->address, write->size, write->rkey};
    const struct fabric_mr *mr = fabric_remote_access(qp->adapter, NULL, range, IBV_ACCESS_REMOTE_WRITE);
    bool in_order = mr && qp->adapter->profile->data_in_order && !(mr->access & IBV_ACCESS_RELAXED_ORDERING);
    unsigned piece = in_order ? 0 : (unsigned)fabric_random(PIECES);

    while (!(write->pieces_left & 1U << piece))
        piece = (piece + 1) % PIECES;
    uint32_t start = piece_start(write->size, piece);

    if (mr) {
        memcpy(fabric_pointer(write->address + start), write->payload + start,
               piece_start(write->size, piece + 1) - start);
        fabric_stir(fabric_process_of(mr->ibv.context));
    }
    write->pieces_left &= ~(1U << piece);
    if (write->pieces_left)
        return;
    TAILQ_REMOVE(&qp->placements, write, link);
    fabric_free(write->payload);
    fabric_free(write);
}

/* iWARP may also place a later write before an earlier one. */
static void place_next(struct fabric_timer *timer)
{
    struct fabric_qp *qp = FABRIC_OWNER(timer, struct fabric_qp, placement_timer);
    struct fabric_placement *write = TAILQ_FIRST(&qp->placements);

    while (fabric_qp_is_iwarp(qp) && TAILQ_NEXT(write, link) && fabric_chance(50))
        write = TAILQ_NEXT(write, link);
    place_piece(qp, write);
    if (!TAILQ_EMPTY(&qp->placements))
        fabric_timer_start(timer, fabric_latency() / 2);
}

void fabric_place_later(struct fabric_qp *responder, struct fabric_request *write)
{
    if (!write->size)
        return;
    struct fabric_placement *placement = fabric_alloc(sizeof(*placement));

    *placement = (struct fabric_placement){.payload = write->payload,
                                           .address = write->remote_address,
                                           .size = write->size,
                                           .rkey = write->rkey,
                                           .pieces_left = (1U << PIECES) - 1};
    write->payload = NULL;
    TAILQ_INSERT_TAIL(&responder->placements, placement, link);
    responder->placement_timer.fire = place_next;
    if (!responder->placement_timer.position)
        fabric_timer_start(&responder->placement_timer, fabric_latency());
}

void fabric_place_all(struct fabric_qp *responder)
{
    while (!TAILQ_EMPTY(&responder->placements))
        place_piece(responder, TAILQ_FIRST(&responder->placements));
    fabric_timer_stop(&responder->placement_timer);
}

void fabric_atomic_finish(struct fabric_adapter *adapter)
{
    if (!adapter->atomic.word)
        return;
    if (*adapter->atomic.word != adapter->atomic.before)
        fabric_breach(adapter->atomic.process, FABRIC_RULE_ATOMIC_RACE, "the word changed under an atomic");
    *adapter->atomic.word = adapter->atomic.after;
    adapter->atomic.word = NULL;
    fabric_timer_stop(&adapter->atomic.timer);
}

static void write_back(struct fabric_timer *timer)
{
    fabric_atomic_finish(FABRIC_OWNER(timer, struct fabric_adapter, atomic.timer));
}

uint64_t fabric_atomic_begin(struct fabric_adapter *adapter, struct fabric_process *owner,
                             const struct fabric_request *request)
{
    uint64_t *word = fabric_pointer(request->remote_address);

    fabric_atomic_finish(adapter);
    uint64_t before = *word;

    adapter->atomic.word = word;
    adapter->atomic.process = owner;
    adapter->atomic.before = before;
    if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        adapter->atomic.after = before + request->operand;
    else
        adapter->atomic.after = before == request->operand ? request->swap : before;
    adapter->atomic.timer.fire = write_back;
    fabric_timer_start(&adapter->atomic.timer, fabric_latency());
    if (adapter->profile->atomics == IBV_ATOMIC_GLOB)
        fabric_atomic_finish(adapter);
    return before;
}
