/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One stay under the lock. What it retires is unpinned when it leaves. */
struct visit {
    struct ferry_caches *family;
    bool is_locked;
    struct ferry_list retired;
};

/* A search for the entries that lie inside `start` to `end` and have no right beyond `access`. */
struct choice {
    uintptr_t start, end;
    unsigned access;
    struct ferry_cached *first;
};

static struct ferry_cached *entry_of(struct ferry_interval *pages)
{
    return pages ? FERRY_CONTAINER(pages, struct ferry_cached, pages) : NULL;
}

static void enter(struct visit *visit, struct ferry_caches *family)
{
    visit->family = family;
    visit->is_locked = *family->threaded;
    ferry_list_init(&visit->retired);
    if (visit->is_locked)
        pthread_mutex_lock(&family->lock);
}

static void leave(struct visit *visit)
{
    if (visit->is_locked)
        pthread_mutex_unlock(&visit->family->lock);
    ferry_list_for_each_safe (node, &visit->retired) {
        struct ferry_cached *entry = FERRY_CONTAINER(node, struct ferry_cached, idle);
        if (entry->is_pinned)
            entry->cache->device.unpin(entry->cache->device.context, entry);
        free(entry);
    }
}

static void retire(struct visit *visit, struct ferry_cached *entry)
{
    ferry_assert(!entry->is_listed);
    entry->cache->bytes -= ferry_cached_size(entry);
    entry->cache->pins--;
    if (entry->is_pinned)
        visit->family->counters.pinned_bytes -= ferry_cached_size(entry);
    ferry_list_append(&visit->retired, &entry->idle);
}

static void unlist(struct visit *visit, struct ferry_cached *entry)
{
    struct ferry_cache *cache = entry->cache;
    ferry_intervals_remove(&cache->tree, &entry->pages);
    entry->is_listed = false;
    if (cache->recent == entry)
        cache->recent = NULL;
    if (entry->users)
        return;
    ferry_list_remove(&entry->idle);
    cache->idle_bytes -= ferry_cached_size(entry);
    retire(visit, entry);
}

static bool evict_oldest(struct visit *visit, struct ferry_cache *cache)
{
    if (ferry_list_is_empty(&cache->idle))
        return false;
    unlist(visit, FERRY_CONTAINER(cache->idle.next, struct ferry_cached, idle));
    visit->family->counters.evictions++;
    return true;
}

/* Evicts until that much more fits, and says whether it does. */
static bool make_room(struct visit *visit, struct ferry_cache *cache, uint64_t bytes, uint64_t pins)
{
    while (cache->bytes + bytes > cache->most_bytes || cache->pins + pins > cache->most_pins)
        if (!evict_oldest(visit, cache))
            return false;
    return true;
}

static void drop_released(void *context, uintptr_t start, uintptr_t end)
{
    struct visit *visit = context;
    ferry_list_for_each (node, &visit->family->members) {
        struct ferry_cache *cache = FERRY_CONTAINER(node, struct ferry_cache, member);
        struct ferry_interval *pages;
        while ((pages = ferry_intervals_overlapping(&cache->tree, start, end, NULL, NULL))) {
            unlist(visit, entry_of(pages));
            visit->family->counters.invalidations++;
        }
    }
}

/* Enters, and drops what has been released. Returns whether what is left can be trusted. */
static bool enter_for_lookup(struct visit *visit, struct ferry_caches *family)
{
    bool is_settled = !family->asks_watcher || family->watcher.is_settled(family->watcher.context);
    ferry_releases_await(&family->releases);
    enter(visit, family);
    ferry_releases_take(&family->releases, drop_released, visit);
    return is_settled;
}

static bool serves(struct ferry_interval *pages, void *access)
{
    const struct ferry_cached *entry = entry_of(pages);
    return entry->is_pinned && !(*(unsigned *)access & ~entry->access);
}

static void remember(struct ferry_cache *cache, struct ferry_cached *entry)
{
    /* ferry_cache_reuse does not ask the watcher. */
    if (entry->is_listed && !cache->family->asks_watcher)
        cache->recent = entry;
}

static struct ferry_cached *hit(struct ferry_cache *cache, struct ferry_cache_request *request)
{
    struct ferry_cached *entry = entry_of(ferry_intervals_covering(
        &cache->tree, request->start, request->start + request->length, serves, &request->access));
    if (entry) {
        ferry_cache_hold(cache, entry);
        remember(cache, entry);
    }
    return entry;
}

