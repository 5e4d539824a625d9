/* SPDX-License-Identifier: BSD-3-Clause */
/* The virtual clock, its timers in a binary heap, and the generator behind every choice. */
#include "test/model/fabric/world.h"

struct slot {
    uint64_t due;
    struct fabric_timer *timer;
};

static struct {
    struct slot *heap; /* from index 1 */
    uint32_t size, capacity;
    uint64_t random;
} schedule;

void fabric_schedule_reset(uint64_t seed)
{
    schedule.heap = NULL;
    schedule.size = schedule.capacity = 0;
    fabric_reseed(seed);
}

void fabric_reseed(uint64_t seed)
{
    schedule.random = seed * UINT64_C(0xd1342543de82ef95);
}

/* SplitMix64. */
uint64_t fabric_random(uint64_t bound)
{
    uint64_t bits = schedule.random += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ (bits >> 31)) % bound;
}

/* Mostly short, with a long tail that lets unrelated events overtake each other. */
uint64_t fabric_latency(void)
{
    return 50 + fabric_random(fabric_chance(3) ? 40 * FABRIC_US : FABRIC_US);
}

static void place(uint32_t position, struct slot slot)
{
    schedule.heap[position] = slot;
    slot.timer->position = position;
}

static void settle(uint32_t position, struct slot slot)
{
    for (; position > 1 && schedule.heap[position / 2].due > slot.due; position /= 2)
        place(position, schedule.heap[position / 2]);
    for (uint32_t child; (child = position * 2) <= schedule.size; position = child) {
        if (child < schedule.size && schedule.heap[child + 1].due < schedule.heap[child].due)
            child++;
        if (schedule.heap[child].due >= slot.due)
            break;
        place(position, schedule.heap[child]);
    }
    place(position, slot);
}

void fabric_timer_start(struct fabric_timer *timer, uint64_t delay)
{
    if (schedule.size + 1 >= schedule.capacity) {
        uint32_t capacity = schedule.capacity * 2 + 64;

        schedule.heap = fabric_grow(schedule.heap, schedule.capacity * sizeof(struct slot),
                                    capacity * sizeof(struct slot));
        schedule.capacity = capacity;
    }
    settle(timer->position ? timer->position : ++schedule.size,
           (struct slot){fabric_world.now + delay, timer});
}

void fabric_timer_stop(struct fabric_timer *timer)
{
    uint32_t position = timer->position;

    if (!position)
        return;
    struct slot last = schedule.heap[schedule.size--];

    timer->position = 0;
    if (last.timer != timer)
        settle(position, last);
}

uint64_t fabric_now(void)
{
    return fabric_world.now;
}

uint64_t fabric_next_event(void)
{
    return schedule.size ? schedule.heap[1].due : FABRIC_NEVER;
}

bool fabric_step(void)
{
    if (!schedule.size)
        return false;
    struct slot first = schedule.heap[1];

    fabric_world.now = first.due;
    fabric_timer_stop(first.timer);
    first.timer->fire(first.timer);
    return true;
}

void fabric_run_for(uint64_t nanoseconds)
{
    uint64_t end = fabric_world.now + nanoseconds;

    while (fabric_next_event() <= end)
        fabric_step();
    fabric_world.now = end;
}
