/* SPDX-License-Identifier: BSD-3-Clause */
/* Timers for code that has no clock: one that is started counts from the next run. */
#ifndef FERRY_BTL_VERBS_TIMER_H
#define FERRY_BTL_VERBS_TIMER_H

#include "opal/base/list.h"

struct ferry_timer {
    struct ferry_list link;
    uint64_t when; /* the delay while it is fresh, and then the deadline */
    void (*fire)(struct ferry_timer *timer);
};

struct ferry_timers {
    struct ferry_list fresh, running;
    uint64_t earliest; /* no running timer is due before this */
};

void ferry_timers_init(struct ferry_timers *timers);
/* A timer that fires may start and stop any timer. */
void ferry_timers_run(struct ferry_timers *timers, uint64_t now);

static inline bool ferry_timers_are_pending(const struct ferry_timers *timers)
{
    return !ferry_list_is_empty(&timers->fresh) || !ferry_list_is_empty(&timers->running);
}

static inline void ferry_timer_stop(struct ferry_timer *timer)
{
    ferry_list_remove(&timer->link);
}

static inline void ferry_timer_start(struct ferry_timers *timers, struct ferry_timer *timer, uint64_t delay)
{
    ferry_timer_stop(timer);
    timer->when = delay;
    ferry_list_append(&timers->fresh, &timer->link);
}

#endif
