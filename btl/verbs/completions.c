/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/completions.h"

#include "btl/verbs/adapter.h"

#include <errno.h>
#include <stdlib.h>

enum { GROWTH = 4 };

/* Drivers add one entry and round up to a power of two. */
static uint32_t fitting(const struct ferry_completions *all, uint64_t entries)
{
    uint64_t size = 1;
    while (size < entries)
        size = size * 2 + 1;
    return (uint32_t)FERRY_MIN(size, all->most_entries);
}

static uint32_t capacity(const struct ferry_cq *cq)
{
    return (uint32_t)cq->queue->cqe;
}

static struct ferry_cq *add_queue(struct ferry_completions *all, uint64_t entries)
{
    struct ferry_cq *cq = calloc(1, sizeof *cq);
    if (!cq)
        return NULL;
    ferry_preset_errno();
    cq->queue = ibv_create_cq(all->channel->context, (int)fitting(all, entries), all, all->channel, 0);
    if (!cq->queue) {
        free(cq);
        return NULL;
    }
    if (!all->first)
        all->first = all->turn = cq;
    cq->next = all->first->next ? all->first->next : cq;
    all->first->next = cq;
    cq->reserved = all->shared_depth;
    all->count++;
    return cq;
}

int ferry_completions_open(struct ferry_completions *all, struct ibv_context *context, uint32_t most_entries,
                           uint32_t shared_depth, uint32_t entries)
{
    *all = (struct ferry_completions){.most_entries = most_entries, .shared_depth = shared_depth};
    all->channel = ibv_create_comp_channel(context);
    return all->channel && add_queue(all, entries) ? 0 : errno;
}

void ferry_completions_close(struct ferry_completions *all)
{
    for (struct ferry_cq *cq = all->first, *next; all->count; all->count--, cq = next) {
        next = cq->next;
        ibv_destroy_cq(cq->queue);
        free(cq);
    }
    if (all->channel)
        ibv_destroy_comp_channel(all->channel);
    *all = (struct ferry_completions){0};
}

static struct ferry_cq *newest(const struct ferry_completions *all)
{
    return all->first->next;
}

static bool resize(struct ferry_completions *all, struct ferry_cq *cq, uint64_t entries)
{
    if (all->cannot_resize || fitting(all, entries) <= capacity(cq))
        return false;
    int error = abs(ibv_resize_cq(cq->queue, (int)fitting(all, entries)));
    all->cannot_resize = error == EOPNOTSUPP || error == ENOSYS;
    return !error;
}

static bool has_room(const struct ferry_cq *cq, uint32_t entries)
{
    return cq->reserved + entries <= capacity(cq);
}

/* A large step first, and if memory is short the least that will do. */
static struct ferry_cq *make_room(struct ferry_completions *all, uint32_t entries)
{
    struct ferry_cq *cq = newest(all);
    uint64_t needed = (uint64_t)cq->reserved + entries,
             step = FERRY_MAX(needed, (uint64_t)capacity(cq) * GROWTH);
    if (needed <= all->most_entries && (resize(all, cq, step) || resize(all, cq, needed)) &&
        has_room(cq, entries))
        return cq;
    errno = ENOSPC;
    if (all->shared_depth + entries > all->most_entries)
        return NULL;
    cq = add_queue(all, step);
    return cq ? cq : add_queue(all, all->shared_depth + entries);
}

struct ferry_cq *ferry_completions_reserve(struct ferry_completions *all, uint32_t entries)
{
    struct ferry_cq *cq = all->first;
    for (uint32_t left = all->count; left && !has_room(cq, entries); left--)
        cq = cq->next;
    if (!has_room(cq, entries))
        cq = make_room(all, entries);
    if (cq)
        cq->reserved += entries;
    return cq;
}

void ferry_completions_grow_ahead(struct ferry_completions *all)
{
    struct ferry_cq *cq = newest(all);
    if (!has_room(cq, capacity(cq) / 8))
        resize(all, cq, (uint64_t)capacity(cq) * GROWTH);
}

/* Takes the queues in turn, so that neither can one starve nor does an idle poll cost more with many. */
static int poll_in_turn(struct ibv_cq *first, int most, struct ibv_wc *completions)
{
    struct ferry_completions *all = first->cq_context;
    int total = 0;
    if (all->draining)
        ferry_completions_sweep(all);
    do {
        struct ferry_cq *cq = all->turn;
        int polled = ibv_poll_cq(cq->queue, most - total, completions + total);
        if (polled < 0)
            return total ? total : polled;
        all->turn = cq->next;
        total += polled;
        if (total == most) {
            ferry_completions_sweep(all);
            break;
        }
        cq->reserved -= cq->leftover;
        cq->leftover = 0;
        all->to_sweep -= all->to_sweep > 0;
    } while (all->to_sweep);
    return total;
}

void ferry_completions_publish(const struct ferry_completions *all, struct ferry_rail *rail)
{
    rail->completions = all->first->queue;
    rail->poll = all->count > 1 || all->first->leftover ? poll_in_turn : all->channel->context->ops.poll_cq;
}

void ferry_completions_sweep(struct ferry_completions *all)
{
    all->to_sweep = all->count;
}

/* If this fails, the sleeper's own time limit wakes it. */
void ferry_completions_arm(struct ferry_completions *all)
{
    struct ferry_cq *cq = all->first;
    for (uint32_t left = all->count; left; left--, cq = cq->next)
        ibv_req_notify_cq(cq->queue, 0);
    ferry_completions_sweep(all);
}

bool ferry_completions_read_events(struct ferry_completions *all, const struct ibv_cq *watched)
{
    struct ibv_cq *queue;
    void *context;
    bool was_watched = false;
    while (!ibv_get_cq_event(all->channel, &queue, &context)) {
        ibv_ack_cq_events(queue, 1);
        was_watched |= queue == watched;
    }
    return was_watched;
}
