/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting receives, to a queue pair or a shared queue, and using them up. */
#include <string.h>

#include "test/model/fabric/objects.h"

#define RECEIVE sizeof(struct fabric_receive)

static int enqueue(struct ibv_pd *pd, struct fabric_receive_queue *queue, const struct ibv_recv_wr *wr)
{
    struct fabric_process *process = fabric_process_of(pd->context);
    struct fabric_receive receive = {.id = wr->wr_id};

    /* Some adapters have one entry for a receive, so the model allows no more on any. */
    if (wr->num_sge < 0 || wr->num_sge > 1 || !wr->sg_list || (wr->num_sge && !wr->sg_list->length))
        return fabric_breach(process, FABRIC_RULE_SCATTER_LIST, "a receive with %d entries", wr->num_sge);
    if (queue->unpolled == queue->depth) {
        fabric_breach(process, FABRIC_RULE_RECEIVE_QUEUE_FULL, "its depth is %u", queue->depth);
        return ENOMEM;
    }
    if (wr->num_sge) {
        receive.sge = *wr->sg_list;
        fabric_local_access(pd, &receive.sge, IBV_ACCESS_LOCAL_WRITE);
    }
    *(struct fabric_receive *)fabric_ring_push(&queue->posted, RECEIVE) = receive;
    queue->unpolled++;
    return 0;
}

static int post_to_qp(struct fabric_qp *qp, const struct ibv_recv_wr *wr)
{
    if (qp->ibv.srq || !qp->ibv.recv_cq)
        return fabric_breach(qp->process, FABRIC_RULE_SRQ_MISUSE, "ibv_post_recv");
    if (qp->state == IBV_QPS_RESET)
        return fabric_breach(qp->process, FABRIC_RULE_QP_STATE, "a receive in RESET");
    if (qp->state == IBV_QPS_ERR && qp->adapter->profile->refuses_after_error)
        return EINVAL;
    int error = enqueue(qp->ibv.pd, &qp->receives, wr);

    if (error)
        return error;
    fabric_cq_owe((struct fabric_cq *)qp->ibv.recv_cq, 1);
    if (qp->state == IBV_QPS_ERR)
        fabric_requester_wake(qp);
    return 0;
}

/* A chain that is made to fail does so at any of its links, with those before it posted. */
static const struct ibv_recv_wr *doomed_link(const struct ibv_recv_wr *wr, const char *call)
{
    if (!fabric_call_fails(call))
        return NULL;
    while (wr->next && fabric_chance(70))
        wr = wr->next;
    return wr;
}

int fabric_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    for (const struct ibv_recv_wr *doomed = doomed_link(wr, "ibv_post_recv"); wr; wr = wr->next) {
        int error = wr == doomed ? ENOMEM : post_to_qp((struct fabric_qp *)ibv, wr);

        if (error) {
            *bad = wr;
            return fabric_post_error(ibv->context, error);
        }
    }
    return 0;
}

int fabric_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    for (const struct ibv_recv_wr *doomed = doomed_link(wr, "ibv_post_srq_recv"); wr; wr = wr->next) {
        int error = wr == doomed ? ENOMEM : enqueue(ibv->pd, &((struct fabric_srq *)ibv)->queue, wr);

        if (error) {
            *bad = wr;
            return fabric_post_error(ibv->context, error);
        }
    }
    return 0;
}

bool fabric_has_receive(const struct fabric_qp *qp, const struct fabric_srq *srq)
{
    return (srq ? &srq->queue : &qp->receives)->posted.count > 0;
}

static void watch_limit(struct fabric_srq *srq)
{
    fabric_world.counts.shared_receives++;
    if (srq->queue.posted.count >= srq->limit)
        return;
    srq->limit = 0;
    fabric_world.counts.srq_limit_events++;
    fabric_raise(
        fabric_context(srq->ibv.context),
        (struct ibv_async_event){.element.srq = &srq->ibv, .event_type = IBV_EVENT_SRQ_LIMIT_REACHED},
        &srq->unacked);
}

static enum ibv_wc_status fill(struct ibv_pd *pd, const struct ibv_sge *sge, const void *bytes, uint32_t size)
{
    if (size > sge->length) {
        fabric_breach(fabric_process_of(pd->context), FABRIC_RULE_MESSAGE_SIZE,
                      "%u bytes came for a receive of %u", size, sge->length);
        return IBV_WC_LOC_LEN_ERR;
    }
    if (!fabric_local_access(pd, sge, IBV_ACCESS_LOCAL_WRITE))
        return IBV_WC_LOC_PROT_ERR;
    memcpy(fabric_pointer(sge->addr), bytes, size);
    return IBV_WC_SUCCESS;
}

enum ibv_wc_status fabric_consume_receive(struct fabric_qp *qp, struct fabric_srq *srq, const void *bytes,
                                          struct ibv_wc wc)
{
    const struct fabric_receive *receive =
        fabric_ring_pop(&(srq ? &srq->queue : &qp->receives)->posted, RECEIVE);
    bool xrc = srq && srq->cq;

    wc.wr_id = receive->id;
    wc.qp_num = qp->ibv.qp_num;
    if (bytes && wc.byte_len)
        wc.status = fill(srq ? srq->ibv.pd : qp->ibv.pd, &receive->sge, bytes, wc.byte_len);
    fabric_cq_push(xrc ? srq->cq : (struct fabric_cq *)qp->ibv.recv_cq,
                   (struct fabric_completion){.wc = wc, .qp = xrc ? NULL : qp, .srq = srq});
    if (srq)
        watch_limit(srq);
    return wc.status;
}
