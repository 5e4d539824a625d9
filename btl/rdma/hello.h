/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and writing the handshake. A struct ferry_hello in memory is in host order. */
#ifndef FERRY_BTL_RDMA_HELLO_H
#define FERRY_BTL_RDMA_HELLO_H

#include "btl/rdma/device.h"
#include "btl/rdma/wire.h"

/* Adds the magic and the version. */
struct ferry_hello_bytes ferry_hello_write(struct ferry_hello hello);

/* Returns the hello's own verdict, or FERRY_HELLO_WRONG_VERSION or FERRY_HELLO_INVALID. A request and an
 * acceptance must hold `token`, and have every field in range. */
enum ferry_verdict ferry_hello_read(const struct ferry_hello_bytes *bytes, uint64_t token,
                                    struct ferry_hello *hello);

#endif
