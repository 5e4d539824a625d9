/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing a record to a peer: reserve, fill the payload, publish. */
#ifndef FERRY_BTL_SHM_SEND_H
#define FERRY_BTL_SHM_SEND_H

#include "btl/shm/shm.h"

#include <string.h>

/* Returns NULL while there is no room, or a backlog. */
struct ferry_shm_record *ferry_shm_reserve_slowly(struct ferry_shm_peer *peer, size_t length);
void ferry_shm_wake_slowly(const struct ferry_shm_peer *peer);

FERRY_INLINE struct ferry_shm_record *ferry_shm_reserve(struct ferry_shm_peer *peer, size_t length)
{
    if (ferry_likely(ferry_shm_outlet_has_room(&peer->outlet, length)))
        return ferry_shm_outlet_begin(&peer->outlet, length);
    return ferry_shm_reserve_slowly(peer, length);
}

/* Call it after storing anything that the peer may be waiting for. */
FERRY_INLINE void ferry_shm_wake(const struct ferry_shm_peer *peer)
{
    if (ferry_unlikely(peer->may_sleep))
        ferry_shm_wake_slowly(peer);
}

FERRY_INLINE void ferry_shm_publish(struct ferry_shm_peer *peer, struct ferry_shm_record *record,
                                    enum ferry_shm_kind kind, uint8_t tag, size_t length)
{
    ferry_shm_outlet_publish(&peer->outlet, record, kind, tag, length);
    ferry_shm_wake(peer);
}

FERRY_INLINE void ferry_shm_count_message(struct ferry_shm *shm, size_t length)
{
    shm->counters.messages++;
    shm->counters.bytes += length;
}

enum { FERRY_SHM_FIRST_LINE = FERRY_SHM_LINE - sizeof(struct ferry_shm_record) };

/* Copies into lines that were last in the reader's cache. */
void ferry_shm_copy_in(char *to, const char *from, size_t length);

/* Copies `unit` to 2 * `unit` bytes. */
FERRY_INLINE void ferry_shm_copy_both_ends(char *to, const char *from, size_t length, size_t unit)
{
    memcpy(to, from, unit);
    memcpy(to + length - unit, from + length - unit, unit);
}

/* Copies at most a line, with no call. */
FERRY_INLINE void ferry_shm_copy_short(char *to, const char *from, size_t length)
{
    if (length <= 16) {
        if (length >= 8) {
            ferry_shm_copy_both_ends(to, from, length, 8);
        } else if (length >= 4) {
            ferry_shm_copy_both_ends(to, from, length, 4);
        } else if (length) {
            to[length / 2] = from[length / 2];
            ferry_shm_copy_both_ends(to, from, length, 1);
        }
    } else if (length <= 32) {
        ferry_shm_copy_both_ends(to, from, length, 16);
    } else {
        ferry_shm_copy_both_ends(to, from, length, 32);
    }
}

/* Writes the first line last. The reader is polling it, and would take it away again after an early store. */
FERRY_INLINE void ferry_shm_fill(struct ferry_shm_record *record, const char *head, size_t head_length,
                                 const char *body, size_t body_length)
{
    char *payload = ferry_shm_payload(record);
    if (ferry_unlikely(head_length > FERRY_SHM_FIRST_LINE)) {
        if (body_length)
            memcpy(payload + head_length, body, body_length);
        memcpy(payload + FERRY_SHM_FIRST_LINE, head + FERRY_SHM_FIRST_LINE,
               head_length - FERRY_SHM_FIRST_LINE);
        memcpy(payload, head, FERRY_SHM_FIRST_LINE);
        return;
    }
    size_t early = FERRY_MIN(body_length, FERRY_SHM_FIRST_LINE - head_length);
    if (body_length > early)
        ferry_shm_copy_in(payload + FERRY_SHM_FIRST_LINE, body + early, body_length - early);
    ferry_shm_copy_short(payload, head, head_length);
    ferry_shm_copy_short(payload + head_length, body, early);
}

#endif
