/* SPDX-License-Identifier: BSD-3-Clause */
/* What the registration cache costs, over a device that pins nothing. */
#include "test/memory/module.h"

#include "opal/base/clock.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_REGIONS = 100000, STRIDE = 7919, SAMPLES = 2001, MOST_FOR_A_HIT = 80 };

static const size_t region_counts[] = {1000, 10000, MOST_REGIONS};

struct regions {
    mca_rcache_base_module_t *module;
    char *area;
    size_t count, page;
};

static struct regions open_regions(void)
{
    size_t page = (size_t)getpagesize();
    return (struct regions){module_open("benchmark"), map_private(MOST_REGIONS * page), 0, page};
}

static void close_regions(struct regions *regions)
{
    mca_rcache_base_module_destroy(regions->module);
    munmap(regions->area, MOST_REGIONS * regions->page);
}

static void grow(struct regions *regions, size_t count)
{
    for (; regions->count < count; regions->count++)
        module_hits(regions->module, regions->area + regions->count * regions->page, regions->page);
}

/* Successive turns land far apart. */
static char *region_for(const struct regions *regions, size_t turn)
{
    return regions->area + (turn + 1) * STRIDE % regions->count * regions->page;
}

#if defined(__x86_64__) && defined(__OPTIMIZE__)
enum { TRAP_FLAG = 0x100, COUNTED_LOOKUPS = 50 };

struct cost {
    int to_register, to_deregister;
};

static volatile sig_atomic_t steps;

static void count_step(FERRY_UNUSED int signal)
{
    steps++;
}

/* The processor traps after each instruction while the flag is set. Counts include making the call. */
static FERRY_NOINLINE void trace(bool is_on)
{
    uint64_t others = __builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG;
    __builtin_ia32_writeeflags_u64(others | (uint64_t)is_on * TRAP_FLAG);
}

static struct cost count_hit(mca_rcache_base_module_t *module, char *start)
{
    mca_rcache_base_registration_t *registration;
    uint64_t hits = read_counter("rcache_ferry_hits");
    steps = 0;
    trace(true);
    trace(false);
    int overhead = steps;
    steps = 0;
    trace(true);
    module->rcache_register(module, start, 8, 0, MCA_RCACHE_ACCESS_REMOTE_READ, &registration);
    trace(false);
    int to_register = steps - overhead;
    steps = 0;
    trace(true);
    module->rcache_deregister(module, registration);
    trace(false);
    expect(read_counter("rcache_ferry_hits") == hits + 1, "a hit");
    return (struct cost){to_register, steps - overhead};
}

/* Another thread's munmap sends one lookup the long way round, so the cheapest of several counts. */
static struct cost count_reuse(mca_rcache_base_module_t *module, char *start)
{
    struct cost least = count_hit(module, start);
    for (int i = 0; i < 5; i++) {
        struct cost cost = count_hit(module, start);
        if (cost.to_register < least.to_register)
            least = cost;
    }
    return least;
}

void case_instructions(void)
{
    int lookups[COUNT_OF(region_counts)] = {0};
    struct regions regions = open_regions();
    signal(SIGTRAP, count_step);
    for (size_t i = 0; i < COUNT_OF(region_counts); i++) {
        grow(&regions, region_counts[i]);
        for (size_t turn = 0; turn < COUNTED_LOOKUPS; turn++)
            lookups[i] += count_hit(regions.module, region_for(&regions, turn)).to_register;
        printf("lookup among %6zu regions: %d instructions\n", regions.count, lookups[i] / COUNTED_LOOKUPS);
    }
    struct cost reuse = count_reuse(regions.module, regions.area);
    printf("hit on the last buffer: %d instructions, and %d to deregister\n", reuse.to_register,
           reuse.to_deregister);
    expect(reuse.to_register <= MOST_FOR_A_HIT, "a hit in at most 80 instructions");
    expect(lookups[2] < 2 * lookups[0], "a hundred times the regions to cost less than twice as much");
    signal(SIGTRAP, SIG_DFL);
    close_regions(&regions);
}
#else
void case_instructions(void)
{
    job.skipped = "counting needs an optimised build for x86-64";
}
#endif

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double median_microseconds(uint64_t *samples)
{
    const size_t middle = SAMPLES / 2;
    qsort(samples, SAMPLES, sizeof *samples, compare);
    return (double)samples[middle] / FERRY_MICROSECOND;
}

/* With a module, the mapping is cached first, and that miss is timed too. */
static void time_munmap(const char *label, mca_rcache_base_module_t *module)
{
    static uint64_t unmaps[SAMPLES], misses[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        char *buffer = map_private(MIB);
        *buffer = 1;
        uint64_t mapped = ferry_clock_now();
        if (module)
            module_hits(module, buffer, MIB);
        uint64_t cached = ferry_clock_now();
        munmap(buffer, MIB);
        unmaps[i] = ferry_clock_now() - cached;
        misses[i] = cached - mapped;
    }
    printf("munmap, %s: %.1f us\n", label, median_microseconds(unmaps));
    if (module)
        printf("miss, without the device's work: %.1f us\n", median_microseconds(misses));
}

/* Goes round `used` of the regions. */
static double time_lookups(const struct regions *regions, size_t used)
{
    enum { TURNS = 1000000 };
    uint64_t start = ferry_clock_now();
    for (size_t turn = 0; turn < TURNS; turn++)
        module_hits(regions->module, region_for(regions, turn % used), 8);
    return (double)(ferry_clock_now() - start) / TURNS;
}

void case_timings(void)
{
    time_munmap("before any cache exists", NULL);
    mca_rcache_base_module_t *module = module_open("munmap");
    time_munmap("of a mapping that was never cached", NULL);
    time_munmap("of a cached mapping", module);
    struct regions regions = open_regions();
    for (size_t i = 0; i < COUNT_OF(region_counts); i++) {
        grow(&regions, region_counts[i]);
        printf("lookup and release among %6zu regions: %.0f ns using 100 of them, %.0f ns using all\n",
               regions.count, time_lookups(&regions, 100), time_lookups(&regions, regions.count));
    }
    printf("hit on the last buffer and release: %.0f ns\n", time_lookups(&regions, 1));
    close_regions(&regions);
    mca_rcache_base_module_destroy(module);
}
