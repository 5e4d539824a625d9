/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which releases Open MPI's memory hooks report, by making some. That differs between its versions,
 * and with the libraries that patched the same functions first. */
#ifndef FERRY_RCACHE_HOOKS_H
#define FERRY_RCACHE_HOOKS_H

#include "opal/base/compiler.h"

#include <stdatomic.h>

struct ferry_hooks {
    _Atomic uintptr_t awaited; /* an address that the test is releasing; 0 once a hook has reported it */
    bool see_mappings;         /* munmap, madvise, MAP_FIXED, mremap's source, and the allocator's munmap */
    bool see_heap;             /* also a `free` that trims the heap */
};

/* For each range that a hook reports. */
static inline void ferry_hooks_note(struct ferry_hooks *hooks, uintptr_t start, uintptr_t end)
{
    uintptr_t awaited = atomic_load(&hooks->awaited);
    if (awaited && start <= awaited && awaited < end)
        atomic_compare_exchange_strong(&hooks->awaited, &awaited, 0);
}

void ferry_hooks_test_mappings(struct ferry_hooks *hooks);
/* After that. */
void ferry_hooks_test_heap(struct ferry_hooks *hooks);

#endif
