/* SPDX-License-Identifier: BSD-3-Clause */
/* Hints, the arena and the pool. */
#include "mpool/allocator.h"
#include "mpool/arena.h"
#include "mpool/hints.h"
#include "mpool/pages.h"
#include "test/unit/unit.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = FERRY_MIB, SLOTS = 64, THREADS = 3 };

static struct ferry_allocator pool;
static uint64_t last_freed;

static void note_freed(void *context, const struct ferry_shared_block *block)
{
    last_freed = block->serial;
}

static int set_up(void **state)
{
    ferry_allocator_open(&pool, &(struct ferry_mpool_settings){.share = true});
    ferry_allocator_share(&pool, &(struct ferry_mpool_sharer){note_freed, NULL});
    return 0;
}

static int tear_down(void **state)
{
    ferry_allocator_close(&pool);
    return 0;
}

static char *allocate(size_t size, size_t alignment, size_t page_size)
{
    return ferry_allocator_allocate(&pool,
                                    (struct ferry_allocation){size, alignment, page_size, FERRY_FOR_USER});
}

static void hints_are_read_as_people_type_them(void **state)
{
    const struct {
        const char *text, *complaint;
        size_t page_size;
        int bid;
    } cases[] = {
        {NULL, NULL, 0, 0},
        {" ,, colour=red, fast ", NULL, 0, 0},
        {" Page_Size = 2m\r\n", NULL, 2 * MIB, 80},
        {"page_size=1GiB,MPOOL = Ferry", NULL, 1024 * MIB, 100},
        {"mpool=hugepage,page_size=2M", NULL, 2 * MIB, 0},
        {"page_size=huge,mpool=ferry", "'page_size=huge'", 0, 100},
        {"page_size=3M", "'page_size=3M'", 0, 0},
        {"page_size=-2M", "'page_size=-2M'", 0, 0},
        {"page_size=2M=1G", "'page_size=2M=1G'", 0, 0},
        {"page_size", "'page_size'", 0, 0},
        {"mpool=,page_size=2M", "'mpool='", 2 * MIB, 80},
    };
    for (size_t i = 0; i < FERRY_COUNT_OF(cases); i++) {
        struct ferry_hints hints;
        char why[FERRY_WHY_SIZE] = "";
        assert_int_equal(ferry_hints_parse(cases[i].text, &hints, why), !cases[i].complaint);
        assert_non_null(strstr(why, cases[i].complaint ? cases[i].complaint : ""));
        assert_int_equal(hints.page_size, cases[i].page_size);
        assert_int_equal(ferry_hints_bid(&hints, false), cases[i].bid);
    }
    assert_true(ferry_hints_bid(&(struct ferry_hints){0}, true) > 50);
}

static void any_hints_give_a_usable_page_size(void **state)
{
    const char *const words[] = {"page_size=", "page_size", "mpool", "=", ",", ",", " ",
                                 "2",          "0x",        "64",    "k", "M", "t", "-"};
    uint64_t random = unit_seed();
    unsigned sized = 0;
    for (int round = 0; round < 50000; round++) {
        struct ferry_hints hints;
        char text[128] = "", why[FERRY_WHY_SIZE] = "";
        for (size_t used = 0, left = unit_random(&random) % 8; left; left--)
            used += (size_t)sprintf(text + used, "%s", words[unit_random(&random) % FERRY_COUNT_OF(words)]);
        bool is_valid = ferry_hints_parse(text, &hints, why);
        assert_int_equal(is_valid, !*why);
        assert_int_equal(hints.page_size & (hints.page_size - 1), 0);
        assert_int_equal(hints.page_size % (size_t)getpagesize(), 0);
        sized += hints.page_size != 0;
    }
    assert_true(sized);
}

static bool has_vacancy(const bool *is_used, size_t units, size_t wanted)
{
    for (size_t at = 0; at < units; at += wanted)
        if (!memchr(is_used + at, true, wanted))
            return true;
    return false;
}

