/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory for the RDMA engine's own buffers, from the mpool that btl_ferry_mpool_hints chooses. One call at a
 * time. */
#ifndef FERRY_BTL_MCA_BUFFERS_H
#define FERRY_BTL_MCA_BUFFERS_H

#include "opal/base/compiler.h"

/* `numa_node` may be -1. */
void ferry_buffers_open(int numa_node);
void ferry_buffers_close(void);

/* Page-aligned, or NULL. */
void *ferry_buffers_allocate(size_t size);
void ferry_buffers_release(void *memory, size_t size);
size_t ferry_buffers_size(void);

/* What ferry's mpool has handed out, to anyone. False if it is not loaded. */
bool ferry_buffers_describe(char *text, size_t size);

#endif
