/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's pure parts. The engine as a whole is tested on the verbs model. */
#include "btl/mca/pending.h"
#include "btl/rdma/conn.h"
#include "btl/rdma/hello.h"
#include "btl/rdma/route.h"
#include "test/unit/unit.h"

static bool has_link(enum ferry_conn_state state)
{
    return state == FERRY_CONN_DIALING || state == FERRY_CONN_ACCEPTING || state == FERRY_CONN_OPEN;
}

static void no_step_loses_a_link_or_a_request(void **unused)
{
    for (enum ferry_conn_state state = FERRY_CONN_IDLE; state <= FERRY_CONN_ENDED; state++) {
        for (enum ferry_conn_event event = FERRY_ON_NEED; event <= FERRY_ON_END; event++) {
            struct ferry_conn_step step = ferry_conn_next(state, event);
            int made = !!(step.actions & FERRY_DO_DIAL) + !!(step.actions & FERRY_DO_ACCEPT);
            int answers = !!(step.actions & FERRY_DO_ACCEPT) + !!(step.actions & FERRY_DO_REFUSE);
            assert_int_equal(has_link(state) - !!(step.actions & FERRY_DO_DROP) + made, has_link(step.state));
            assert_int_equal(answers, event >= FERRY_ON_WINNING_REQUEST && event <= FERRY_ON_STALE_REQUEST);
            assert_true(state != FERRY_CONN_ENDED || step.state == FERRY_CONN_ENDED);
            assert_true(state == FERRY_CONN_PAUSED || step.state != FERRY_CONN_PAUSED ||
                        step.actions & FERRY_DO_PAUSE);
        }
    }
}

static void of_two_crossed_calls_one_survives(void **unused)
{
    assert_int_equal(ferry_conn_next(FERRY_CONN_DIALING, FERRY_ON_WINNING_REQUEST).state,
                     FERRY_CONN_ACCEPTING);
    assert_int_equal(ferry_conn_next(FERRY_CONN_DIALING, FERRY_ON_LOSING_REQUEST).state, FERRY_CONN_DIALING);
    assert_int_equal(ferry_conn_next(FERRY_CONN_OPEN, FERRY_ON_STALE_REQUEST).state, FERRY_CONN_OPEN);
}

static void a_hello_is_checked_before_it_is_believed(void **unused)
{
    const struct ferry_hello good = {.token = 77, .sender = 5, .window = 2, .buffer_size = 64};
    struct ferry_hello read, bad[] = {good, good, good, good, good, good};
    struct ferry_hello_bytes bytes = ferry_hello_write(good);
    assert_int_equal(ferry_hello_read(&bytes, 77, &read), FERRY_HELLO_REQUEST);
    assert_int_equal(read.sender, 5);
    bytes.bytes[offsetof(struct ferry_hello, version)]++;
    assert_int_equal(ferry_hello_read(&bytes, 77, &read), FERRY_HELLO_WRONG_VERSION);
    bad[0].token++;
    bad[1].window = 1;
    bad[2].window = FERRY_MOST_WINDOW + 1;
    bad[3].buffer_size = 63;
    bad[4].rail = FERRY_MAX_RAILS;
    bad[5].route = FERRY_MAX_RAILS;
    for (size_t i = 0; i < FERRY_COUNT_OF(bad); i++) {
        bytes = ferry_hello_write(bad[i]);
        assert_int_equal(ferry_hello_read(&bytes, 77, &read), FERRY_HELLO_INVALID);
    }
}

static void a_card_of_another_version_names_both(void **unused)
{
    struct ferry_card card = {.magic = ferry_le16(FERRY_WIRE_MAGIC),
                              .version = ferry_le16(FERRY_WIRE_VERSION),
                              .rail_count = ferry_le32(2)};
    char why[FERRY_WHY_SIZE], both[64];
    assert_true(ferry_card_is_valid(&card, sizeof card, why));
    assert_false(ferry_card_is_valid(&card, offsetof(struct ferry_card, rails[2]) - 1, why));
    card.version = ferry_le16(99);
    assert_false(ferry_card_is_valid(&card, sizeof card, why));
    snprintf(both, sizeof both, "version 99, and this rank version %d", FERRY_WIRE_VERSION);
    assert_non_null(strstr(why, both));
}

