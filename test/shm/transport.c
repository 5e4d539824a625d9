/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages, puts, gets and atomics between ranks whose turns the test decides. */
#include "test/shm/ranks.h"

#include <poll.h>
#include <sched.h>

enum { LETTERS = 1500, SIZE = 3 * FERRY_MIB + 5, NO_SUCH_PID = 0x7ffffff0 };

static struct letter letters[RANKS][LETTERS];
static char here[BLOCK_SIZE], there[BLOCK_SIZE];

static bool can_attach(void)
{
    return ferry_shm_can_attach(peer_of(0, 1)) && ferry_shm_can_attach(peer_of(1, 0));
}

#define need_attach() (can_attach() ? (void)0 : skip_because("cross-memory attach is denied here"))

static void await_letters(unsigned sender, uint8_t tag, const struct letter *last)
{
    while (world.received[0][sender][tag] < LETTERS || !__atomic_load_n(&last->has_gone, __ATOMIC_ACQUIRE)) {
        progress(sender);
        if (!progress(0))
            sched_yield();
    }
}

static void messages_keep_their_order_through_queue_ring_and_backlog(void **state)
{
    uint64_t random = unit_seed(), rings = 0, stalls = 0;
    world.settings.shm_max_rings = 2;
    for (unsigned number = 0; number < LETTERS; number++) {
        for (unsigned sender = 1; sender < RANKS; sender++)
            send_numbered(peer_of(sender, 0), &letters[sender][number], 0, number);
        if (number < 50 || unit_random(&random) % 100 == 0)
            progress(number < 50 ? 0 : unit_random(&random) % RANKS);
    }
    for (unsigned sender = 1; sender < RANKS; sender++) {
        await_letters(sender, 0, &letters[sender][LETTERS - 1]);
        rings += world.ranks[sender].counters.rings;
        stalls += world.ranks[sender].counters.stalls;
    }
    assert_int_equal(rings, 2);
    assert_true(stalls > 0);
}

static void a_backlog_arrives_while_its_sender_is_away(void **state)
{
    for (unsigned number = 0; number < LETTERS; number++)
        send_numbered(peer_of(1, 0), &letters[1][number], 0, number);
    assert_false(letters[1][LETTERS - 1].has_gone);
    while (world.received[0][1][0] < LETTERS)
        if (!progress(0))
            sched_yield();
    progress(1);
    assert_true(letters[1][LETTERS - 1].has_gone);
}

static void *send_stream(void *argument)
{
    struct letter *stream = argument;
    struct ferry_shm_peer *peer = ferry_table_find(&world.ranks[1].peers, 0);
    for (unsigned number = 0; number < LETTERS; number++) {
        send_numbered(peer, &stream[number], stream == letters[1], number);
        progress(1);
    }
    return NULL;
}

static void threads_share_a_peer(void **state)
{
    pthread_t threads[2];
    world.is_threaded = true;
    peer_of(1, 0);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, send_stream, letters[i]);
    while (world.received[0][1][0] < LETTERS || world.received[0][1][1] < LETTERS)
        if (!progress(0))
            sched_yield();
    for (uint8_t i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        await_letters(1, i, &letters[i][LETTERS - 1]);
    }
    assert_int_equal(world.ranks[1].counters.messages, 2 * LETTERS);
}

/* The peer gets `turns` calls of progress and then leaves MPI; with -1 it stays. */
static void transfer(enum ferry_shm_op_kind kind, char *local, char *remote, size_t length, int turns)
{
    static uint64_t seed;
    struct operation operation;
    char *from = kind == FERRY_SHM_OP_PUT ? local : remote, *to = kind == FERRY_SHM_OP_PUT ? remote : local;
    memset(from, (int)++seed, length);
    fill_randomly(from, FERRY_MIN(length, 300 * FERRY_KIB), seed);
    char beyond = to[length] = (char)~from[length];
    start(peer_of(0, 1), &operation, kind, local, remote, length);
    for (int i = 0; i < turns; i++)
        progress(1);
    while (!operation.is_done) {
        if (turns < 0)
            progress(1);
        progress(0);
    }
    assert_false(operation.op.task.failed);
    assert_true(memcmp(from, to, length) == 0);

    /* A request that the peer reads only now must do nothing. */
    memset(to, 0, length);
    while (progress(1) || progress(0))
        ;
    assert_true(length == 0 || (to[0] == 0 && memcmp(to, to + 1, length - 1) == 0));
    assert_int_equal(to[length], beyond);
}

