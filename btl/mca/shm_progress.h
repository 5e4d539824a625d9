/* SPDX-License-Identifier: BSD-3-Clause */
/* The same-host module's progress. Its idle part is inline, so that it costs no call beside another
 * transport. */
#ifndef FERRY_BTL_MCA_SHM_PROGRESS_H
#define FERRY_BTL_MCA_SHM_PROGRESS_H

#include "btl/mca/shm_internal.h"
#include "btl/shm/receive.h"

/* `ready` gets the first inlet that holds a record, or NULL. */
FERRY_INLINE bool ferry_shm_module_has_work(struct ferry_shm_inlet **ready)
{
    struct ferry_shm *shm = &ferry_shm_module.shm;
    *ready = ferry_shm_next_ready(shm, shm->inlets);
    return *ready || ferry_shm_has_chores(shm);
}

/* Returns how much happened. */
int ferry_shm_module_work(struct ferry_shm_inlet *ready);

#endif
