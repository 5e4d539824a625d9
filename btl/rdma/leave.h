/* SPDX-License-Identifier: BSD-3-Clause */
/* The orderly end. A rank that leaves sends each peer a last message, and waits a while for its
 * acknowledgement. */
#ifndef FERRY_BTL_RDMA_LEAVE_H
#define FERRY_BTL_RDMA_LEAVE_H

#include "btl/rdma/state.h"

void ferry_channel_heard_bye(struct ferry_channel *channel);

/* While leaving: ends the channels that have nothing more to wait for. */
void ferry_leave_continue(struct ferry_rdma *engine);

#endif
