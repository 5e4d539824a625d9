/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmacm's calls that connect and disconnect, and what they do to the queue pair. */
#include <string.h>

#include "test/model/fabric/cm.h"

static uint8_t least(uint8_t first, uint8_t second)
{
    return first < second ? first : second;
}

/* A path record has the smaller MTU. RoCE has no such record, and takes the caller's. */
static enum ibv_mtu path_mtu(const struct fabric_id *id)
{
    enum ibv_mtu own = id->port->adapter->spec.mtu;
    enum ibv_mtu theirs = id->peer_port->adapter->spec.mtu;

    if (id->port->adapter->profile->wire == FABRIC_ROCE)
        return id->is_passive ? theirs : own;
    return own < theirs ? own : theirs;
}

static int describe_init(const struct fabric_id *id, struct ibv_qp_attr *attr)
{
    attr->port_num = id->port->number;
    while (fabric_port_pkey(id->port, attr->pkey_index) != 0xffff && attr->pkey_index < FABRIC_PKEY_TABLE)
        attr->pkey_index++;
    attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (id->theirs.initiator_depth || fabric_id_is_iwarp(id))
        attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
}

/* Returns the mask. */
static int describe(const struct fabric_id *id, enum ibv_qp_state state, struct ibv_qp_attr *attr)
{
    const struct fabric_offer *caller = id->is_passive ? &id->theirs : &id->own;

    *attr = (struct ibv_qp_attr){.qp_state = state};
    if (state == IBV_QPS_INIT)
        return describe_init(id, attr);
    if (state == IBV_QPS_RTR) {
        attr->ah_attr = fabric_address_between(id->port, id->peer_port);
        attr->path_mtu = path_mtu(id);
        attr->dest_qp_num = id->theirs.qpn;
        attr->rq_psn = id->own.psn;
        attr->max_dest_rd_atomic = id->theirs.initiator_depth;
        return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    }
    attr->sq_psn = id->theirs.psn;
    attr->timeout = caller->ack_timeout;
    attr->retry_cnt = caller->retry_count;
    attr->rnr_retry = id->theirs.rnr_retry_count;
    attr->max_rd_atomic = id->theirs.responder_resources;
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
}

/* A call in these states fails with no breach: the event that would have told the program is on its way. */
static bool has_ended(const struct fabric_id *id)
{
    return id->state >= FABRIC_ID_DISCONNECT_SENT;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (!own->port || (qp_attr->qp_state != IBV_QPS_INIT && own->state < FABRIC_ID_REQUEST_HEARD))
        return fabric_cm_misuse(own, __func__);
    if (has_ended(own) || fabric_call_fails(__func__))
        return fabric_cm_result(EINVAL);
    *qp_attr_mask = describe(own, qp_attr->qp_state, qp_attr);
    return 0;
}

static int move_qp(struct fabric_id *id, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr;
    int mask = describe(id, state, &attr);

    if (id->is_passive) {
        attr.max_dest_rd_atomic = id->own.responder_resources;
        attr.max_rd_atomic = id->own.initiator_depth;
    }
    return fabric_qp_modify(id->qp, &attr, mask);
}

static int start_iwarp_qp(struct fabric_id *id)
{
    struct fabric_qp *qp = id->qp;

    if (qp->state == IBV_QPS_ERR)
        return EINVAL;
    qp->state = IBV_QPS_RTS;
    qp->port = id->port;
    qp->path.to = id->peer_port;
    qp->peer_qpn = id->theirs.qpn;
    qp->send_psn = id->theirs.psn;
    qp->receive_psn = id->own.psn;
    qp->read_depth = least(id->own.initiator_depth, id->theirs.responder_resources);
    qp->responder_depth = id->own.responder_resources;
    qp->must_hear_first = id->is_passive;
    return 0;
}

int fabric_cm_start_qp(struct fabric_id *id)
{
    if (!id->qp)
        return EINVAL;
    if (fabric_id_is_iwarp(id))
        return start_iwarp_qp(id);
    int error = move_qp(id, IBV_QPS_INIT);

    if (!error)
        error = move_qp(id, IBV_QPS_RTR);
    return error ? error : move_qp(id, IBV_QPS_RTS);
}

