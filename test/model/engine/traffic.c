/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages and one-sided operations on a fabric that has no faults. */
#include "test/model/engine/work.h"

enum { LONG_TRANSFER = 150000 };

static void open_counters(void)
{
    for (unsigned owner = 0; owner < cluster.size; owner++)
        open_counter(owner, fabric_random(4) != 0);
}

static void connect_pair(unsigned from, unsigned to)
{
    send_message(from, to, 1);
    finish_work();
    send_message(to, from, 1);
    finish_work();
    run_for(FABRIC_MS);
}

static void mixed(uint64_t seed)
{
    cluster_start(seed,
                  (struct layout){variant_of(seed), .ranks = 3, .ranks_per_host = 1 + seed / VARIANTS % 2,
                                  .adapters = 1 + seed / VARIANTS / 2 % 2, .options = "stripe_size=32k"});
    work.echoes = 20;
    work.bulk_length = 4096;
    open_counters();
    mix(120, LONG_TRANSFER);
    finish_work();
    require(fabric_counts()->failed_connections == 0);
    require((fabric_counts()->xrc_sends > 0) == (variant_of(seed).queues[0] == 'X'));
    finish_cleanly();
}

static void mixed_work_arrives_intact(void **state)
{
    run_seeds(mixed, 8 * VARIANTS, 1);
}

static const char *const queue_strings[] = {
    "P,128,256,192,128:S,2048,1024,1008,64:S,12288,1024,1008,64:S,65536,1024,1008,64",
    "P,65536,256,192,128",
    "S,65536,16:P,128,4",
    "X,128,256,192,128:X,2048,256,128,32:X,12288,256,128,32:X,65536,256,128,32",
    "P,1,1",
    "S,1,1",
    "X,1,1",
    "P,128,2,1,1",
    "S,128,2,1",
    "S,512,100000",
    "P,256,100000",
};

static void with_any_queues(uint64_t seed)
{
    struct variant variant = variant_of(seed);

    variant.queues = queue_strings[seed / VARIANTS % COUNT(queue_strings)];
    cluster_create(seed, (struct layout){variant, .ranks = 2, .options = "max_send_size=16k"});
    require(rank_open(&cluster.ranks[0]));
    require(log_count(FERRY_NOTICE) <=
            (strchr(variant.queues, ':') ? 2 : 1)); /* for the list, and for the kind */
    require(rank_open(&cluster.ranks[1]));
    work.echoes = 20;
    mix(25, 20000);
    finish_cleanly();
}

static void every_queue_string_works_on_every_device(void **state)
{
    run_seeds(with_any_queues, COUNT(queue_strings) * VARIANTS, 4);
}

static void with_differing_queues(uint64_t seed)
{
    cluster_create(seed, (struct layout){variant_of(seed), .ranks = 3, .options = "max_send_size=16k"});
    for (unsigned number = 0; number < cluster.size; number++) {
        char options[160];

        snprintf(options, sizeof options, "receive_queues=%s eager_limit=%u",
                 queue_strings[fabric_random(COUNT(queue_strings))], 1024U << number);
        rank_set(&cluster.ranks[number], options);
    }
    cluster_open();
    mix(40, 20000);
    finish_cleanly();
}

static void peers_with_different_queue_strings_agree(void **state)
{
    run_seeds(with_differing_queues, 3 * VARIANTS, 4);
}

/* The first seeds send more messages than 16 bits can number: by a ring, by packets, and by a ring with
 * checksums. */
static void flood(uint64_t seed)
{
    static const char *const smallest[] = {"", "receive_queues=P,128,2", "receive_queues=S,128,2"};
    unsigned count = seed < 3 ? 70000 : 600;

    cluster_start(seed,
                  (struct layout){variant_of(seed), .ranks = 2,
                                  .options = seed == 2 ? "use_eager_rdma=1" : smallest[seed / VARIANTS % 3]});
    for (unsigned sent = 0; sent < count; sent++) {
        size_t length = seed % 5 ? fabric_random(40) : 0;

        send_message(0, 1, length);
        send_message(1, 0, length);
        if (fabric_random(100) == 0)
            run_steps(fabric_random(2000));
    }
    finish_cleanly();
}

