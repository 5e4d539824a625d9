/* SPDX-License-Identifier: BSD-3-Clause */
/* The model takes the liberties that hardware may take, and injects the faults that it is told to. */
#include "test/model/self/pair.h"

enum { SEEDS = 40, WORDS = 64, LANDING = BUFFER_SIZE / 16 };

/* Whether some seed lets `happens` return true. */
static bool can(bool (*happens)(void), const struct fabric_profile *profile)
{
    bool seen = false;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        open_connected(profile, seed);
        seen |= happens();
        assert_null(fabric_first_breach());
    }
    return seen;
}

static void write_ones(void)
{
    memset(left.buffer, 1, WORDS * 8);
    assert_int_equal(post_simple(&left, IBV_WR_RDMA_WRITE, WORDS * 8), 0);
}

static bool is_placed(void)
{
    return memcmp(left.buffer, right.buffer, WORDS * 8) == 0;
}

static bool tail_lands_early(void)
{
    write_ones();
    while (!right.buffer[WORDS - 1])
        assert_true(fabric_step());
    return !is_placed();
}

static bool write_completes_unplaced(void)
{
    write_ones();
    await_completion(&left);
    return !is_placed();
}

static bool send_overtakes_write(void)
{
    post_receive(&right, 8);
    write_ones();
    post_simple(&left, IBV_WR_SEND, 0);
    await_completion(&right);
    return !is_placed();
}

static bool write_lands_after_its_flush(void)
{
    write_ones();
    move(&left, IBV_QPS_ERR, IBV_QP_STATE);
    assert_int_equal(await_completion(&left).status, IBV_WC_WR_FLUSH_ERR);
    fabric_run_for(10 * FABRIC_SECOND);
    return is_placed();
}

static void writes_land_late_and_scrambled(void **state)
{
    assert_true(can(tail_lands_early, &fabric_mlx4));
    assert_false(can(tail_lands_early, &fabric_mlx5));
    assert_true(can(write_completes_unplaced, &fabric_mlx5));
    assert_true(can(write_lands_after_its_flush, &fabric_mlx5));
    assert_false(can(send_overtakes_write, &fabric_cxgb4));
}

static bool send_overtakes_read(void)
{
    struct ibv_wc wc;

    post_receive(&right, 8);
    post_simple(&left, IBV_WR_RDMA_READ, 8);
    post_simple(&left, IBV_WR_SEND, 0);
    await_completion(&right);
    return ibv_poll_cq(left.cq, 1, &wc) == 0;
}

static bool send_completes_undelivered(void)
{
    struct ibv_wc wc;

    post_receive(&right, 8);
    post_simple(&left, IBV_WR_SEND, 8);
    assert_int_not_equal(await_completion(&left).byte_len, 8);
    return ibv_poll_cq(right.cq, 1, &wc) == 0;
}

static void completions_promise_little(void **state)
{
    assert_true(can(send_overtakes_read, &fabric_mlx5));
    assert_true(can(send_completes_undelivered, &fabric_irdma));
    assert_false(can(send_completes_undelivered, &fabric_qib));
}

static bool completion_outlives_its_queue_pair(void)
{
    struct ibv_wc wc;

    write_ones();
    fabric_run_for(FABRIC_SECOND);
    ibv_destroy_qp(left.qp);
    return ibv_poll_cq(left.cq, 1, &wc) == 1;
}

static void profiles_differ_at_teardown(void **state)
{
    assert_true(can(completion_outlives_its_queue_pair, &fabric_qib));
    assert_false(can(completion_outlives_its_queue_pair, &fabric_mlx5));
    open_connected(&fabric_cxgb4, 1);
    move(&left, IBV_QPS_ERR, IBV_QP_STATE);
    assert_int_equal(post_simple(&left, IBV_WR_SEND, 0), -EINVAL);
}

