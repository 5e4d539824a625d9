/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/settings.h"

#include "rcache/memlock.h"

#define OPTION(...) FERRY_OPTION(struct ferry_rcache_settings, __VA_ARGS__)
#define COUNTER(field) #field, offsetof(struct ferry_rcache_counters, field)

static const struct ferry_option options[] = {
    {OPTION(size_limit, NUMBER, "-1"), .least = -1, .most = INT64_MAX,
     .help = "Most bytes that one device's cache keeps registered. 0 means no limit; -1 stays within the "
             "device's "
             "limit and leaves room for queues under RLIMIT_MEMLOCK."},
    {OPTION(watch, CHOICE, "all"), .choices = "all,hooks,blind",
     .help = "How released memory is noticed: all (userfaultfd and Open MPI's memory hooks), hooks (those "
             "alone), "
             "or blind (not at all, which delivers wrong bytes and is only for tests)."},
    {OPTION(other_threads, CHOICE, "auto"), .choices = "auto,yes,no",
     .help =
         "Whether another thread may unmap memory by a raw system call while one is in MPI. Guarding against "
         "that costs a system call for each lookup. auto means yes above MPI_THREAD_SINGLE."},
};

static const struct ferry_counter counters[] = {
    {COUNTER(hits), "Requests that a cached registration served"},
    {COUNTER(misses), "Requests that needed a new registration"},
    {COUNTER(evictions), "Idle registrations dropped to make room"},
    {COUNTER(pinned_bytes), "Bytes registered now"},
    {COUNTER(invalidations), "Registrations dropped because their pages were released"},
    {COUNTER(uncached), "Registrations that were used once, as their pages could not be watched"},
    {COUNTER(failures), "Requests that could not be registered"},
};

const struct ferry_options ferry_rcache_options = {"rcache", options, FERRY_COUNT_OF(options),
                                                   sizeof(struct ferry_rcache_settings)};
const struct ferry_counters ferry_rcache_counter_table = {counters, FERRY_COUNT_OF(counters)};

uint64_t ferry_rcache_byte_limit(const struct ferry_rcache_settings *settings,
                                 const struct ferry_rcache_limits *limits, uint64_t memlock)
{
    if (settings->size_limit >= 0)
        return settings->size_limit ? (uint64_t)settings->size_limit : FERRY_UNLIMITED;
    uint64_t device = limits->most_pinned_bytes ? limits->most_pinned_bytes : FERRY_UNLIMITED;
    if (memlock == FERRY_UNLIMITED || limits->on_demand)
        return device;
    uint64_t left = memlock - FERRY_MIN(memlock, limits->reserved_bytes);
    return FERRY_MIN(device, left / 4 * 3 / FERRY_MAX(limits->domains, 1));
}