static void floods_in_both_directions_neither_overrun_nor_deadlock(void **state)
{
    run_seeds(flood, 3 * VARIANTS, 8);
}

static void flood_one(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 9,
                                        .options = "max_send_size=4k eager_limit=4k use_eager_rdma=0"});
    for (unsigned from = 1; from < cluster.size; from++)
        connect_pair(from, 0);
    size_t before = cluster.ranks[0].allocated;

    cluster.ranks[0].is_computing = true;
    for (unsigned sent = 0; sent < 800; sent++)
        send_message(1 + sent % 8, 0, random_length(2000));
    run_for(100 * FABRIC_MS);
    cluster.ranks[0].is_computing = false;
    finish_work();
    if (variant_of(seed).profile->last_wqe_event && !variant_of(seed).queues[0])
        require(fabric_counts()->srq_limit_events > 0 && cluster.ranks[0].allocated > before);
    finish_cleanly();
}

static void many_flood_one_and_its_shared_queue_grows(void **state)
{
    run_seeds(flood_one, VARIANTS, 16);
}

static void alone(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 1});
    open_counters();
    work.echoes = 30;
    mix(60, LONG_TRANSFER);
    finish_cleanly();
}

static void a_rank_reaches_itself(void **state)
{
    run_seeds(alone, 2 * VARIANTS, 4);
}

static void transfer(uint64_t seed)
{
    static const size_t lengths[] = {1, 7, 8191, 8193, 100000, 600001};
    enum pinning pinning = (enum pinning)(seed / VARIANTS % 4);
    uint64_t total = 0;

    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2});
    for (size_t at = 0; at < COUNT(lengths); total += lengths[at++]) {
        start_transfer(0, 1, FERRY_OP_PUT, lengths[at], pinning);
        start_transfer(0, 1, FERRY_OP_GET, lengths[at], pinning);
    }
    finish_work();
    require(cluster_total(put_bytes) == total && cluster_total(get_bytes) == total);
    require(cluster_total(copied_bytes) == (pinning == PIN_BOTH ? 0 : 2 * total) || pinning == PIN_REMOTE);
    finish_cleanly();
}

static void puts_and_gets_work_pinned_or_not(void **state)
{
    run_seeds(transfer, 4 * VARIANTS, 16);
}

static void transfer_in_pieces(uint64_t seed)
{
    struct variant variant = variant_of(seed);
    struct fabric_profile small = *variant.profile;

    small.max_message = 128 * 1024;
    variant.profile = &small;
    cluster_start(seed, (struct layout){variant, .ranks = 2, .options = "stripe_size=1m"});
    start_transfer(0, 1, FERRY_OP_PUT, 4 * small.max_message + 1, PIN_BOTH);
    start_transfer(1, 0, FERRY_OP_GET, 4 * small.max_message + 1, PIN_BOTH);
    finish_work();
    require(fabric_counts()->writes >= 5 && fabric_counts()->reads >= 5);
    finish_cleanly();
}

static void transfers_are_split_at_the_largest_message(void **state)
{
    run_seeds(transfer_in_pieces, VARIANTS, 100);
}

static void overreach(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2});
    fabric_tolerate(FABRIC_RULE_REMOTE_KEY);
    work.overreach = 1;
    start_transfer(0, 1, seed / VARIANTS % 2 ? FERRY_OP_PUT : FERRY_OP_GET, 5000,
                   seed / VARIANTS / 2 % 2 ? PIN_BOTH : PIN_NEITHER);
    run_until(is_quiet, "reaching past a buffer");
    require(work.failed == 1 && log_count(FERRY_ERROR) == 1 && log_mentions(FERRY_ERROR, "denied access"));
    cluster_stop();
}