static void profiles_lack_what_their_devices_lack(void **state)
{
    open_pair(&fabric_irdma, 1);
    assert_null(ibv_create_srq(left.pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}}));
    open_pair(&fabric_cxgb4, 1);
    assert_int_equal(ibv_resize_cq(left.cq, 100), EOPNOTSUPP);
    open_pair(&fabric_qib, 1);
    struct ibv_qp_init_attr plan = qp_plan(&left, IBV_QPT_RC);

    assert_non_null(ibv_create_qp(left.pd, &plan));
    assert_int_equal(plan.cap.max_inline_data, 0);
    open_pair(&fabric_mlx5, 1);
    plan = qp_plan(&left, IBV_QPT_RC);
    plan.cap.max_send_wr = fabric_mlx5.max_requests;
    plan.cap.max_inline_data = 200;
    assert_null(ibv_create_qp(left.pd, &plan));
}

static void a_cut_link_fails_the_first_request_and_flushes_the_rest(void **state)
{
    open_connected(&fabric_mlx5_roce, 1);
    fabric_cut_port(right.port);
    assert_int_equal(take_async_event(&right), IBV_EVENT_PORT_ERR);
    uint64_t start = fabric_now();

    write_ones();
    write_ones();
    assert_int_equal(await_completion(&left).status, IBV_WC_RETRY_EXC_ERR);
    assert_int_equal(await_completion(&left).status, IBV_WC_WR_FLUSH_ERR);
    assert_in_range(fabric_now() - start, 8 * 67 * FABRIC_MS, 9 * 67 * FABRIC_MS);
}

