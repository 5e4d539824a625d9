/* SPDX-License-Identifier: BSD-3-Clause */
/* The registration cache over a pretended address space and device. */
#include "rcache/cache.h"
#include "rcache/memlock.h"
#include "rcache/settings.h"
#include "test/unit/unit.h"

#include <errno.h>

enum { PAGE = 4096, PAGES = 64, WRITE = 1, READ = 2, THREADS = 4, RECORDS = 256, HELD = 6 };

/* What a registration remembers: a page's generation changes whenever the page is replaced. */
struct pin {
    unsigned generations[PAGES];
    int record;
};

static struct ferry_caches family;
static struct ferry_cache cache;
static struct world {
    bool threaded, is_unsettled, is_read_only;
    uintptr_t first_unwatched;
    uint64_t capacity; /* of the device, in pages */
    atomic_uint generations[PAGES];
    _Atomic uint64_t pinned_pages;
    void (*while_pinning)(void);
} world;

static int pin(void *context, struct ferry_cached *entry)
{
    struct pin *pin = (void *)entry->payload;
    if (world.is_read_only && entry->access & WRITE)
        return EFAULT;
    if (world.pinned_pages + ferry_cached_size(entry) / PAGE > world.capacity)
        return ENOMEM;
    world.pinned_pages += ferry_cached_size(entry) / PAGE;
    for (uintptr_t page = entry->pages.start / PAGE; page < entry->pages.end / PAGE; page++)
        pin->generations[page] = world.generations[page];
    if (world.while_pinning)
        world.while_pinning();
    return 0;
}

static void unpin(void *context, struct ferry_cached *entry)
{
    world.pinned_pages -= ferry_cached_size(entry) / PAGE;
}

static bool cover(void *context, uintptr_t start, uintptr_t end)
{
    return end <= world.first_unwatched * PAGE;
}

static bool is_settled(void *context)
{
    return !world.is_unsettled;
}

static const struct ferry_cache_device device = {NULL, sizeof(struct pin), pin, unpin};

static int set_up(void **state)
{
    world = (struct world){.first_unwatched = PAGES, .capacity = UINT64_MAX};
    ferry_caches_init(&family, &(struct ferry_cache_watcher){NULL, cover, is_settled}, &world.threaded);
    family.page_size = PAGE;
    ferry_cache_open(&cache, &family, &device);
    return 0;
}

static int tear_down(void **state)
{
    ferry_cache_close(&cache);
    return world.pinned_pages || family.counters.pinned_bytes;
}

static void replace(uintptr_t first, uintptr_t count)
{
    for (uintptr_t page = first; page < first + count; page++)
        world.generations[page]++;
    ferry_releases_push(&family.releases, first * PAGE, (first + count) * PAGE);
}

/* The range asked for begins and ends inside a page. */
static struct ferry_cached *acquire(uintptr_t first, uintptr_t count, unsigned access)
{
    struct ferry_cache_request request = {first * PAGE + 7, count * PAGE - 9, access, 0};
    struct ferry_cached *entry = ferry_cache_reuse(&cache, request.start, request.length, access);
    if (!entry)
        ferry_cache_acquire(&cache, request, &entry);
    return entry;
}

static bool use_hits(uintptr_t first, uintptr_t count, unsigned access)
{
    uint64_t hits = family.counters.hits;
    struct ferry_cached *entry = acquire(first, count, access);
    assert_non_null(entry);
    ferry_cache_release(entry);
    return family.counters.hits > hits;
}

static bool is_fresh(const struct ferry_cached *entry, uintptr_t first, uintptr_t count)
{
    const struct pin *pin = (const void *)entry->payload;
    for (uintptr_t page = first; page < first + count; page++)
        if (pin->generations[page] != world.generations[page])
            return false;
    return entry->pages.start <= first * PAGE && (first + count) * PAGE <= entry->pages.end;
}