static void the_arena_matches_a_bitmap(void **state)
{
    enum { UNIT = FERRY_ARENA_SMALLEST, UNITS = 512 };
    static _Alignas(UNIT) char memory[UNITS * UNIT];
    bool is_used[UNITS] = {0};
    char *blocks[SLOTS] = {0};
    struct ferry_arena arena;
    uint64_t random = unit_seed();
    assert_true(ferry_arena_init(&arena, memory, sizeof memory));
    for (int step = 0; step < 20000; step++) {
        char **slot = &blocks[unit_random(&random) % SLOTS];
        size_t size = unit_random(&random) % (step % 5 ? 300 : 9000), units = ferry_arena_fit(size) / UNIT;
        if (*slot) {
            memset(is_used + (*slot - memory) / UNIT, false, ferry_arena_size_of(&arena, *slot) / UNIT);
            ferry_arena_free(&arena, *slot);
            *slot = NULL;
            continue;
        }
        *slot = ferry_arena_allocate(&arena, size);
        assert_int_equal(*slot != NULL, has_vacancy(is_used, UNITS, units));
        if (!*slot)
            continue;
        assert_null(memchr(is_used + (*slot - memory) / UNIT, true, units));
        memset(is_used + (*slot - memory) / UNIT, true, units);
        memset(*slot, 0xff, size);
    }
    for (int i = 0; i < SLOTS; i++)
        if (blocks[i])
            ferry_arena_free(&arena, blocks[i]);
    assert_true(ferry_arena_is_unused(&arena));
    ferry_arena_release(&arena);
}

static void a_peer_maps_a_large_block_until_it_is_freed(void **state)
{
    struct ferry_shared_block block, later;
    char *memory = allocate(MIB, 8, 0);
    assert_true(ferry_allocator_find_shared(&pool, memory + 100, MIB - 100, &block));
    assert_false(ferry_allocator_find_shared(&pool, memory + 100, MIB, &later));
    assert_false(ferry_allocator_find_shared(&pool, memory, SIZE_MAX, &later));
    char *view = mmap(NULL, block.length, PROT_READ | PROT_WRITE, MAP_SHARED, block.fd, (off_t)block.offset);
    view[MIB - 1] = 42;
    assert_int_equal(memory[MIB - 1], 42);
    assert_int_not_equal(ftruncate(block.fd, 0), 0);

    ferry_allocator_free(&pool, memory);
    assert_int_equal(last_freed, block.serial);
    assert_false(ferry_allocator_find_shared(&pool, memory, 1, &later));
    memory = allocate(MIB, 8, 0);
    memory[MIB - 1] = 43;
    assert_true(ferry_allocator_find_shared(&pool, memory, MIB, &later));
    assert_true(later.serial > block.serial);
    assert_int_equal(view[MIB - 1], 0);
    munmap(view, block.length);
    ferry_allocator_free(&pool, memory);
}

static void assert_private(char *memory)
{
    struct ferry_shared_block block;
    assert_non_null(memory);
    assert_false(ferry_allocator_find_shared(&pool, memory, 1, &block));
    ferry_allocator_free(&pool, memory);
}

static void other_blocks_are_private(void **state)
{
    char *shared = allocate(MIB, 8, 0);
    assert_private(allocate(FERRY_LARGE_BLOCK - 1, 8, 0));
    assert_private(ferry_allocator_allocate(&pool, (struct ferry_allocation){MIB, 8, 0, FERRY_NODE_OF_RANK}));
    ferry_allocator_share(&pool, NULL);
    assert_private(allocate(MIB, 8, 0));
    ferry_allocator_free(&pool, shared);
}

static void tight_limits_make_a_block_private(void **state)
{
    const int resources[] = {RLIMIT_NOFILE, RLIMIT_FSIZE};
    for (size_t i = 0; i < FERRY_COUNT_OF(resources); i++) {
        struct rlimit before;
        getrlimit(resources[i], &before);
        setrlimit(resources[i], &(struct rlimit){6, before.rlim_max});
        char *memory = allocate(MIB, 8, 0);
        setrlimit(resources[i], &before);
        assert_private(memory);
    }
    assert_int_equal(pool.counters.unshared_blocks, 2);
}

