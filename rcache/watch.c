/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/watch.h"

#include "rcache/maps.h"

#include <sched.h>
#include <unistd.h>

/* How often a lookup gives way to a thread that is unmapping before it does without the cache. */
enum { MOST_YIELDS = 16 };

void ferry_watch_init(struct ferry_watch *watch, enum ferry_watch_mode mode, struct ferry_releases *releases,
                      const struct ferry_log *log)
{
    *watch = (struct ferry_watch){.mode = mode, .releases = releases, .log = *log};
    pthread_mutex_init(&watch->start_lock, NULL);
}

static const char *describe_started(const struct ferry_watch *watch)
{
    if (watch->mode == FERRY_WATCH_BLIND)
        return "not watched";
    if (watch->mode == FERRY_WATCH_KEEP_NOTHING)
        return "nothing is cached, as mpi_leave_pinned is 0";
    if (watch->has_userfault)
        return watch->hooks.see_mappings ? "watched by userfaultfd and memory hooks"
                                         : "watched by userfaultfd only";
    if (watch->hooks.see_heap)
        return "watched by memory hooks only";
    return watch->hooks.see_mappings ? "watched by memory hooks only, so the heap is not cached"
                                     : "nothing is cached, as the memory hooks do not work";
}

static void start_sources(struct ferry_watch *watch)
{
    char why[FERRY_WHY_SIZE];
    watch->program_seam = ferry_maps_program_seam();
    ferry_hooks_test_mappings(&watch->hooks);
    if (watch->mode == FERRY_WATCH_ALL)
        watch->has_userfault = ferry_userfault_start(&watch->userfault, watch->releases, why);
    if (watch->has_userfault)
        return;
    ferry_hooks_test_heap(&watch->hooks);
    if (watch->mode == FERRY_WATCH_ALL && !watch->hooks.see_heap)
        ferry_log(&watch->log, FERRY_NOTICE, "registration cache: %s; %s", describe_started(watch), why);
}

/* It starts on first use. By then the hooks reach it, and MPI_Init has loaded the libraries, such as UCX's,
 * that take some releases away from them. */
static void start_once(struct ferry_watch *watch)
{
    if (atomic_load(&watch->is_started))
        return;
    pthread_mutex_lock(&watch->start_lock);
    if (!atomic_load(&watch->is_started)) {
        if (watch->mode == FERRY_WATCH_BLIND)
            ferry_log(&watch->log, FERRY_NOTICE,
                      "rcache_ferry_watch is blind, so freed memory WILL deliver wrong bytes: use it only in "
                      "tests");
        else if (watch->mode != FERRY_WATCH_KEEP_NOTHING)
            start_sources(watch);
        atomic_store(&watch->is_started, true);
    }
    pthread_mutex_unlock(&watch->start_lock);
}

void ferry_watch_stop(struct ferry_watch *watch)
{
    if (watch->has_userfault)
        ferry_userfault_stop(&watch->userfault);
    watch->has_userfault = false;
}

void ferry_watch_hook(struct ferry_watch *watch, uintptr_t start, size_t length)
{
    uintptr_t end = start + FERRY_MIN(length, UINTPTR_MAX - start);
    if (watch->mode == FERRY_WATCH_BLIND)
        return;
    ferry_hooks_note(&watch->hooks, start, end);
    ferry_releases_push(watch->releases, start, end);
}

static bool cover_mapping(struct ferry_watch *watch, const struct ferry_mapping *mapping)
{
    if (mapping->kind == FERRY_MAPPING_OTHER)
        return false;
    if (watch->has_userfault && ferry_userfault_register(&watch->userfault, mapping->start, mapping->end))
        return true;
    /* Before Linux 5.19 userfaultfd refuses the pool's blocks, but only the pool unmaps those, through libc.
     */
    if (watch->has_userfault && mapping->kind != FERRY_MAPPING_POOL)
        return false;
    return mapping->kind == FERRY_MAPPING_HEAP ? watch->hooks.see_heap : watch->hooks.see_mappings;
}

static bool cover(void *context, uintptr_t start, uintptr_t end)
{
    struct ferry_watch *watch = context;
    struct ferry_maps maps;
    struct ferry_mapping mapping;
    start_once(watch);
    if (watch->mode == FERRY_WATCH_BLIND)
        return true;
    if (!(watch->has_userfault || watch->hooks.see_mappings) || !ferry_maps_open(&maps))
        return false;
    if (start && start == watch->program_seam)
        start += (uintptr_t)getpagesize();
    while (start < end && ferry_maps_next(&maps, start, &mapping) && mapping.start <= start &&
           cover_mapping(watch, &mapping))
        start = mapping.end;
    ferry_maps_close(&maps);
    return start >= end;
}

static bool is_settled(void *context)
{
    struct ferry_watch *watch = context;
    if (!atomic_load(&watch->is_started) || !watch->has_userfault)
        return true;
    for (int yields = 0; yields < MOST_YIELDS; yields++) {
        if (ferry_userfault_is_settled(&watch->userfault))
            return true;
        sched_yield();
    }
    return false;
}

struct ferry_cache_watcher ferry_watch_as_watcher(struct ferry_watch *watch)
{
    return (struct ferry_cache_watcher){.context = watch, .cover = cover, .is_settled = is_settled};
}

const char *ferry_watch_describe(struct ferry_watch *watch)
{
    start_once(watch);
    return describe_started(watch);
}
