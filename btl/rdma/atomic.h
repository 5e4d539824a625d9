/* SPDX-License-Identifier: BSD-3-Clause */
/* Atomics at their origin. Those for one peer run in order, one at a time: the first in channel->atomics. */
#ifndef FERRY_BTL_RDMA_ATOMIC_H
#define FERRY_BTL_RDMA_ATOMIC_H

#include "btl/rdma/state.h"

void ferry_atomic_start(struct ferry_channel *channel);
/* The adapter has answered, or its queue pair has been destroyed first. */
void ferry_atomic_completed(struct ferry_channel *channel);
void ferry_atomic_lost(struct ferry_link *link);
void ferry_atomic_finish(struct ferry_channel *channel, uint64_t old, bool failed);

#endif
