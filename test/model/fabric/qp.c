/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, querying and destroying queue pairs. */
#include <string.h>

#include "test/model/fabric/cm.h"

#define SEGMENT 16U /* the unit of a work request in the adapter's ring */

struct fabric_qp *fabric_qp_find(const struct fabric_adapter *adapter, uint32_t qpn)
{
    return fabric_table_find(&adapter->qps, qpn - FABRIC_FIRST_QPN);
}

static bool has_type(const struct fabric_profile *profile, enum ibv_qp_type type)
{
    if (type == IBV_QPT_RC)
        return profile->wire != FABRIC_DATAGRAMS_ONLY;
    if (type == IBV_QPT_UD)
        return profile->wire != FABRIC_IWARP;
    return profile->xrc && (type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV);
}

/* Keeps the parts that this type of queue pair has, and checks that they are there. */
static int select_parts(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
    struct fabric_process *process = fabric_process_of(context);

    if (init->qp_type == IBV_QPT_XRC_RECV) {
        if (!(init->comp_mask & IBV_QP_INIT_ATTR_XRCD) || !init->xrcd)
            return fabric_breach(process, FABRIC_RULE_XRC, "a target without a domain");
        *init = (struct ibv_qp_init_attr_ex){
            .qp_context = init->qp_context, .qp_type = init->qp_type, .xrcd = init->xrcd};
        return 0;
    }
    init->xrcd = NULL;
    if (init->qp_type == IBV_QPT_XRC_SEND) {
        init->recv_cq = NULL;
        init->srq = NULL;
    } else if (!init->recv_cq) {
        return EINVAL;
    }
    if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || !init->pd || !init->send_cq)
        return EINVAL;
    if (init->pd->context != context || init->send_cq->context != context ||
        (init->recv_cq && init->recv_cq->context != context) || (init->srq && init->srq->context != context))
        return fabric_breach(process, FABRIC_RULE_WRONG_CONTEXT, "ibv_create_qp");
    if (init->srq || !init->recv_cq)
        init->cap.max_recv_wr = init->cap.max_recv_sge = 0;
    return 0;
}

static size_t send_ring_bytes(const struct ibv_qp_cap *cap)
{
    uint32_t list = cap->max_send_sge * SEGMENT;
    uint32_t data = cap->max_inline_data + 4 > list ? cap->max_inline_data + 4 : list;

    return fabric_ring_bytes(cap->max_send_wr, (size_t)(2 * SEGMENT + data + 63) / 64 * 64);
}

static int grant(const struct fabric_profile *profile, struct ibv_qp_cap *cap)
{
    if (profile->ignores_inline)
        cap->max_inline_data = 0;
    if (cap->max_send_wr > profile->max_requests || cap->max_recv_wr > profile->max_requests ||
        cap->max_send_sge > profile->max_sge || cap->max_recv_sge > profile->max_sge ||
        cap->max_inline_data > profile->max_inline)
        return EINVAL;
    if (profile->send_queue_bytes && send_ring_bytes(cap) > profile->send_queue_bytes)
        return ENOMEM;
    if (profile->rounds_queues) {
        cap->max_send_wr = (uint32_t)fabric_ring_bytes(cap->max_send_wr, 1);
        cap->max_recv_wr = (uint32_t)fabric_ring_bytes(cap->max_recv_wr, 1);
    }
    return 0;
}

static struct fabric_qp *new_handle(struct ibv_context *context, struct ibv_xrcd *xrcd, struct ibv_qp ibv)
{
    struct fabric_qp *qp = fabric_object_create(context, FABRIC_QP, sizeof(*qp));

    qp->ibv = ibv;
    qp->ibv.context = context;
    qp->shared = qp;
    qp->process = fabric_process_of(context);
    qp->adapter = fabric_context(context)->adapter;
    qp->xrcd = (struct fabric_xrcd *)xrcd;
    if (xrcd) {
        qp->xrcd->users++;
        qp->domain = qp->xrcd->domain;
    }
    TAILQ_INIT(&qp->placements);
    return qp;
}

