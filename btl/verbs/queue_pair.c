/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/queue_pair.h"

#include <errno.h>
#include <rdma/rdma_cma.h>

enum {
    USUAL_INLINE_SIZE = 220, /* with its headers, such a request fills 256 bytes of a send queue */
    RNR_FOR_EVER = 7,
    STOP_TRIES = 3,
};

static struct ibv_qp_init_attr_ex request_for(const struct ferry_verbs_rail *rail, struct ibv_cq *cq,
                                              uint32_t send_depth, uint32_t inline_size)
{
    return (struct ibv_qp_init_attr_ex){
        .send_cq = cq,
        .recv_cq = cq,
        .cap = {send_depth, 1, 1, 1, inline_size},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = rail->adapter->pd,
    };
}

/* A device's limit is in no attribute. It refuses too much, or grants less than was asked. */
int ferry_queue_pair_find_inline_size(struct ferry_verbs_rail *rail)
{
    static const uint32_t sizes[] = {UINT32_MAX, 512, 256, USUAL_INLINE_SIZE, 128, 96, 80, 64, 48, 32, 0};
    uint32_t most = rail->port.inline_limit < 0 ? USUAL_INLINE_SIZE : (uint32_t)rail->port.inline_limit;
    for (size_t i = 0; i < FERRY_COUNT_OF(sizes); i++) {
        uint32_t size = FERRY_MIN(sizes[i], most);
        if (i && sizes[i] >= most)
            continue;
        struct ibv_qp_init_attr_ex request =
            request_for(rail, rail->base.completions, rail->send_depth, size);
        ferry_preset_errno();
        struct ibv_qp *trial = ibv_create_qp_ex(rail->adapter->context, &request);
        if (trial) {
            rail->inline_size = FERRY_MIN(size, request.cap.max_inline_data);
            ibv_destroy_qp(trial);
            return 0;
        }
    }
    return errno;
}

static struct ibv_qp *create_one(struct ferry_connection *connection, struct ibv_qp_init_attr_ex *request)
{
    struct ferry_adapter *adapter = connection->rail->adapter;
    request->qp_context = connection;
    ferry_preset_errno();
    if (!adapter->is_iwarp)
        return ibv_create_qp_ex(adapter->context, request);
    struct ibv_qp_init_attr plain = {.qp_context = connection,
                                     .send_cq = request->send_cq,
                                     .recv_cq = request->recv_cq,
                                     .cap = request->cap,
                                     .qp_type = IBV_QPT_RC};
    if (rdma_create_qp(connection->cm.id, adapter->pd, &plain))
        return NULL;
    request->cap = plain.cap;
    return connection->cm.id->qp;
}

static void add_receive_side(const struct ferry_connection *connection, struct ibv_qp_init_attr_ex *request)
{
    request->srq = connection->rail->base.shared;
    request->cap.max_recv_wr = connection->receive_depth;
    request->cap.max_recv_sge = !request->srq;
}

static struct ibv_qp *create_receiver(struct ferry_connection *connection)
{
    const struct ferry_verbs_rail *rail = connection->rail;
    struct ibv_qp_init_attr_ex request = request_for(rail, connection->cq->queue, 1, 0);
    if (rail->address.flags & FERRY_RECEIVES_XRC)
        request = (struct ibv_qp_init_attr_ex){.qp_type = IBV_QPT_XRC_RECV,
                                               .comp_mask = IBV_QP_INIT_ATTR_XRCD,
                                               .xrcd = rail->adapter->xrc_domain};
    else
        add_receive_side(connection, &request);
    return create_one(connection, &request);
}

/* Returns 0 or an errno. */
static int create_with_depth(struct ferry_connection *connection, uint32_t depth)
{
    struct ferry_verbs_rail *rail = connection->rail;
    struct ferry_qp *qp = &connection->base;
    bool is_split = (rail->address.flags | connection->remote.flags) & FERRY_RECEIVES_XRC;
    connection->entries = depth + connection->receive_depth;
    connection->cq = ferry_completions_reserve(&rail->completions, connection->entries);
    if (!connection->cq)
        return errno;
    ferry_completions_publish(&rail->completions, &rail->base);

    struct ibv_qp_init_attr_ex request = request_for(rail, connection->cq->queue, depth, rail->inline_size);
    if (!is_split) {
        add_receive_side(connection, &request);
    } else if (connection->remote.flags & FERRY_RECEIVES_XRC) {
        request.qp_type = IBV_QPT_XRC_SEND;
        request.recv_cq = NULL;
        request.cap.max_recv_wr = request.cap.max_recv_sge = 0;
    }
    qp->send_queue = create_one(connection, &request);
    if (!qp->send_queue)
        return errno;
    qp->receive_queue = is_split ? create_receiver(connection) : qp->send_queue;
    if (!qp->receive_queue)
        return errno;
    qp->receive_number = qp->receive_queue->qp_num;
    qp->send_depth = FERRY_MIN(depth, request.cap.max_send_wr);
    qp->inline_size = FERRY_MIN(rail->inline_size, request.cap.max_inline_data);
    return 0;
}