static void wider_rights_replace_an_entry_once_its_users_finish(void **state)
{
    struct ferry_cached *old = acquire(0, 4, READ), *wider = acquire(0, 4, WRITE);
    assert_int_equal(wider->access, READ | WRITE);
    assert_int_equal(world.pinned_pages, 8);
    ferry_cache_release(old);
    assert_int_equal(world.pinned_pages, 4);
    ferry_cache_release(wider);
    assert_true(use_hits(1, 2, READ));
}

static void rights_do_not_spread_to_other_pages(void **state)
{
    use_hits(0, 4, WRITE);
    struct ferry_cached *entry = acquire(2, 4, READ);
    assert_int_equal(entry->access, READ);
    assert_int_equal(ferry_cached_size(entry), 4 * PAGE);
    ferry_cache_release(entry);
}

static void pages_that_became_read_only_get_the_exact_rights(void **state)
{
    struct ferry_cached *entry;
    use_hits(0, 4, WRITE);
    world.is_read_only = true;
    assert_false(use_hits(0, 4, READ));
    assert_true(use_hits(0, 4, READ));
    assert_int_equal(ferry_cache_acquire(&cache, (struct ferry_cache_request){0, PAGE, WRITE, 0}, &entry),
                     EFAULT);
    assert_null(entry);
}

static void a_full_device_makes_every_cache_evict(void **state)
{
    struct ferry_cache other;
    struct ferry_cached *entry;
    world.capacity = 10;
    ferry_cache_open(&other, &family, &device);
    assert_int_equal(ferry_cache_acquire(&other, (struct ferry_cache_request){0, 4 * PAGE, READ, 0}, &entry),
                     0);
    ferry_cache_release(entry);
    use_hits(10, 4, READ);
    entry = acquire(20, 9, READ);
    assert_non_null(entry);
    assert_int_equal(family.counters.evictions, 2);
    assert_null(acquire(40, 2, READ));
    assert_int_equal(family.counters.failures, 1);
    ferry_cache_release(entry);
    assert_false(use_hits(40, 2, READ));
    ferry_cache_close(&other);
}

static void replace_first_page(void)
{
    replace(0, 1);
    ferry_caches_tidy(&family);
}

static void a_release_during_pinning_is_not_missed(void **state)
{
    world.while_pinning = replace_first_page;
    use_hits(0, 4, READ);
    assert_int_equal(world.pinned_pages, 0);
}

static void an_overflow_drops_everything(void **state)
{
    use_hits(0, 4, READ);
    for (int i = 0; i < FERRY_RELEASE_SLOTS; i++)
        replace(10, 1);
    assert_true(use_hits(0, 4, READ));
    for (int i = 0; i <= FERRY_RELEASE_SLOTS; i++)
        replace(10, 1);
    assert_false(use_hits(0, 4, READ));
    assert_true(use_hits(0, 4, READ));
}

static void an_unsettled_address_space_bypasses_the_cache(void **state)
{
    family.asks_watcher = true;
    use_hits(0, 4, READ);
    world.is_unsettled = true;
    assert_false(use_hits(0, 4, READ));
    world.is_unsettled = false;
    assert_true(use_hits(0, 4, READ));
}

static void impossible_ranges_are_refused(void **state)
{
    struct ferry_cached *entry;
    const struct ferry_cache_request requests[] = {{PAGE, 0}, {PAGE, SIZE_MAX}, {UINTPTR_MAX - 9, 5}};
    use_hits(0, 4, READ);
    assert_null(ferry_cache_reuse(&cache, PAGE, SIZE_MAX, 0));
    for (size_t i = 0; i < FERRY_COUNT_OF(requests); i++)
        assert_int_equal(ferry_cache_acquire(&cache, requests[i], &entry), EINVAL);
}

