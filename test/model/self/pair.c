/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/model/self/pair.h"

#include <fcntl.h>

struct end left, right;

static struct end *other(const struct end *end)
{
    return end == &left ? &right : &left;
}

static void open_end(struct end *end, const struct fabric_profile *profile)
{
    struct fabric_host *host = fabric_add_host();

    memset(end, 0, sizeof(*end));
    end->port = fabric_add_adapter(host, &(struct fabric_adapter_spec){.profile = profile});
    end->process = fabric_add_process(host);
    fabric_enter(end->process);
    struct ibv_context **contexts = rdma_get_devices(NULL);

    end->context = contexts[0];
    rdma_free_devices(contexts);
    end->channel = rdma_create_event_channel();
    end->pd = ibv_alloc_pd(end->context);
    end->cq = ibv_create_cq(end->context, 2 * DEPTH, NULL, ibv_create_comp_channel(end->context), 0);
    end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_SIZE, ALL_RIGHTS);
    fcntl(end->channel->fd, F_SETFL, O_NONBLOCK);
    fcntl(end->context->async_fd, F_SETFL, O_NONBLOCK);
    end->attr = (struct ibv_qp_attr){.port_num = 1,
                                     .qp_access_flags = ALL_RIGHTS,
                                     .path_mtu = IBV_MTU_1024,
                                     .max_rd_atomic = 2,
                                     .max_dest_rd_atomic = 2,
                                     .min_rnr_timer = 12,
                                     .timeout = 14,
                                     .retry_cnt = 7,
                                     .qkey = QKEY};
}

/* On RoCE this takes the last GID of each table, which is the version 2 IPv4 one. */
static void learn_address(struct end *end)
{
    struct ibv_ah_attr *address = &end->attr.ah_attr;
    struct ibv_port_attr port;
    struct ibv_gid_entry entry;

    assert_int_equal(ibv_query_port(other(end)->context, 1, &port), 0);
    *address =
        (struct ibv_ah_attr){.dlid = port.lid, .port_num = 1, .is_global = !port.lid, .grh.hop_limit = 64};
    for (int i = 0; i < port.gid_tbl_len; i++) {
        if (ibv_query_gid_ex(end->context, 1, i, &entry, 0) == 0)
            address->grh.sgid_index = i;
        if (ibv_query_gid_ex(other(end)->context, 1, i, &entry, 0) == 0)
            address->grh.dgid = entry.gid;
    }
}

void open_pair(const struct fabric_profile *profile, uint64_t seed)
{
    fabric_reset(seed);
    open_end(&left, profile);
    open_end(&right, profile);
    learn_address(&left);
    learn_address(&right);
}

struct ibv_qp_init_attr qp_plan(const struct end *end, enum ibv_qp_type type)
{
    return (struct ibv_qp_init_attr){.send_cq = end->cq,
                                     .recv_cq = end->cq,
                                     .srq = end->srq,
                                     .cap = {DEPTH, DEPTH, 2, 1, 32},
                                     .qp_type = type};
}

static void introduce(void)
{
    assert_true(left.qp && right.qp);
    left.attr.dest_qp_num = right.qp->qp_num;
    right.attr.dest_qp_num = left.qp->qp_num;
}

void create_qps(enum ibv_qp_type type)
{
    struct ibv_qp_init_attr plans[] = {qp_plan(&left, type), qp_plan(&right, type)};

    left.qp = ibv_create_qp(left.pd, &plans[0]);
    right.qp = ibv_create_qp(right.pd, &plans[1]);
    introduce();
}

void move(struct end *end, enum ibv_qp_state state, int mask)
{
    end->attr.qp_state = state;
    ibv_modify_qp(end->qp, &end->attr, mask);
}

void connect_by_hand(void)
{
    create_qps(IBV_QPT_RC);
    for (struct end *end = &left; end; end = end == &left ? &right : NULL) {
        move(end, IBV_QPS_INIT, INIT_MASK);
        move(end, IBV_QPS_RTR, RTR_MASK);
        move(end, IBV_QPS_RTS, RTS_MASK);
    }
}

void open_connected(const struct fabric_profile *profile, uint64_t seed)
{
    open_pair(profile, seed);
    if (profile->wire == FABRIC_IWARP)
        connect_by_rdmacm();
    else
        connect_by_hand();
    assert_null(fabric_first_breach());
}

