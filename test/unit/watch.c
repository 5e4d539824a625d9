/* SPDX-License-Identifier: BSD-3-Clause */
/* The watch on this process's real address space. There are no memory hooks here. */
#include "mpool/pages.h"
#include "rcache/maps.h"
#include "rcache/watch.h"
#include "test/unit/unit.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 256 * FERRY_KIB, READ_WRITE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static struct ferry_caches family;
static struct ferry_cache cache;
static struct ferry_watch watch;
static const bool threaded = true;

static int pin(void *context, struct ferry_cached *entry)
{
    return 0;
}

static void unpin(void *context, struct ferry_cached *entry)
{
}

static void ignore(void *context, enum ferry_level level, const char *line)
{
}

static void open_watched_cache(enum ferry_watch_mode mode)
{
    char why[FERRY_WHY_SIZE];
    if (mode == FERRY_WATCH_ALL && !ferry_userfault_probe(why))
        skip_because(why);
    struct ferry_cache_watcher watcher = ferry_watch_as_watcher(&watch);
    ferry_caches_init(&family, &watcher, &threaded);
    ferry_watch_init(&watch, mode, &family.releases, &(struct ferry_log){ignore, NULL});
    ferry_cache_open(&cache, &family, &(struct ferry_cache_device){NULL, 0, pin, unpin});
}

static int close_watched_cache(void **state)
{
    if (cache.family)
        ferry_cache_close(&cache);
    cache.family = NULL;
    ferry_watch_stop(&watch);
    return 0;
}

static bool use_hits(const char *start, size_t length)
{
    struct ferry_cached *entry;
    uint64_t hits = family.counters.hits;
    assert_int_equal(
        ferry_cache_acquire(&cache, (struct ferry_cache_request){(uintptr_t)start, length}, &entry), 0);
    ferry_cache_release(entry);
    return family.counters.hits > hits;
}

static bool is_kept(const char *start, size_t length)
{
    use_hits(start, length);
    return use_hits(start, length);
}

static char *map(void *place, size_t size, int flags)
{
    char *start = mmap(place, size, READ_WRITE, flags, -1, 0);
    assert_ptr_not_equal(start, MAP_FAILED);
    return start;
}

static void assert_kind(const void *address, enum ferry_mapping_kind kind)
{
    for (int reads_text = 0; reads_text < 2; reads_text++) {
        struct ferry_maps maps;
        struct ferry_mapping mapping;
        assert_true(ferry_maps_open(&maps));
        maps.reads_text = reads_text;
        assert_true(ferry_maps_next(&maps, (uintptr_t)address, &mapping));
        assert_in_range((uintptr_t)address, mapping.start, mapping.end - 1);
        assert_int_equal(mapping.kind, kind);
        ferry_maps_close(&maps);
    }
}

static void mappings_are_told_apart(void **state)
{
    struct ferry_pages block;
    char *private = map(NULL, SIZE, PRIVATE), *shared = map(NULL, SIZE, MAP_SHARED | MAP_ANONYMOUS);
    assert_true(ferry_pages_map(&(struct ferry_pages_request){SIZE, 1, 0, true}, &block));
    assert_kind(private, FERRY_MAPPING_ANONYMOUS);
    assert_kind(__builtin_frame_address(0), FERRY_MAPPING_ANONYMOUS);
    assert_kind(sbrk(64), FERRY_MAPPING_HEAP);
    assert_kind(block.start, FERRY_MAPPING_POOL);
    assert_kind(shared, FERRY_MAPPING_OTHER);
    assert_kind("a constant", FERRY_MAPPING_OTHER);
    ferry_pages_unmap(&block, true);
    munmap(private, SIZE);
    munmap(shared, SIZE);
}

static void only_memory_whose_release_shows_is_kept(void **state)
{
    open_watched_cache(FERRY_WATCH_ALL);
    char *area = map(NULL, 3 * SIZE, PRIVATE);
    map(area + 2 * SIZE, SIZE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED);
    mprotect(area, SIZE, PROT_READ);
    assert_true(is_kept(area, 2 * SIZE));
    assert_false(is_kept(area + SIZE, 2 * SIZE));
    munmap(area, 3 * SIZE);
    assert_false(is_kept((char *)SIZE, SIZE)); /* nothing is mapped there */
}

