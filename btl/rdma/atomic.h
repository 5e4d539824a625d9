/* SPDX-License-Identifier: BSD-3-Clause */
/* Atomics at their origin. Those for one peer are applied in order. */
#ifndef FERRY_BTL_RDMA_ATOMIC_H
#define FERRY_BTL_RDMA_ATOMIC_H

#include "btl/rdma/state.h"

void ferry_atomics_start(struct ferry_channel *channel);
/* The adapter has answered, or its queue pair has been destroyed first. */
void ferry_atomic_completed(struct ferry_channel *channel, struct ferry_piece *piece);
void ferry_atomic_lost(struct ferry_link *link, struct ferry_piece *piece);
void ferry_atomic_finish(struct ferry_channel *channel, struct ferry_piece *piece, uint64_t old, bool failed);

#endif
