/* SPDX-License-Identifier: BSD-3-Clause */
/* Address ranges whose pages have been released or replaced, on their way to the caches.
 *
 * Any thread may push, even inside `free` or a signal handler, so pushing neither locks, waits nor allocates.
 * One thread at a time takes. A zeroed struct is an empty queue. */
#ifndef FERRY_RCACHE_RELEASES_H
#define FERRY_RCACHE_RELEASES_H

#include "opal/base/compiler.h"

#include <stdatomic.h>

enum { FERRY_RELEASE_SLOTS = 2048 };

enum ferry_release_news {
    FERRY_RELEASES_QUEUED = 1,
    FERRY_RELEASES_LOST = 2, /* the queue was full, so any page may have gone */
    FERRY_RELEASES_COMING = 4,
};

struct ferry_releases {
    atomic_uint news;
    _Atomic uint64_t claimed, taken;
    struct ferry_release {
        _Atomic uint64_t number; /* one more than its place in the sequence, once it is filled */
        uintptr_t start, end;
    } slots[FERRY_RELEASE_SLOTS];
};

/* If so, every release that has returned to its caller has been taken. */
static inline bool ferry_releases_are_quiet(const struct ferry_releases *releases)
{
    return !atomic_load_explicit(&releases->news, memory_order_acquire);
}

void ferry_releases_push(struct ferry_releases *releases, uintptr_t start, uintptr_t end);

/* One thread may bracket a step that lets a release return before it can be pushed. */
void ferry_releases_announce(struct ferry_releases *releases);
void ferry_releases_conclude(struct ferry_releases *releases);

/* Waits for what has been announced. */
void ferry_releases_await(const struct ferry_releases *releases);

/* Hands over what has been pushed. After an overflow that includes the whole address space. */
void ferry_releases_take(struct ferry_releases *releases,
                         void (*drop)(void *context, uintptr_t start, uintptr_t end), void *context);

#endif
