/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of an adapter: what a request does when it arrives on a connection. */
#include <string.h>

#include "test/model/fabric/cm.h"

/* Settings that must agree. On hardware a difference shows as a time-out, or only with large messages. */
static bool settings_agree(const struct fabric_qp *qp, const struct fabric_qp *responder)
{
    uint16_t pkey = fabric_port_pkey(qp->port, qp->pkey_index);
    uint16_t other = fabric_port_pkey(responder->port, responder->pkey_index);

    if (qp->mtu != responder->mtu)
        return !fabric_breach(qp->process, FABRIC_RULE_MTU, "code %u against %u", qp->mtu, responder->mtu);
    if ((pkey ^ other) & 0x7fff)
        return !fabric_breach(qp->process, FABRIC_RULE_PARTITION, "%#x against %#x", pkey, other);
    if (qp->path.flavour != responder->path.flavour)
        return !fabric_breach(qp->process, FABRIC_RULE_ADDRESS, "the ends use different kinds of GID");
    return true;
}

/* Packets do not name the queue pair that sent them: only the port and the sequence number are checked. */
struct fabric_qp *fabric_responder_of(struct fabric_qp *qp)
{
    if (!fabric_ports_linked(qp->port, qp->path.to))
        return NULL;
    struct fabric_qp *responder = fabric_qp_find(qp->path.to->adapter, qp->peer_qpn);

    if (!responder ||
        responder->ibv.qp_type != (qp->ibv.qp_type == IBV_QPT_RC ? IBV_QPT_RC : IBV_QPT_XRC_RECV))
        return NULL;
    if (responder->state < IBV_QPS_RTR && !responder->recycled)
        fabric_breach(qp->process, FABRIC_RULE_EARLY_SEND, "its queue pair is in state %d", responder->state);
    if (!fabric_qp_receives(responder) || responder->path.to != qp->port ||
        responder->receive_psn != qp->send_psn)
        return NULL;
    if (responder->peer_qpn != qp->ibv.qp_num) {
        fabric_breach(qp->process, FABRIC_RULE_STALE_PACKET, "queue pair %#x took it", responder->ibv.qp_num);
        return NULL;
    }
    return fabric_qp_is_iwarp(qp) || settings_agree(qp, responder) ? responder : NULL;
}

static enum fabric_answer refuse(struct fabric_qp *responder, enum fabric_answer answer)
{
    fabric_qp_fail(responder, answer == FABRIC_NAK_ACCESS ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
    return answer;
}

/* With XRC the request names a shared queue, whose PD also governs its access to memory. */
static bool find_shared_queue(const struct fabric_qp *qp, const struct fabric_qp *responder,
                              const struct fabric_request *request, struct fabric_srq **srq)
{
    *srq = (struct fabric_srq *)responder->ibv.srq;
    if (responder->ibv.qp_type != IBV_QPT_XRC_RECV)
        return true;
    *srq = fabric_table_find(&responder->adapter->xrc_queues, request->remote_number);
    if (*srq && (*srq)->xrcd->domain == responder->domain)
        return !fabric_process_of((*srq)->ibv.context)->dead;
    if (*srq || !request->remote_number || request->remote_number > responder->adapter->xrc_queues.size)
        fabric_breach(qp->process, FABRIC_RULE_XRC, "shared queue %u", request->remote_number);
    return false;
}

static bool may_access(const struct fabric_qp *qp, const struct fabric_qp *responder,
                       const struct fabric_srq *srq, const struct fabric_request *request, unsigned access)
{
    const struct ibv_pd *pd = responder->ibv.pd ? responder->ibv.pd : srq->ibv.pd;
    struct ibv_sge range = {request->remote_address, request->size, request->rkey};

    if ((responder->access & access) &&
        (!request->size || fabric_remote_access(responder->adapter, pd, range, access)))
        return true;
    fabric_breach(qp->process, FABRIC_RULE_REMOTE_KEY,
                  "%u bytes under key %#x need rights %#x; the queue pair has %#x", request->size,
                  request->rkey, access, responder->access);
    return false;
}

static enum fabric_answer lack_receive(const struct fabric_qp *qp, struct fabric_qp *responder, bool shared)
{
    if (fabric_qp_is_iwarp(qp)) {
        fabric_breach(qp->process, FABRIC_RULE_IWARP_NO_RECEIVE, "at process %u", responder->process->index);
        return refuse(responder, FABRIC_NAK_INVALID);
    }
    ++*(shared ? &fabric_world.counts.shared_rnr : &fabric_world.counts.private_rnr);
    return FABRIC_NOT_READY;
}

/* A receive completion implies that the earlier writes of this connection are in place. */
static enum fabric_answer deliver(struct fabric_qp *responder, struct fabric_srq *srq,
                                  struct fabric_request *request)
{
    bool is_write = request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    struct ibv_wc wc = {
        .opcode = is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
        .byte_len = request->size,
        .imm_data = request->immediate,
        .wc_flags = request->opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM,
    };