static struct fabric_qp *build(struct ibv_context *context, const struct ibv_qp_init_attr_ex *init)
{
    struct fabric_qp *qp = new_handle(context, init->xrcd,
                                      (struct ibv_qp){.qp_context = init->qp_context,
                                                      .pd = init->pd,
                                                      .send_cq = init->send_cq,
                                                      .recv_cq = init->recv_cq,
                                                      .srq = init->srq,
                                                      .qp_type = init->qp_type});
    uint32_t index = fabric_table_add(&qp->adapter->qps, qp);

    qp->ibv.qp_num = FABRIC_FIRST_QPN + index;
    qp->recycled = qp->adapter->qps.entries[index].uses > 1;
    qp->serial = ++fabric_world.serial;
    qp->holders = 1;
    qp->cap = init->cap;
    qp->receives.depth = init->cap.max_recv_wr;
    qp->signal_all = init->sq_sig_all;
    if (init->pd)
        ((struct fabric_pd *)init->pd)->users++;
    if (init->srq)
        ((struct fabric_srq *)init->srq)->users++;
    if (init->send_cq)
        fabric_cq_attach((struct fabric_cq *)init->send_cq, NULL);
    if (init->recv_cq)
        fabric_cq_attach((struct fabric_cq *)init->recv_cq, (struct fabric_srq *)init->srq);
    return qp;
}

struct ibv_qp *fabric_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
    const struct fabric_profile *profile = fabric_profile_of(context);
    struct ibv_qp_init_attr_ex parts = *init;
    int error = has_type(profile, init->qp_type) ? select_parts(context, &parts) : EOPNOTSUPP;

    if (!error)
        error = grant(profile, &parts.cap);
    size_t bytes =
        error ? 0 : send_ring_bytes(&parts.cap) + fabric_ring_bytes(parts.cap.max_recv_wr, SEGMENT);

    if (!error && (fabric_call_fails("ibv_create_qp") || !fabric_charge_ring(context, bytes)))
        error = ENOMEM;
    if (error) {
        memset(&init->cap, 0x7f, sizeof(init->cap)); /* a retry must fill it in again */
        return fabric_refuse(error);
    }
    struct fabric_qp *qp = build(context, &parts);

    qp->ring_bytes = bytes;
    init->cap = parts.cap;
    return &qp->ibv;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex init = {
        .qp_context = qp_init_attr->qp_context,
        .send_cq = qp_init_attr->send_cq,
        .recv_cq = qp_init_attr->recv_cq,
        .srq = qp_init_attr->srq,
        .cap = qp_init_attr->cap,
        .qp_type = qp_init_attr->qp_type,
        .sq_sig_all = qp_init_attr->sq_sig_all,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
    };
    struct ibv_qp *qp = fabric_create_qp_ex(pd->context, &init);

    qp_init_attr->cap = init.cap;
    return qp;
}

struct ibv_qp *fabric_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
    struct fabric_qp *target = fabric_qp_find(fabric_context(context)->adapter, attr->qp_num);

    if (fabric_call_fails("ibv_open_qp"))
        return fabric_refuse(ENOMEM);
    if (!target || attr->qp_type != IBV_QPT_XRC_RECV ||
        target->domain != ((struct fabric_xrcd *)attr->xrcd)->domain)
        return fabric_refuse(EINVAL);
    struct fabric_qp *qp = new_handle(
        context, attr->xrcd,
        (struct ibv_qp){.qp_context = attr->qp_context, .qp_num = attr->qp_num, .qp_type = attr->qp_type});

    qp->shared = target;
    target->holders++;
    return &qp->ibv;
}

