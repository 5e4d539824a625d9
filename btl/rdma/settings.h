/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of the RDMA protocol, whichever device carries it. */
#ifndef FERRY_BTL_RDMA_SETTINGS_H
#define FERRY_BTL_RDMA_SETTINGS_H

#include "opal/base/option.h"

enum ferry_atomics_mode { FERRY_ATOMICS_AUTO, FERRY_ATOMICS_MESSAGES };

struct ferry_rdma_settings {
    int64_t eager_limit, max_send_size;
    char *receive_queues;
    int64_t use_eager_rdma; /* -1 where the device makes it safe, 0 never, 1 always */
    int64_t eager_rdma_threshold, max_eager_rdma, eager_rdma_num;
    bool use_message_coalescing;
    int atomics;
    int64_t stripe_size;
    int64_t link_timeout, recovery_timeout; /* seconds */
};

extern const struct ferry_options ferry_rdma_options;

#endif
