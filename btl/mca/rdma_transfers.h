/* SPDX-License-Identifier: BSD-3-Clause */
/* Put, get and atomics over the RDMA engine, with Open MPI's callbacks. Call these with no lock held. */
#ifndef FERRY_BTL_MCA_RDMA_TRANSFERS_H
#define FERRY_BTL_MCA_RDMA_TRANSFERS_H

#include "btl/mca/handle.h"

/* A callback and its arguments, but for the status. */
struct ferry_completion {
    mca_btl_base_rdma_completion_fn_t function; /* may be NULL */
    mca_btl_base_module_t *module;
    struct mca_btl_base_endpoint_t *endpoint;
    void *local;
    mca_btl_base_registration_handle_t *local_handle;
    void *context, *data;
};

FERRY_INLINE void ferry_complete(const struct ferry_completion *completion, int status)
{
    if (completion->function)
        completion->function(completion->module, completion->endpoint, completion->local,
                             completion->local_handle, completion->context, completion->data, status);
}

struct ferry_rdma_target {
    struct ferry_peer *peer;
    uint64_t address;
    const void *key; /* a struct ferry_remote_key, perhaps not aligned */
};

/* Each returns OPAL_SUCCESS, and then the callback comes from progress, or OPAL_ERR_OUT_OF_RESOURCE if malloc
 * fails. The local memory is the completion's. Without a local handle it is registered here, or copied if it
 * is small. */
int ferry_rdma_transfer(enum ferry_op_kind kind, const struct ferry_rdma_target *target, size_t length,
                        const struct ferry_completion *completion);
/* The old value goes to the local memory, if there is any. */
int ferry_rdma_atomic(const struct ferry_rdma_target *target, const struct ferry_atomic *atomic,
                      const struct ferry_completion *completion);

void ferry_rdma_offer_transfers(mca_btl_base_module_t *module);
/* After the engine has closed. */
void ferry_rdma_close_transfers(void);

#endif