static void a_transfer_past_the_end_of_a_buffer_is_denied(void **state)
{
    run_seeds(overreach, 4 * VARIANTS, 100);
}

static void the_ranks_of_a_host_share_one_xrc_domain(void **state)
{
    cluster_start(1, (struct layout){{&fabric_mlx5, "udcm", "X,4096,64"}, .ranks = 6, .ranks_per_host = 3});
    require(fabric_counts()->xrc_domains == 2);
    mix(100, 20000);
    finish_work();
    require(fabric_counts()->xrc_sends == fabric_counts()->sends);
    finish_cleanly();
}

static void slow_down_second(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->one_lane = adapter == 1;
}

/* On every other seed, the second rail has a quarter of the first's speed. */
static void stripe(uint64_t seed)
{
    bool is_uneven = seed / VARIANTS % 2;

    cluster_start(seed,
                  (struct layout){variant_of(seed), .ranks = 2, .adapters = 2, .options = "stripe_size=16k",
                                  .adjust = is_uneven ? slow_down_second : NULL});
    for (int round = 0; round < 5; round++) {
        start_transfer(0, 1, round % 2 ? FERRY_OP_PUT : FERRY_OP_GET, 1 << 20, PIN_BOTH);
        finish_work();
        run_for(FABRIC_SECOND);
    }
    uint64_t slow = cluster_total(rail_bytes[1]);

    start_transfer(0, 1, FERRY_OP_GET, 1 << 20, PIN_BOTH);
    finish_work();
    slow = (cluster_total(rail_bytes[1]) - slow) * 100 >> 20;
    if (is_uneven ? slow < 10 || slow > 30 : slow < 40 || slow > 60)
        trial_fail("the second rail carried %u%%", (unsigned)slow);
    finish_cleanly();
}

static void large_transfers_are_striped(void **state)
{
    run_seeds(stripe, 2 * VARIANTS, 100);
}

/* The last rank may differ from the others: it sends its atomics as messages, or it uses another adapter. */
static void count(uint64_t seed)
{
    enum { ALIKE, ALL_BY_MESSAGE, ONE_BY_MESSAGE, ONE_ON_ANOTHER_RAIL, KINDS } kind = seed / VARIANTS % KINDS;
    const struct fabric_profile *profile = variant_of(seed).profile;
    char other_rail[64];

    snprintf(other_rail, sizeof other_rail, "if_include=%s_1", profile->name);
    cluster_create(seed, (struct layout){variant_of(seed), .ranks = 4, .ranks_per_host = 2,
                                         .adapters = 1 + (kind == ONE_ON_ANOTHER_RAIL),
                                         .options = kind == ALL_BY_MESSAGE ? "atomics=messages" : ""});
    if (kind >= ONE_BY_MESSAGE)
        rank_set(&cluster.ranks[3], kind == ONE_BY_MESSAGE ? "atomics=messages" : other_rail);
    cluster_open();
    open_counter(0, true);
    for (unsigned added = 0; added < 400; added++) {
        start_atomic(added % cluster.size, 0);
        run_steps(fabric_random(4));
    }
    finish_work();
    if (kind != ONE_ON_ANOTHER_RAIL)
        require((fabric_counts()->atomics > 0) ==
                (kind != ALL_BY_MESSAGE && profile->atomics != IBV_ATOMIC_NONE));
    finish_cleanly();
}

static void a_counter_is_exact_for_its_owner_its_host_and_others(void **state)
{
    run_seeds(count, 4 * VARIANTS, 4);
}

