/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring and the queue between threads. Both ends use one address, so TSan can judge their ordering. */
#include "btl/shm/ring.h"
#include "test/unit/unit.h"

#include <pthread.h>
#include <sched.h>

enum { RING_SIZE = 128 * FERRY_KIB, RECORDS = 6000, WRITERS = 3 };

struct writer {
    pthread_t thread;
    struct ferry_shm_outlet outlet;
    uint64_t random;
};

static int make_segment(void **state)
{
    size_t size = ferry_shm_ring_offset(RING_SIZE, 1);
    struct ferry_shm_header *segment = *state = memset(aligned_alloc(4096, size), 0, size);
    segment->ring_size = RING_SIZE;
    return 0;
}

static int free_segment(void **state)
{
    free(*state);
    return 0;
}

static size_t next_length(uint64_t *random)
{
    uint64_t bits = unit_random(random);
    return (bits >> 8) % (bits % 2 ? 32 : bits % 32 ? 300 : FERRY_SHM_MAX_LENGTH + 1);
}

static void *write_records(void *argument)
{
    struct writer *writer = argument;
    for (int i = 0; i < RECORDS; i++) {
        size_t length = next_length(&writer->random);
        struct ferry_shm_record *record;
        while (!(record = ferry_shm_outlet_reserve(&writer->outlet, length)))
            sched_yield();
        memset(ferry_shm_payload(record), i, length);
        ferry_shm_outlet_publish(&writer->outlet, record, FERRY_SHM_MESSAGE, (uint8_t)i, length);
    }
    return NULL;
}

static struct ferry_shm_record *await(const struct ferry_shm_inlet *inlet)
{
    struct ferry_shm_record *record;
    while (!(record = ferry_shm_inlet_peek(inlet)))
        sched_yield();
    return record;
}

static void check_record(struct ferry_shm_record *record, int number, uint64_t *random)
{
    static char expected[FERRY_SHM_MAX_LENGTH];
    assert_int_equal(record->length, next_length(random));
    assert_int_equal(record->tag, (uint8_t)number);
    assert_true(memcmp(ferry_shm_payload(record), memset(expected, number, record->length), record->length) ==
                0);
}

static void pass(struct ferry_shm_inlet *inlet, size_t length, bool is_queue)
{
    if (is_queue ? ferry_shm_inlet_wipe_and_pass(inlet, length) : ferry_shm_inlet_pass(inlet, length))
        ferry_shm_inlet_return_room(inlet);
}

static void ring_keeps_order_between_threads(void **state)
{
    struct writer writer = {.random = unit_seed()};
    struct ferry_shm_inlet inlet;
    uint64_t random = unit_seed();
    ferry_shm_outlet_to_ring(&writer.outlet, *state, 0);
    ferry_shm_inlet_from_ring(&inlet, *state, 0, NULL);
    pthread_create(&writer.thread, NULL, write_records, &writer);
    for (int i = 0; i < RECORDS; i++) {
        struct ferry_shm_record *record = await(&inlet);
        check_record(record, i, &random);
        pass(&inlet, record->length, false);
    }
    pthread_join(writer.thread, NULL);
    assert_null(ferry_shm_inlet_peek(&inlet));
}

static void queue_keeps_each_writers_order(void **state)
{
    struct writer writers[WRITERS];
    uint64_t randoms[WRITERS];
    int counts[WRITERS] = {0};
    struct ferry_shm_inlet inlet;
    ferry_shm_inlet_from_queue(&inlet, *state);
    for (unsigned i = 0; i < WRITERS; i++) {
        writers[i].random = randoms[i] = unit_seed() + i;
        ferry_shm_outlet_to_queue(&writers[i].outlet, *state, i);
        pthread_create(&writers[i].thread, NULL, write_records, &writers[i]);
    }
    for (int i = 0; i < WRITERS * RECORDS; i++) {
        struct ferry_shm_record *record = await(&inlet);
        uint64_t sender = *ferry_shm_queue_sender(record, record->length);
        assert_in_range(sender, 0, WRITERS - 1);
        check_record(record, counts[sender]++, &randoms[sender]);
        pass(&inlet, record->length, true);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i].thread, NULL);
    assert_null(ferry_shm_inlet_peek(&inlet));
}

/* Every half line of every payload starts with the stamp that its place will need in the next lap. */
static void forge_stamps(struct ferry_shm_outlet *outlet, struct ferry_shm_inlet *inlet, bool is_queue)
{
    uint64_t random = unit_seed();
    for (int i = 0; i < RECORDS; i++) {
        size_t length = next_length(&random);
        struct ferry_shm_record *record = ferry_shm_outlet_reserve(outlet, length);
        assert_non_null(record);
        for (size_t at = FERRY_SHM_LINE / 2; at + sizeof record->stamp <= sizeof *record + length;
             at += FERRY_SHM_LINE / 2)
            record[at / sizeof *record].stamp = ferry_shm_stamp(outlet->head + at + outlet->mask + 1);
        ferry_shm_outlet_publish(outlet, record, FERRY_SHM_MESSAGE, 0, length);
        assert_ptr_equal(ferry_shm_inlet_peek(inlet), record);
        pass(inlet, length, is_queue);
        assert_null(ferry_shm_inlet_peek(inlet));
    }
}

/* It starts just below 4 GiB, where stamps wrap. */
static void old_payload_never_passes_for_a_record(void **state)
{
    struct ferry_shm_header *segment = *state;
    struct ferry_shm_outlet outlet;
    struct ferry_shm_inlet inlet;
    segment->ring_tails[0].value = segment->queue_head.value = segment->queue_tail.value =
        (UINT64_C(1) << 32) - FERRY_MIB;
    ferry_shm_outlet_to_ring(&outlet, segment, 0);
    ferry_shm_inlet_from_ring(&inlet, segment, 0, NULL);
    forge_stamps(&outlet, &inlet, false);
    ferry_shm_outlet_to_queue(&outlet, segment, 1);
    ferry_shm_inlet_from_queue(&inlet, segment);
    forge_stamps(&outlet, &inlet, true);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_segment, free_segment)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ring_keeps_order_between_threads),
        TEST(queue_keeps_each_writers_order),
        TEST(old_payload_never_passes_for_a_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
