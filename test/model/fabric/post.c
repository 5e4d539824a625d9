/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting to a send queue: everything that can be checked before the adapter starts on a request. */
#include <string.h>

#include "test/model/fabric/objects.h"

#define FINGERPRINT_BYTES 64U

static bool has_opcode(const struct fabric_qp *qp, enum ibv_wr_opcode opcode)
{
    bool connected = qp->ibv.qp_type != IBV_QPT_UD;

    if (fabric_is_atomic(opcode))
        return connected && qp->adapter->profile->atomics != IBV_ATOMIC_NONE;
    if (opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
        return !fabric_qp_is_iwarp(qp) && (connected || opcode == IBV_WR_SEND_WITH_IMM);
    return opcode == IBV_WR_SEND ||
           (connected && (opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_READ));
}

static int check_list(const struct fabric_qp *qp, const struct ibv_send_wr *wr, uint64_t *size)
{
    uint32_t most = qp->cap.max_send_sge < FABRIC_SEND_SGES ? qp->cap.max_send_sge : FABRIC_SEND_SGES;

    if (wr->opcode == IBV_WR_RDMA_READ && qp->adapter->profile->max_read_sge < most)
        most = qp->adapter->profile->max_read_sge;
    if (!wr->sg_list || (uint32_t)wr->num_sge > most)
        return fabric_breach(qp->process, FABRIC_RULE_SCATTER_LIST, "%d entries of %u, or no list",
                             wr->num_sge, most);
    for (int i = 0; i < wr->num_sge; i++) {
        if (!wr->sg_list[i].length)
            return fabric_breach(qp->process, FABRIC_RULE_SCATTER_LIST, "an entry of length 0");
        *size += wr->sg_list[i].length;
    }
    return 0;
}

static uint64_t largest_message(const struct fabric_qp *qp)
{
    uint32_t own = qp->adapter->profile->max_message;

    if (qp->ibv.qp_type == IBV_QPT_UD)
        return 128U << qp->adapter->spec.mtu;
    return qp->path.to && qp->path.to->adapter->profile->max_message < own
               ? qp->path.to->adapter->profile->max_message
               : own;
}

static bool is_inline(const struct fabric_qp *qp, const struct ibv_send_wr *wr)
{
    return (wr->send_flags & IBV_SEND_INLINE) && !qp->adapter->profile->ignores_inline;
}

static int check_operation(const struct fabric_qp *qp, const struct ibv_send_wr *wr, uint64_t size)
{
    if (!has_opcode(qp, wr->opcode))
        return fabric_breach(qp->process, FABRIC_RULE_OPCODE, "opcode %d", wr->opcode);
    if (size > largest_message(qp))
        return fabric_breach(qp->process, FABRIC_RULE_MESSAGE_SIZE, "%zu bytes", (size_t)size);
    if (is_inline(qp, wr) && (size > qp->cap.max_inline_data || fabric_is_fetch(wr->opcode)))
        return fabric_breach(qp->process, FABRIC_RULE_INLINE, "%zu bytes with opcode %d", (size_t)size,
                             wr->opcode);
    if ((wr->send_flags & IBV_SEND_FENCE) && fabric_qp_is_iwarp(qp) && wr->opcode != IBV_WR_SEND)
        return fabric_breach(qp->process, FABRIC_RULE_FENCE, "opcode %d", wr->opcode);
    if (fabric_is_atomic(wr->opcode) && (wr->num_sge != 1 || size != 8 || wr->wr.atomic.remote_addr % 8))
        return fabric_breach(qp->process, FABRIC_RULE_ATOMIC_OPERAND, "%zu bytes", (size_t)size);
    if (fabric_is_fetch(wr->opcode) && qp->state == IBV_QPS_RTS && !qp->read_depth)
        return fabric_breach(qp->process, FABRIC_RULE_READ_DEPTH, "a read on a queue pair that allows none");
    if (qp->ibv.qp_type == IBV_QPT_UD && (!wr->wr.ud.ah || wr->wr.ud.ah->pd != qp->ibv.pd))
        return fabric_breach(qp->process, FABRIC_RULE_WRONG_CONTEXT, "no address handle of this PD");
    return 0;
}

static int check_queue(const struct fabric_qp *qp, bool signaled)
{
    if (qp->state == IBV_QPS_ERR && qp->adapter->profile->refuses_after_error)
        return EINVAL;
    if (!qp->ibv.send_cq || (qp->state != IBV_QPS_RTS && qp->state != IBV_QPS_ERR))
        return fabric_breach(qp->process, FABRIC_RULE_QP_STATE, "a send in state %d", qp->state);
    if (qp->must_hear_first && !qp->has_received && qp->state == IBV_QPS_RTS)
        return fabric_breach(qp->process, FABRIC_RULE_IWARP_FIRST_SEND, "ibv_post_send");
    if (qp->posted - qp->retired >= qp->cap.max_send_wr) {
        fabric_breach(qp->process, FABRIC_RULE_SEND_QUEUE_FULL, "its depth is %u", qp->cap.max_send_wr);
        return ENOMEM;
    }
    if (!signaled && qp->posted + 1 - qp->last_signaled >= qp->cap.max_send_wr && qp->state == IBV_QPS_RTS)
        return fabric_breach(qp->process, FABRIC_RULE_NEVER_SIGNALED, "its depth is %u", qp->cap.max_send_wr);
    return 0;
}

static bool buffers_registered(const struct fabric_qp *qp, const struct fabric_request *request)
{
    unsigned access = fabric_is_fetch(request->opcode) ? IBV_ACCESS_LOCAL_WRITE : 0;

    if (access && fabric_qp_is_iwarp(qp))
        access |= IBV_ACCESS_REMOTE_WRITE; /* the answer to a read arrives as a write */
    for (int i = 0; i < request->sge_count; i++)
        if (!fabric_local_access(qp->ibv.pd, &request->sges[i], access))
            return false;
    return true;
}

/* FNV-1a over the start of the buffer, where a reuse shows first. */
static uint64_t fingerprint(const struct fabric_request *request)
{
    const uint8_t *bytes = fabric_pointer(request->sges[0].addr);
    uint64_t hash = 0;

    if (!request->sge_count || fabric_is_fetch(request->opcode))
        return 0;
    for (uint32_t i = 0; i < request->sges[0].length && i < FINGERPRINT_BYTES; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

bool fabric_request_intact(struct fabric_qp *qp, const struct fabric_request *request)
{
    if (!buffers_registered(qp, request))
        return false;
    if (fingerprint(request) != request->fingerprint)
        fabric_breach(qp->process, FABRIC_RULE_BUFFER_REUSED, "%u bytes with opcode %d", request->size,
                      request->opcode);
    return true;
}

void fabric_request_read_buffers(struct fabric_request *request)
{
    size_t offset = 0;

    request->payload = fabric_alloc(request->size);
    for (int i = 0; i < request->sge_count; offset += request->sges[i++].length)
        memcpy(request->payload + offset, fabric_pointer(request->sges[i].addr), request->sges[i].length);
    FABRIC_CHECK_DEFINED(request->payload, request->size);
}

static void copy_target(const struct fabric_qp *qp, const struct ibv_send_wr *wr,
                        struct fabric_request *request)
{
    if (qp->ibv.qp_type == IBV_QPT_UD) {
        struct fabric_ah *ah = (struct fabric_ah *)wr->wr.ud.ah;

        request->path = ah->path;
        request->remote_number = wr->wr.ud.remote_qpn;
        request->qkey = wr->wr.ud.remote_qkey;
        ah->last_qpn = qp->ibv.qp_num;
        ah->last_qp_serial = qp->serial;
        ah->last_post = request->number;
    } else if (fabric_is_atomic(wr->opcode)) {
        request->remote_address = wr->wr.atomic.remote_addr;
        request->rkey = wr->wr.atomic.rkey;
        request->operand = wr->wr.atomic.compare_add;
        request->swap = wr->wr.atomic.swap;
    } else {
        request->remote_address = wr->wr.rdma.remote_addr;
        request->rkey = wr->wr.rdma.rkey;
    }
    if (qp->ibv.qp_type == IBV_QPT_XRC_SEND)
        request->remote_number = wr->qp_type.xrc.remote_srqn;
}

static void enqueue(struct fabric_qp *qp, struct fabric_request *request)
{
    *(qp->oldest ? &qp->newest->next : &qp->oldest) = request;
    qp->newest = request;
    if (!qp->to_execute)
        qp->to_execute = request;
    if (!qp->to_complete)
        qp->to_complete = request;
    if (request->signaled)
        qp->last_signaled = request->number;
    fabric_cq_owe((struct fabric_cq *)qp->ibv.send_cq, 1);
    fabric_requester_wake(qp);
}

static int post_one(struct fabric_qp *qp, const struct ibv_send_wr *wr)
{
    bool signaled = qp->signal_all || (wr->send_flags & IBV_SEND_SIGNALED);
    uint64_t size = 0;
    int error = check_queue(qp, signaled);

    if (!error)
        error = check_list(qp, wr, &size);
    if (!error)
        error = check_operation(qp, wr, size);
    if (error)
        return error;
    struct fabric_request *request = fabric_alloc(sizeof(*request));

    *request = (struct fabric_request){.id = wr->wr_id,
                                       .opcode = wr->opcode,
                                       .size = (uint32_t)size,
                                       .immediate = wr->imm_data,
                                       .number = ++qp->posted,
                                       .signaled = signaled,
                                       .fenced = wr->send_flags & IBV_SEND_FENCE,
                                       .sge_count = wr->num_sge};
    memcpy(request->sges, wr->sg_list, (size_t)wr->num_sge * sizeof(*wr->sg_list));
    copy_target(qp, wr, request);
    if (is_inline(qp, wr)) {
        fabric_request_read_buffers(request);
        request->sge_count = 0;
    } else if (buffers_registered(qp, request)) {
        request->fingerprint = fingerprint(request);
    }
    enqueue(qp, request);
    return 0;
}

int fabric_post_error(struct ibv_context *context, int error)
{
    return fabric_profile_of(context)->negative_errors ? -error : error;
}

int fabric_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    const struct ibv_send_wr *doomed = fabric_call_fails("ibv_post_send") ? wr : NULL;

    while (doomed && doomed->next && fabric_chance(70))
        doomed = doomed->next;
    fabric_world.counts.posts += ibv->qp_type != IBV_QPT_UD;
    for (; wr; wr = wr->next) {
        int error = wr == doomed ? ENOMEM : post_one((struct fabric_qp *)ibv, wr);

        if (error) {
            *bad = wr;
            return fabric_post_error(ibv->context, error);
        }
    }
    return 0;
}
