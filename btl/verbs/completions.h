/* SPDX-License-Identifier: BSD-3-Clause */
/* A rail's completion queues. Every request that a queue pair can hold has an entry reserved for it, so no
 * queue can overrun. There is one queue while the device can enlarge it, and more beyond that. */
#ifndef FERRY_BTL_VERBS_COMPLETIONS_H
#define FERRY_BTL_VERBS_COMPLETIONS_H

#include "btl/rdma/device.h"

struct ferry_cq {
    struct ferry_cq *next; /* in a ring */
    struct ibv_cq *queue;
    uint32_t reserved;
    uint32_t leftover; /* of that, for destroyed queue pairs whose completions may still be there */
};

struct ferry_completions {
    struct ibv_comp_channel *channel;
    struct ferry_cq *first, *turn; /* the latter is polled next */
    uint32_t count, most_entries;
    uint32_t shared_depth; /* reserved in every queue */
    uint32_t to_sweep;     /* queues that must be found empty before a poll may come back short */
    uint32_t draining;     /* fenced queue pairs: while there are any, every poll is a sweep */
    bool cannot_resize;
};

/* Returns 0 or an errno. Close them either way. */
int ferry_completions_open(struct ferry_completions *all, struct ibv_context *context, uint32_t most_entries,
                           uint32_t shared_depth, uint32_t entries);
void ferry_completions_close(struct ferry_completions *all);

/* NULL comes with errno. */
struct ferry_cq *ferry_completions_reserve(struct ferry_completions *all, uint32_t entries);
/* Enlarges a queue that is nearly all reserved, so that no handshake has to wait for that. */
void ferry_completions_grow_ahead(struct ferry_completions *all);

/* Gives the rail the cheapest way to poll that is correct for now. */
void ferry_completions_publish(const struct ferry_completions *all, struct ferry_rail *rail);
/* Of several queues an idle poll looks at one. After this, it comes back short only when all are empty. */
void ferry_completions_sweep(struct ferry_completions *all);
void ferry_completions_arm(struct ferry_completions *all);
/* Empties the channel. Returns whether an event was for `watched`. */
bool ferry_completions_read_events(struct ferry_completions *all, const struct ibv_cq *watched);

#endif
