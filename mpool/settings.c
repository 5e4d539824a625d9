/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpool/settings.h"

#include <inttypes.h>
#include <stdio.h>

#define OPTION(...) FERRY_OPTION(struct ferry_mpool_settings, __VA_ARGS__)
#define COUNTER(field) #field, offsetof(struct ferry_mpool_counters, field)

static const struct ferry_option option_rows[] = {
    {OPTION(share, FLAG, "true"),
     .help =
         "Let ranks on the same host map large MPI_Alloc_mem blocks. A forked child then shares such a block "
         "with its parent instead of getting a copy."},
    {OPTION(size_limit, NUMBER, "0"), .most = INT64_MAX,
     .help = "Most bytes that the pool maps for MPI_Alloc_mem, beyond which Open MPI uses malloc. 0 means no "
             "limit."},
};

static const struct ferry_counter counter_rows[] = {
    {COUNTER(ordinary_bytes), "Bytes mapped in ordinary pages"},
    {COUNTER(transparent_bytes), "Bytes mapped in transparent huge pages"},
    {COUNTER(hugetlb_bytes), "Bytes mapped in reserved huge pages"},
    {COUNTER(page_fallbacks), "Mappings that asked for huge pages and got no reserved ones"},
    {COUNTER(shared_blocks), "Blocks that ranks on this host can map"},
    {COUNTER(unshared_blocks), "Large blocks that could not be made mappable"},
    {COUNTER(unplaced_buffers), "Buffers that could not be placed on their NUMA node"},
    {COUNTER(exhaustions), "Requests that the pool could not serve"},
};

const struct ferry_options ferry_mpool_options = {"mpool", option_rows, FERRY_COUNT_OF(option_rows),
                                                  sizeof(struct ferry_mpool_settings)};
const struct ferry_counters ferry_mpool_counter_table = {counter_rows, FERRY_COUNT_OF(counter_rows)};

void ferry_mpool_describe(const struct ferry_mpool_counters *counters, char *text, size_t size)
{
    const struct {
        uint64_t count;
        const char *what;
    } facts[] = {
        {counters->hugetlb_bytes / FERRY_KIB, "KiB in hugetlb pages"},
        {counters->transparent_bytes / FERRY_KIB, "KiB in transparent huge pages"},
        {counters->ordinary_bytes / FERRY_KIB, "KiB in ordinary pages"},
        {counters->page_fallbacks, "fell back from hugetlb"},
        {counters->shared_blocks, "mappable by peers"},
        {counters->unshared_blocks, "large but not mappable"},
        {counters->unplaced_buffers, "not on their NUMA node"},
        {counters->exhaustions, "refused on exhaustion"},
    };
    size_t used = 0;
    snprintf(text, size, "nothing allocated");
    for (size_t i = 0; i < FERRY_COUNT_OF(facts) && used < size; i++)
        if (facts[i].count)
            used += (size_t)snprintf(text + used, size - used, "%s%" PRIu64 " %s", used ? ", " : "",
                                     facts[i].count, facts[i].what);
}
