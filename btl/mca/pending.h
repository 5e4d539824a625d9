/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts unfinished operations in two generations, so that a flush ends while other threads go on issuing.
 * New operations join the present one, which changes only once the other is empty. */
#ifndef FERRY_BTL_MCA_PENDING_H
#define FERRY_BTL_MCA_PENDING_H

#include "opal/base/compiler.h"

struct ferry_pending {
    uint32_t generation;
    uint32_t counts[2];
};

struct ferry_flush {
    uint32_t first_generation;
    bool was_empty[2];
};

/* Returns the count to give to ferry_pending_end. */
FERRY_INLINE uint32_t *ferry_pending_begin(struct ferry_pending *pending, bool is_threaded)
{
    if (!is_threaded) {
        pending->counts[0]++;
        return pending->counts;
    }
    uint32_t *count = &pending->counts[__atomic_load_n(&pending->generation, __ATOMIC_SEQ_CST) % 2];
    __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
    return count;
}

FERRY_INLINE void ferry_pending_end(uint32_t *count, bool is_threaded)
{
    if (is_threaded)
        __atomic_fetch_sub(count, 1, __ATOMIC_SEQ_CST);
    else
        --*count;
}

FERRY_INLINE struct ferry_flush ferry_flush_begin(const struct ferry_pending *pending)
{
    return (struct ferry_flush){.first_generation = __atomic_load_n(&pending->generation, __ATOMIC_SEQ_CST)};
}

/* Whether all operations from before the flush have ended. Other flushes may see the empty moments instead of
 * this one: of three changes, the last two were decided after it began. */
FERRY_INLINE bool ferry_flush_is_done(struct ferry_flush *flush, struct ferry_pending *pending)
{
    uint32_t generation = __atomic_load_n(&pending->generation, __ATOMIC_SEQ_CST);
    bool is_older_empty = !__atomic_load_n(&pending->counts[(generation + 1) % 2], __ATOMIC_SEQ_CST);
    flush->was_empty[(generation + 1) % 2] |= is_older_empty;
    flush->was_empty[generation % 2] |= !__atomic_load_n(&pending->counts[generation % 2], __ATOMIC_SEQ_CST);
    if ((flush->was_empty[0] && flush->was_empty[1]) || generation - flush->first_generation >= 3)
        return true;
    if (is_older_empty)
        __atomic_compare_exchange_n(&pending->generation, &generation, generation + 1, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return false;
}

#endif
