/* SPDX-License-Identifier: BSD-3-Clause */
/* The regions that peers may ask for by message. */
#ifndef FERRY_BTL_RDMA_REGION_H
#define FERRY_BTL_RDMA_REGION_H

#include "btl/rdma/state.h"

/* NULL unless the request names a region that holds all `length` bytes and allows `access`. */
const struct ferry_region *ferry_region_find(const struct ferry_rdma *engine,
                                             const struct ferry_request *request, size_t length,
                                             unsigned access);

bool ferry_atomics_are_global(const struct ferry_rdma *engine);

#endif
