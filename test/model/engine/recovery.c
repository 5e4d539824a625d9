/* SPDX-License-Identifier: BSD-3-Clause */
/* Lost connections, rails and peers. Every message must still arrive exactly once, or the job must be told.
 */
#include "test/model/engine/work.h"

#define OPTIONS SMALL_BUFFERS " eager_rdma_threshold=4 "

enum fault { BREAK_CONNECTION, CUT_PORT, BLOCK_PORT, FAULT_KINDS };

static struct fabric_port *port_of(unsigned rank, unsigned rail)
{
    return fabric_host_port(cluster.ranks[rank].host, rail);
}

static struct {
    struct fabric_port *port;
    enum fault kind;
} outages[2];

static void strike(unsigned which, unsigned rails)
{
    unsigned rank = (unsigned)fabric_random(cluster.size);
    struct fabric_port *port = outages[which].port = port_of(rank, (unsigned)fabric_random(rails));

    outages[which].kind = (enum fault)fabric_random(FAULT_KINDS);
    if (outages[which].kind == BREAK_CONNECTION)
        fabric_break_connection(cluster.ranks[rank].process);
    else if (outages[which].kind == CUT_PORT)
        fabric_cut_port(port);
    else
        fabric_block_port(port, true);
}

static void heal(unsigned which)
{
    if (outages[which].kind == CUT_PORT)
        fabric_restore_port(outages[which].port);
    fabric_block_port(outages[which].port, false);
}

static void start_cluster(uint64_t seed, unsigned ranks, unsigned rails)
{
    const char *options = seed % 5 ? OPTIONS "atomics=messages" : OPTIONS "atomics=messages use_eager_rdma=1";

    cluster_start(seed,
                  (struct layout){variant_of(seed), .ranks = ranks, .adapters = rails, .options = options});
    work.echoes = 15;
    work.bulk_length = 4096;
    open_counter(1, true);
}

static void start_workload(void)
{
    for (int round = 0; round < 2; round++) {
        for (int sent = 0; sent < 6; sent++)
            send_message(sent % 3 == 0, sent % 3 != 0, random_length(4096));
        for (int sent = 0; sent < 3; sent++)
            send_message(round, !round, work.bulk_length);
        start_transfer(round, !round, FERRY_OP_PUT, 40000, PIN_BOTH);
        start_transfer(round, !round, FERRY_OP_GET, round ? 9000 : 40000, round ? PIN_LOCAL : PIN_BOTH);
        start_atomic(0, 1);
    }
}

static uint64_t connection_messages;

static bool recovery_has_begun(void)
{
    return fabric_counts()->connection_messages > connection_messages || is_quiet();
}

/* Returns false once the step lies beyond the end of the workload. */
static bool fail_at(uint64_t seed, uint64_t step, unsigned rails, bool twice)
{
    start_cluster(seed, 2, rails);
    start_workload();
    run_steps(step);
    bool was_in_time = !is_quiet();

    fabric_reseed(seed << 20 | step);
    connection_messages = fabric_counts()->connection_messages;
    strike(0, rails);
    run_soon(cluster.ranks);
    start_workload();
    for (uint64_t end = fabric_now() + fabric_random(8 * FABRIC_SECOND);
         fabric_now() < end && !recovery_has_begun();)
        run_steps(1);
    if (rails == 1 || twice)
        heal(0);
    if (twice) {
        run_steps(fabric_random(80));
        strike(1, rails);
        run_for(fabric_random(1 + (8 * FABRIC_SECOND >> fabric_random(16))));
        heal(1);
    }
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
    return was_in_time;
}

/* The seeds of one variant share the steps out, so that STRIDE of them together take every step. */
enum { STRIDE = 16 };

static void fail_at_each_step(uint64_t seed, unsigned rails, bool twice)
{
    uint64_t workload = seed / (VARIANTS * STRIDE) * VARIANTS + seed % VARIANTS;

    for (uint64_t step = (seed / VARIANTS + seed % VARIANTS) % STRIDE; fail_at(workload, step, rails, twice);)
        step += STRIDE;
}

static void once_on_one_rail(uint64_t seed)
{
    fail_at_each_step(seed, 1, false);
}

static void once_on_two_rails(uint64_t seed)
{
    fail_at_each_step(seed, 2, false);
}

static void twice_on_one_rail(uint64_t seed)
{
    fail_at_each_step(seed, 1, true);
}

static void twice_on_two_rails(uint64_t seed)
{
    fail_at_each_step(seed, 2, true);
}

enum { STEP_SEEDS = IS_SANITIZED ? VARIANTS : 2 * VARIANTS, STEP_COST = 1 };

static void a_failure_at_any_step_on_one_rail_loses_nothing(void **state)
{
    run_seeds(once_on_one_rail, STEP_SEEDS, STEP_COST);
}

static void a_failure_at_any_step_on_two_rails_loses_nothing(void **state)
{
    run_seeds(once_on_two_rails, STEP_SEEDS, STEP_COST);
}

static void a_second_failure_in_recovery_on_one_rail_loses_nothing(void **state)
{
    run_seeds(twice_on_one_rail, STEP_SEEDS, STEP_COST);
}

static void a_second_failure_in_recovery_on_two_rails_loses_nothing(void **state)
{
    run_seeds(twice_on_two_rails, STEP_SEEDS, STEP_COST);
}

