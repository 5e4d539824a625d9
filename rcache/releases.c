/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/releases.h"

#include <sched.h>

static bool claim(struct ferry_releases *releases, uint64_t *place)
{
    *place = atomic_load(&releases->claimed);
    do {
        if (*place >= atomic_load(&releases->taken) + FERRY_RELEASE_SLOTS)
            return false;
    } while (!atomic_compare_exchange_weak(&releases->claimed, place, *place + 1));
    return true;
}

void ferry_releases_push(struct ferry_releases *releases, uintptr_t start, uintptr_t end)
{
    uint64_t place;
    if (start >= end)
        return;
    if (!claim(releases, &place)) {
        atomic_fetch_or(&releases->news, FERRY_RELEASES_LOST);
        return;
    }
    struct ferry_release *slot = &releases->slots[place % FERRY_RELEASE_SLOTS];
    slot->start = start;
    slot->end = end;
    atomic_store_explicit(&slot->number, place + 1, memory_order_release);
    atomic_fetch_or(&releases->news, FERRY_RELEASES_QUEUED);
}

void ferry_releases_announce(struct ferry_releases *releases)
{
    atomic_fetch_or(&releases->news, FERRY_RELEASES_COMING);
}

void ferry_releases_conclude(struct ferry_releases *releases)
{
    atomic_fetch_and(&releases->news, ~(unsigned)FERRY_RELEASES_COMING);
}

void ferry_releases_await(const struct ferry_releases *releases)
{
    while (atomic_load(&releases->news) & FERRY_RELEASES_COMING)
        sched_yield();
}

void ferry_releases_take(struct ferry_releases *releases,
                         void (*drop)(void *context, uintptr_t start, uintptr_t end), void *context)
{
    if (ferry_releases_are_quiet(releases))
        return;
    /* The news is cleared first, so a push that this pass misses sets it again. */
    if (atomic_fetch_and(&releases->news, FERRY_RELEASES_COMING) & FERRY_RELEASES_LOST)
        drop(context, 0, UINTPTR_MAX);
    uint64_t claimed = atomic_load(&releases->claimed);
    for (uint64_t place = atomic_load(&releases->taken); place < claimed; place++) {
        const struct ferry_release *slot = &releases->slots[place % FERRY_RELEASE_SLOTS];
        while (atomic_load_explicit(&slot->number, memory_order_acquire) != place + 1)
            sched_yield();
        drop(context, slot->start, slot->end);
    }
    atomic_store(&releases->taken, claimed);
}
