/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/shm/ring.h"

enum { RETURNS_PER_LAP = 8 };

static uint64_t room_ends_at(const struct ferry_shm_outlet *outlet)
{
    return __atomic_load_n(outlet->tail, __ATOMIC_ACQUIRE) + outlet->mask + 1;
}

static struct ferry_shm_record *reserve_in_queue(struct ferry_shm_outlet *outlet, size_t length)
{
    size_t span = ferry_shm_queue_span(length);
    uint64_t head = __atomic_load_n(outlet->shared_head, __ATOMIC_RELAXED);
    do {
        if (head + span > room_ends_at(outlet))
            return NULL;
    } while (!__atomic_compare_exchange_n(outlet->shared_head, &head, head + span, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    outlet->head = head;
    struct ferry_shm_record *record = ferry_shm_record_at(outlet->lines, outlet->mask, head);
    *ferry_shm_queue_sender(record, length) = outlet->sender;
    return record;
}

struct ferry_shm_record *ferry_shm_outlet_reserve(struct ferry_shm_outlet *outlet, size_t length)
{
    ferry_assert(length <= FERRY_SHM_MAX_LENGTH);
    if (!outlet->lines)
        return NULL;
    if (outlet->shared_head)
        return reserve_in_queue(outlet, length);
    if (!ferry_shm_outlet_has_room(outlet, length))
        outlet->limit = room_ends_at(outlet);
    return ferry_shm_outlet_has_room(outlet, length) ? ferry_shm_outlet_begin(outlet, length) : NULL;
}

void ferry_shm_outlet_to_queue(struct ferry_shm_outlet *outlet, struct ferry_shm_header *segment,
                               uint64_t sender)
{
    *outlet = (struct ferry_shm_outlet){.mask = FERRY_SHM_QUEUE_SIZE - 1,
                                        .lines = (char *)segment + FERRY_SHM_QUEUE_OFFSET,
                                        .tail = &segment->queue_tail.value,
                                        .shared_head = &segment->queue_head.value,
                                        .sender = sender};
}

/* A ring that has been used before goes on where its last writer stopped. */
void ferry_shm_outlet_to_ring(struct ferry_shm_outlet *outlet, struct ferry_shm_header *segment,
                              unsigned index)
{
    uint64_t *tail = &segment->ring_tails[index].value;
    *outlet =
        (struct ferry_shm_outlet){.head = __atomic_load_n(tail, __ATOMIC_ACQUIRE),
                                  .mask = segment->ring_size - 1,
                                  .lines = (char *)segment + ferry_shm_ring_offset(segment->ring_size, index),
                                  .tail = tail};
}

static void start_inlet(struct ferry_shm_inlet *inlet, char *lines, uint64_t size, uint64_t *tail)
{
    inlet->lines = lines;
    inlet->mask = size - 1;
    inlet->tail = tail;
    inlet->position = __atomic_load_n(tail, __ATOMIC_RELAXED);
    inlet->return_at = inlet->position + size / RETURNS_PER_LAP;
    ferry_shm_inlet_move(inlet, inlet->position);
}

void ferry_shm_inlet_from_queue(struct ferry_shm_inlet *inlet, struct ferry_shm_header *segment)
{
    inlet->peer = NULL;
    start_inlet(inlet, (char *)segment + FERRY_SHM_QUEUE_OFFSET, FERRY_SHM_QUEUE_SIZE,
                &segment->queue_tail.value);
}

void ferry_shm_inlet_from_ring(struct ferry_shm_inlet *inlet, struct ferry_shm_header *segment,
                               unsigned index, struct ferry_shm_peer *peer)
{
    inlet->peer = peer;
    start_inlet(inlet, (char *)segment + ferry_shm_ring_offset(segment->ring_size, index), segment->ring_size,
                &segment->ring_tails[index].value);
}

void ferry_shm_inlet_copy(struct ferry_shm_inlet *to, const struct ferry_shm_inlet *from)
{
    to->position = from->position;
    to->mask = from->mask;
    to->return_at = from->return_at;
    to->lines = from->lines;
    to->tail = from->tail;
    to->peer = from->peer;
    ferry_shm_inlet_move(to, to->position);
}

bool ferry_shm_inlet_wipe_and_pass(struct ferry_shm_inlet *inlet, size_t length)
{
    size_t span = ferry_shm_queue_span(length);
    for (size_t at = 0; at < span; at += FERRY_SHM_LINE) {
        struct ferry_shm_record *line = ferry_shm_record_at(inlet->lines, inlet->mask, inlet->position + at);
        __atomic_store_n(&line->stamp, 0, __ATOMIC_RELAXED);
    }
    return ferry_shm_inlet_move(inlet, inlet->position + span);
}

void ferry_shm_inlet_return_room(struct ferry_shm_inlet *inlet)
{
    __atomic_store_n(inlet->tail, inlet->position, __ATOMIC_RELEASE);
    inlet->return_at = inlet->position + (inlet->mask + 1) / RETURNS_PER_LAP;
}
