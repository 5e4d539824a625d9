/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/region.h"

bool ferry_atomics_are_global(const struct ferry_rdma *engine)
{
    for (unsigned at = 0; at < engine->port_count; at++)
        if (!engine->ports[at].rail->atomics_global)
            return false;
    return true;
}

/* Most adapters are atomic only against themselves, and after a failover another could be in use. */
static bool adapter_is_exact(const struct ferry_rdma *engine)
{
    for (unsigned at = 0; at < engine->port_count; at++)
        if (!engine->ports[at].rail->has_atomics)
            return false;
    return engine->settings->atomics == FERRY_ATOMICS_AUTO &&
           (engine->domain_count == 1 || ferry_atomics_are_global(engine));
}

bool ferry_rdma_expose(struct ferry_rdma *engine, struct ferry_region *region, bool adapter_atomics)
{
    uint32_t number;
    do
        number = ++engine->last_region;
    while (!number || ferry_table_find(&engine->regions, number));
    region->key = (struct ferry_remote_key){
        .region = ferry_le32(number),
        .serial = ferry_le32((engine->host.token + number) * UINT64_C(0xbf58476d1ce4e5b9) >> 32)};
    if (region->is_pinned) {
        region->key.flags = adapter_atomics && adapter_is_exact(engine)
                                ? FERRY_KEY_PINNED | FERRY_KEY_ADAPTER_ATOMICS
                                : FERRY_KEY_PINNED;
        for (unsigned at = 0; at < engine->domain_count; at++)
            region->key.keys[at] = ferry_le32(region->keys[at].remote);
    }
    return ferry_table_add(&engine->regions, number, region);
}

void ferry_rdma_withdraw(struct ferry_rdma *engine, struct ferry_region *region)
{
    ferry_table_remove(&engine->regions, ferry_le32(region->key.region));
}

const struct ferry_region *ferry_region_find(const struct ferry_rdma *engine,
                                             const struct ferry_request *request, size_t length,
                                             unsigned access)
{
    const struct ferry_region *region = ferry_table_find(&engine->regions, request->region);
    if (!region || ferry_le32(region->key.serial) != request->serial || !(region->access & access))
        return NULL;
    uint64_t offset = request->address - (uintptr_t)region->start;
    return offset <= region->length && length <= region->length - offset ? region : NULL;
}