static void static_data_is_kept_from_its_first_page(void **state)
{
    extern char edata[], end[];
    open_watched_cache(FERRY_WATCH_ALL);
    assert_true(is_kept(edata, (size_t)(end - edata)));
}

static void nothing_is_kept_without_userfaultfd_or_hooks(void **state)
{
    open_watched_cache(FERRY_WATCH_HOOKS);
    char *area = map(NULL, SIZE, PRIVATE);
    assert_false(is_kept(area, SIZE));
    assert_non_null(strstr(ferry_watch_describe(&watch), "nothing is cached"));
    munmap(area, SIZE);
}

static void watching_a_part_leaves_the_whole_movable(void **state)
{
    open_watched_cache(FERRY_WATCH_ALL);
    char *area = map(NULL, 3 * SIZE, PRIVATE);
    assert_true(is_kept(area + SIZE, SIZE));
    area = mremap(area, 3 * SIZE, 30 * SIZE, MREMAP_MAYMOVE);
    assert_ptr_not_equal(area, MAP_FAILED);
    munmap(area, 30 * SIZE);
}

/* While this is set neither thread starts or ends one, for which a sanitizer might map memory into the hole.
 */
static atomic_bool is_racing;

static void *unmap_raw(void *area)
{
    while (!atomic_load_explicit(&is_racing, memory_order_relaxed))
        sched_yield();
    syscall(SYS_munmap, area, SIZE);
    while (atomic_load_explicit(&is_racing, memory_order_relaxed))
        sched_yield();
    return NULL;
}

/* The address is mapped again as soon as it is free, which is before the kernel has sent the event. */
static void a_lookup_does_not_overtake_another_threads_munmap(void **state)
{
    open_watched_cache(FERRY_WATCH_ALL);
    family.asks_watcher = true;
    char *around = map(NULL, 3 * SIZE, PRIVATE), *area = around + SIZE;
    for (int round = 0; round < 50; round++) {
        pthread_t thread;
        assert_true(is_kept(area, SIZE));
        assert_int_equal(pthread_create(&thread, NULL, unmap_raw, area), 0);
        atomic_store_explicit(&is_racing, true, memory_order_relaxed);
        while (syscall(SYS_mmap, area, SIZE, READ_WRITE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0) != (long)area)
            sched_yield();
        atomic_store_explicit(&is_racing, false, memory_order_relaxed);
        bool was_hit = use_hits(area, SIZE);
        pthread_join(thread, NULL);
        assert_false(was_hit);
    }
    munmap(around, 3 * SIZE);
}

static void a_child_that_stops_its_copy_leaves_the_watch_running(void **state)
{
    int status;
    open_watched_cache(FERRY_WATCH_ALL);
    char *area = map(NULL, SIZE, PRIVATE);
    assert_true(is_kept(area, SIZE));
    pid_t child = fork();
    if (child == 0) {
        munmap(area, SIZE);
        ferry_watch_stop(&watch);
        syscall(SYS_exit_group, 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(use_hits(area, SIZE));
    madvise(area, SIZE, MADV_DONTNEED);
    assert_false(use_hits(area, SIZE));
    munmap(area, SIZE);
}

/* A child holds the descriptor open just as this copy does. A mapping that was still registered would hang.
 */
static void stopping_frees_the_mappings_though_the_descriptor_lives_on(void **state)
{
    open_watched_cache(FERRY_WATCH_ALL);
    char *area = map(NULL, SIZE, PRIVATE);
    assert_true(is_kept(area, SIZE));
    int copy = dup(watch.userfault.fd);
    close_watched_cache(state);
    assert_int_equal(munmap(area, SIZE), 0);
    close(copy);
}

#define TEST(name) cmocka_unit_test_teardown(name, close_watched_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(mappings_are_told_apart),
        TEST(only_memory_whose_release_shows_is_kept),
        TEST(static_data_is_kept_from_its_first_page),
        TEST(nothing_is_kept_without_userfaultfd_or_hooks),
        TEST(watching_a_part_leaves_the_whole_movable),
        TEST(a_lookup_does_not_overtake_another_threads_munmap),
        TEST(a_child_that_stops_its_copy_leaves_the_watch_running),
        TEST(stopping_frees_the_mappings_though_the_descriptor_lives_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