static void a_shared_queue_reports_its_limit_and_its_last_request(void **state)
{
    open_pair(&fabric_mlx4, 1);
    right.srq = ibv_create_srq(right.pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}});
    left.attr.rnr_retry = 7;
    connect_by_hand();
    post_simple(&left, IBV_WR_SEND, 8);
    fabric_run_for(10 * FABRIC_MS);
    assert_in_range(fabric_counts()->shared_rnr, 14, 16); /* every 0.64 ms */
    post_receive(&right, 8);
    assert_int_equal(ibv_modify_srq(right.srq, &(struct ibv_srq_attr){.srq_limit = 1}, IBV_SRQ_LIMIT), 0);
    assert_int_equal(take_async_event(&right), IBV_EVENT_SRQ_LIMIT_REACHED);
    move(&right, IBV_QPS_ERR, IBV_QP_STATE);
    assert_int_equal(take_async_event(&right), IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void xrc_delivers_to_the_named_queue(void **state)
{
    uint32_t queue = open_xrc_pair();
    struct ibv_send_wr wr = request(&left, IBV_WR_SEND, 8);

    left.buffer[0] = 77;
    wr.qp_type.xrc.remote_srqn = queue;
    post_receive(&right, 8);
    post(&left, wr);
    assert_int_equal(await_completion(&right).qp_num, right.qp->qp_num);
    assert_int_equal(right.buffer[LANDING], 77);
    assert_null(fabric_first_breach());
}

static void pinning_is_charged_by_the_page_each_time(void **state)
{
    open_pair(&fabric_mlx5, 1);
    struct fabric_usage usage = fabric_usage(left.process);
    struct ibv_qp_init_attr plan = qp_plan(&left, IBV_QPT_RC);

    fabric_limit_memlock(left.process, usage.registered_bytes + usage.queue_bytes + 4096);
    fabric_mark_read_only(left.process, left.buffer, 8);
    assert_null(ibv_reg_mr(left.pd, left.buffer, 1, IBV_ACCESS_LOCAL_WRITE));
    assert_int_equal(errno, EFAULT);
    assert_non_null(ibv_reg_mr(left.pd, left.buffer, 1, 0));
    assert_null(ibv_reg_mr(left.pd, left.buffer, 1, 0));
    assert_int_equal(errno, ENOMEM);
    assert_null(ibv_create_qp(left.pd, &plan));
}

static void datagrams_meet_the_fate_ordered(void **state)
{
    static const unsigned copies[] = {
        [FABRIC_DELIVER] = 1, [FABRIC_DROP] = 0, [FABRIC_DELAY] = 1, [FABRIC_DUPLICATE] = 2};
    struct ibv_wc wc[DEPTH];
    struct ibv_ah_attr back;

    for (enum fabric_fate fate = FABRIC_DELIVER; fate <= FABRIC_DUPLICATE; fate++) {
        open_datagram_pair(&fabric_mlx5_roce);
        post_receive(&right, 48);
        post_receive(&right, 48);
        fabric_doom_message(1, fate);
        post_datagram(ibv_create_ah(left.pd, &left.attr.ah_attr), 8);
        fabric_run_for(10 * FABRIC_SECOND);
        assert_int_equal(ibv_poll_cq(right.cq, DEPTH, wc), copies[fate]);
    }
    assert_int_equal(wc[0].byte_len, 48);
    assert_int_equal(ibv_init_ah_from_wc(right.context, 1, wc, (void *)&right.buffer[LANDING], &back), 0);
    assert_memory_equal(&back.grh.dgid, &right.attr.ah_attr.grh.dgid, sizeof(back.grh.dgid));
    assert_int_equal(back.grh.sgid_index, right.attr.ah_attr.grh.sgid_index);
}

static void data_can_come_before_a_lost_confirmation(void **state)
{
    open_pair(&fabric_mlx5, 1);
    resolve_route();
    fabric_doom_message(3, FABRIC_DROP);
    connect_by_rdmacm();
    post_receive(&right, 8);
    post_simple(&left, IBV_WR_SEND, 8);
    assert_int_equal(take_async_event(&right), IBV_EVENT_COMM_EST);
    assert_int_equal(rdma_notify(right.id, IBV_EVENT_COMM_EST), 0);
    await_cm_event(&right, RDMA_CM_EVENT_ESTABLISHED);
    fabric_kill(left.process);
    await_cm_event(&right, RDMA_CM_EVENT_DISCONNECTED);
    assert_null(fabric_first_breach());
}

static void an_unanswered_request_takes_over_a_minute_to_fail(void **state)
{
    open_pair(&fabric_mlx5, 1);
    resolve_route();
    assert_int_equal(rdma_connect(left.id, &(struct rdma_conn_param){0}), 0);
    assert_int_equal(await_cm_event(&left, RDMA_CM_EVENT_UNREACHABLE), -ETIMEDOUT);
    assert_true(fabric_now() > 60 * FABRIC_SECOND);
}

static void the_call_ordered_fails_and_no_other(void **state)
{
    open_pair(&fabric_mlx5, 1);
    fabric_fail_call(2);
    for (int call = 1; call <= 3; call++)
        assert_int_equal(ibv_alloc_pd(left.context) == NULL, call == 2);
    assert_string_equal(fabric_failed_call(), "ibv_alloc_pd");
}

static uint64_t time_of_a_write(uint64_t seed)
{
    open_connected(&fabric_cxgb4, seed);
    write_completes_unplaced();
    return fabric_now();
}

static void a_seed_replays_exactly(void **state)
{
    assert_int_equal(time_of_a_write(7), time_of_a_write(7));
    assert_int_not_equal(time_of_a_write(7), time_of_a_write(8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_land_late_and_scrambled),
        cmocka_unit_test(completions_promise_little),
        cmocka_unit_test(profiles_differ_at_teardown),
        cmocka_unit_test(profiles_lack_what_their_devices_lack),
        cmocka_unit_test(a_cut_link_fails_the_first_request_and_flushes_the_rest),
        cmocka_unit_test(a_shared_queue_reports_its_limit_and_its_last_request),
        cmocka_unit_test(xrc_delivers_to_the_named_queue),
        cmocka_unit_test(pinning_is_charged_by_the_page_each_time),
        cmocka_unit_test(datagrams_meet_the_fate_ordered),
        cmocka_unit_test(data_can_come_before_a_lost_confirmation),
        cmocka_unit_test(an_unanswered_request_takes_over_a_minute_to_fail),
        cmocka_unit_test(the_call_ordered_fails_and_no_other),
        cmocka_unit_test(a_seed_replays_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
