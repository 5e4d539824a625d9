/* SPDX-License-Identifier: BSD-3-Clause */
/* Which link carries the next piece of a put or get. */
#ifndef FERRY_BTL_RDMA_STRIPE_H
#define FERRY_BTL_RDMA_STRIPE_H

#include "btl/rdma/state.h"

/* For an operation of `total` bytes. Returns NULL while all are full, and otherwise sets the piece's length.
 */
struct ferry_link *ferry_stripe_choose(struct ferry_channel *channel, size_t total, size_t *length);

#endif
