/* SPDX-License-Identifier: BSD-3-Clause */
/* The states of a queue pair, and the attributes that each transition takes. */
#include "test/model/fabric/cm.h"

enum {
    TO_INIT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
    PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    REQUESTER = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
    START = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT,
    RIGHTS = IBV_QP_ACCESS_FLAGS,
};

enum { RC, UD, INITIATOR, TARGET, TYPES };

static const struct transition {
    enum ibv_qp_state from, to;
    int required[TYPES], optional[TYPES];
} transitions[] = {
    {IBV_QPS_RESET,
     IBV_QPS_INIT,
     {TO_INIT | RIGHTS, TO_INIT | IBV_QP_QKEY, TO_INIT | RIGHTS, TO_INIT | RIGHTS},
     {0}},
    {IBV_QPS_INIT,
     IBV_QPS_INIT,
     {0},
     {TO_INIT | RIGHTS, TO_INIT | IBV_QP_QKEY, TO_INIT | RIGHTS, TO_INIT | RIGHTS}},
    {IBV_QPS_INIT,
     IBV_QPS_RTR,
     {PATH | RESPONDER, 0, PATH, PATH | RESPONDER},
     {RIGHTS | IBV_QP_PKEY_INDEX, IBV_QP_QKEY | IBV_QP_PKEY_INDEX, RIGHTS | IBV_QP_PKEY_INDEX,
      RIGHTS | IBV_QP_PKEY_INDEX}},
    {IBV_QPS_RTR,
     IBV_QPS_RTS,
     {START | REQUESTER, IBV_QP_SQ_PSN, START | REQUESTER, START},
     {RIGHTS | IBV_QP_MIN_RNR_TIMER, IBV_QP_QKEY, RIGHTS, RIGHTS | IBV_QP_MIN_RNR_TIMER}},
    {IBV_QPS_RTS,
     IBV_QPS_RTS,
     {0},
     {RIGHTS | IBV_QP_MIN_RNR_TIMER, IBV_QP_QKEY, RIGHTS, RIGHTS | IBV_QP_MIN_RNR_TIMER}},
};

static int type_index(enum ibv_qp_type type)
{
    if (type == IBV_QPT_RC)
        return RC;
    if (type == IBV_QPT_UD)
        return UD;
    return type == IBV_QPT_XRC_SEND ? INITIATOR : TARGET;
}

static bool mask_fits(const struct fabric_qp *qp, enum ibv_qp_state to, int mask)
{
    int type = type_index(qp->ibv.qp_type);

    mask &= ~(IBV_QP_STATE | IBV_QP_CUR_STATE);
    if (to == IBV_QPS_ERR || to == IBV_QPS_RESET)
        return mask == 0;
    for (size_t i = 0; i < sizeof(transitions) / sizeof(*transitions); i++)
        if (transitions[i].from == qp->state && transitions[i].to == to)
            return (mask & ~transitions[i].optional[type]) == transitions[i].required[type];
    return false;
}

static bool exceeds(int mask, int attribute, unsigned value, unsigned limit)
{
    return (mask & attribute) && value > limit;
}

static int check_values(struct fabric_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    const struct fabric_adapter *adapter = qp->adapter;
    const struct fabric_port *port =
        mask & IBV_QP_PORT ? fabric_adapter_port(qp->adapter, attr->port_num) : qp->port;

    if ((mask & TO_INIT) && !port)
        return fabric_breach(qp->process, FABRIC_RULE_ADDRESS, "no port %u", attr->port_num);
    if ((mask & IBV_QP_PKEY_INDEX) && !fabric_port_pkey(port, attr->pkey_index))
        return fabric_breach(qp->process, FABRIC_RULE_PARTITION, "no key at index %u", attr->pkey_index);
    if (exceeds(mask, IBV_QP_QKEY, attr->qkey, INT32_MAX))
        return fabric_breach(qp->process, FABRIC_RULE_QKEY, "%#x", attr->qkey);
    if (exceeds(mask, IBV_QP_PATH_MTU, attr->path_mtu - 1U, adapter->spec.mtu - 1U))
        return fabric_breach(qp->process, FABRIC_RULE_MTU, "code %u on a port with %u", attr->path_mtu,
                             adapter->spec.mtu);
    if (exceeds(mask, IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, adapter->profile->read_depth) ||
        exceeds(mask, IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, adapter->profile->read_depth))
        return fabric_breach(qp->process, FABRIC_RULE_READ_DEPTH, "the device has %u",
                             adapter->profile->read_depth);
    if (exceeds(mask, IBV_QP_TIMEOUT, attr->timeout, 31) ||
        exceeds(mask, IBV_QP_RETRY_CNT, attr->retry_cnt, 7) ||
        exceeds(mask, IBV_QP_RNR_RETRY, attr->rnr_retry, 7) ||
        exceeds(mask, IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer, 31) ||
        exceeds(mask, IBV_QP_SQ_PSN, attr->sq_psn, FABRIC_24_BITS) ||
        exceeds(mask, IBV_QP_RQ_PSN, attr->rq_psn, FABRIC_24_BITS))
        return fabric_breach(qp->process, FABRIC_RULE_QP_TRANSITION, "a value is too large for its field");
    return mask & IBV_QP_AV ? fabric_path_resolve(qp->process, qp->port, &attr->ah_attr, &qp->path) : 0;
}

