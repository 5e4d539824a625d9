/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ends of a ring, which has one writer, or of the queue, which has many.
 *
 * A record is published by one release store of its stamp, and read in place. Room comes back by a release
 * store of the tail, an eighth of the ring at a time. Old payload must never pass for a stamp: a ring's
 * writer checks the place behind each record before it publishes that, and the queue's reader wipes what it
 * has read. */
#ifndef FERRY_BTL_SHM_RING_H
#define FERRY_BTL_SHM_RING_H

#include "btl/shm/layout.h"
#include "opal/base/compiler.h"

enum { FERRY_SHM_PREFETCH = 1024 }; /* bytes of a record that either end asks for ahead of need */

struct ferry_shm_peer;

struct ferry_shm_outlet {
    uint64_t head;
    uint64_t end;   /* of the record that has been started */
    uint64_t limit; /* of the room known to be free. Always 0 for the queue, which has no fast path. */
    uint64_t mask;
    char *lines; /* NULL in an outlet that takes nothing */
    uint64_t *tail;
    uint64_t *shared_head; /* NULL for a ring */
    uint64_t sender;
};

/* `next` and `stamp` are also read with no lock, to see whether there is anything to do. */
struct ferry_shm_inlet {
    struct ferry_shm_record *next;
    uint32_t stamp;
    uint64_t position, mask;
    uint64_t return_at; /* the position at which to store the tail again */
    char *lines;
    uint64_t *tail;
    struct ferry_shm_peer *peer; /* NULL for the queue */
};

/* In a ring, two of the shortest records share a line, so a stream of them moves half as many. Any other
 * record ends with its last line. */
FERRY_INLINE uint64_t ferry_shm_end(uint64_t position, size_t length)
{
    size_t size = sizeof(struct ferry_shm_record) + length;
    if (size <= FERRY_SHM_LINE / 2)
        return position + FERRY_SHM_LINE / 2;
    return ((position + size - 1) | (FERRY_SHM_LINE - 1)) + 1;
}

FERRY_INLINE size_t ferry_shm_queue_span(size_t length)
{
    return ferry_round_up(sizeof(struct ferry_shm_record) + length + sizeof(uint64_t), FERRY_SHM_LINE);
}

FERRY_INLINE struct ferry_shm_record *ferry_shm_record_at(char *lines, uint64_t mask, uint64_t position)
{
    return (struct ferry_shm_record *)(void *)(lines + (position & mask));
}

FERRY_INLINE char *ferry_shm_payload(struct ferry_shm_record *record)
{
    return (char *)(record + 1);
}

FERRY_INLINE uint64_t *ferry_shm_queue_sender(struct ferry_shm_record *record, size_t length)
{
    return (uint64_t *)(void *)((char *)record + ferry_shm_queue_span(length)) - 1;
}

FERRY_INLINE bool ferry_shm_outlet_has_room(const struct ferry_shm_outlet *outlet, size_t length)
{
    return ferry_shm_end(outlet->head, length) <= outlet->limit;
}

/* Starts a record in a ring that has room. */
FERRY_INLINE struct ferry_shm_record *ferry_shm_outlet_begin(struct ferry_shm_outlet *outlet, size_t length)
{
    uint64_t end = outlet->end = ferry_shm_end(outlet->head, length);
    struct ferry_shm_record *record = ferry_shm_record_at(outlet->lines, outlet->mask, outlet->head);
    struct ferry_shm_record *behind = ferry_shm_record_at(outlet->lines, outlet->mask, end);
    if (ferry_unlikely(behind->stamp == ferry_shm_stamp(end)))
        behind->stamp = 0;
    return record;
}

/* Starts a record in a ring or the queue, or returns NULL for want of room. It must then be published. */
struct ferry_shm_record *ferry_shm_outlet_reserve(struct ferry_shm_outlet *outlet, size_t length);

/* `length` is what was reserved. */
FERRY_INLINE void ferry_shm_outlet_publish(struct ferry_shm_outlet *outlet, struct ferry_shm_record *record,
                                           enum ferry_shm_kind kind, uint8_t tag, size_t length)
{
    uint64_t position = outlet->head;
    outlet->head = outlet->end;
    record->length = (uint16_t)length;
    record->tag = tag;
    record->kind = (uint8_t)kind;
    __atomic_store_n(&record->stamp, ferry_shm_stamp(position), __ATOMIC_RELEASE);
}

void ferry_shm_outlet_to_queue(struct ferry_shm_outlet *outlet, struct ferry_shm_header *segment,
                               uint64_t sender);
void ferry_shm_outlet_to_ring(struct ferry_shm_outlet *outlet, struct ferry_shm_header *segment,
                              unsigned index);
void ferry_shm_inlet_from_queue(struct ferry_shm_inlet *inlet, struct ferry_shm_header *segment);
void ferry_shm_inlet_from_ring(struct ferry_shm_inlet *inlet, struct ferry_shm_header *segment,
                               unsigned index, struct ferry_shm_peer *peer);
void ferry_shm_inlet_copy(struct ferry_shm_inlet *to, const struct ferry_shm_inlet *from);

/* The next record, or NULL. */
FERRY_INLINE struct ferry_shm_record *ferry_shm_inlet_peek(const struct ferry_shm_inlet *inlet)
{
    struct ferry_shm_record *record = inlet->next;
    return __atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE) == inlet->stamp ? record : NULL;
}

/* Returns whether it is time for ferry_shm_inlet_return_room. */
FERRY_INLINE bool ferry_shm_inlet_move(struct ferry_shm_inlet *inlet, uint64_t position)
{
    inlet->position = position;
    __atomic_store_n(&inlet->next, ferry_shm_record_at(inlet->lines, inlet->mask, position),
                     __ATOMIC_RELAXED);
    __atomic_store_n(&inlet->stamp, ferry_shm_stamp(position), __ATOMIC_RELAXED);
    return position >= inlet->return_at;
}

/* The same, past a record in a ring. */
FERRY_INLINE bool ferry_shm_inlet_pass(struct ferry_shm_inlet *inlet, size_t length)
{
    return ferry_shm_inlet_move(inlet, ferry_shm_end(inlet->position, length));
}

/* The same for the queue. */
bool ferry_shm_inlet_wipe_and_pass(struct ferry_shm_inlet *inlet, size_t length);
void ferry_shm_inlet_return_room(struct ferry_shm_inlet *inlet);

#endif