    fabric_place_all(responder);
    fabric_atomic_finish(responder->adapter);
    if (!is_write) {
        fabric_world.counts.sends++;
        fabric_world.counts.xrc_sends += responder->ibv.qp_type == IBV_QPT_XRC_RECV;
        fabric_tap(FABRIC_SEND, srq ? fabric_process_of(srq->ibv.context) : responder->process,
                   request->payload, &wc.byte_len);
    }
    if (fabric_consume_receive(responder, srq, is_write ? NULL : request->payload, wc) == IBV_WC_SUCCESS)
        return FABRIC_ACK;
    return refuse(responder, FABRIC_NAK_INVALID);
}

static enum fabric_answer begin_fetch(struct fabric_qp *qp, struct fabric_qp *responder,
                                      struct fabric_srq *srq, struct fabric_request *request)
{
    bool atomic = fabric_is_atomic(request->opcode);

    if (qp->read_depth > responder->responder_depth) {
        fabric_breach(qp->process, FABRIC_RULE_READ_DEPTH, "%u against %u", qp->read_depth,
                      responder->responder_depth);
        return refuse(responder, FABRIC_NAK_INVALID);
    }
    if (atomic && responder->adapter->profile->atomics == IBV_ATOMIC_NONE) {
        fabric_breach(qp->process, FABRIC_RULE_OPCODE, "the peer has no atomics");
        return refuse(responder, FABRIC_NAK_INVALID);
    }
    if (!may_access(qp, responder, srq, request, atomic ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ))
        return refuse(responder, FABRIC_NAK_ACCESS);
    if (request->size) /* an empty read need not flush anything */
        fabric_place_all(responder);
    if (atomic)
        request->result = fabric_atomic_begin(responder->adapter, responder->process, request);
    ++*(atomic ? &fabric_world.counts.atomics : &fabric_world.counts.reads);
    return FABRIC_ACK;
}

enum fabric_answer fabric_respond(struct fabric_qp *qp, struct fabric_qp *responder,
                                  struct fabric_request *request)
{
    bool is_write = request->opcode == IBV_WR_RDMA_WRITE || request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    struct fabric_srq *srq;

    if (!responder->has_received && fabric_cm_awaits_confirmation(responder))
        fabric_qp_raise(responder, IBV_EVENT_COMM_EST);
    responder->has_received = true;
    if (!find_shared_queue(qp, responder, request, &srq))
        return refuse(responder, FABRIC_NAK_INVALID);
    if (fabric_is_fetch(request->opcode))
        return begin_fetch(qp, responder, srq, request);
    if (request->opcode != IBV_WR_RDMA_WRITE && !fabric_has_receive(responder, srq))
        return lack_receive(qp, responder, srq != NULL);
    if (is_write) {
        if (!may_access(qp, responder, srq, request, IBV_ACCESS_REMOTE_WRITE))
            return refuse(responder, FABRIC_NAK_ACCESS);
        fabric_world.counts.writes++;
        fabric_place_later(responder, request);
    }
    return request->opcode == IBV_WR_RDMA_WRITE ? FABRIC_ACK : deliver(responder, srq, request);
}

enum fabric_answer fabric_respond_to_read(struct fabric_qp *qp, const struct fabric_request *request)
{
    struct fabric_qp *responder = fabric_responder_of(qp);
    const uint8_t *source = fabric_pointer(request->remote_address);
    struct fabric_srq *srq;

    if (!responder)
        return FABRIC_SILENCE;
    if (!find_shared_queue(qp, responder, request, &srq) ||
        !may_access(qp, responder, srq, request, IBV_ACCESS_REMOTE_READ))
        return refuse(responder, FABRIC_NAK_ACCESS);
    fabric_atomic_finish(responder->adapter);
    for (int i = 0; i < request->sge_count; source += request->sges[i++].length)
        memmove(fabric_pointer(request->sges[i].addr), source, request->sges[i].length);
    return FABRIC_ACK;
}