void fabric_qp_empty(struct fabric_qp *qp)
{
    struct fabric_cq *send_cq = (struct fabric_cq *)qp->ibv.send_cq;
    struct fabric_cq *recv_cq = (struct fabric_cq *)qp->ibv.recv_cq;

    fabric_place_all(qp);
    fabric_timer_stop(&qp->timer);
    for (struct fabric_request *request = qp->oldest, *next; request; request = next) {
        next = request->next;
        fabric_free(request->payload);
        fabric_free(request);
    }
    qp->oldest = qp->newest = qp->to_execute = qp->to_complete = NULL;
    if (send_cq) {
        fabric_cq_forget_qp(send_cq, qp);
        send_cq->owed -= qp->posted - qp->retired;
    }
    if (recv_cq) {
        fabric_cq_forget_qp(recv_cq, qp);
        recv_cq->owed -= qp->receives.unpolled;
    }
    fabric_free(qp->receives.posted.items);
    qp->receives = (struct fabric_receive_queue){.depth = qp->receives.depth};
    qp->posted = qp->retired = qp->last_signaled = qp->reads_in_flight = 0;
}

static void dismantle(struct fabric_qp *qp)
{
    fabric_qp_empty(qp);
    if (qp->ibv.send_cq)
        fabric_cq_detach((struct fabric_cq *)qp->ibv.send_cq, NULL);
    if (qp->ibv.recv_cq)
        fabric_cq_detach((struct fabric_cq *)qp->ibv.recv_cq, (struct fabric_srq *)qp->ibv.srq);
    if (qp->ibv.srq)
        ((struct fabric_srq *)qp->ibv.srq)->users--;
    if (qp->ibv.pd)
        ((struct fabric_pd *)qp->ibv.pd)->users--;
    fabric_table_remove(&qp->adapter->qps, qp->ibv.qp_num - FABRIC_FIRST_QPN);
    fabric_free(qp);
}

/* An XRC target lives on while any process holds it. */
int ibv_destroy_qp(struct ibv_qp *qp)
{
    struct fabric_qp *handle = (struct fabric_qp *)qp;
    struct fabric_qp *shared = handle->shared;

    fabric_forget_events(fabric_context(qp->context), &handle->unacked, __func__);
    if (handle->id)
        fabric_cm_qp_destroyed(handle);
    if (handle->xrcd)
        handle->xrcd->users--;
    fabric_refund_ring(qp->context, handle->ring_bytes);
    fabric_object_release(qp->context, FABRIC_QP);
    handle->closed = true;
    if (handle != shared)
        fabric_free(handle);
    if (!--shared->holders)
        dismantle(shared);
    return fabric_call_fails(__func__) ? EIO : 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    const struct fabric_qp *own = ((struct fabric_qp *)qp)->shared;

    if (fabric_call_fails(__func__))
        return EIO;
    if (attr_mask & IBV_QP_STATE)
        qp->state = own->state;
    *attr = (struct ibv_qp_attr){
        .qp_state = own->state,
        .cur_qp_state = own->state,
        .path_mtu = own->mtu,
        .dest_qp_num = own->peer_qpn,
        .cap = own->cap,
        .ah_attr = {.grh = {.sgid_index = own->path.gid_index, .traffic_class = own->traffic_class},
                    .sl = own->service_level},
        .max_rd_atomic = own->read_depth,
        .max_dest_rd_atomic = own->responder_depth,
        .min_rnr_timer = own->rnr_timer,
        .timeout = own->timeout,
        .retry_cnt = own->retry_count,
        .rnr_retry = own->rnr_retry};
    *init_attr = (struct ibv_qp_init_attr){qp->qp_context, qp->send_cq, qp->recv_cq,    qp->srq,
                                           own->cap,       qp->qp_type, own->signal_all};
    return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    const struct fabric_qp *own = ((struct fabric_qp *)qp)->shared;

    return !flags && !fabric_is_atomic(op) && own->state == IBV_QPS_RTS &&
           own->adapter->profile->data_in_order;
}
