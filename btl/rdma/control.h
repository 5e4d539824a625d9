/* SPDX-License-Identifier: BSD-3-Clause */
/* Acting on a peer's control messages. */
#ifndef FERRY_BTL_RDMA_CONTROL_H
#define FERRY_BTL_RDMA_CONTROL_H

#include "btl/rdma/state.h"

/* Returns false if the channel has ended over it. */
bool ferry_control_take(struct ferry_link *link, uint8_t control, const void *payload, size_t length);

#endif
