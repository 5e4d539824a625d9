/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sending half of an adapter. Each request is executed at the responder and completed here, both in
 * posting order, and chance decides which of the two moves next. On InfiniBand and RoCE completion comes
 * second, and the buffer is read as late as it can be. On iWARP a send or a write may complete first.
 */
#include <string.h>

#include "test/model/fabric/objects.h"

#define TCP_RETRY_INTERVAL FABRIC_SECOND
#define TCP_RETRIES 8U
#define ENDLESS_RNR_RETRY 7

static enum ibv_wc_opcode completion_opcode(enum ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
        return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return IBV_WC_FETCH_ADD;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return IBV_WC_COMP_SWAP;
    default:
        return IBV_WC_SEND;
    }
}

static void free_finished(struct fabric_qp *qp)
{
    for (struct fabric_request *request; (request = qp->oldest) && request->executed && request->completed;) {
        qp->oldest = request->next;
        fabric_free(request->payload);
        fabric_free(request);
    }
}

static void report(struct fabric_qp *qp, enum ibv_wc_status status)
{
    struct fabric_request *request = qp->to_complete;
    struct ibv_wc wc = {.wr_id = request->id,
                        .status = status,
                        .opcode = completion_opcode(request->opcode),
                        .byte_len = request->size,
                        .qp_num = qp->ibv.qp_num};

    if (request->signaled || status != IBV_WC_SUCCESS)
        fabric_cq_push(
            (struct fabric_cq *)qp->ibv.send_cq,
            (struct fabric_completion){.wc = wc, .qp = qp, .is_send = true, .retires = request->number});
    request->completed = true;
    qp->to_complete = request->next;
}

static void fail(struct fabric_qp *qp, enum ibv_wc_status status)
{
    if (qp->state == IBV_QPS_ERR)
        return;
    if (fabric_qp_is_iwarp(qp)) {
        fabric_qp_fail(qp, IBV_EVENT_QP_FATAL);
        return;
    }
    fabric_world.counts.failed_connections++;
    qp->failure = status;
    fabric_qp_enter_error(qp);
}

static void wait_for_retry(struct fabric_qp *qp)
{
    bool iwarp = fabric_qp_is_iwarp(qp);
    bool reset = iwarp && fabric_ports_linked(qp->port, qp->path.to) &&
                 !fabric_qp_find(qp->path.to->adapter, qp->peer_qpn);
    bool endless = !iwarp && !qp->timeout;

    if (reset || (!endless && qp->retries++ > (iwarp ? TCP_RETRIES : qp->retry_count)))
        fail(qp, IBV_WC_RETRY_EXC_ERR);
    else
        qp->paused_until =
            fabric_now() + (iwarp || endless ? TCP_RETRY_INTERVAL : UINT64_C(4096) << qp->timeout);
}

/* The codes run 10, 20, 30, 40, 60, 80, 120 microseconds and so on, with 0 as the longest. */
static uint64_t rnr_delay(unsigned code)
{
    if (code == 1)
        return 10 * FABRIC_US;
    code = code ? code : 32;
    return (code % 2 ? 15 : 10) * FABRIC_US << code / 2;
}

static void wait_for_receive(struct fabric_qp *qp, const struct fabric_qp *responder)
{
    if (qp->rnr_retry != ENDLESS_RNR_RETRY && qp->rnr_retries++ >= qp->rnr_retry)
        fail(qp, IBV_WC_RNR_RETRY_EXC_ERR);
    else
        qp->paused_until = fabric_now() + rnr_delay(responder->rnr_timer);
}

/* Whether the request got through. If not, the queue pair is left waiting or failed. */
static bool accept_answer(struct fabric_qp *qp, enum fabric_answer answer)
{
    if (answer == FABRIC_SILENCE)
        wait_for_retry(qp);
    else if (answer != FABRIC_ACK)
        fail(qp, answer == FABRIC_NAK_ACCESS ? IBV_WC_REM_ACCESS_ERR : IBV_WC_REM_INV_REQ_ERR);
    return answer == FABRIC_ACK;
}

static bool read_buffers(struct fabric_qp *qp, struct fabric_request *request)
{
    if (!request->completed && !fabric_request_intact(qp, request)) {
        fail(qp, IBV_WC_LOC_PROT_ERR);
        return false;
    }
    if (!request->payload && !request->executed && !fabric_is_fetch(request->opcode))
        fabric_request_read_buffers(request);
    return true;
}