static void link_qp(struct fabric_id *id, struct fabric_qp *qp)
{
    if (qp && !qp->id && !id->qp) {
        id->qp = qp;
        qp->id = id;
    }
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (!id->verbs || id->qp || !pd)
        return fabric_cm_misuse(own, __func__);
    if (pd->context != id->verbs)
        return fabric_cm_result(fabric_breach(own->process, FABRIC_RULE_WRONG_CONTEXT, "%s", __func__));
    id->qp = ibv_create_qp(pd, qp_init_attr);
    if (!id->qp)
        return -1;
    link_qp(own, (struct fabric_qp *)id->qp);
    return fabric_cm_result(move_qp(own, IBV_QPS_INIT));
}

static bool qp_is_dangling(struct fabric_id *id, const char *call)
{
    if (!id->rdma.qp || id->qp)
        return false;
    fabric_breach(id->process, FABRIC_RULE_TEARDOWN_ORDER, "%s after ibv_destroy_qp", call);
    return true;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
    if (!id->qp)
        fabric_cm_misuse((struct fabric_id *)id, __func__);
    else if (!qp_is_dangling((struct fabric_id *)id, __func__))
        ibv_destroy_qp(id->qp);
    id->qp = NULL;
}

void fabric_cm_qp_destroyed(struct fabric_qp *qp)
{
    struct fabric_id *id = qp->id;

    id->qp = NULL;
    qp->id = NULL;
    if (fabric_id_is_iwarp(id))
        fabric_cm_stream_broken(id);
}

bool fabric_cm_awaits_confirmation(const struct fabric_qp *qp)
{
    return qp->id && qp->id->state == FABRIC_ID_REPLY_SENT;
}

static int take_data(const struct fabric_id *id, struct fabric_leg *leg, const void *data, uint8_t size,
                     unsigned most)
{
    if (size > most && !fabric_id_is_iwarp(id))
        return fabric_breach(id->process, FABRIC_RULE_PRIVATE_DATA, "%u bytes where %u fit", size, most);
    if (data && size) {
        FABRIC_CHECK_DEFINED(data, size);
        memcpy(leg->data.bytes, data, size);
        leg->data.size = size;
    }
    return 0;
}

static int make_offer(struct fabric_id *id, const struct rdma_conn_param *param)
{
    uint8_t depth = id->port->adapter->profile->read_depth;

    if ((param->responder_resources > depth && param->responder_resources != RDMA_MAX_RESP_RES) ||
        (param->initiator_depth > depth && param->initiator_depth != RDMA_MAX_INIT_DEPTH))
        return fabric_breach(id->process, FABRIC_RULE_READ_DEPTH, "the device has %u", depth);
    id->own.qpn = id->rdma.qp ? id->rdma.qp->qp_num : param->qp_num;
    id->own.responder_resources = least(param->responder_resources, depth);
    id->own.initiator_depth = least(param->initiator_depth, depth);
    id->own.retry_count = least(param->retry_count, 7);
    id->own.rnr_retry_count = least(param->rnr_retry_count, 7);
    id->own.srq = param->srq;
    link_qp(id, fabric_qp_find(id->port->adapter, id->own.qpn));
    return 0;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (own->state != FABRIC_ID_HAS_ROUTE || qp_is_dangling(own, __func__))
        return fabric_cm_misuse(own, __func__);
    int error = fabric_call_fails(__func__) ? ENOMEM : make_offer(own, conn_param);
    struct fabric_leg leg = fabric_leg_from(own, FABRIC_LEG_REQUEST);

    if (!error)
        error =
            take_data(own, &leg, conn_param->private_data, conn_param->private_data_len, FABRIC_REQUEST_DATA);
    if (error)
        return fabric_cm_result(error);
    fabric_id_enter(own, FABRIC_ID_REQUEST_SENT);
    fabric_leg_insist(own, &leg);
    return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (has_ended(own))
        return fabric_cm_result(EINVAL);
    if (own->state != FABRIC_ID_REQUEST_HEARD || qp_is_dangling(own, __func__))
        return fabric_cm_misuse(own, __func__);
    int error = fabric_call_fails(__func__) ? ENOMEM : make_offer(own, conn_param);
    struct fabric_leg leg = fabric_leg_from(own, FABRIC_LEG_REPLY);

    if (!error)
        error =
            take_data(own, &leg, conn_param->private_data, conn_param->private_data_len, FABRIC_REPLY_DATA);
    if (!error && (id->qp || fabric_id_is_iwarp(own)))
        error = fabric_cm_start_qp(own);
    if (error)
        return fabric_cm_result(error);
    fabric_id_enter(own, fabric_id_is_iwarp(own) ? FABRIC_ID_ESTABLISHED : FABRIC_ID_REPLY_SENT);
    if (fabric_id_is_iwarp(own)) {
        fabric_leg_send(&leg);
        fabric_cm_raise(own, RDMA_CM_EVENT_ESTABLISHED, 0, NULL);
    } else {
        fabric_leg_insist(own, &leg);
    }
    return 0;
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (has_ended(own))
        return fabric_cm_result(EINVAL);
    if (own->state < FABRIC_ID_REQUEST_SENT || own->state > FABRIC_ID_REPLY_HEARD)
        return fabric_cm_misuse(own, __func__);
    struct fabric_leg leg = fabric_leg_from(own, FABRIC_LEG_REJECT);
    int error = fabric_call_fails(__func__)
                    ? ENOMEM
                    : take_data(own, &leg, private_data, private_data_len, FABRIC_REJECT_DATA);

    if (error)
        return fabric_cm_result(error);
    fabric_id_enter(own, FABRIC_ID_CLOSED);
    fabric_leg_send(&leg);
    return 0;
}

