/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/counters.h"

#include "btl/mca/rdma_module.h"
#include "btl/mca/shm_module.h"
#include "opal/host/variables.h"

struct ferry_shm_counters ferry_counters_of_shm(void)
{
    struct ferry_shm_counters counters = *ferry_shm_module_counters();
    counters.bytes += counters.put_bytes + counters.get_bytes + counters.atomics * sizeof(uint64_t);
    return counters;
}

struct ferry_rdma_counters ferry_counters_of_rdma(void)
{
    const struct ferry_rdma *engine = ferry_rdma_module.engine;
    struct ferry_rdma_counters counters =
        engine ? *ferry_rdma_counters(engine) : ferry_rdma_module.last_counters;
    counters.bytes += counters.put_bytes + counters.get_bytes + counters.atomics * sizeof(uint64_t);
    return counters;
}

static uint64_t field_at(const void *counters, size_t offset)
{
    uint64_t value;
    memcpy(&value, (const char *)counters + offset, sizeof value);
    return value;
}

static uint64_t read_shm(size_t offset)
{
    const struct ferry_shm_counters counters = ferry_counters_of_shm();
    return field_at(&counters, offset);
}

static uint64_t read_device(enum ferry_device_kind kind, size_t offset)
{
    const struct ferry_rdma_counters counters = ferry_counters_of_rdma();
    return ferry_devices_kind() == kind ? field_at(&counters, offset) : 0;
}

static uint64_t read_verbs(size_t offset)
{
    return read_device(FERRY_DEVICE_VERBS, offset);
}

static uint64_t read_dat(size_t offset)
{
    return read_device(FERRY_DEVICE_DAT, offset);
}

void ferry_counters_register(const mca_base_component_t *component)
{
    ferry_host_register_gathered(component, "", &ferry_shm_counter_table, read_shm);
    ferry_host_register_gathered(component, "verbs_", &ferry_rdma_counter_table, read_verbs);
    ferry_host_register_gathered(component, "dat_", &ferry_rdma_counter_table, read_dat);
}
