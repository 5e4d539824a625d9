/* SPDX-License-Identifier: BSD-3-Clause */
/* The watch on the address space: decides which memory may be cached, and has its releases queued. */
#ifndef FERRY_RCACHE_WATCH_H
#define FERRY_RCACHE_WATCH_H

#include "rcache/cache.h"
#include "rcache/hooks.h"
#include "rcache/settings.h"
#include "rcache/userfault.h"

struct ferry_watch {
    enum ferry_watch_mode mode;
    struct ferry_releases *releases;
    struct ferry_log log;
    struct ferry_hooks hooks;
    pthread_mutex_t start_lock;
    atomic_bool is_started; /* the rest, and what the hooks see, is fixed from then on */
    bool has_userfault;
    struct ferry_userfault userfault;
    uintptr_t program_seam;
};

void ferry_watch_init(struct ferry_watch *watch, enum ferry_watch_mode mode, struct ferry_releases *releases,
                      const struct ferry_log *log);
void ferry_watch_stop(struct ferry_watch *watch);

/* For Open MPI's memory hooks. */
void ferry_watch_hook(struct ferry_watch *watch, uintptr_t start, size_t length);

struct ferry_cache_watcher ferry_watch_as_watcher(struct ferry_watch *watch);
const char *ferry_watch_describe(struct ferry_watch *watch);

#endif
