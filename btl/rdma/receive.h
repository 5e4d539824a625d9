/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling for what has arrived, checking it and handing it on. */
#ifndef FERRY_BTL_RDMA_RECEIVE_H
#define FERRY_BTL_RDMA_RECEIVE_H

#include "btl/rdma/state.h"

/* Polls everything until it is empty. */
void ferry_receive_all(struct ferry_rdma *engine);

/* Calls back for all finished work, and returns how much there was. */
int ferry_tasks_finish(struct ferry_rdma *engine);

/* Releases the messages before number `delivered`. Returns false if they have not all been sent. */
bool ferry_channel_acknowledged(struct ferry_channel *channel, uint16_t delivered);

#endif
