/* SPDX-License-Identifier: BSD-3-Clause */
/* The BTL module over the RDMA engine. Its endpoints are the engine's peers.
 *
 * One lock guards the engine. It is dropped around every callback into Open MPI, which sends from them. */
#ifndef FERRY_BTL_MCA_RDMA_MODULE_H
#define FERRY_BTL_MCA_RDMA_MODULE_H

#include "btl/mca/devices.h"
#include "btl/mca/lock.h"
#include "btl/rdma/engine.h"
#include "opal/host/btl.h"

struct ferry_rdma_module {
    mca_btl_base_module_t super;
    struct ferry_rdma *engine; /* NULL unless it is open */
    unsigned tag_limit;        /* tags from here on are dropped: all of them once the PML has gone */
    pthread_mutex_t lock;
    struct ferry_devices devices;
    struct ferry_rdma_counters last_counters; /* once the engine has closed */
    char why_closed[FERRY_WHY_SIZE];
};

/* Hidden, so that the fast paths reach it without the global offset table. */
extern struct ferry_rdma_module ferry_rdma_module __attribute__((visibility("hidden")));

/* NULL leaves the reason in `why_closed`. The next two are harmless then. */
mca_btl_base_module_t *ferry_rdma_module_open(void);
/* Says goodbye to the peers and waits, with a deadline, for what is in flight. No callback is made from here
 * on. */
void ferry_rdma_module_leave(void);
void ferry_rdma_module_close(void);

/* The peer, or NULL with `why`. */
struct ferry_peer *ferry_rdma_module_peer(uint64_t id, char *why);

/* Has the rails' descriptors become readable on any traffic. Fills an array of FERRY_MAX_RAILS with them, and
 * returns the count. Run progress once more before sleeping, and ferry_rdma_wake after. */
unsigned ferry_rdma_module_arm(int *fds);

int ferry_rdma_module_progress_locked(void);

FERRY_INLINE int ferry_rdma_module_progress(void)
{
    if (ferry_host_is_threaded())
        return ferry_rdma_module_progress_locked();
    return ferry_rdma_progress(ferry_rdma_module.engine);
}

FERRY_INLINE bool ferry_rdma_module_is_leaving(void)
{
    return ferry_unlikely(!ferry_rdma_module.tag_limit);
}

FERRY_INLINE void ferry_rdma_lock(void)
{
    ferry_lock(&ferry_rdma_module.lock);
}

FERRY_INLINE void ferry_rdma_unlock(void)
{
    ferry_unlock(&ferry_rdma_module.lock);
}

#endif
