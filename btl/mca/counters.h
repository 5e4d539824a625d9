/* SPDX-License-Identifier: BSD-3-Clause */
/* The transports' counters as users see them: a path's `bytes` are all that it carried, by any operation. */
#ifndef FERRY_BTL_MCA_COUNTERS_H
#define FERRY_BTL_MCA_COUNTERS_H

#include "btl/rdma/engine.h"
#include "btl/shm/settings.h"
#include "opal/host/ompi.h"

void ferry_counters_register(const mca_base_component_t *component);

/* At any time. */
struct ferry_shm_counters ferry_counters_of_shm(void);
struct ferry_rdma_counters ferry_counters_of_rdma(void);

#endif
