/* SPDX-License-Identifier: BSD-3-Clause */
/* Making connections: addressing, mistreated handshakes, failed calls and teardown. */
#include <errno.h>

#include "test/model/engine/work.h"

static void all_to_all(void)
{
    for (unsigned from = 0; from < cluster.size; from++) {
        for (unsigned to = 0; to < cluster.size; to++)
            send_message(from, to, random_length(3000));
        run_steps(fabric_random(30));
    }
}

static void in_bad_weather(uint64_t seed)
{
    cluster_start(
        seed, (struct layout){variant_of(seed), .ranks = 5, .ranks_per_host = 2, .options = SMALL_BUFFERS});
    fabric_set_weather((struct fabric_weather){.lost = 10, .duplicated = 20, .delayed = 20});
    all_to_all();
    finish_work();
    run_for(3 * FABRIC_SECOND); /* late copies must not disturb what is open */
    all_to_all();
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void crossed_calls_survive_lost_late_and_doubled_messages(void **state)
{
    run_seeds(in_bad_weather, 6 * VARIANTS, 2);
}

static void mistreat_each_message(uint64_t seed)
{
    for (uint64_t nth = 1, seen = 1; nth <= seen; nth++) {
        for (enum fabric_fate fate = FABRIC_DROP; fate <= FABRIC_DUPLICATE; fate++) {
            cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2, .options = SMALL_BUFFERS});
            fabric_doom_message(nth, fate);
            send_message(0, 1, 100);
            if (seed / VARIANTS % 2)
                send_message(1, 0, 100);
            finish_work();
            cluster_stop();
            require(log_count(FERRY_ERROR) == 0);
            seen = fabric_counts()->connection_messages;
        }
    }
}

static void each_connection_message_is_dropped_delayed_and_doubled(void **state)
{
    run_seeds(mistreat_each_message, 2 * VARIANTS, 40);
}

static void wait_for_computing_peer(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2, .options = SMALL_BUFFERS});
    cluster.ranks[1].is_computing = true;
    send_message(0, 1, 100);
    run_for(300 * FABRIC_SECOND);
    cluster.ranks[1].is_computing = false;
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_peer_that_computes_for_minutes_is_waited_for(void **state)
{
    run_seeds(wait_for_computing_peer, VARIANTS, 40);
}

static void crowd_a_computing_peer(uint64_t seed)
{
    cluster_create(seed, (struct layout){variant_of(seed), .ranks = 4, .options = SMALL_BUFFERS});
    fabric_limit_backlog(2);
    cluster_open();
    cluster.ranks[0].is_computing = true;
    for (unsigned caller = 1; caller < cluster.size; caller++)
        send_message(caller, 0, 100);
    run_for(150 * FABRIC_SECOND);
    cluster.ranks[0].is_computing = false;
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_peer_whose_backlog_is_full_is_waited_for(void **state)
{
    run_seeds(crowd_a_computing_peer, PROFILES, 100);
}

/* Either end may go off to compute at any point of the handshake. */
static void pause_in_handshake(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2, .options = SMALL_BUFFERS});
    struct rank *absent = &cluster.ranks[fabric_random(2)];

    open_counter(1, true);
    send_message(0, 1, 100);
    run_steps(fabric_random(40));
    absent->is_computing = true;
    run_for((1 + fabric_random(150)) * FABRIC_SECOND);
    absent->is_computing = false;
    for (int added = 0; added < 4; added++)
        start_atomic(0, 1);
    send_message(1, 0, 100);
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_handshake_survives_a_long_pause_at_either_end(void **state)
{
    run_seeds(pause_in_handshake, 12 * VARIANTS, 10);
}

static void small_job(void)
{
    open_counter(1, true);
    send_message(0, 1, 10);
    send_message(1, 0, 3000);
    start_transfer(0, 1, FERRY_OP_PUT, 5000, PIN_BOTH);
    start_transfer(1, 0, FERRY_OP_GET, 5000, PIN_BOTH);
    start_atomic(0, 1);
    for (int sent = 0; sent < 10; sent++)
        send_message(0, 1, 500);
    finish_work();
}

static void fail_each_call(uint64_t seed)
{
    for (uint64_t nth = 1; nth == 1 || fabric_failed_call(); nth++) {
        cluster_create(seed,
                       (struct layout){variant_of(seed), .ranks = 2, .adapters = 1 + seed / VARIANTS % 2,
                                       .options = SMALL_BUFFERS " atomics=messages eager_rdma_threshold=4"});
        fabric_fail_call(nth);
        struct rank *first = &cluster.ranks[0], *second = &cluster.ranks[1];
        char why[FERRY_WHY_SIZE] = "";

        if (!rank_open(first) || !rank_open(second))
            require(fabric_failed_call() && (first->why[0] || second->why[0] || log_count(FERRY_ERROR)));
        else if (!ferry_rdma_reaches(first->engine, 1, why))
            require(fabric_failed_call() && why[0]);
        else
            small_job();
        cluster_stop();
    }
}