static void a_child_that_frees_leaves_the_parents_block(void **state)
{
    char *memory = allocate(MIB, 8, 0);
    memory[0] = 42;
    pid_t child = fork();
    if (child == 0) {
        ferry_allocator_free(&pool, memory);
        syscall(SYS_exit_group, 0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(memory[0], 42);
    ferry_allocator_free(&pool, memory);
}

static void exhaustion_gives_null_and_is_counted(void **state)
{
    assert_null(allocate(SIZE_MAX, 8, 0));
    assert_null(allocate(8, SIZE_MAX, 0));
    pool.settings.size_limit = 3 * MIB;
    char *memory = allocate(2 * MIB, 8, 0);
    assert_non_null(memory);
    assert_null(allocate(2 * MIB, 8, 0));
    assert_null(allocate(8, 8, 0));
    ferry_allocator_free(&pool, memory);
    assert_private(allocate(8, 8, 0));
    assert_int_equal(pool.counters.exhaustions, 4);
}

static void a_page_size_that_no_system_has_falls_back(void **state)
{
    char text[FERRY_WHY_SIZE];
    size_t transparent = ferry_pages_transparent_size();
    char *memory = allocate(5 * MIB, 8, (size_t)1 << 39);
    memset(memory, 1, 5 * MIB);
    assert_int_equal(pool.counters.page_fallbacks, 1);
    assert_int_equal(pool.counters.transparent_bytes != 0, transparent != 0);
    assert_int_equal(transparent ? (uintptr_t)memory % transparent : 0, 0);
    ferry_mpool_describe(&pool.counters, text, sizeof text);
    assert_non_null(
        strstr(text, transparent ? "KiB in transparent huge pages, 1 fell" : "ordinary pages, 1 fell"));
    ferry_allocator_free(&pool, memory);
}

static void pages_larger_than_asked_for_are_not_used(void **state)
{
    char *memory = allocate(100 * 1024, 8, (size_t)2 * (size_t)getpagesize());
    assert_int_equal(pool.counters.transparent_bytes, 0);
    ferry_allocator_free(&pool, memory);
}

static void buffers_prefer_their_node(void **state)
{
    unsigned processor, node;
    int policy;
    if (syscall(SYS_get_mempolicy, &policy, NULL, 0, NULL, 0) != 0)
        skip_because("memory policies are denied here");
    syscall(SYS_getcpu, &processor, &node, NULL);
    pool.places = true;
    char *memory = ferry_allocator_allocate(&pool, (struct ferry_allocation){MIB, 8, 0, (int)node});
    assert_int_equal(syscall(SYS_get_mempolicy, &policy, NULL, 0, memory, MPOL_F_ADDR), 0);
    assert_int_not_equal(policy, MPOL_DEFAULT);
    assert_private(memory);
    assert_private(ferry_allocator_allocate(&pool, (struct ferry_allocation){MIB, 8, 0, FERRY_NODE_OF_RANK}));
    assert_int_equal(pool.counters.unplaced_buffers, 0);
    assert_private(ferry_allocator_allocate(&pool, (struct ferry_allocation){MIB, 8, 0, 1000}));
    assert_int_equal(pool.counters.unplaced_buffers, 1);
}

/* Each block is marked at both ends, and must be aligned, long enough and undisturbed. */
static void *allocate_and_free(void *number)
{
    uint64_t random = unit_seed() + (uintptr_t)number;
    struct {
        char *start, mark;
        size_t size;
    } blocks[SLOTS] = {0};
    uintptr_t wrong = 0;
    for (int step = 0; step < 2000 + SLOTS; step++) {
        __typeof__(*blocks) *block =
            &blocks[step < 2000 ? unit_random(&random) % SLOTS : (uint64_t)step - 2000];
        if (block->start) {
            wrong += block->start[0] != block->mark || block->start[block->size - 1] != block->mark;
            ferry_allocator_free(&pool, block->start);
            block->start = NULL;
        } else if (step < 2000) {
            size_t alignment = (size_t)1 << unit_random(&random) % 19;
            block->size = 1 + unit_random(&random) % 100000;
            block->start = allocate(block->size, alignment, 0);
            wrong += (uintptr_t)block->start % alignment ||
                     ferry_allocator_size_of(&pool, block->start) < block->size;
            block->start[0] = block->start[block->size - 1] = block->mark = (char)unit_random(&random);
        }
    }
    return (void *)wrong;
}

static void threads_get_separate_blocks_and_all_is_given_back(void **state)
{
    pthread_t threads[THREADS];
    uintptr_t all_wrong = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, allocate_and_free, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        all_wrong += (uintptr_t)wrong;
    }
    assert_int_equal(all_wrong, 0);
    assert_int_equal(pool.user_bytes, 2 * MIB); /* the spare arena */
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hints_are_read_as_people_type_them),
        cmocka_unit_test(any_hints_give_a_usable_page_size),
        cmocka_unit_test(the_arena_matches_a_bitmap),
        TEST(a_peer_maps_a_large_block_until_it_is_freed),
        TEST(other_blocks_are_private),
        TEST(tight_limits_make_a_block_private),
        TEST(a_child_that_frees_leaves_the_parents_block),
        TEST(exhaustion_gives_null_and_is_counted),
        TEST(a_page_size_that_no_system_has_falls_back),
        TEST(pages_larger_than_asked_for_are_not_used),
        TEST(buffers_prefer_their_node),
        TEST(threads_get_separate_blocks_and_all_is_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
