/* SPDX-License-Identifier: BSD-3-Clause */
/* Each of ferry's calls of malloc and realloc fails in turn. The model and the workload use neither. */
#include "test/model/engine/work.h"

#include <errno.h>

static uint64_t calls_until_failure; /* 0 when none is to fail */

static bool is_refused(void)
{
    if (!calls_until_failure || --calls_until_failure)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t size);
void *__real_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    return is_refused() ? NULL : __real_malloc(size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return is_refused() ? NULL : __real_realloc(old, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Receive buffers are few and short, so that messages wait for credit and come in pieces. */
static bool fail_allocation(uint64_t seed, uint64_t nth)
{
    struct variant variant = variant_of(seed);

    variant.queues = seed / VARIANTS % 2 ? "S,256,8" : "P,256,2";
    cluster_start(seed, (struct layout){variant, .ranks = 2,
                                        .options = SMALL_BUFFERS " use_eager_rdma=1 eager_rdma_threshold=1"});
    peer_of(&cluster.ranks[1], 0);
    for (uint64_t sent = 0; sent <= seed / VARIANTS / 2 % 4; sent++) {
        send_message(0, 1, 8);
        finish_work();
    }
    calls_until_failure = nth;
    send_message(0, 1, 3000);
    finish_work();
    run_for(FABRIC_SECOND);
    start_transfer(0, 1, FERRY_OP_PUT, 20000, PIN_NEITHER);
    send_message(0, 1, 200);
    start_transfer(1, 0, FERRY_OP_GET, 70000, PIN_BOTH);
    finish_work();
    bool has_failed = !calls_until_failure;

    calls_until_failure = 0;
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
    return has_failed;
}

static void fail_each_allocation(uint64_t seed)
{
    uint64_t nth = 1;

    while (fail_allocation(seed, nth))
        nth++;
    require(nth > 2);
}

static void a_failed_allocation_loses_nothing(void **state)
{
    run_seeds(fail_each_allocation, 8 * VARIANTS, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_allocation_loses_nothing)};

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
