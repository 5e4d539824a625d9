/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpool/numa.h"

#include <hwloc.h>
#include <stdio.h>
#include <string.h>

bool ferry_numa_matters(void)
{
    char nodes[64];
    FILE *file = fopen("/sys/devices/system/node/online", "re");
    if (!file)
        return false;
    bool are_several = fgets(nodes, sizeof nodes, file) && strpbrk(nodes, ",-");
    fclose(file);
    return are_several;
}

static bool load(struct ferry_numa *numa)
{
    if (numa->topology || numa->has_failed)
        return !numa->has_failed;
    numa->has_failed = hwloc_topology_init(&numa->topology) != 0;
    if (numa->has_failed)
        return false;
    hwloc_topology_set_all_types_filter(numa->topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    numa->has_failed = hwloc_topology_load(numa->topology) != 0;
    return !numa->has_failed;
}

static bool find_nodes(hwloc_topology_t topology, int node, hwloc_nodeset_t nodes)
{
    if (node != FERRY_NODE_OF_RANK)
        return hwloc_bitmap_only(nodes, (unsigned)node) == 0;
    hwloc_cpuset_t processors = hwloc_bitmap_alloc();
    bool is_found = processors && hwloc_get_cpubind(topology, processors, HWLOC_CPUBIND_THREAD) == 0 &&
                    hwloc_cpuset_to_nodeset(topology, processors, nodes) == 0;
    hwloc_bitmap_free(processors);
    return is_found;
}

bool ferry_numa_place(struct ferry_numa *numa, void *start, size_t length, int node)
{
    hwloc_nodeset_t nodes = hwloc_bitmap_alloc();
    bool is_placed = nodes && load(numa) && find_nodes(numa->topology, node, nodes);
    /* A rank that may run on several nodes is best served by the first touch. */
    if (is_placed && hwloc_bitmap_weight(nodes) == 1)
        is_placed = hwloc_set_area_membind(numa->topology, start, length, nodes, HWLOC_MEMBIND_BIND,
                                           HWLOC_MEMBIND_BYNODESET) == 0;
    hwloc_bitmap_free(nodes);
    return is_placed;
}

void ferry_numa_release(struct ferry_numa *numa)
{
    if (numa->topology)
        hwloc_topology_destroy(numa->topology);
    *numa = (struct ferry_numa){0};
}