static int initialize(const struct ferry_connection *connection, struct ibv_qp *queue)
{
    const struct ferry_verbs_rail *rail = connection->rail;
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = rail->port.pkey_index,
        .port_num = rail->port.number,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                           (rail->adapter->has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
    };
    return ibv_modify_qp(queue, &attributes,
                         IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static bool is_split(const struct ferry_connection *connection)
{
    return connection->base.receive_queue && connection->base.receive_queue != connection->base.send_queue;
}

bool ferry_queue_pair_create(struct ferry_connection *connection)
{
    struct ferry_verbs_rail *rail = connection->rail;
    uint32_t depth = rail->send_depth;
    int error;
    while ((error = create_with_depth(connection, depth))) {
        ferry_queue_pair_destroy(connection);
        if (depth <= FERRY_LEAST_SEND_DEPTH)
            return ferry_connection_fail(connection, "creating a queue pair", error);
        depth = FERRY_MAX(depth / 4, FERRY_LEAST_SEND_DEPTH);
    }
    if (!rail->adapter->is_iwarp)
        error = initialize(connection, connection->base.send_queue);
    if (!error && is_split(connection))
        error = initialize(connection, connection->base.receive_queue);
    if (error)
        return ferry_connection_fail(connection, "ibv_modify_qp to INIT", error);
    if (!rail->base.upcalls->prepare(&connection->base))
        return ferry_connection_fail(connection, "posting receives", ENOMEM);
    return ferry_connection_is_live(connection);
}

/* An XRC queue pair takes only the attributes of its own half. On RoCE the step to RTR finds the neighbour.
 */
static bool start_one(struct ferry_connection *connection, struct ibv_qp *queue,
                      const struct ferry_path *path, uint32_t remote_number)
{
    const struct ferry_verbs_settings *settings = connection->rail->settings;
    int responder = queue->qp_type == IBV_QPT_XRC_SEND ? 0 : IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    int requester = queue->qp_type == IBV_QPT_XRC_RECV
                        ? 0
                        : IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = path->route,
        .path_mtu = path->mtu,
        .dest_qp_num = remote_number & FERRY_24_BITS,
        .rq_psn = path->receive_psn & FERRY_24_BITS,
        .sq_psn = path->send_psn & FERRY_24_BITS,
        .max_rd_atomic = ferry_connection_read_depth(connection),
        .max_dest_rd_atomic = ferry_connection_read_depth(connection),
        .min_rnr_timer = (uint8_t)settings->ib_min_rnr_timer,
        .timeout = (uint8_t)settings->ib_timeout,
        .retry_cnt = (uint8_t)settings->ib_retry_count,
        .rnr_retry = RNR_FOR_EVER,
    };
    int error = ibv_modify_qp(queue, &attributes,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                  responder);
    if (error)
        return ferry_connection_fail(connection, "ibv_modify_qp to RTR", error);
    attributes.qp_state = IBV_QPS_RTS;
    error = ibv_modify_qp(queue, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | requester);
    return !error || ferry_connection_fail(connection, "ibv_modify_qp to RTS", error);
}

bool ferry_queue_pair_start(struct ferry_connection *connection, const struct ferry_path *path)
{
    struct ferry_qp *qp = &connection->base;
    connection->may_hold_receives = connection->rail->base.shared;
    return start_one(connection, qp->send_queue, path, path->remote_receiver) &&
           (!is_split(connection) || start_one(connection, qp->receive_queue, path, path->remote_sender));
}

/* A device that keeps refusing this has failed, and moves no data either. */
static void stop_one(struct ibv_qp *queue)
{
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_ERR};
    for (int tries = 0; tries < STOP_TRIES; tries++)
        if (!ibv_modify_qp(queue, &attributes, IBV_QP_STATE))
            return;
}

void ferry_queue_pair_stop(struct ferry_connection *connection)
{
    if (is_split(connection))
        stop_one(connection->base.receive_queue);
    if (connection->base.send_queue)
        stop_one(connection->base.send_queue);
}

void ferry_queue_pair_destroy(struct ferry_connection *connection)
{
    struct ferry_qp *qp = &connection->base;
    if (is_split(connection))
        ibv_destroy_qp(qp->receive_queue);
    if (qp->send_queue && connection->rail->adapter->is_iwarp)
        rdma_destroy_qp(connection->cm.id);
    else if (qp->send_queue)
        ibv_destroy_qp(qp->send_queue);
    if (connection->cq && connection->is_fenced)
        connection->cq->leftover += connection->entries;
    else if (connection->cq)
        connection->cq->reserved -= connection->entries;
    qp->send_queue = qp->receive_queue = NULL;
    connection->cq = NULL;
}
