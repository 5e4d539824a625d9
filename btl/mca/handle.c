/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/handle.h"

#include "btl/mca/rdma_module.h"
#include "btl/mca/spares.h"

static struct ferry_spares spares = FERRY_NO_SPARES;

static bool expose(struct ferry_handle *handle, enum ferry_exposure exposure)
{
    struct ferry_region *region = &handle->pinned.region;
    if (exposure != FERRY_EXPOSE_UNPINNED)
        ferry_pin(&handle->pinned);
    ferry_rdma_lock();
    bool is_exposed = ferry_rdma_expose(ferry_rdma_module.engine, region,
                                        exposure == FERRY_EXPOSE_ATOMIC && region->is_pinned);
    ferry_rdma_unlock();
    handle->keys.rdma = region->key;
    return is_exposed;
}

struct ferry_handle *ferry_handle_make(void *start, size_t length, unsigned access,
                                       enum ferry_exposure exposure)
{
    struct ferry_handle *handle = ferry_spares_take_or_make(&spares, sizeof *handle);
    if (!handle)
        return NULL;
    *handle = (struct ferry_handle){.pinned.region = {.start = start, .length = length, .access = access}};
    if (!ferry_rdma_module.engine || expose(handle, exposure))
        return handle;
    ferry_unpin(&handle->pinned);
    ferry_spares_give(&spares, handle);
    return NULL;
}

void ferry_handle_destroy(struct ferry_handle *handle)
{
    if (ferry_rdma_module.engine) {
        ferry_rdma_lock();
        ferry_rdma_withdraw(ferry_rdma_module.engine, &handle->pinned.region);
        ferry_rdma_unlock();
        ferry_unpin(&handle->pinned);
    }
    ferry_spares_give(&spares, handle);
}

void ferry_handles_close(void)
{
    ferry_spares_free(&spares);
}