static void every_call_fails_in_turn_and_nothing_leaks(void **state)
{
    run_seeds(fail_each_call, IS_SANITIZED ? VARIANTS : 2 * VARIANTS, 200);
}

static void fail_function(uint64_t seed)
{
    static const char *const lasting[] = {"ibv_create_qp", "ibv_post_send", "ibv_poll_cq", "ibv_reg_mr"};
    const char *name = lasting[seed / VARIANTS % COUNT(lasting)];

    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2, .options = SMALL_BUFFERS});
    run_for(FABRIC_MS);
    cluster.may_lose_peers = true;
    fabric_fail_function(name, UINT32_MAX);
    send_message(0, 1, 100);
    run_until(is_quiet_or_lost, name);
    require(is_quiet() || log_mentions(FERRY_ERROR, "rank"));
    cluster_stop();
}

static void a_call_that_always_fails_is_an_error_and_no_hang(void **state)
{
    run_seeds(fail_function, 4 * VARIANTS, 100);
}

static void fail_without_errno(uint64_t seed, const char *name, bool from_the_start)
{
    cluster_create(
        seed, (struct layout){variant_of(seed), .ranks = 2, .options = SMALL_BUFFERS " recovery_timeout=1"});
    cluster.may_lose_peers = true;
    require(rank_open(&cluster.ranks[1]) && (from_the_start || rank_open(cluster.ranks)));
    fabric_withhold_errno();
    fabric_fail_function(name, UINT32_MAX);
    errno = 0;
    if (!from_the_start || rank_open(cluster.ranks)) {
        send_message(0, 1, 100);
        run_until(is_quiet_or_lost, name);
    }
    require(!log_mentions(FERRY_DETAIL, strerror(0)) && !log_mentions(FERRY_DETAIL, strerror(EAGAIN)));
    cluster_stop();
}

static void fail_each_creation_without_errno(uint64_t seed)
{
    static const char *const names[] = {"ibv_create_ah", "ibv_create_qp", "ibv_create_cq", "ibv_create_srq",
                                        "ibv_open_xrcd"};

    for (size_t at = 0; at < COUNT(names); at++) {
        fail_without_errno(seed, names[at], false);
        fail_without_errno(seed, names[at], true);
    }
}

static void a_provider_need_not_set_errno(void **state)
{
    run_seeds(fail_each_creation_without_errno, VARIANTS, 200);
}

static void stop_midway(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3, .options = SMALL_BUFFERS});
    cluster.may_lose_peers = seed / VARIANTS % 2;
    all_to_all();
    run_steps(fabric_random(1 + (400U >> fabric_random(5))));
    if (cluster.may_lose_peers)
        rank_close(&cluster.ranks[fabric_random(cluster.size)]);
    uint64_t start = fabric_now();

    cluster_stop();
    require(fabric_now() - start < 30 * FABRIC_SECOND);
    require(cluster.may_lose_peers || log_count(FERRY_ERROR) + log_count(FERRY_EVENT) == 0);
}

static void teardown_frees_half_made_connections(void **state)
{
    run_seeds(stop_midway, 16 * VARIANTS, 1);
}

static bool sender_has_left(void)
{
    return ferry_rdma_has_left(cluster.ranks[0].engine);
}

static void send_and_leave(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2, .options = SMALL_BUFFERS});
    for (uint64_t count = 1 + fabric_random(100); count; count--)
        send_message(0, 1, random_length(4096));
    run_steps(fabric_random(3) * 40);
    ferry_rdma_leave(cluster.ranks[0].engine);
    run_until(sender_has_left, "leaving with messages on their way");
    rank_close(&cluster.ranks[0]);
    run_for(3 * FABRIC_SECOND);
    finish_cleanly();
}

static void what_was_sent_before_leaving_is_delivered(void **state)
{
    run_seeds(send_and_leave, 4 * VARIANTS, 2);
}

static void vary_ports(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->mtu = host % 2 ? IBV_MTU_512 : IBV_MTU_2048;
    spec->network[0] = (uint8_t)(1 + (host + adapter) % 2);
    spec->behind_router = true;
}