static void store_values(struct fabric_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    if (mask & IBV_QP_PORT)
        qp->port = fabric_adapter_port(qp->adapter, attr->port_num);
    if (mask & IBV_QP_PKEY_INDEX)
        qp->pkey_index = attr->pkey_index;
    if (mask & IBV_QP_QKEY)
        qp->qkey = attr->qkey;
    if (mask & IBV_QP_ACCESS_FLAGS)
        qp->access = attr->qp_access_flags;
    if (mask & IBV_QP_AV) {
        qp->mtu = attr->path_mtu;
        qp->service_level = attr->ah_attr.sl;
        qp->traffic_class = attr->ah_attr.grh.traffic_class;
        qp->peer_qpn = attr->dest_qp_num;
        qp->receive_psn = attr->rq_psn;
    }
    if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
        qp->responder_depth = attr->max_dest_rd_atomic;
    if (mask & IBV_QP_MIN_RNR_TIMER)
        qp->rnr_timer = attr->min_rnr_timer;
    if (mask & IBV_QP_TIMEOUT) {
        qp->timeout = attr->timeout;
        qp->send_psn = attr->sq_psn;
    }
    if (mask & IBV_QP_RETRY_CNT) {
        qp->retry_count = attr->retry_cnt;
        qp->rnr_retry = attr->rnr_retry;
        qp->read_depth = attr->max_rd_atomic;
    }
}

/* iWARP drivers take the state and the rights, and ignore the rest. */
static int modify_iwarp(struct fabric_qp *qp, const struct ibv_qp_attr *attr, int mask, enum ibv_qp_state to)
{
    if (to != qp->state && (to == IBV_QPS_RTR || to == IBV_QPS_RTS))
        return fabric_breach(qp->process, FABRIC_RULE_IWARP_BY_HAND, "ibv_modify_qp to state %d", to);
    store_values(qp, attr, mask & IBV_QP_ACCESS_FLAGS);
    return 0;
}

static int modify_infiniband(struct fabric_qp *qp, const struct ibv_qp_attr *attr, int mask,
                             enum ibv_qp_state to)
{
    if (!mask_fits(qp, to, mask))
        return fabric_breach(qp->process, FABRIC_RULE_QP_TRANSITION, "mask %#x from state %d to %d",
                             (unsigned)mask, qp->state, to);
    int error = check_values(qp, attr, mask);

    if (!error)
        store_values(qp, attr, mask);
    return error;
}

int fabric_qp_modify(struct fabric_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : qp->state;

    /* The program cannot know that an error has just struck, so this is no breach. */
    if (qp->state == IBV_QPS_ERR && (mask & ~IBV_QP_STATE))
        return EINVAL;
    int error = (fabric_qp_is_iwarp(qp) ? modify_iwarp : modify_infiniband)(qp, attr, mask, to);

    if (error)
        return error;
    if (to == IBV_QPS_RESET && qp->adapter->spec.cannot_reset)
        to = IBV_QPS_ERR;
    if (to == IBV_QPS_ERR)
        fabric_qp_enter_error(qp);
    if (to == IBV_QPS_RESET)
        fabric_qp_empty(qp);
    qp->state = qp->ibv.state = to;
    return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if (fabric_call_fails(__func__))
        return errno = ENOMEM;
    int error = fabric_qp_modify(((struct fabric_qp *)qp)->shared, attr, attr_mask);

    if (error)
        errno = error;
    return error;
}

/* From here on the adapter touches none of the queue pair's memory. The flush takes a while. */
void fabric_qp_enter_error(struct fabric_qp *qp)
{
    if (qp->state == IBV_QPS_ERR)
        return;
    fabric_place_all(qp);
    fabric_leave_straggler(qp);
    qp->last_wqe_due = qp->ibv.srq != NULL;
    qp->state = IBV_QPS_ERR;
    qp->paused_until = 0;
    fabric_timer_stop(&qp->timer);
    fabric_requester_wake(qp);
    if (qp->id && fabric_qp_is_iwarp(qp))
        fabric_cm_stream_broken(qp->id);
}

void fabric_qp_raise(struct fabric_qp *qp, enum ibv_event_type type)
{
    if (!qp->closed)
        fabric_raise(fabric_context(qp->ibv.context),
                     (struct ibv_async_event){.element.qp = &qp->ibv, .event_type = type}, &qp->unacked);
}

void fabric_qp_fail(struct fabric_qp *qp, enum ibv_event_type type)
{
    fabric_world.counts.failed_connections++;
    fabric_qp_raise(qp, type);
    fabric_qp_enter_error(qp);
}