static void transfer_many(char *local, char *remote, bool may_leave)
{
    uint64_t random = unit_seed();
    for (int i = 0; i < 60; i++) {
        size_t length = unit_random(&random) % ((size_t)4 << i % 20);
        int turns = may_leave ? (int)(unit_random(&random) % 4) - 1 : -1;
        transfer(unit_random(&random) % 2 ? FERRY_SHM_OP_PUT : FERRY_SHM_OP_GET, local + i, remote + i % 7,
                 length, turns);
    }
}

static void every_method_completes_whenever_the_peer_leaves(void **state)
{
    need_attach();
    for (int bulk = FERRY_SHM_BULK_AUTO; bulk <= FERRY_SHM_BULK_ALONE; bulk++) {
        world.settings.shm_bulk = bulk;
        transfer_many(here, there, true);
    }
    const struct ferry_shm_counters *counters = &world.ranks[0].counters;
    assert_true(counters->pipelined_bytes > 0 && counters->attached_bytes > 0);
    assert_int_equal(counters->pipelined_bytes + counters->attached_bytes,
                     counters->put_bytes + counters->get_bytes);
}

static void the_pipeline_needs_neither_attach_nor_a_ring(void **state)
{
    world.settings.shm_single_copy = FERRY_SHM_SINGLE_COPY_NONE;
    world.settings.shm_max_rings = 0;
    transfer_many(here, there, false);
    assert_int_equal(world.ranks[0].counters.attached_bytes + world.notices, 0);
}

static void a_mapped_block_needs_neither_attach_nor_the_peer(void **state)
{
    world.settings.shm_single_copy = FERRY_SHM_SINGLE_COPY_NONE;
    transfer_many(here, world.block, true);
    transfer(FERRY_SHM_OP_GET, world.block + BLOCK_SIZE / 2, world.block, FERRY_MIB, 1);
    const struct ferry_shm_counters *counters = &world.ranks[0].counters;
    assert_int_equal(counters->mapped_bytes, counters->put_bytes + counters->get_bytes);
}

static void a_copy_that_fails_on_either_side_is_done_again(void **state)
{
    need_attach();
    world.settings.shm_bulk = FERRY_SHM_BULK_SHARE;
    peer_of(1, 0)->card.pid = NO_SUCH_PID;
    transfer(FERRY_SHM_OP_GET, here, there, SIZE, -1);
    assert_int_equal(peer_of(1, 0)->attach, FERRY_SHM_ATTACH_DENIED);
    peer_of(0, 1)->card.pid = NO_SUCH_PID;
    transfer(FERRY_SHM_OP_PUT, here, there, SIZE, -1);
    assert_int_equal(peer_of(0, 1)->attach, FERRY_SHM_ATTACH_DENIED);
}

static void a_process_without_the_token_is_never_written_to(void **state)
{
    static uint64_t not_the_token;
    open_rank(1);
    world.cards[1].token_address = (uintptr_t)&not_the_token;
    transfer(FERRY_SHM_OP_PUT, here, there, SIZE, -1);
    transfer(FERRY_SHM_OP_PUT, here, there, 8, -1);
    assert_int_equal(world.ranks[0].counters.attached_bytes, 0);
    assert_int_equal(world.notices, 1);
}