static int confirm(struct fabric_id *id)
{
    struct fabric_leg leg = fabric_leg_from(id, FABRIC_LEG_READY);

    if (id->state != FABRIC_ID_REPLY_HEARD)
        return EINVAL;
    fabric_id_enter(id, FABRIC_ID_ESTABLISHED);
    fabric_leg_send(&leg);
    return 0;
}

int rdma_establish(struct rdma_cm_id *id)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (id->qp || (own->state != FABRIC_ID_REPLY_HEARD && !has_ended(own)))
        return fabric_cm_misuse(own, __func__);
    return fabric_cm_result(fabric_call_fails(__func__) ? ENOMEM : confirm(own));
}

void fabric_cm_finish_connect(struct fabric_id *id, struct rdma_cm_event *event)
{
    if (event->event == RDMA_CM_EVENT_REJECTED && id->rdma.qp && !qp_is_dangling(id, "rdma_get_cm_event"))
        fabric_qp_enter_error(id->qp);
    if (event->event != RDMA_CM_EVENT_CONNECT_RESPONSE || !id->rdma.qp)
        return;
    int error = qp_is_dangling(id, "rdma_get_cm_event") ? EINVAL : fabric_cm_start_qp(id);

    if (!error)
        error = confirm(id);
    event->event = error ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
    event->status = -error;
}

int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (event != IBV_EVENT_COMM_EST || fabric_id_is_iwarp(own) || fabric_call_fails(__func__))
        return fabric_cm_result(EINVAL);
    if (own->state != FABRIC_ID_REPLY_SENT)
        return fabric_cm_result(own->state == FABRIC_ID_ESTABLISHED ? EISCONN : EINVAL);
    fabric_id_enter(own, FABRIC_ID_ESTABLISHED);
    fabric_cm_raise(own, RDMA_CM_EVENT_ESTABLISHED, 0, NULL);
    return 0;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
    struct fabric_id *own = (struct fabric_id *)id;
    struct fabric_leg leg = fabric_leg_from(own, FABRIC_LEG_DISCONNECT);

    if (!id->verbs) /* the library follows this pointer without a check */
        return fabric_cm_misuse(own, __func__);
    if (qp_is_dangling(own, __func__) || fabric_call_fails(__func__))
        return fabric_cm_result(EINVAL);
    if (own->qp && (id->qp || fabric_id_is_iwarp(own)))
        fabric_qp_enter_error(own->qp);
    if (own->state == FABRIC_ID_ESTABLISHED) {
        fabric_id_enter(own, FABRIC_ID_DISCONNECT_SENT);
        fabric_leg_insist(own, &leg);
    } else if (own->state == FABRIC_ID_DISCONNECT_HEARD) {
        fabric_id_hang_up(own);
        fabric_cm_raise(own, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, NULL);
    }
    return fabric_cm_result(own->state < FABRIC_ID_REQUEST_SENT ? EINVAL : 0);
}
