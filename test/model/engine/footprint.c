/* SPDX-License-Identifier: BSD-3-Clause */
/* What a peer costs: a benchmark that is also a test of the limits on memory. */
#include <malloc.h>
#include <sys/resource.h>
#include <time.h>

#include "test/model/engine/work.h"

enum { MOST_UNTOUCHED = 128, MOST_SHARED = 4096, MOST_IWARP = 256 * 1024, IDLE_CALLS = 1 << 20 };

struct cost {
    size_t ferry, provider;
    double idle_nanoseconds;
};

size_t __sanitizer_get_current_allocated_bytes(
    void); /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static size_t heap_without_model(void)
{
#if defined(__SANITIZE_ADDRESS__)
    return __sanitizer_get_current_allocated_bytes() - fabric_heap_bytes(0);
#else
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd - fabric_heap_bytes(sizeof(size_t));
#endif
}

/* The model's clock moves too, so that the periodic chores are counted. */
static double time_idle_progress(struct rank *rank)
{
    double best = 1e9;

    for (int round = 0; round < (IS_SANITIZED ? 1 : 3); round++) {
        struct timespec start, end;

        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        for (int call = 0; call < IDLE_CALLS; call++) {
            require(ferry_rdma_progress(rank->engine) == 0);
            if (call % 1024 == 0)
                fabric_run_for(20 * FABRIC_US);
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        double taken = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);

        best = FERRY_MIN(best, taken / IDLE_CALLS);
    }
    return best;
}

/* Rank 0 has the default settings. What it holds is what closing it gives back. */
static struct cost measure(const struct fabric_profile *profile, unsigned peers, bool is_connected)
{
    struct cost cost;

    cluster_create(1, (struct layout){{profile, "", ""}, .ranks = peers + 1});
    struct rank *server = cluster.ranks;

    require(rank_open(server));
    for (unsigned client = 1; client <= peers; client++) {
        peer_of(server, client);
        if (!is_connected)
            continue;
        rank_set(&cluster.ranks[client], "receive_queues=P,256,4 eager_limit=1k");
        require(rank_open(&cluster.ranks[client]));
    }
    for (unsigned client = 1; is_connected && client <= peers; client++) {
        send_message(client, 0, 8);
        if (client % 8 == 0)
            finish_work();
    }
    run_for(peers * FABRIC_MS);
    cost.provider = fabric_usage(server->process).queue_bytes;
    cost.idle_nanoseconds = time_idle_progress(server);
    cost.ferry = heap_without_model();
    cluster.may_lose_peers = true;
    rank_close(server);
    cost.ferry -= heap_without_model();
    cluster_stop();
    return cost;
}

static void report(const struct fabric_profile *profile, bool is_connected, size_t most)
{
    struct cost base = measure(profile, 0, false);
    struct rlimit files;

    require(getrlimit(RLIMIT_NOFILE, &files) == 0);
    print_message("%s: %zu KiB with no peer\n%8s %14s %14s %10s\n", profile->name, base.ferry / 1024, "peers",
                  "ferry B/peer", "queues B/peer", "idle ns");
    for (unsigned peers = 64; peers <= (IS_SANITIZED ? 512U : 4096U) && peers + 100 < files.rlim_cur;
         peers *= 8) {
        struct cost cost = measure(profile, peers, is_connected);
        size_t each = (cost.ferry - FERRY_MIN(base.ferry, cost.ferry)) / peers;

        print_message("%8u %14zu %14zu %10.1f\n", peers, each, (cost.provider - base.provider) / peers,
                      cost.idle_nanoseconds);
        require(each <= most && (each > 0 || peers == 64)); /* malloc's caches can hide a few small blocks */
    }
}

static void a_peer_costs_little_before_first_contact(void **state)
{
    report(&fabric_mlx5, false, MOST_UNTOUCHED);
}

static void a_peer_costs_under_4_kib_with_shared_queues(void **state)
{
    report(&fabric_mlx5, true, MOST_SHARED);
}

static void a_peer_costs_under_256_kib_on_iwarp(void **state)
{
    report(&fabric_irdma, true, MOST_IWARP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_peer_costs_little_before_first_contact),
        cmocka_unit_test(a_peer_costs_under_4_kib_with_shared_queues),
        cmocka_unit_test(a_peer_costs_under_256_kib_on_iwarp),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
