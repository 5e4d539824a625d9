/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers and their channels. */
#ifndef FERRY_BTL_RDMA_CHANNEL_H
#define FERRY_BTL_RDMA_CHANNEL_H

#include "btl/rdma/state.h"

/* Makes the channel at first contact. NULL when memory is short, which has been reported. */
struct ferry_channel *ferry_channel_make(struct ferry_peer *peer, bool is_mirror);

static inline struct ferry_channel *ferry_channel_of(struct ferry_peer *peer)
{
    return peer->channel->peer ? peer->channel : ferry_channel_make(peer, false);
}

/* Returns false when memory is short. */
bool ferry_channel_make_lanes(struct ferry_channel *channel);

/* Has the chores connect it, unless that is under way. */
void ferry_channel_need(struct ferry_channel *channel);
bool ferry_channel_has_work(const struct ferry_channel *channel);
/* Puts every waiting bulk message into the backlog, so that nothing later overtakes it. */
void ferry_channel_admit_bulk(struct ferry_channel *channel);

/* A new link for messages is about to shake hands. */
void ferry_channel_restart(struct ferry_channel *channel, const struct ferry_link *link);
/* The peer's hello has come: what it has not got is queued again. Returns false if it claims too much. */
bool ferry_channel_resume(struct ferry_channel *channel, const struct ferry_hello *hello);
void ferry_channel_open(struct ferry_channel *channel, struct ferry_link *link);

/* Ends its connections for good, and finishes its work undone. */
void ferry_channel_end(struct ferry_channel *channel);
void ferry_channel_destroy(struct ferry_channel *channel);

#endif
