/* SPDX-License-Identifier: BSD-3-Clause */
/* Limits follow the drivers' sources; where firmware decides, they are values that it commonly reports. */
#include "test/model/fabric/profile.h"

#define GIB (UINT32_C(1) << 30)

#define MELLANOX                                                                                        \
    .vendor = 0x02c9, .atomics = IBV_ATOMIC_HCA, .max_message = GIB, .max_sge = 30, .max_read_sge = 30, \
    .max_cqe = 4194303, .read_depth = 16, .srq = true, .last_wqe_event = true, .xrc = true,             \
    .cq_resize = true, .rounds_queues = true, .purges_completions = true, .pins_queues = true

#define MLX5                                                                                          \
    MELLANOX, .part = 4119, .max_inline = 828, .max_requests = 32768, .send_queue_bytes = 32768 * 64, \
              .data_in_order = true

#define IRDMA                                                                                              \
    .vendor = 0x8086, .part = 0x1592, .max_inline = 101, .max_message = 2 * GIB - 1, .max_requests = 4063, \
    .max_sge = 13, .max_cqe = 1048574, .read_depth = 64, .cq_resize = true, .purges_completions = true,    \
    .pins_queues = true, .mtu = IBV_MTU_1024

const struct fabric_profile fabric_mlx5 = {MLX5, .name = "mlx5", .wire = FABRIC_INFINIBAND,
                                           .mtu = IBV_MTU_4096};

const struct fabric_profile fabric_mlx5_roce = {MLX5, .name = "mlx5_roce", .wire = FABRIC_ROCE,
                                                .mtu = IBV_MTU_1024};

const struct fabric_profile fabric_mlx4 = {
    MELLANOX,     .name = "mlx4",    .wire = FABRIC_INFINIBAND, .mtu = IBV_MTU_2048,
    .part = 4099, .max_inline = 912, .max_requests = 16351,
};

const struct fabric_profile fabric_irdma = {IRDMA, .name = "irdma", .wire = FABRIC_IWARP, .max_read_sge = 1};

const struct fabric_profile fabric_irdma_roce = {IRDMA, .name = "irdma_roce", .wire = FABRIC_ROCE,
                                                 .max_read_sge = 13};

const struct fabric_profile fabric_cxgb4 = {
    .name = "cxgb4",
    .wire = FABRIC_IWARP,
    .vendor = 0x1425,
    .part = 0x6407,
    .mtu = IBV_MTU_1024,
    .max_inline = 280,
    .max_message = UINT32_MAX,
    .max_requests = 8192,
    .max_sge = 4,
    .max_read_sge = 1,
    .max_cqe = 65518,
    .read_depth = 32,
    .srq = true,
    .negative_errors = true,
    .refuses_after_error = true,
};

const struct fabric_profile fabric_qib = {
    .name = "qib",
    .wire = FABRIC_INFINIBAND,
    .vendor = 0x1175,
    .part = 29474,
    .mtu = IBV_MTU_2048,
    .atomics = IBV_ATOMIC_GLOB,
    .max_message = 2 * GIB,
    .max_requests = 16383,
    .max_sge = 96,
    .max_read_sge = 96,
    .max_cqe = 196607,
    .read_depth = 16,
    .srq = true,
    .srq_resize = true,
    .last_wqe_event = true,
    .cq_resize = true,
    .ignores_inline = true,
};

const struct fabric_profile fabric_efa = {
    .name = "efa",
    .wire = FABRIC_DATAGRAMS_ONLY,
    .vendor = 0x1d0f,
    .part = 0xefa0,
    .mtu = IBV_MTU_4096,
    .max_inline = 32,
    .max_message = 4096,
    .max_requests = 4096,
    .max_sge = 2,
    .max_cqe = 32768,
};