static void storm(uint64_t seed)
{
    unsigned rails = 1 + seed / VARIANTS % 2;

    start_cluster(seed, 3, rails);
    if (seed / VARIANTS / 2 % 2)
        fabric_set_weather((struct fabric_weather){
            .lost = 5, .duplicated = 10, .delayed = 10, .longest_delay = 100 * FABRIC_MS});
    for (int round = 0; round < 3; round++) {
        mix(10, 40000);
        strike(0, rails);
        mix((unsigned)fabric_random(5), 40000);
        run_for(fabric_random(1 + (5 * FABRIC_SECOND >> fabric_random(20))));
        strike(1, rails);
        heal(0);
        mix((unsigned)fabric_random(5), 40000);
        heal(1);
        finish_work();
    }
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void mixed_work_survives_a_storm_of_faults(void **state)
{
    run_seeds(storm, 8 * VARIANTS, 1);
}

static uint64_t carried_by(unsigned rail)
{
    uint64_t before = cluster_total(rail_bytes[0]), other = cluster_total(rail_bytes[1]);

    for (int round = 0; round < 8; round++) {
        start_transfer(0, 1, FERRY_OP_PUT, 100000, PIN_BOTH);
        finish_work();
        run_for(FABRIC_SECOND);
    }
    return rail ? cluster_total(rail_bytes[1]) - other : cluster_total(rail_bytes[0]) - before;
}

static void lose_and_regain_rail(uint64_t seed)
{
    unsigned rail = seed / VARIANTS % 2;

    start_cluster(seed, 2, 2);
    require(carried_by(rail) > 0);
    for (unsigned rank = 0; rank < 2; rank++) {
        start_workload();
        run_steps(fabric_random(100));
        fabric_cut_port(port_of(rank, rail));
        finish_work();
        carried_by(rail);
        require(carried_by(rail) == 0);
        fabric_restore_port(port_of(rank, rail));
        run_for(15 * FABRIC_SECOND);
        /* A call is refused while the peer's manager remembers its queue pair's number. */
        require(carried_by(rail) > 0 ||
                (log_mentions(FERRY_DETAIL, "still remembers") && carried_by(rail) > 0));
    }
    require(log_count(FERRY_EVENT) >= 4 && log_count(FERRY_EVENT) <= 24);
    require(cluster_total(failovers) > 0 && cluster_total(connections) > cluster_total(peers));
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_rail_that_heals_is_used_again(void **state)
{
    run_seeds(lose_and_regain_rail, 2 * VARIANTS, 40);
}

static void lose_device(uint64_t seed)
{
    start_cluster(seed, 2, 2);
    mix(20, 40000);
    struct fabric_port *port = port_of((unsigned)fabric_random(2), (unsigned)fabric_random(2));

    fabric_block_port(port, true);
    fabric_raise_port_event(port, IBV_EVENT_DEVICE_FATAL);
    mix(20, 40000);
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0 && log_count(FERRY_EVENT) > 0);
}

static void the_other_rail_takes_over_from_a_dead_device(void **state)
{
    run_seeds(lose_device, 2 * VARIANTS, 10);
}

static bool rank_0_has_given_up(void)
{
    return cluster.lost_peers > 0;
}

static void lose_peer(uint64_t seed)
{
    unsigned way = seed / VARIANTS % 3;

    start_cluster(seed, 2, 1);
    cluster.may_lose_peers = true;
    send_message(0, 1, 8);
    finish_work();
    run_steps(fabric_random(60));
    uint64_t start = fabric_now();

    cluster.ranks[1].is_computing = true;
    if (way)
        fabric_cut_port(port_of(way - 1, 0));
    else
        fabric_kill(cluster.ranks[1].process);
    start_transfer(0, 1, FERRY_OP_GET, 20000, PIN_BOTH);
    run_until(rank_0_has_given_up, "losing a peer");
    run_for(FABRIC_MS);
    require(log_count(FERRY_ERROR) == 1 && log_mentions(FERRY_ERROR, "node1"));
    require(log_mentions(FERRY_ERROR, variant_of(seed).profile->name));
    require(work.operations == 0 && work.failed > 0);
    require(fabric_now() - start < (uint64_t)(cluster.ranks->settings.recovery_timeout + 30) * FABRIC_SECOND);
    cluster_stop();
}

static void a_dead_or_cut_off_peer_is_one_error_and_no_hang(void **state)
{
    run_seeds(lose_peer, 128, 40);
}

static unsigned jobs_ended;

static void break_under_atomics(uint64_t seed)
{
    struct variant variant = {seed % 2 ? &fabric_mlx5 : &fabric_qib, "udcm", ""};

    cluster_start(seed, (struct layout){variant, .ranks = 2, .options = SMALL_BUFFERS});
    cluster.may_lose_peers = true;
    run_for(FABRIC_MS);
    open_counter(1, true);
    for (int added = 0; added < 8; added++)
        start_atomic(0, 1);
    run_steps(fabric_random(150));
    fabric_break_connection(cluster.ranks[fabric_random(2)].process);
    run_until(is_quiet, "finishing the atomics");
    check_counters();
    require(work.failed == 0 || log_mentions(FERRY_ERROR, "atomic"));
    jobs_ended += work.failed > 0;
    cluster_stop();
}

static void an_atomic_is_never_applied_twice(void **state)
{
    run_seeds(break_under_atomics, 60, 4);
    require(jobs_ended > 0 || getenv("FERRY_SEED"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_at_any_step_on_one_rail_loses_nothing),
        cmocka_unit_test(a_failure_at_any_step_on_two_rails_loses_nothing),
        cmocka_unit_test(a_second_failure_in_recovery_on_one_rail_loses_nothing),
        cmocka_unit_test(a_second_failure_in_recovery_on_two_rails_loses_nothing),
        cmocka_unit_test(mixed_work_survives_a_storm_of_faults),
        cmocka_unit_test(a_rail_that_heals_is_used_again),
        cmocka_unit_test(the_other_rail_takes_over_from_a_dead_device),
        cmocka_unit_test(a_dead_or_cut_off_peer_is_one_error_and_no_hang),
        cmocka_unit_test(an_atomic_is_never_applied_twice),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