static bool gather_rights(struct ferry_interval *pages, void *access)
{
    *(unsigned *)access |= entry_of(pages)->access;
    return false;
}

static bool choose_lesser(struct ferry_interval *pages, void *context)
{
    struct choice *choice = context;
    struct ferry_cached *entry = entry_of(pages);
    if (pages->start >= choice->start && pages->end <= choice->end && !(entry->access & ~choice->access)) {
        entry->next_chosen = choice->first;
        choice->first = entry;
    }
    return false;
}

/* Gives a new entry the rights that all its pages have already, and unlists the entries that it then
 * replaces. */
static void widen(struct visit *visit, struct ferry_cached *entry)
{
    const struct ferry_intervals *tree = &entry->cache->tree;
    ferry_intervals_covering(tree, entry->pages.start, entry->pages.end, gather_rights, &entry->access);
    struct choice lesser = {entry->pages.start, entry->pages.end, entry->access, NULL};
    ferry_intervals_overlapping(tree, lesser.start, lesser.end, choose_lesser, &lesser);
    for (struct ferry_cached *old = lesser.first; old; old = old->next_chosen)
        unlist(visit, old);
}

static bool admit(struct visit *visit, struct ferry_cached *entry, bool to_keep)
{
    struct ferry_cache *cache = entry->cache;
    uint64_t size = ferry_cached_size(entry);
    /* What would not fit even alone with the busy entries must not empty the cache. */
    if (size > cache->most_bytes || cache->bytes - cache->idle_bytes > cache->most_bytes - size)
        return false;
    if (to_keep)
        widen(visit, entry);
    if (!make_room(visit, cache, size, 1))
        return false;
    cache->bytes += size;
    cache->pins++;
    entry->is_listed = to_keep;
    if (to_keep)
        ferry_intervals_add(&cache->tree, &entry->pages);
    return true;
}

/* Evicts about that much, first from this cache. The limit on locked memory is common to them all. */
static bool evict_for_system(struct ferry_cache *cache, uint64_t size)
{
    struct visit visit;
    struct ferry_caches *family = cache->family;
    enter(&visit, family);
    uint64_t before = family->counters.pinned_bytes;
    while (before - family->counters.pinned_bytes < size && evict_oldest(&visit, cache)) {
    }
    ferry_list_for_each (node, &family->members)
        if (ferry_list_is_empty(&visit.retired))
            evict_oldest(&visit, FERRY_CONTAINER(node, struct ferry_cache, member));
    bool any = !ferry_list_is_empty(&visit.retired);
    leave(&visit);
    return any;
}

static int pin_evicting(struct ferry_cached *entry)
{
    const struct ferry_cache_device *device = &entry->cache->device;
    int error;
    do {
        memset(entry->payload, 0, device->payload_size);
        error = device->pin(device->context, entry);
    } while (error == ENOMEM && evict_for_system(entry->cache, ferry_cached_size(entry)));
    return error;
}

/* Write rights fail on pages that have become read-only since they were asked for. */
static int pin_widened_or_exact(struct ferry_cached *entry, unsigned asked)
{
    struct visit visit;
    int error = pin_evicting(entry);
    if (!error || error == ENOMEM || entry->access == asked)
        return error;
    enter(&visit, entry->cache->family);
    entry->access = asked;
    leave(&visit);
    return pin_evicting(entry);
}

static int pin_admitted(struct ferry_cached *entry, unsigned asked, bool to_keep)
{
    struct visit visit;
    struct ferry_caches *family = entry->cache->family;
    bool is_covered =
        to_keep && family->watcher.cover(family->watcher.context, entry->pages.start, entry->pages.end);
    int error = pin_widened_or_exact(entry, asked);
    enter(&visit, family);
    if (entry->is_listed && (error || !is_covered))
        unlist(&visit, entry);
    if (error) {
        family->counters.failures++;
        retire(&visit, entry);
    } else {
        entry->is_pinned = true;
        family->counters.pinned_bytes += ferry_cached_size(entry);
        family->counters.uncached += !is_covered;
        remember(entry->cache, entry);
    }
    leave(&visit);
    return error;
}

