/* SPDX-License-Identifier: BSD-3-Clause */
/* Breaks each of the model's rules, and checks that the model notices. */
#include "test/model/self/pair.h"

#include <arpa/inet.h>

static void open_mlx5(void)
{
    open_connected(&fabric_mlx5, 1);
}

static void break_SEND_QUEUE_FULL(void)
{
    open_mlx5();
    for (int i = 0; i < DEPTH; i++)
        assert_int_equal(post_simple(&left, IBV_WR_RDMA_WRITE, 8), 0);
    fabric_run_for(FABRIC_SECOND); /* all have completed, but none has been polled */
    assert_int_equal(post_simple(&left, IBV_WR_RDMA_WRITE, 8), ENOMEM);
}

static void break_NEVER_SIGNALED(void)
{
    open_mlx5();
    struct ibv_send_wr wr = request(&left, IBV_WR_RDMA_WRITE, 8);

    wr.send_flags = 0;
    for (int i = 1; i <= DEPTH; i++)
        assert_int_equal(post(&left, wr), i < DEPTH ? 0 : EINVAL);
}

static void break_RECEIVE_QUEUE_FULL(void)
{
    open_connected(&fabric_cxgb4, 1);
    for (int i = 0; i <= DEPTH; i++)
        assert_int_equal(post_receive(&left, 8), i < DEPTH ? 0 : -ENOMEM);
}

static void break_QP_STATE(void)
{
    open_pair(&fabric_mlx4, 1);
    create_qps(IBV_QPT_RC);
    move(&left, IBV_QPS_INIT, INIT_MASK);
    post_simple(&left, IBV_WR_SEND, 8);
}

static void break_QP_TRANSITION(void)
{
    open_pair(&fabric_mlx4, 1);
    create_qps(IBV_QPT_RC);
    move(&left, IBV_QPS_INIT, INIT_MASK | IBV_QP_QKEY);
}

static void break_INLINE(void)
{
    open_mlx5();
    struct ibv_send_wr wr = request(&left, IBV_WR_SEND, 33);

    wr.send_flags |= IBV_SEND_INLINE;
    post(&left, wr);
}

static void break_SCATTER_LIST(void)
{
    open_mlx5();
    struct ibv_send_wr wr = request(&left, IBV_WR_SEND, 0);

    wr.num_sge = 1;
    post(&left, wr);
}

static void break_MESSAGE_SIZE(void)
{
    open_mlx5();
    post_receive(&right, 8);
    post_simple(&left, IBV_WR_SEND, 9);
}

static void break_OPCODE(void)
{
    open_connected(&fabric_irdma, 1);
    post_simple(&left, IBV_WR_SEND_WITH_IMM, 8);
}

static void break_FENCE(void)
{
    open_connected(&fabric_cxgb4, 1);
    struct ibv_send_wr wr = request(&left, IBV_WR_RDMA_READ, 8);

    wr.send_flags |= IBV_SEND_FENCE;
    post(&left, wr);
}

static void break_BUFFER_REUSED(void)
{
    open_mlx5();
    post_receive(&right, 8);
    post_simple(&left, IBV_WR_SEND, 8);
    await_completion(&right); /* that it has arrived does not free the buffer */
    left.buffer[0]++;
}

static void break_LOCAL_KEY(void)
{
    open_connected(&fabric_irdma, 1);
    left.mr =
        ibv_reg_mr(left.pd, left.buffer, 8, IBV_ACCESS_LOCAL_WRITE); /* too little for a read on iWARP */
    post_simple(&left, IBV_WR_RDMA_READ, 8);
}

static void break_REMOTE_KEY(void)
{
    open_pair(&fabric_mlx5, 1);
    right.attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
    connect_by_hand();
    post_simple(&left, IBV_WR_RDMA_WRITE, 8);
    assert_int_equal(await_completion(&left).status, IBV_WC_REM_ACCESS_ERR);
    assert_int_equal(take_async_event(&right), IBV_EVENT_QP_ACCESS_ERR);
}

static void break_ACCESS_FLAGS(void)
{
    open_mlx5();
    assert_null(ibv_reg_mr(left.pd, left.buffer, 8, IBV_ACCESS_REMOTE_WRITE));
}

static void break_CQ_SIZE(void)
{
    open_mlx5();
    assert_int_equal(ibv_resize_cq(left.cq, 1), 0);
    post_receive(&left, 8);
    assert_null(fabric_first_breach());
    post_simple(&left, IBV_WR_RDMA_WRITE, 8);
}

static void break_SRQ_MISUSE(void)
{
    open_pair(&fabric_mlx5, 1);
    left.srq = ibv_create_srq(left.pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}});
    connect_by_hand();
    left.srq = NULL;
    post_receive(&left, 8);
}

static void break_XRC(void)
{
    uint32_t queue = open_xrc_pair();
    struct ibv_send_wr wr = request(&left, IBV_WR_SEND, 8);

    wr.qp_type.xrc.remote_srqn = queue + 1;
    post(&left, wr);
}

static void break_UNACKED_EVENT(void)
{
    struct ibv_async_event event;

    open_mlx5();
    assert_true(fabric_break_connection(left.process));
    assert_int_equal(ibv_get_async_event(left.context, &event), 0);
    ibv_destroy_qp(left.qp);
}

