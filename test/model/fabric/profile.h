/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapters that the model imitates: what each can do, and its habits. */
#ifndef FERRY_TEST_MODEL_FABRIC_PROFILE_H
#define FERRY_TEST_MODEL_FABRIC_PROFILE_H

#include <infiniband/verbs.h>
#include <stdbool.h>

enum fabric_wire { FABRIC_INFINIBAND, FABRIC_ROCE, FABRIC_IWARP, FABRIC_DATAGRAMS_ONLY };

struct fabric_profile {
    const char *name;
    enum fabric_wire wire;
    uint32_t vendor, part;
    enum ibv_mtu mtu;
    enum ibv_atomic_cap atomics;
    uint32_t max_inline, max_message, max_requests, max_sge, max_read_sge, max_cqe;
    uint32_t send_queue_bytes; /* if not 0, larger requests mean fewer of them */
    uint8_t read_depth;
    bool srq, srq_resize, last_wqe_event, xrc, cq_resize;
    bool data_in_order;      /* the bytes of one write land front to back */
    bool ignores_inline;     /* grants 0 whatever is asked, and reads the buffer later all the same */
    bool rounds_queues;      /* grants the next power of two */
    bool purges_completions; /* destroying a queue pair deletes its unpolled completions */
    bool pins_queues;        /* rings count against the memlock limit */
    bool negative_errors;    /* posts return -errno */
    bool refuses_after_error;
};

extern const struct fabric_profile fabric_mlx5, fabric_mlx5_roce, fabric_mlx4, fabric_irdma,
    fabric_irdma_roce, fabric_cxgb4, fabric_qib, fabric_efa;

#endif