void open_datagram_pair(const struct fabric_profile *profile)
{
    open_pair(profile, 1);
    create_qps(IBV_QPT_UD);
    for (struct end *end = &left; end; end = end == &left ? &right : NULL) {
        move(end, IBV_QPS_INIT, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
        move(end, IBV_QPS_RTR, IBV_QP_STATE);
        move(end, IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_SQ_PSN);
    }
}

uint32_t open_xrc_pair(void)
{
    struct ibv_xrcd_init_attr domain = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
    uint32_t number = 0;

    open_pair(&fabric_mlx5, 1);
    struct ibv_xrcd *xrcd = ibv_open_xrcd(right.context, &domain);
    struct ibv_srq_init_attr_ex queue = {.attr = {DEPTH, 1, 0},
                                         .srq_type = IBV_SRQT_XRC,
                                         .pd = right.pd,
                                         .xrcd = xrcd,
                                         .cq = right.cq,
                                         .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                      IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ};
    struct ibv_qp_init_attr_ex target = {
        .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};
    struct ibv_qp_init_attr initiator = qp_plan(&left, IBV_QPT_XRC_SEND);

    right.srq = ibv_create_srq_ex(right.context, &queue);
    right.qp = ibv_create_qp_ex(right.context, &target);
    left.qp = ibv_create_qp(left.pd, &initiator);
    introduce();
    move(&right, IBV_QPS_INIT, INIT_MASK);
    move(&right, IBV_QPS_RTR, RTR_MASK);
    move(&left, IBV_QPS_INIT, INIT_MASK);
    move(&left, IBV_QPS_RTR, PATH_MASK);
    move(&left, IBV_QPS_RTS, RTS_MASK);
    assert_int_equal(ibv_get_srq_num(right.srq, &number), 0);
    return number;
}

int await_cm_event(struct end *end, enum rdma_cm_event_type type)
{
    struct rdma_cm_event *event;

    while (rdma_get_cm_event(end->channel, &event) != 0)
        assert_true(fabric_step());
    int status = event->status;

    assert_int_equal(event->event, type);
    end->id = event->id;
    rdma_ack_cm_event(event);
    return status;
}

void resolve_route(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = fabric_port_ip(right.port)};

    assert_int_equal(rdma_create_id(right.channel, &right.listener, NULL, RDMA_PS_TCP), 0);
    assert_int_equal(rdma_bind_addr(right.listener, (struct sockaddr *)&address), 0);
    assert_int_equal(rdma_listen(right.listener, 0), 0);
    address.sin_port = rdma_get_src_port(right.listener);
    assert_int_equal(rdma_create_id(left.channel, &left.id, NULL, RDMA_PS_TCP), 0);
    assert_int_equal(rdma_resolve_addr(left.id, NULL, (struct sockaddr *)&address, 1000), 0);
    await_cm_event(&left, RDMA_CM_EVENT_ADDR_RESOLVED);
    assert_int_equal(rdma_resolve_route(left.id, 1000), 0);
    await_cm_event(&left, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void create_cm_qp(struct end *end)
{
    struct ibv_qp_init_attr plan = qp_plan(end, IBV_QPT_RC);

    assert_int_equal(rdma_create_qp(end->id, end->pd, &plan), 0);
    end->qp = end->id->qp;
}

/* Leaves the right end's ESTABLISHED unread. */
void connect_by_rdmacm(void)
{
    struct rdma_conn_param terms = {.responder_resources = 2, .initiator_depth = 2, .retry_count = 7};

    if (!left.id)
        resolve_route();
    create_cm_qp(&left);
    assert_int_equal(rdma_connect(left.id, &terms), 0);
    await_cm_event(&right, RDMA_CM_EVENT_CONNECT_REQUEST);
    create_cm_qp(&right);
    assert_int_equal(rdma_accept(right.id, &terms), 0);
    await_cm_event(&left, RDMA_CM_EVENT_ESTABLISHED);
}

struct ibv_send_wr request(struct end *end, enum ibv_wr_opcode opcode, uint32_t size)
{
    struct ibv_send_wr wr = {
        .sg_list = &end->sge, .num_sge = size > 0, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};

    end->sge = (struct ibv_sge){(uintptr_t)end->buffer, size, end->mr->lkey};
    wr.wr.rdma.remote_addr = (uintptr_t)other(end)->buffer;
    wr.wr.rdma.rkey = other(end)->mr->rkey;
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        wr.wr.atomic.compare_add = 5;
        wr.wr.atomic.rkey = other(end)->mr->rkey;
    }
    return wr;
}

int post(struct end *end, struct ibv_send_wr wr)
{
    struct ibv_send_wr *bad;

    return ibv_post_send(end->qp, &wr, &bad);
}

int post_simple(struct end *end, enum ibv_wr_opcode opcode, uint32_t size)
{
    return post(end, request(end, opcode, size));
}

int post_receive(struct end *end, uint32_t size)
{
    struct ibv_sge sge = {(uintptr_t)end->buffer + BUFFER_SIZE / 2, size, end->mr->lkey};
    struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;

    return end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) : ibv_post_recv(end->qp, &wr, &bad);
}

int post_datagram(struct ibv_ah *ah, uint32_t size)
{
    struct ibv_send_wr wr = request(&left, IBV_WR_SEND, size);

    wr.wr.ud.ah = ah;
    wr.wr.ud.remote_qpn = right.qp->qp_num;
    wr.wr.ud.remote_qkey = QKEY;
    return post(&left, wr);
}

struct ibv_wc await_completion(struct end *end)
{
    struct ibv_wc wc;

    while (ibv_poll_cq(end->cq, 1, &wc) == 0)
        assert_true(fabric_step());
    return wc;
}

enum ibv_event_type take_async_event(struct end *end)
{
    struct ibv_async_event event;

    while (ibv_get_async_event(end->context, &event) != 0)
        assert_true(fabric_step());
    ibv_ack_async_event(&event);
    return event.event_type;
}
