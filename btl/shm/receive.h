/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the rings and the queue. */
#ifndef FERRY_BTL_SHM_RECEIVE_H
#define FERRY_BTL_SHM_RECEIVE_H

#include "btl/shm/shm.h"

enum { FERRY_SHM_BATCH = 64 }; /* records from one inlet in one poll, so that a flood starves nobody */

/* May be called with no lock, when the answer is only a hint. */
FERRY_INLINE bool ferry_shm_inlet_is_ready(const struct ferry_shm_inlet *inlet)
{
    const struct ferry_shm_record *record = __atomic_load_n(&inlet->next, __ATOMIC_RELAXED);
    return __atomic_load_n(&record->stamp, __ATOMIC_RELAXED) ==
           __atomic_load_n(&inlet->stamp, __ATOMIC_RELAXED);
}

/* The first inlet, from this one on, that seems to hold a record, or NULL. Needs no lock. */
FERRY_INLINE struct ferry_shm_inlet *ferry_shm_next_ready(struct ferry_shm *shm,
                                                          struct ferry_shm_inlet *inlet)
{
    for (struct ferry_shm_inlet *end = __atomic_load_n(&shm->inlets_end, __ATOMIC_ACQUIRE); inlet < end;
         inlet++)
        if (ferry_shm_inlet_is_ready(inlet))
            return inlet;
    return NULL;
}

FERRY_INLINE bool ferry_shm_has_chores(const struct ferry_shm *shm)
{
    return __atomic_load_n(&shm->has_chores, __ATOMIC_RELAXED);
}

/* Takes any record, from a ring or the queue. */
void ferry_shm_take(struct ferry_shm *shm, struct ferry_shm_inlet *inlet, struct ferry_shm_record *record);
void ferry_shm_return_room(struct ferry_shm_inlet *inlet, const struct ferry_shm_peer *sender);

/* Has the lines behind a record's first travel while its header is being matched. */
FERRY_INLINE void ferry_shm_prefetch(const struct ferry_shm_record *record, size_t span)
{
    for (size_t at = FERRY_SHM_LINE; at < span && at <= FERRY_SHM_PREFETCH; at += FERRY_SHM_LINE)
        __builtin_prefetch((const char *)record + at);
}

/* Takes a batch from an inlet while is_polling is set. A caller that needs no lock passes the host's
 * `deliver`, to have it inlined; any other passes NULL. */
FERRY_INLINE int ferry_shm_drain(struct ferry_shm *shm, struct ferry_shm_inlet *inlet,
                                 ferry_shm_deliver *deliver)
{
    int count = 0;
    for (struct ferry_shm_record *record; count < FERRY_SHM_BATCH && (record = ferry_shm_inlet_peek(inlet));
         count++) {
        size_t length = record->length;
        if (!deliver || ferry_unlikely(record->kind != FERRY_SHM_MESSAGE || !inlet->peer ||
                                       length > FERRY_SHM_MAX_LENGTH)) {
            ferry_shm_take(shm, inlet, record);
            continue;
        }
        uint64_t end = ferry_shm_end(inlet->position, length);
        size_t span = (size_t)(end - inlet->position);
        ferry_shm_prefetch(record, span);
        if (count) { /* a reader that is behind will most likely find another of the same size */
            __builtin_prefetch((char *)record + span);
            ferry_shm_prefetch((void *)((char *)record + span), span);
        }
        deliver(inlet->peer, record->tag, ferry_shm_payload(record), length);
        if (ferry_unlikely(ferry_shm_inlet_move(inlet, end)))
            ferry_shm_return_room(inlet, inlet->peer);
    }
    return count;
}

/* Drains `ready`, which may be NULL, and the inlets behind it. */
FERRY_INLINE int ferry_shm_poll(struct ferry_shm *shm, struct ferry_shm_inlet *ready,
                                ferry_shm_deliver *deliver)
{
    int count = 0;
    if (ferry_unlikely(shm->is_polling))
        return 0;
    shm->is_polling = true;
    for (; ready; ready = ferry_shm_next_ready(shm, ready + 1))
        count += ferry_shm_drain(shm, ready, deliver);
    shm->is_polling = false;
    return count;
}

/* The part of progress that follows a poll. */
int ferry_shm_do_chores(struct ferry_shm *shm);

#endif