static void with_unlike_hosts(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3, .adapters = 2, .adjust = vary_ports,
                                        .options = SMALL_BUFFERS});
    uint64_t start = fabric_now();

    for (unsigned from = 0; from < cluster.size; from++)
        send_message(from, (from + 1) % cluster.size, 4000);
    finish_work();
    require(fabric_now() - start < 500 * FABRIC_MS); /* no wrong pair was tried first */
    mix(40, 100000);
    finish_cleanly();
}

static void ports_pair_whatever_their_order_mtu_and_gid_index(void **state)
{
    run_seeds(with_unlike_hosts, 2 * VARIANTS, 16);
}

static void add_port(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->ports = 2;
    spec->network[1] = 2;
}

static void with_two_ports(uint64_t seed)
{
    cluster_start(
        seed, (struct layout){variant_of(seed), .ranks = 2, .adjust = add_port, .options = SMALL_BUFFERS});
    require(cluster.ranks[0].verbs->rail_count == 2);
    open_counter(0, true);
    mix(40, 100000);
    finish_cleanly();
}

static void each_port_of_an_adapter_is_a_rail(void **state)
{
    run_seeds(with_two_ports, VARIANTS, 16);
}

static void mix_devices(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    static const struct fabric_profile *const kin[][3] = {
        [FABRIC_INFINIBAND] = {&fabric_mlx5, &fabric_mlx4, &fabric_qib},
        [FABRIC_ROCE] = {&fabric_mlx5_roce, &fabric_irdma_roce, &fabric_mlx5_roce},
        [FABRIC_IWARP] = {&fabric_irdma, &fabric_cxgb4, &fabric_irdma},
    };

    spec->profile = kin[spec->profile->wire][host];
}

static void with_unlike_devices(uint64_t seed)
{
    char why[FERRY_WHY_SIZE] = "";

    cluster_start(
        seed, (struct layout){variant_of(seed), .ranks = 3, .adjust = mix_devices, .options = SMALL_BUFFERS});
    for (unsigned owner = 0; owner < cluster.size; owner++)
        open_counter(owner, true);
    if (variant_of(seed).queues[0] == 'X') /* the third host cannot send to an XRC queue */
        require(!ferry_rdma_reaches(cluster.ranks[2].engine, 0, why) && strstr(why, "XRC"));
    else
        mix(80, 50000);
    finish_cleanly();
}

static void different_devices_work_together(void **state)
{
    run_seeds(with_unlike_devices, 2 * VARIANTS, 16);
}

static void take_ip_away(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->no_ip = host == 1;
}

static void with_default_managers(uint64_t seed)
{
    struct variant variant = {variant_of(seed).profile, "", ""};

    cluster_start(
        seed, (struct layout){variant, .ranks = 3, .options = SMALL_BUFFERS,
                              .adjust = variant.profile->wire == FABRIC_INFINIBAND ? take_ip_away : NULL});
    all_to_all();
    finish_work();
    require(fabric_counts()->address_handles <= 2 * 9); /* they are cached */
    require(log_count(FERRY_NOTICE) == 0);
    finish_cleanly();
}

static void each_pair_finds_a_manager_that_both_have(void **state)
{
    run_seeds(with_default_managers, VARIANTS, 100);
}

static void with_partition(uint64_t seed)
{
    struct variant variant = {&fabric_mlx5, "udcm", ""};

    cluster_start(seed,
                  (struct layout){variant, .ranks = 3, .options = seed % 2 ? "pkey=0x108" : "pkey=0x8108"});
    all_to_all();
    finish_cleanly();
}

static void a_partition_is_found_by_its_value(void **state)
{
    run_seeds(with_partition, 2, 1000);
}

static void separate(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->network[0] = (uint8_t)(1 + host);
    spec->default_prefix = true;
}

static bool has_complained(void)
{
    return log_count(FERRY_ERROR) + log_count(FERRY_EVENT) > 0;
}

static void on_separate_networks(uint64_t seed)
{
    char why[FERRY_WHY_SIZE] = "";

    cluster_start(
        seed, (struct layout){variant_of(seed), .ranks = 2, .adjust = separate, .options = SMALL_BUFFERS});
    cluster.may_lose_peers = true;
    if (ferry_rdma_reaches(cluster.ranks[0].engine, 1, why)) {
        send_message(0, 1, 8);
        run_until(has_complained, "calling a peer that cannot be reached");
        require(log_mentions(FERRY_EVENT, "node1"));
        /* To datagrams on InfiniBand, a peer on another fabric looks just like one that is computing. */
        require(cluster.lost_peers == 1 || (variant_of(seed).profile->wire == FABRIC_INFINIBAND &&
                                            strcmp(variant_of(seed).manager, "udcm") == 0));
    } else {
        require(why[0]);
    }
    cluster_stop();
}