static void break_TEARDOWN_ORDER(void)
{
    open_mlx5();
    assert_int_equal(ibv_destroy_cq(left.cq), EBUSY);
}

static void break_BLOCKING_READ(void)
{
    struct ibv_cq *cq;
    void *context;

    open_mlx5();
    ibv_get_cq_event(left.cq->channel, &cq, &context);
}

static void break_WRONG_CONTEXT(void)
{
    open_pair(&fabric_mlx5, 1);
    resolve_route();
    fabric_enter(left.process);
    struct ibv_qp_init_attr plan = qp_plan(&left, IBV_QPT_RC);

    rdma_create_qp(left.id, ibv_alloc_pd(ibv_open_device(left.context->device)), &plan);
}

static void start_left_only(void)
{
    open_pair(&fabric_mlx5, 1);
    create_qps(IBV_QPT_RC);
    move(&left, IBV_QPS_INIT, INIT_MASK);
    move(&left, IBV_QPS_RTR, RTR_MASK);
    move(&left, IBV_QPS_RTS, RTS_MASK);
    move(&right, IBV_QPS_INIT, INIT_MASK);
}

static void break_EARLY_SEND(void)
{
    start_left_only();
    post_simple(&left, IBV_WR_SEND, 8);
}

static void break_STALE_PACKET(void)
{
    start_left_only();
    right.attr.dest_qp_num++; /* a later connection, with the same sequence number */
    move(&right, IBV_QPS_RTR, RTR_MASK);
    post_simple(&left, IBV_WR_SEND, 8);
}

static void connect_and_read(void)
{
    connect_by_hand();
    assert_null(fabric_first_breach());
    post_simple(&left, IBV_WR_RDMA_READ, 8);
}

static void break_READ_DEPTH(void)
{
    open_pair(&fabric_mlx5, 1);
    right.attr.max_dest_rd_atomic = 1;
    connect_and_read();
}

static void break_MTU(void)
{
    open_pair(&fabric_mlx5, 1);
    right.attr.path_mtu = IBV_MTU_2048;
    connect_and_read();
}

static void break_ADDRESS(void)
{
    open_pair(&fabric_mlx5_roce, 1);
    right.attr.ah_attr.grh.sgid_index--; /* version 1 of the same address */
    connect_and_read();
}

static void break_PARTITION(void)
{
    open_pair(&fabric_mlx5, 1);
    left.attr.pkey_index = 1;
    connect_and_read();
}

static void break_IWARP_BY_HAND(void)
{
    open_pair(&fabric_irdma, 1);
    connect_by_hand();
}

static void break_IWARP_FIRST_SEND(void)
{
    open_connected(&fabric_irdma, 1);
    post_simple(&right, IBV_WR_SEND, 8);
}

static void break_IWARP_NO_RECEIVE(void)
{
    open_connected(&fabric_irdma, 1);
    post_simple(&left, IBV_WR_SEND, 8);
    await_cm_event(&left, RDMA_CM_EVENT_DISCONNECTED);
}

static void break_ATOMIC_OPERAND(void)
{
    open_mlx5();
    post_simple(&left, IBV_WR_ATOMIC_FETCH_AND_ADD, 16);
}

static void break_ATOMIC_RACE(void)
{
    open_mlx5();
    post_simple(&left, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
    while (fabric_step())
        right.buffer[0]++;
}

static void break_QKEY(void)
{
    open_datagram_pair(&fabric_mlx5);
    left.attr.qkey = 0x80000000;
    move(&left, IBV_QPS_RTS, IBV_QP_QKEY);
}

static void break_AH_LIFETIME(void)
{
    open_datagram_pair(&fabric_mlx5);
    struct ibv_ah *ah = ibv_create_ah(left.pd, &left.attr.ah_attr);

    post_datagram(ah, 8);
    fabric_run_for(FABRIC_SECOND);
    ibv_destroy_ah(ah);
}

static void break_PRIVATE_DATA(void)
{
    open_pair(&fabric_mlx5, 1);
    resolve_route();
    rdma_connect(left.id, &(struct rdma_conn_param){.private_data = left.buffer, .private_data_len = 57});
}

static void break_CM_MISUSE(void)
{
    open_pair(&fabric_mlx5, 1);
    resolve_route();
    rdma_set_option(left.id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(uint8_t){32}, 1);
}

static void break_LEAK(void)
{
    open_mlx5();
    fabric_check_leaks(left.process);
}

/* A rule without its function here does not compile. */
#define DEFINE_TEST(name, text)                                              \
    static void name##_is_checked(void **state)                              \
    {                                                                        \
        break_##name();                                                      \
        fabric_run_for(FABRIC_SECOND);                                       \
        assert_true(fabric_was_breached(FABRIC_RULE_##name));                \
        assert_non_null(strstr(fabric_first_breach(), "broke " #name " (")); \
    }
FABRIC_RULES(DEFINE_TEST)

int main(void)
{
#define LIST_TEST(name, text) cmocka_unit_test(name##_is_checked),
    const struct CMUnitTest tests[] = {FABRIC_RULES(LIST_TEST)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