static void the_default_limit_leaves_room(void **state)
{
    const uint64_t mib = FERRY_MIB;
    struct ferry_rcache_settings settings = {.size_limit = -1};
    struct ferry_rcache_limits limits = {.reserved_bytes = 4 * mib};
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, 8 * mib), 3 * mib);
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, mib), 0);
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, FERRY_UNLIMITED), FERRY_UNLIMITED);
    limits.domains = 3;
    limits.most_pinned_bytes = 50 * mib;
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, 8 * mib), mib);
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, 800 * mib), 50 * mib);
    limits.on_demand = true;
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, 8 * mib), 50 * mib);
    settings.size_limit = 0;
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, 8 * mib), FERRY_UNLIMITED);
    settings.size_limit = 12345;
    assert_int_equal(ferry_rcache_byte_limit(&settings, &limits, 8 * mib), 12345);
}

/* The naive reference: an array that is searched from end to end. A record with no pages is free. */
static struct record {
    uintptr_t first, count;
    unsigned access, users;
    bool is_listed;
    int idle_since;
} records[RECORDS];

enum { MOST_PAGES = 40, MOST_PINS = 12 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `record` is a name that the loop declares */
#define for_each_record(record) for (struct record *record = records; record < records + RECORDS; record++)

static bool holds(const struct record *outer, const struct record *inner)
{
    return outer->first <= inner->first && inner->first + inner->count <= outer->first + outer->count;
}

static bool serves(const struct record *record, const struct record *wanted)
{
    return holds(record, wanted) && !(wanted->access & ~record->access);
}

static void unlist(struct record *record)
{
    record->is_listed = false;
    if (!record->users)
        record->count = 0;
}

static uintptr_t recorded_pages(bool busy_only, unsigned *pins)
{
    uintptr_t pages = 0;
    *pins = 0;
    for_each_record(record)
    {
        pages += !busy_only || record->users ? record->count : 0;
        *pins += record->count > 0;
    }
    return pages;
}

static bool evict_record(void)
{
    struct record *oldest = NULL;
    for_each_record(record)
    {
        if (record->is_listed && !record->users && (!oldest || record->idle_since < oldest->idle_since))
            oldest = record;
    }
    if (oldest)
        unlist(oldest);
    return oldest;
}

static struct record *record_miss(struct record wanted)
{
    unsigned pins;
    if (recorded_pages(true, &pins) + wanted.count > MOST_PAGES)
        return NULL;
    for_each_record(record)
    {
        if (record->is_listed && holds(record, &wanted))
            wanted.access |= record->access;
    }
    for_each_record(record)
    {
        if (record->is_listed && serves(&wanted, record))
            unlist(record);
    }
    while (recorded_pages(false, &pins) + wanted.count > MOST_PAGES || pins == MOST_PINS)
        if (!evict_record())
            return NULL;
    struct record *vacant = records;
    while (vacant->count)
        vacant++;
    *vacant = wanted;
    vacant->is_listed = wanted.first + wanted.count <= world.first_unwatched;
    return vacant;
}

static struct ferry_cached *acquire_in_both(struct record wanted)
{
    bool is_hit = false;
    for_each_record(record)
    {
        is_hit |= record->is_listed && serves(record, &wanted);
    }
    uint64_t hits = family.counters.hits;
    struct ferry_cached *entry = acquire(wanted.first, wanted.count, wanted.access);
    assert_int_equal(family.counters.hits - hits, is_hit);
    struct record *made = is_hit ? NULL : record_miss(wanted);
    assert_int_equal(entry != NULL, is_hit || made);
    if (!entry)
        return NULL;
    struct pin *pin = (void *)entry->payload;
    if (made)
        pin->record = (int)(made - records);
    struct record *record = &records[pin->record];
    assert_true(serves(record, &wanted) && is_fresh(entry, wanted.first, wanted.count));
    assert_int_equal(entry->access, record->access);
    record->users++;
    return entry;
}

static void release_in_both(struct ferry_cached *entry, int now)
{
    struct record *record = &records[((struct pin *)(void *)entry->payload)->record];
    ferry_cache_release(entry);
    record->users--;
    record->idle_since = now;
    if (!record->is_listed)
        unlist(record);
}

static void replace_in_both(uintptr_t first, uintptr_t count)
{
    replace(first, count);
    for_each_record(record)
    {
        if (record->is_listed && record->first < first + count && first < record->first + record->count)
            unlist(record);
    }
}

static void it_behaves_as_a_naive_cache(void **state)
{
    struct ferry_cached *held[HELD] = {0};
    uint64_t random = unit_seed();
    unsigned pins;
    world.first_unwatched = PAGES - 4;
    ferry_cache_limit(&cache, MOST_PAGES * PAGE, MOST_PINS);
    for (int step = 0; step < 30000; step++) {
        uintptr_t count = 1 + unit_random(&random) % (step % 7 ? 4 : 24);
        uintptr_t first = unit_random(&random) % (PAGES - count + 1);
        struct ferry_cached **slot = &held[unit_random(&random) % HELD];
        if (unit_random(&random) % 10 == 0) {
            replace_in_both(first, count);
        } else if (*slot) {
            release_in_both(*slot, step);
            *slot = NULL;
        } else {
            *slot = acquire_in_both((struct record){first, count, unit_random(&random) % 4});
            assert_int_equal(world.pinned_pages, recorded_pages(false, &pins));
            assert_int_equal(family.counters.pinned_bytes, world.pinned_pages * PAGE);
        }
    }
    for (int i = 0; i < HELD; i++)
        if (held[i])
            ferry_cache_release(held[i]);
    const struct ferry_rcache_counters *seen = &family.counters;
    assert_true(seen->hits && seen->evictions && seen->invalidations && seen->uncached && seen->failures);
}

/* A thread replaces only pages of its own, and also uses the upper half, which is common and never replaced.
 */
static void *use_and_replace(void *number)
{
    const uintptr_t share = PAGES / 2 / THREADS, own = (uintptr_t)number * share;
    uint64_t random = unit_seed() + (uintptr_t)number;
    uintptr_t wrong = 0;
    for (int step = 0; step < 10000; step++) {
        uintptr_t count = 1 + unit_random(&random) % 3, first = unit_random(&random) % (share - count + 1);
        unsigned access = unit_random(&random) % 4, choice = unit_random(&random) % 16;
        if (choice < 3)
            replace(own + first, count);
        else if (choice == 3)
            ferry_cache_evict(&cache);
        first += choice % 2 ? own : PAGES / 2;
        struct ferry_cached *entry = acquire(first, count, access);
        wrong += !entry || !is_fresh(entry, first, count) || access & ~entry->access;
        if (entry)
            ferry_cache_release(entry);
    }
    return (void *)wrong;
}

static void threads_never_get_stale_pages(void **state)
{
    pthread_t threads[THREADS];
    uintptr_t all_wrong = 0;
    world.threaded = true;
    ferry_cache_limit(&cache, MOST_PAGES * PAGE, MOST_PINS);
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_and_replace, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        all_wrong += (uintptr_t)wrong;
    }
    assert_int_equal(all_wrong, 0);
    assert_true(family.counters.hits && family.counters.invalidations);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(wider_rights_replace_an_entry_once_its_users_finish),
        TEST(rights_do_not_spread_to_other_pages),
        TEST(pages_that_became_read_only_get_the_exact_rights),
        TEST(a_full_device_makes_every_cache_evict),
        TEST(a_release_during_pinning_is_not_missed),
        TEST(an_overflow_drops_everything),
        TEST(an_unsettled_address_space_bypasses_the_cache),
        TEST(impossible_ranges_are_refused),
        TEST(the_default_limit_leaves_room),
        TEST(it_behaves_as_a_naive_cache),
        TEST(threads_never_get_stale_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
