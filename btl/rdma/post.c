/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/post.h"

#include "btl/rdma/link.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/rma.h"
#include "btl/rdma/send.h"

#include <errno.h>
#include <string.h>

static bool carries_data(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE;
}

struct ibv_send_wr *ferry_burst_add(struct ferry_burst *burst, enum ibv_wr_opcode opcode,
                                    struct ibv_sge element, struct ferry_held held)
{
    struct ferry_link *link = burst->link;
    ferry_assert(ferry_link_in_flight(link) < link->depth);
    if (burst->count == FERRY_BURST)
        ferry_burst_post(burst);
    unsigned at = burst->count++;
    struct ibv_send_wr *request = &burst->requests[at];
    /* Soft iWARP may read an unsignalled request's pages after a later one has completed, so only inline data
     * goes unsignalled. */
    bool is_inline = carries_data(opcode) && ferry_link_inlines(link, element.length);
    bool is_signalled = !is_inline || !ferry_link_unsignalled_room(link);
    burst->elements[at] = element;
    burst->inlined[at] = is_inline ? held.frag : NULL;
    if (!is_inline && (held.frag || held.piece)) {
        link->held[link->posted % FERRY_SEND_DEPTH] = held;
        link->holding++;
    }
    request->wr_id = ferry_send_id(link, link->posted++);
    request->next = request + 1;
    request->sg_list = &burst->elements[at];
    request->num_sge = 1;
    request->opcode = opcode;
    request->send_flags = (is_inline ? IBV_SEND_INLINE : 0U) | (is_signalled ? IBV_SEND_SIGNALED : 0U);
    request->imm_data = 0;
    request->qp_type.xrc.remote_srqn = link->qp->remote_srq;
    if (is_signalled)
        link->signalled = link->posted;
    return request;
}

struct ibv_send_wr *ferry_burst_add_frag(struct ferry_burst *burst, enum ibv_wr_opcode opcode,
                                         struct ferry_frag *frag, size_t size)
{
    uint32_t key = frag->block ? frag->block->pins[burst->link->port->domain].local_key : 0;
    frag->holds++;
    return ferry_burst_add(burst, opcode, (struct ibv_sge){(uintptr_t)frag->header, (uint32_t)size, key},
                           (struct ferry_held){.frag = frag});
}

void ferry_burst_post(struct ferry_burst *burst)
{
    struct ferry_link *link = burst->link;
    struct ibv_send_wr *bad;
    if (!burst->count)
        return;
    burst->requests[burst->count - 1].next = NULL;
    /* Nothing may follow a request that was refused, or the peer would see a gap. */
    int error = link->is_broken ? 0 : link->qp->post_send(link->qp->send_queue, burst->requests, &bad);
    if (ferry_unlikely(error))
        ferry_link_post_failed(link, error);
    for (unsigned at = 0; at < burst->count; at++)
        if (burst->inlined[at])
            ferry_frag_release(burst->inlined[at]);
    burst->count = 0;
}

FERRY_COLD void ferry_link_post_failed(struct ferry_link *link, int error)
{
    ferry_link_break(link, FERRY_LOSS_LOCAL, "a work request was refused (%s)",
                     strerror(error == -1 ? EIO : abs(error)));
}

static const char *meaning_of(enum ibv_wc_status status)
{
    switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
        return "the other end stopped answering";
    case IBV_WC_RNR_RETRY_EXC_ERR:
        return "the other end had no receive buffer";
    case IBV_WC_WR_FLUSH_ERR:
        return "the connection was closed";
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_REM_ACCESS_ERR:
        return "the adapter denied access to memory";
    default:
        return "the adapter reported an error";
    }
}

FERRY_COLD void ferry_link_completion_failed(struct ferry_link *link, const struct ibv_wc *completion)
{
    const struct ferry_rail_ops *ops = link->port->rail->ops;
    const char *meaning = meaning_of(completion->status);
    enum ferry_loss loss =
        completion->status == IBV_WC_RETRY_EXC_ERR ? FERRY_LOSS_UNREACHABLE : FERRY_LOSS_CLOSED;
    if (ops->explain)
        ferry_link_break(link, loss, "%s (%s)", meaning, ops->explain(completion));
    else
        ferry_link_break(link, loss, "%s (completion status %d, vendor code %#x)", meaning,
                         (int)completion->status, completion->vendor_err);
}

static bool is_held(const struct ferry_link *link, uint16_t position)
{
    const struct ferry_held *held = &link->held[position % FERRY_SEND_DEPTH];
    return held->frag || held->piece;
}

/* Soft iWARP completes a send before an earlier read, so a slot that still holds something stops the count.
 */
static void retire(struct ferry_link *link, uint16_t position)
{
    if ((int16_t)(position - link->completed) >= 0)
        link->completed = (uint16_t)(position + 1);
    if (!link->holding)
        link->retired = link->completed;
    while (link->retired != link->completed && !is_held(link, link->retired))
        link->retired++;
}

void ferry_send_completed(struct ferry_rdma *engine, const struct ibv_wc *completion)
{
    struct ferry_link *link = ferry_table_find(&engine->links, completion->wr_id >> 32);
    if (!link)
        return;
    if (ferry_unlikely(completion->status != IBV_WC_SUCCESS)) {
        ferry_link_completion_failed(link, completion);
        return;
    }
    link->has_completed = true;
    uint16_t position = (uint16_t)(completion->wr_id >> 16);
    /* A write that holds nothing may complete after its slot was retired, and the slot may be another's by
     * now. */
    if ((uint16_t)(position - link->retired) >= ferry_link_in_flight(link))
        return;
    struct ferry_held held = link->held[position % FERRY_SEND_DEPTH];
    link->held[position % FERRY_SEND_DEPTH] = (struct ferry_held){0};
    if (held.frag || held.piece)
        link->holding--;
    retire(link, position);
    if (held.frag)
        ferry_frag_release(held.frag);
    if (held.piece)
        ferry_piece_completed(link, held.piece);
    ferry_pump(link->channel);
}
