/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/model/engine/work.h"

#include <inttypes.h>

struct work work;

void work_reset(void)
{
    work_release();
    work = (struct work){0};
}

void work_release(void)
{
    messages_release();
    operations_release();
}

const char *work_pending(void)
{
    static char text[128];

    snprintf(text, sizeof text,
             "%" PRIu64 " messages, %" PRIu64 " callbacks and %" PRIu64 " operations to come", work.messages,
             work.callbacks, work.operations);
    return text;
}

size_t random_length(size_t most)
{
    static const size_t edges[] = {0,    48,   85,   112,  240,   264,   352,  1024,
                                   2016, 2048, 4096, 8192, 12288, 16384, 65536};
    size_t length = fabric_random(1 + (most >> fabric_random(12)));

    if (fabric_random(3) == 0) {
        length = edges[fabric_random(COUNT(edges))] + fabric_random(5);
        length -= FERRY_MIN(length, 2);
    }
    return FERRY_MIN(length, most);
}

void start_any(size_t longest_transfer)
{
    unsigned from = (unsigned)fabric_random(cluster.size), to = (unsigned)fabric_random(cluster.size);
    uint64_t choice = fabric_random(10);

    if (choice < 3) {
        enum ferry_op_kind kind = fabric_random(2) ? FERRY_OP_PUT : FERRY_OP_GET;
        size_t length = fabric_random(3) ? random_length(longest_transfer) : longest_transfer;

        start_transfer(from, to, kind, FERRY_MAX(length, 1),
                       fabric_random(2) ? PIN_BOTH : (enum pinning)fabric_random(4));
    } else if (choice < 5 && cluster.ranks[to].counter) {
        start_atomic(from, to);
    } else {
        for (uint64_t burst = fabric_random(8) ? 1 : 12; burst; burst--)
            send_message(from, to, random_length((size_t)cluster.ranks[from].settings.max_send_size));
    }
}

void mix(unsigned count, size_t longest_transfer)
{
    while (count--) {
        start_any(longest_transfer);
        run_steps(fabric_random(fabric_random(8) ? 12 : 150));
    }
}

bool is_quiet(void)
{
    return !work.messages && !work.callbacks && !work.operations;
}

bool is_quiet_or_lost(void)
{
    return is_quiet() || cluster.lost_peers;
}

void finish_work(void)
{
    run_until(is_quiet, "finishing the work");
    require(work.failed == 0);
    check_counters();
    require(fabric_counts()->private_rnr == 0); /* credits must keep a peer's own queue from running dry */
}

void finish_cleanly(void)
{
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0 && log_count(FERRY_EVENT) == 0);
}