static void a_peer_out_of_reach_gets_one_message(void **state)
{
    run_seeds(on_separate_networks, VARIANTS, 1000);
}

static void a_device_without_reliable_connections_is_declined(void **state)
{
    cluster_create(1, (struct layout){{&fabric_efa, "", ""}, .ranks = 1});
    require(!rank_open(cluster.ranks) && cluster.ranks->why[0]);
    require(log_count(FERRY_ERROR) + log_count(FERRY_EVENT) + log_count(FERRY_NOTICE) == 0);
    cluster_stop();
}

static void hear_events(uint64_t seed)
{
    static const enum ibv_event_type harmless[] = {
        IBV_EVENT_SM_CHANGE,   IBV_EVENT_CLIENT_REREGISTER, IBV_EVENT_PORT_ACTIVE,  IBV_EVENT_GID_CHANGE,
        IBV_EVENT_PKEY_CHANGE, IBV_EVENT_LID_CHANGE,        (enum ibv_event_type)99};

    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3, .options = SMALL_BUFFERS});
    for (size_t at = 0; at < COUNT(harmless); at++) {
        fabric_raise_port_event(fabric_host_port(cluster.ranks[0].host, 0), harmless[at]);
        mix(3, 10000);
    }
    finish_cleanly();
}

static void events_that_change_nothing_are_not_faults(void **state)
{
    run_seeds(hear_events, VARIANTS, 100);
}

static void forbid_reset(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->cannot_reset = true;
}

static void flap_link(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3, .adjust = forbid_reset,
                                        .options = SMALL_BUFFERS});
    struct fabric_port *port = fabric_host_port(cluster.ranks[0].host, 0);

    send_message(0, 1, 8);
    run_steps(fabric_random(40));
    fabric_cut_port(port);
    run_for(FABRIC_SECOND);
    fabric_restore_port(port);
    all_to_all();
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_link_that_comes_back_needs_no_reset(void **state)
{
    run_seeds(flap_link, VARIANTS, 20);
}

/* The refused datagram breaks udcm for good, and then rdmacm takes over. */
static void datagrams_that_cannot_be_restarted_do_not_keep_a_rank_busy(void **state)
{
    struct variant variant = {&fabric_qib, "", ""};

    cluster_start(1, (struct layout){variant, .ranks = 2, .adjust = forbid_reset, .options = SMALL_BUFFERS});
    struct ferry_rail *rail = cluster.ranks[0].verbs->rails[0];

    fabric_fail_function("ibv_post_send", 1);
    send_message(0, 1, 8);
    finish_work();
    run_for(FABRIC_SECOND);
    rank_enter(cluster.ranks);
    rail->ops->service(rail, fabric_now());
    uint64_t calls = fabric_counts()->calls;

    require(!rail->ops->service(rail, fabric_now()) && fabric_counts()->calls == calls);
    finish_cleanly();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crossed_calls_survive_lost_late_and_doubled_messages),
        cmocka_unit_test(each_connection_message_is_dropped_delayed_and_doubled),
        cmocka_unit_test(a_peer_that_computes_for_minutes_is_waited_for),
        cmocka_unit_test(a_peer_whose_backlog_is_full_is_waited_for),
        cmocka_unit_test(a_handshake_survives_a_long_pause_at_either_end),
        cmocka_unit_test(every_call_fails_in_turn_and_nothing_leaks),
        cmocka_unit_test(a_call_that_always_fails_is_an_error_and_no_hang),
        cmocka_unit_test(a_provider_need_not_set_errno),
        cmocka_unit_test(teardown_frees_half_made_connections),
        cmocka_unit_test(what_was_sent_before_leaving_is_delivered),
        cmocka_unit_test(ports_pair_whatever_their_order_mtu_and_gid_index),
        cmocka_unit_test(each_port_of_an_adapter_is_a_rail),
        cmocka_unit_test(different_devices_work_together),
        cmocka_unit_test(each_pair_finds_a_manager_that_both_have),
        cmocka_unit_test(a_partition_is_found_by_its_value),
        cmocka_unit_test(a_peer_out_of_reach_gets_one_message),
        cmocka_unit_test(a_device_without_reliable_connections_is_declined),
        cmocka_unit_test(events_that_change_nothing_are_not_faults),
        cmocka_unit_test(a_link_that_comes_back_needs_no_reset),
        cmocka_unit_test(datagrams_that_cannot_be_restarted_do_not_keep_a_rank_busy),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