static void queue_strings_from_sites_are_read(void **unused)
{
    static const struct {
        const char *text;
        struct ferry_queues expected;
    } cases[] = {
        {"", {FERRY_QUEUE_AUTO, 0, 0, 0, 0}},
        {"P,65536,256,192,128", {FERRY_QUEUE_PER_PEER, 65536, 256, 0, 1}},
        {" s, 64k , 0100 ,,,10,: \r\n", {FERRY_QUEUE_SHARED, 65536, 100, 10, 1}},
        {"P,128,64,32,32,32:S,65536,1024,128,32:S,2048,1024,128,32", {FERRY_QUEUE_SHARED, 65536, 1024, 0, 3}},
        {"X,128,256,192,128:X,65536,256,128,32", {FERRY_QUEUE_XRC, 65536, 256, 0, 2}},
        {"P,128,", {FERRY_QUEUE_PER_PEER, 128, 256, 0, 1}},
    };
    for (size_t i = 0; i < FERRY_COUNT_OF(cases); i++) {
        struct ferry_queues queues;
        char why[FERRY_WHY_SIZE];
        assert_true(ferry_queues_parse(cases[i].text, &queues, why));
        assert_memory_equal(&queues, &cases[i].expected, sizeof queues);
    }
}

static void wrong_queue_strings_are_refused(void **unused)
{
    static const char *const wrong[] = {"Q,128,4",  "P",        "P,0,4",           "S,128,4,4",
                                        "S,128,x",  "S,128,-4", "P,128,8,4,2,1,1", "S,128,8,4,2,9",
                                        "S,128,8:7"};
    for (size_t i = 0; i < FERRY_COUNT_OF(wrong); i++) {
        struct ferry_queues queues;
        char why[FERRY_WHY_SIZE] = "";
        assert_false(ferry_queues_parse(wrong[i], &queues, why));
        assert_true(*why);
    }
}

static void the_largest_queue_is_taken_in_any_order(void **unused)
{
    uint64_t random = unit_seed();
    for (int round = 0; round < 2000; round++) {
        char text[256] = "", why[FERRY_WHY_SIZE];
        struct ferry_queues queues;
        unsigned listed = 1 + unit_random(&random) % 6, largest = 0;
        for (unsigned i = 0; i < listed; i++) {
            unsigned size = 1 + unit_random(&random) % 70000;
            size_t used = strlen(text);
            largest = FERRY_MAX(largest, size);
            snprintf(text + used, sizeof text - used, "%c,%u,%u:", "PSXpsx"[unit_random(&random) % 6], size,
                     size % 97 + 1);
        }
        assert_true(ferry_queues_parse(text, &queues, why));
        assert_true(queues.listed == listed && queues.size == largest && queues.count == largest % 97 + 1);
    }
}

/* Some operation is always in flight, and each ends within OPERATIONS steps. */
static void a_flush_waits_for_earlier_operations_and_not_for_ever(void **unused)
{
    enum { OPERATIONS = 8, FLUSHES = 3 };
    struct ferry_pending pending = {.generation = UINT32_MAX - 100};
    struct ferry_flush flushes[FLUSHES];
    uint32_t *counts[OPERATIONS];
    uint64_t random = unit_seed(), began[FLUSHES] = {0};
    for (int at = 0; at < OPERATIONS; at++)
        counts[at] = ferry_pending_begin(&pending, true);
    for (int at = 0; at < FLUSHES; at++)
        flushes[at] = ferry_flush_begin(&pending);
    for (uint64_t step = 1; step < 100000; step++) {
        uint32_t *oldest = counts[step % OPERATIONS];
        counts[step % OPERATIONS] = ferry_pending_begin(&pending, true);
        ferry_pending_end(oldest, true);
        size_t at = unit_random(&random) % FLUSHES;
        assert_true(step - began[at] < 200);
        if (ferry_flush_is_done(&flushes[at], &pending)) {
            assert_true(step - began[at] >= OPERATIONS);
            flushes[at] = ferry_flush_begin(&pending);
            began[at] = step;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_step_loses_a_link_or_a_request),
        cmocka_unit_test(of_two_crossed_calls_one_survives),
        cmocka_unit_test(a_hello_is_checked_before_it_is_believed),
        cmocka_unit_test(a_card_of_another_version_names_both),
        cmocka_unit_test(queue_strings_from_sites_are_read),
        cmocka_unit_test(wrong_queue_strings_are_refused),
        cmocka_unit_test(the_largest_queue_is_taken_in_any_order),
        cmocka_unit_test(a_flush_waits_for_earlier_operations_and_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