static bool transmit(struct fabric_qp *qp, struct fabric_request *request)
{
    if (qp->ibv.qp_type == IBV_QPT_UD) {
        fabric_datagram_send(qp, request);
        return true;
    }
    struct fabric_qp *responder = fabric_responder_of(qp);
    enum fabric_answer answer = responder ? fabric_respond(qp, responder, request) : FABRIC_SILENCE;

    if (responder)
        qp->retries = 0;
    if (answer == FABRIC_NOT_READY) {
        wait_for_receive(qp, responder);
        return false;
    }
    return accept_answer(qp, answer);
}

static void execute(struct fabric_qp *qp)
{
    struct fabric_request *request = qp->to_execute;

    if (!read_buffers(qp, request) || !transmit(qp, request))
        return;
    qp->rnr_retries = 0;
    qp->reads_in_flight += fabric_is_fetch(request->opcode);
    request->executed = true;
    qp->to_execute = request->next;
}

/* A read takes its data only now, so later requests may have overtaken it. */
static enum fabric_answer await_reply(struct fabric_qp *qp, const struct fabric_request *request)
{
    if (request->opcode == IBV_WR_RDMA_READ)
        return fabric_respond_to_read(qp, request);
    if (qp->ibv.qp_type == IBV_QPT_UD || fabric_qp_is_iwarp(qp))
        return FABRIC_ACK;
    if (!fabric_ports_linked(qp->port, qp->path.to))
        return FABRIC_SILENCE;
    if (fabric_is_atomic(request->opcode)) {
        fabric_atomic_finish(qp->path.to->adapter);
        memcpy(fabric_pointer(request->sges[0].addr), &request->result, sizeof(request->result));
    }
    return FABRIC_ACK;
}

static void complete(struct fabric_qp *qp)
{
    struct fabric_request *request = qp->to_complete;

    if (!read_buffers(qp, request) || !accept_answer(qp, await_reply(qp, request)))
        return;
    qp->reads_in_flight -= fabric_is_fetch(request->opcode);
    report(qp, IBV_WC_SUCCESS);
}

static bool can_execute(const struct fabric_qp *qp)
{
    const struct fabric_request *request = qp->to_execute;

    if (!request || (request->fenced && qp->reads_in_flight))
        return false;
    return !fabric_is_fetch(request->opcode) || qp->reads_in_flight < qp->read_depth;
}

static bool can_complete(const struct fabric_qp *qp)
{
    const struct fabric_request *request = qp->to_complete;

    return request && (request->executed || (fabric_qp_is_iwarp(qp) && !fabric_is_fetch(request->opcode)));
}

/* A queue pair on a shared queue may have taken a receive for a message that will now never finish. */
static void release_shared_queue(struct fabric_qp *qp)
{
    struct fabric_srq *srq = (struct fabric_srq *)qp->ibv.srq;

    qp->last_wqe_due = false;
    if (qp->has_received && fabric_has_receive(qp, srq) && fabric_chance(30))
        fabric_consume_receive(qp, srq, NULL, (struct ibv_wc){.status = IBV_WC_WR_FLUSH_ERR});
    if (qp->adapter->profile->last_wqe_event)
        fabric_qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void flush_some(struct fabric_qp *qp)
{
    for (; qp->to_execute; qp->to_execute = qp->to_execute->next)
        qp->to_execute->executed = true;
    do {
        if (qp->to_complete && (!qp->receives.posted.count || fabric_chance(50))) {
            report(qp, qp->failure ? qp->failure : IBV_WC_WR_FLUSH_ERR);
            qp->failure = IBV_WC_SUCCESS;
        } else if (qp->receives.posted.count) {
            fabric_consume_receive(qp, NULL, NULL, (struct ibv_wc){.status = IBV_WC_WR_FLUSH_ERR});
        } else {
            if (qp->last_wqe_due)
                release_shared_queue(qp);
            return;
        }
    } while (fabric_chance(85));
}

static void advance(struct fabric_timer *timer)
{
    struct fabric_qp *qp = FABRIC_OWNER(timer, struct fabric_qp, timer);

    if (qp->state == IBV_QPS_ERR)
        flush_some(qp);
    else if (can_execute(qp) && (!can_complete(qp) || fabric_chance(60)))
        execute(qp);
    else if (can_complete(qp))
        complete(qp);
    free_finished(qp);
    fabric_requester_wake(qp);
}

void fabric_requester_wake(struct fabric_qp *qp)
{
    bool flushing = qp->state == IBV_QPS_ERR && (qp->receives.posted.count || qp->last_wqe_due);
    uint64_t pause = qp->paused_until > fabric_now() ? qp->paused_until - fabric_now() : 0;

    if (qp->timer.position || !(qp->oldest || flushing))
        return;
    qp->timer.fire = advance;
    fabric_timer_start(&qp->timer, pause + fabric_latency());
}