/* The model lands a write's last bytes first wherever the device does not promise otherwise. */
static void use_ring(uint64_t seed)
{
    static const char *const modes[] = {"", "use_eager_rdma=1 eager_rdma_num=3", "use_eager_rdma=0",
                                        "use_eager_rdma=1"};
    unsigned mode = seed / VARIANTS % COUNT(modes);

    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2, .options = modes[mode]});
    work.echoes = 40;
    for (unsigned sent = 0; sent < 500; sent++) {
        send_message(fabric_random(4) == 0, fabric_random(4) != 0, random_length(2100));
        run_steps(fabric_random(25));
    }
    finish_work();
    if (mode || variant_of(seed).queues[0] != 'X') /* there the receiving end cannot be asked */
        require((cluster_total(ring_messages) > 0) ==
                (mode ? mode != 2 : variant_of(seed).profile->data_in_order));
    finish_cleanly();
}

static void the_eager_ring_survives_scrambled_placement(void **state)
{
    run_seeds(use_ring, 4 * VARIANTS, 4);
}

static void coalesce(uint64_t seed)
{
    bool is_on = seed / VARIANTS % 2 == 0;

    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 2,
                                        .options = is_on ? "use_eager_rdma=0"
                                                         : "use_eager_rdma=0 use_message_coalescing=0"});
    connect_pair(0, 1);
    uint64_t posts = fabric_counts()->posts, sends = fabric_counts()->sends;

    send_message(0, 1, 8);
    require(fabric_counts()->posts == posts + 1); /* a lone message is never delayed */
    for (int sent = 0; sent < 1000; sent++)
        send_message(0, 1, fabric_random(64));
    finish_work();
    require((cluster_total(coalesced_messages) > 500) == is_on);
    require((fabric_counts()->sends - sends < 500) == is_on);
    require(is_on ||
            fabric_counts()->posts - posts < fabric_counts()->sends - sends); /* bursts are chained */
    finish_cleanly();
}

static void waiting_messages_are_coalesced(void **state)
{
    run_seeds(coalesce, 2 * VARIANTS, 16);
}

enum { ENDLESS = 20000 };

static unsigned flooded;

/* The sender and the fabric run while the receiver is inside a delivery, as on processors of their own. */
static void flood_on(void)
{
    struct rank *sender = &cluster.ranks[1];

    if (++flooded > ENDLESS || !work.operations)
        return;
    rank_enter(sender);
    while (work.messages < 64)
        send_message(1, 0, 8);
    ferry_rdma_progress(sender->engine);
    fabric_run_for(20 * FABRIC_US);
    rank_enter(cluster.ranks);
}

static void call_while_flooded(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3,
                                        .options = "use_eager_rdma=0 use_message_coalescing=0"});
    connect_pair(1, 0);
    flooded = 0;
    work.on_delivery = flood_on;
    send_message(1, 0, 8);
    fabric_run_for(FABRIC_MS);
    start_transfer(0, 2, FERRY_OP_GET, 8, PIN_BOTH);
    finish_work();
    require(flooded > 0 && flooded < ENDLESS);
    finish_cleanly();
}

static void a_flood_does_not_keep_its_receiver_from_other_peers(void **state)
{
    run_seeds(call_while_flooded, PROFILES, 200);
}

static bool has_left(void)
{
    return ferry_rdma_has_left(cluster.ranks->engine);
}

/* The first round is finished, and the second is left to the goodbye. */
static void overtake(uint64_t seed)
{
    enum { WINDOW = 4, BULK = 40 };
    struct variant variant = variant_of(seed);

    variant.queues = "P,4096,4";
    cluster_start(seed, (struct layout){variant, .ranks = 2, .options = SMALL_BUFFERS});
    connect_pair(0, 1);
    work.bulk_length = 3000 + seed % 2 * 1096;
    for (int round = 0; round < 2; round++) {
        for (int sent = 0; sent < BULK; sent++)
            send_message(0, 1, work.bulk_length);
        send_message(0, 1, 8);
        if (round == 0)
            finish_work();
        require(work.bulk_ahead <= WINDOW + 1);
    }
    rank_enter(cluster.ranks);
    ferry_rdma_leave(cluster.ranks->engine);
    run_until(has_left, "leaving");
    require(work.messages == 0);
    finish_cleanly();
}

