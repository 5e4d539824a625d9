/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/timer.h"

void ferry_timers_init(struct ferry_timers *timers)
{
    ferry_list_init(&timers->fresh);
    ferry_list_init(&timers->running);
    timers->earliest = UINT64_MAX;
}

static struct ferry_timer *timer_at(struct ferry_list *node)
{
    return FERRY_CONTAINER(node, struct ferry_timer, link);
}

void ferry_timers_run(struct ferry_timers *timers, uint64_t now)
{
    struct ferry_list due;
    ferry_list_for_each (node, &timers->fresh) {
        timer_at(node)->when += now;
        timers->earliest = FERRY_MIN(timers->earliest, timer_at(node)->when);
    }
    ferry_list_splice(&timers->running, &timers->fresh);
    if (now < timers->earliest)
        return;

    ferry_list_init(&due);
    timers->earliest = UINT64_MAX;
    ferry_list_for_each_safe (node, &timers->running) {
        if (timer_at(node)->when > now) {
            timers->earliest = FERRY_MIN(timers->earliest, timer_at(node)->when);
            continue;
        }
        ferry_list_remove(node);
        ferry_list_append(&due, node);
    }
    for (struct ferry_list *node; (node = ferry_list_take(&due));)
        timer_at(node)->fire(timer_at(node));
}