static int miss(struct ferry_cache *cache, const struct ferry_cache_request *request, bool to_keep,
                struct ferry_cached **result)
{
    struct visit visit;
    struct ferry_cached *entry = malloc(sizeof *entry + cache->device.payload_size);
    if (!entry)
        return ENOMEM;
    *entry =
        (struct ferry_cached){.cache = cache, .users = 1, .access = request->access, .flags = request->flags};
    entry->pages.start = request->start & ~(cache->family->page_size - 1);
    entry->pages.end = ferry_round_up(request->start + request->length, cache->family->page_size);

    enter(&visit, cache->family);
    bool is_admitted = admit(&visit, entry, to_keep);
    cache->family->counters.misses++;
    cache->family->counters.failures += !is_admitted;
    leave(&visit);
    if (!is_admitted) {
        free(entry);
        return ENOMEM;
    }
    int error = pin_admitted(entry, request->access, to_keep);
    if (!error)
        *result = entry;
    return error;
}

static bool is_possible(const struct ferry_cache_request *request)
{
    return request->length && request->start <= INTPTR_MAX && request->length <= INTPTR_MAX - request->start;
}

int ferry_cache_acquire(struct ferry_cache *cache, struct ferry_cache_request request,
                        struct ferry_cached **entry)
{
    struct visit visit;
    *entry = NULL;
    if (!is_possible(&request))
        return EINVAL;
    bool uses_cache = enter_for_lookup(&visit, cache->family) && !request.flags;
    if (uses_cache)
        *entry = hit(cache, &request);
    leave(&visit);
    return *entry ? 0 : miss(cache, &request, uses_cache, entry);
}

struct ferry_cached *ferry_cache_find(struct ferry_cache *cache, struct ferry_cache_request request)
{
    struct visit visit;
    if (!is_possible(&request))
        return NULL;
    struct ferry_cached *entry = enter_for_lookup(&visit, cache->family) ? hit(cache, &request) : NULL;
    leave(&visit);
    return entry;
}

void ferry_cache_release_slow(struct ferry_cached *entry)
{
    struct visit visit;
    enter(&visit, entry->cache->family);
    if (entry->is_listed)
        ferry_cache_unhold(entry->cache, entry);
    else if (!--entry->users)
        retire(&visit, entry);
    leave(&visit);
}

bool ferry_cache_evict(struct ferry_cache *cache)
{
    struct visit visit;
    enter(&visit, cache->family);
    ferry_releases_take(&cache->family->releases, drop_released, &visit);
    bool any = !ferry_list_is_empty(&visit.retired) || evict_oldest(&visit, cache);
    leave(&visit);
    return any;
}

void ferry_cache_limit(struct ferry_cache *cache, uint64_t most_bytes, uint64_t most_pins)
{
    struct visit visit;
    enter(&visit, cache->family);
    cache->most_bytes = most_bytes;
    cache->most_pins = most_pins;
    make_room(&visit, cache, 0, 0);
    leave(&visit);
}

void ferry_cache_open(struct ferry_cache *cache, struct ferry_caches *family,
                      const struct ferry_cache_device *device)
{
    struct visit visit;
    *cache = (struct ferry_cache){
        .family = family, .most_bytes = UINT64_MAX, .most_pins = UINT64_MAX, .device = *device};
    ferry_list_init(&cache->idle);
    enter(&visit, family);
    ferry_list_append(&family->members, &cache->member);
    leave(&visit);
}

void ferry_cache_close(struct ferry_cache *cache)
{
    struct visit visit;
    enter(&visit, cache->family);
    while (cache->tree.root) {
        struct ferry_cached *entry = entry_of(cache->tree.root);
        unlist(&visit, entry);
        if (entry->users)
            retire(&visit, entry);
    }
    ferry_list_remove(&cache->member);
    leave(&visit);
}

void ferry_caches_init(struct ferry_caches *family, const struct ferry_cache_watcher *watcher,
                       const bool *threaded)
{
    memset(family, 0, sizeof *family);
    family->threaded = threaded;
    family->watcher = *watcher;
    family->page_size = (uintptr_t)getpagesize();
    pthread_mutex_init(&family->lock, NULL);
    ferry_list_init(&family->members);
}

void ferry_caches_tidy(struct ferry_caches *family)
{
    struct visit visit;
    enter(&visit, family);
    ferry_releases_take(&family->releases, drop_released, &visit);
    leave(&visit);
}

void ferry_caches_read_counters(struct ferry_caches *family, struct ferry_rcache_counters *counters)
{
    struct visit visit;
    enter(&visit, family);
    *counters = family->counters;
    leave(&visit);
}