static void other_messages_overtake_bulk_but_a_goodbye_does_not(void **state)
{
    run_seeds(overtake, 2 * VARIANTS, 16);
}

static void with_little_memlock(uint64_t seed)
{
    static const size_t limits[] = {8 << 20, 2 << 20, 1 << 20};

    cluster_create(seed, (struct layout){variant_of(seed), .ranks = 4});
    for (unsigned number = 0; number < cluster.size; number++)
        rank_limit_memlock(&cluster.ranks[number], limits[seed / VARIANTS % COUNT(limits)]);
    cluster_open();
    mix(100, 300000);
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_tight_memlock_limit_only_slows_things(void **state)
{
    run_seeds(with_little_memlock, 3 * VARIANTS, 4);
}

static void with_no_memlock(uint64_t seed)
{
    cluster_create(seed, (struct layout){variant_of(seed), .ranks = 1});
    rank_limit_memlock(cluster.ranks, seed / VARIANTS % 2 * 4096);
    require(!rank_open(cluster.ranks));
    require(strstr(cluster.ranks->why, "ulimit -l") || log_mentions(FERRY_NOTICE, "ulimit -l"));
    cluster_stop();
}

static void no_memlock_at_all_is_explained(void **state)
{
    run_seeds(with_no_memlock, 2 * VARIANTS, 1000);
}

static bool receiver_would_wake(void)
{
    return fabric_would_wake(cluster.ranks[1].process);
}

static void wake_sleeper(uint64_t seed)
{
    cluster_create(seed, (struct layout){variant_of(seed), .ranks = 2, .options = "eager_rdma_threshold=1"});
    struct rank *sleeper = &cluster.ranks[1];

    sleeper->may_sleep = true;
    cluster_open();
    for (int round = 0; round < 30; round++) {
        run_for(FABRIC_MS);
        ferry_rdma_arm(sleeper->engine);
        ferry_rdma_progress(sleeper->engine);
        sleeper->is_computing = true;
        send_message(0, 1, 8);
        run_until(receiver_would_wake, "sleeping");
        sleeper->is_computing = false;
        finish_work();
    }
    finish_cleanly();
}

static void traffic_wakes_a_sleeping_rank(void **state)
{
    run_seeds(wake_sleeper, VARIANTS, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mixed_work_arrives_intact),
        cmocka_unit_test(every_queue_string_works_on_every_device),
        cmocka_unit_test(peers_with_different_queue_strings_agree),
        cmocka_unit_test(floods_in_both_directions_neither_overrun_nor_deadlock),
        cmocka_unit_test(many_flood_one_and_its_shared_queue_grows),
        cmocka_unit_test(a_rank_reaches_itself),
        cmocka_unit_test(puts_and_gets_work_pinned_or_not),
        cmocka_unit_test(transfers_are_split_at_the_largest_message),
        cmocka_unit_test(a_transfer_past_the_end_of_a_buffer_is_denied),
        cmocka_unit_test(the_ranks_of_a_host_share_one_xrc_domain),
        cmocka_unit_test(large_transfers_are_striped),
        cmocka_unit_test(a_counter_is_exact_for_its_owner_its_host_and_others),
        cmocka_unit_test(the_eager_ring_survives_scrambled_placement),
        cmocka_unit_test(waiting_messages_are_coalesced),
        cmocka_unit_test(a_flood_does_not_keep_its_receiver_from_other_peers),
        cmocka_unit_test(other_messages_overtake_bulk_but_a_goodbye_does_not),
        cmocka_unit_test(a_tight_memlock_limit_only_slows_things),
        cmocka_unit_test(no_memlock_at_all_is_explained),
        cmocka_unit_test(traffic_wakes_a_sleeping_rank),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
