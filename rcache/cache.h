/* SPDX-License-Identifier: BSD-3-Clause */
/* The registration cache. It pins through callbacks, and learns of released pages from a queue.
 *
 * An entry covers exactly the pages that one caller asked for. Merging neighbours would give pages rights
 * that nobody asked for, and could pin pages that another thread is releasing. */
#ifndef FERRY_RCACHE_CACHE_H
#define FERRY_RCACHE_CACHE_H

#include "opal/base/intervals.h"
#include "opal/base/list.h"
#include "rcache/ferry.h"
#include "rcache/releases.h"

#include <pthread.h>

/* What the caches ask about the address space. */
struct ferry_cache_watcher {
    void *context;
    /* Sees to it that any release of these pages will be pushed, or returns false. */
    bool (*cover)(void *context, uintptr_t start, uintptr_t end);
    /* False while another thread may have released pages that have not been pushed or announced. */
    bool (*is_settled)(void *context);
};

/* The caches of one process. */
struct ferry_caches {
    const bool *threaded; /* whether several threads call; it may turn true between calls */
    bool asks_watcher;    /* each lookup asks `is_settled` */
    struct ferry_cache_watcher watcher;
    uintptr_t page_size;
    pthread_mutex_t lock; /* guards all but `releases`, in every cache; never held during a callback */
    struct ferry_list members;
    struct ferry_rcache_counters counters;
    struct ferry_releases releases;
};

struct ferry_cached {
    struct ferry_interval pages;
    struct ferry_cache *cache;
    struct ferry_list idle; /* in the cache's list while it is listed and has no user */
    struct ferry_cached *next_chosen;
    uint32_t users;
    unsigned access;
    uint32_t flags;
    bool is_listed; /* in the tree; if not, its last user unpins it */
    bool is_pinned; /* it is listed before it is pinned, so that a release in between is not missed */
    _Alignas(max_align_t) char payload[];
};

struct ferry_cache_device {
    void *context;
    size_t payload_size;
    /* Fills the payload, which is zeroed. Returns 0, ENOMEM if unpinning something else may help, or any
     * error. */
    int (*pin)(void *context, struct ferry_cached *entry);
    void (*unpin)(void *context, struct ferry_cached *entry);
};

struct ferry_cache {
    struct ferry_caches *family;
    struct ferry_cached *recent; /* listed and pinned, or NULL */
    struct ferry_list idle;      /* the one used longest ago first */
    struct ferry_intervals tree;
    uint64_t bytes, most_bytes, idle_bytes;
    uint64_t pins, most_pins;
    struct ferry_cache_device device;
    struct ferry_list member;
};

struct ferry_cache_request {
    uintptr_t start;
    size_t length;
    unsigned access;
    uint32_t flags; /* for `pin`; a request that has any bypasses the cache */
};

void ferry_caches_init(struct ferry_caches *family, const struct ferry_cache_watcher *watcher,
                       const bool *threaded);
/* Unpins what has been released, without waiting for the next lookup. */
void ferry_caches_tidy(struct ferry_caches *family);
void ferry_caches_read_counters(struct ferry_caches *family, struct ferry_rcache_counters *counters);

void ferry_cache_open(struct ferry_cache *cache, struct ferry_caches *family,
                      const struct ferry_cache_device *device);
/* Unpins all that is listed, whether or not it has users. */
void ferry_cache_close(struct ferry_cache *cache);
/* Evicts down to the new limits as far as it can. */
void ferry_cache_limit(struct ferry_cache *cache, uint64_t most_bytes, uint64_t most_pins);
bool ferry_cache_evict(struct ferry_cache *cache);

/* Returns 0, EINVAL for an empty or impossible range, ENOMEM if there is no room, or the device's error. */
int ferry_cache_acquire(struct ferry_cache *cache, struct ferry_cache_request request,
                        struct ferry_cached **entry);
/* The same without pinning anything new. NULL on a miss. */
struct ferry_cached *ferry_cache_find(struct ferry_cache *cache, struct ferry_cache_request request);
void ferry_cache_release_slow(struct ferry_cached *entry);

static inline uint64_t ferry_cached_size(const struct ferry_cached *entry)
{
    return entry->pages.end - entry->pages.start;
}

static inline void ferry_cache_hold(struct ferry_cache *cache, struct ferry_cached *entry)
{
    cache->family->counters.hits++;
    if (entry->users++)
        return;
    ferry_list_remove(&entry->idle);
    cache->idle_bytes -= ferry_cached_size(entry);
}

static inline void ferry_cache_unhold(struct ferry_cache *cache, struct ferry_cached *entry)
{
    if (--entry->users)
        return;
    ferry_list_append(&cache->idle, &entry->idle);
    cache->idle_bytes += ferry_cached_size(entry);
}

/* Acquires the entry that was used last if it serves. After NULL, call ferry_cache_acquire. */
static inline struct ferry_cached *ferry_cache_reuse(struct ferry_cache *cache, uintptr_t start,
                                                     size_t length, unsigned access)
{
    if (*cache->family->threaded)
        return NULL;
    struct ferry_cached *entry = cache->recent;
    if (!entry || start < entry->pages.start || start >= entry->pages.end ||
        length > entry->pages.end - start || access & ~entry->access ||
        !ferry_releases_are_quiet(&cache->family->releases))
        return NULL;
    ferry_cache_hold(cache, entry);
    return entry;
}

static inline void ferry_cache_release(struct ferry_cached *entry)
{
    struct ferry_cache *cache = entry->cache;
    if (ferry_unlikely(*cache->family->threaded || !entry->is_listed))
        ferry_cache_release_slow(entry);
    else
        ferry_cache_unhold(cache, entry);
}

#endif
