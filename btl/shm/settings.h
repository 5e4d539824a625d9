/* SPDX-License-Identifier: BSD-3-Clause */
/* What a user may set for the same-host transport, and what it counts. */
#ifndef FERRY_BTL_SHM_SETTINGS_H
#define FERRY_BTL_SHM_SETTINGS_H

#include "opal/base/counter.h"
#include "opal/base/option.h"

enum ferry_shm_single_copy { FERRY_SHM_SINGLE_COPY_AUTO, FERRY_SHM_SINGLE_COPY_NONE };
enum ferry_shm_bulk {
    FERRY_SHM_BULK_AUTO,
    FERRY_SHM_BULK_PIPELINE,
    FERRY_SHM_BULK_SHARE,
    FERRY_SHM_BULK_ALONE
};

struct ferry_shm_settings {
    int64_t shm_eager_limit;
    int64_t shm_ring_size;
    int64_t shm_max_rings;
    int64_t shm_ring_threshold;
    int shm_single_copy;
    int shm_bulk;
    bool shm_map_alloc_mem;
};

struct ferry_shm_counters {
    uint64_t peers, messages, bytes; /* sent, as messages */
    uint64_t put_bytes, get_bytes, atomics;
    uint64_t pipelined_bytes, attached_bytes, mapped_bytes; /* how the bytes put and got were moved */
    uint64_t rings, stalls;
};

extern const struct ferry_options ferry_shm_options;
extern const struct ferry_counters ferry_shm_counter_table;

#endif
