/* SPDX-License-Identifier: BSD-3-Clause */
/* Many ranks. Under a sanitizer, which needs several times the memory and time, there are fewer. */
#include <sys/resource.h>

#include "test/model/engine/work.h"

enum { CROWD = IS_SANITIZED ? 48 : 256, CLIENTS = IS_SANITIZED ? 512 : 4096 };

#define LEAN "receive_queues=S,256,64 max_send_size=4k eager_limit=1k"

static void all_to_all(uint64_t seed)
{
    cluster_start(seed,
                  (struct layout){variant_of(seed), .ranks = CROWD, .ranks_per_host = 16, .options = LEAN});
    fabric_set_weather((struct fabric_weather){.lost = 10});
    for (unsigned from = 0; from < CROWD; from++)
        for (unsigned step = 1; step < CROWD; step++)
            send_message(from, (from + step) % CROWD, 24);
    finish_work();
    require(fabric_counts()->messages_lost > CROWD * CROWD / 20);
    require(fabric_counts()->cq_resizes <= 8 * CROWD); /* in large steps, never for each peer */
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void a_crowd_connects_all_to_all_with_a_tenth_of_messages_lost(void **state)
{
    run_seeds(all_to_all, PROFILES, 10000 / VARIANTS);
}

static void serve(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = CLIENTS + 1, .options = LEAN});
    for (unsigned client = 1; client <= CLIENTS; client++)
        send_message(client, 0, 100);
    finish_work();
    for (unsigned client = 1; client <= CLIENTS; client++) {
        send_message(0, client, 100);
        start_transfer(client, 0, FERRY_OP_GET, 64, PIN_BOTH);
    }
    finish_work();
    require(fabric_usage(cluster.ranks[0].process).queue_pairs >= CLIENTS);
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void one_rank_serves_thousands(void **state)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur < 2 * CLIENTS + 200)
        skip_because("the hard limit on open files is too low for so many ranks in one process");
    run_seeds(serve, PROFILES, 10000 / VARIANTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_connects_all_to_all_with_a_tenth_of_messages_lost),
        cmocka_unit_test(one_rank_serves_thousands),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