/* More than there are slots, from two peers and from the owner. */
static void add_up(uint32_t *word)
{
    enum { ADDS = 700 };
    static struct operation adds[3][ADDS];
    static uint32_t olds[3][ADDS + 1];
    *word = word[1] = 0;
    for (unsigned i = 0; i < 3 * ADDS; i++) {
        adds[i % 3][i / 3].op.atomic =
            (struct ferry_atomic){.operand = 1, .kind = FERRY_ATOMIC_ADD, .width = 4};
        start(peer_of(i % 3, 0), &adds[i % 3][i / 3], FERRY_SHM_OP_ATOMIC, &olds[i % 3][i / 3], word, 0);
    }
    for (unsigned rank = 0; rank < 3; rank++) {
        while (!adds[rank][ADDS - 1].is_done)
            progress(0), progress(rank);
        for (unsigned i = 1; i < ADDS; i++)
            assert_true(olds[rank][i] > olds[rank][i - 1]);
        assert_int_equal(olds[rank][ADDS], 0);
    }
    assert_int_equal(word[0], 3 * ADDS);
    assert_int_equal(word[1], 0);
}

static void atomics_are_exact_and_in_order(void **state)
{
    uint32_t words[2];
    add_up(words);
    add_up((uint32_t *)world.block);
}

static bool has_rung(const struct ferry_shm *shm)
{
    return poll(&(struct pollfd){.fd = shm->bell, .events = POLLIN}, 1, 0) == 1;
}

static void the_bell_rings_only_for_a_sleeper(void **state)
{
    world.may_sleep = true;
    send_numbered(peer_of(1, 0), &letters[1][0], 0, 0);
    assert_false(has_rung(&world.ranks[0]));
    ferry_shm_arm(&world.ranks[0]);
    send_numbered(peer_of(1, 0), &letters[1][1], 0, 1);
    assert_true(has_rung(&world.ranks[0]));
    ferry_shm_disarm(&world.ranks[0]);
    assert_false(has_rung(&world.ranks[0]));
}

static void a_ring_passes_from_a_rank_that_left_to_a_newcomer(void **state)
{
    world.settings.shm_max_rings = 1;
    for (unsigned sender = 1; sender < RANKS; sender++) {
        for (unsigned number = 0; number < LETTERS; number++) {
            send_numbered(peer_of(sender, 0), &letters[sender][number], 0, number);
            progress(0);
        }
        assert_int_equal(world.received[0][sender][0], LETTERS);
        assert_int_equal(world.ranks[sender].counters.rings, 1);
        assert_int_equal(world.ranks[0].local_ranks, 2);
        close_rank(sender);
    }
}

static void a_chunk_that_nobody_asked_for_is_an_error(void **state)
{
    struct ferry_shm_peer *peer = peer_of(1, 0);
    struct ferry_shm_request chunk = {.length = 8, .slot = 3};
    ferry_shm_chunk_publish(peer, ferry_shm_reserve(peer, sizeof chunk + 8), FERRY_SHM_GET_DATA, &chunk,
                            here);
    progress(0);
    assert_int_equal(world.failures, 1);
    assert_non_null(strstr(world.error, "lost rank 1"));
}

static void an_impossible_length_is_reported_once(void **state)
{
    struct ferry_shm_peer *peer = peer_of(1, 0);
    ferry_shm_publish(peer, ferry_shm_reserve(peer, 0), FERRY_SHM_MESSAGE, 0, UINT16_MAX);
    progress(0), progress(0);
    assert_int_equal(world.errors, 1);
    assert_int_equal(world.failures, 1);
    assert_int_equal(world.received[0][1][0], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(messages_keep_their_order_through_queue_ring_and_backlog),
        WORLD_TEST(a_backlog_arrives_while_its_sender_is_away),
        WORLD_TEST(threads_share_a_peer),
        WORLD_TEST(every_method_completes_whenever_the_peer_leaves),
        WORLD_TEST(the_pipeline_needs_neither_attach_nor_a_ring),
        WORLD_TEST(a_mapped_block_needs_neither_attach_nor_the_peer),
        WORLD_TEST(a_copy_that_fails_on_either_side_is_done_again),
        WORLD_TEST(a_process_without_the_token_is_never_written_to),
        WORLD_TEST(atomics_are_exact_and_in_order),
        WORLD_TEST(the_bell_rings_only_for_a_sleeper),
        WORLD_TEST(a_ring_passes_from_a_rank_that_left_to_a_newcomer),
        WORLD_TEST(a_chunk_that_nobody_asked_for_is_an_error),
        WORLD_TEST(an_impossible_length_is_reported_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
