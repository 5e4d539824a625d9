/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/system.h"

#include "btl/verbs/ip.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LOCAL_DISTANCE = 10, REMOTE_DISTANCE = 20 };

static uint8_t prefix_of(const struct sockaddr *netmask)
{
    struct in6_addr mask;
    int bits = 0;
    if (!ferry_ip_from_socket(netmask, &mask))
        return FERRY_IP_BITS;
    for (size_t i = 0; i < sizeof mask; i++)
        bits += netmask->sa_family == AF_INET && i < FERRY_IPV4_MAPPED_BITS / 8
                    ? 8
                    : __builtin_popcount(mask.s6_addr[i]);
    return (uint8_t)bits;
}

struct ferry_interface *ferry_system_interfaces(size_t *count)
{
    struct ifaddrs *all;
    size_t most = 1;
    *count = 0;
    if (getifaddrs(&all))
        return NULL;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        most++;
    struct ferry_interface *interfaces = calloc(most, sizeof *interfaces);
    for (const struct ifaddrs *each = all; each && interfaces; each = each->ifa_next) {
        struct ferry_interface *interface = &interfaces[*count];
        if (!(each->ifa_flags & IFF_UP) || !ferry_ip_from_socket(each->ifa_addr, &interface->ip))
            continue;
        snprintf(interface->name, sizeof interface->name, "%s", each->ifa_name);
        interface->prefix = prefix_of(each->ifa_netmask);
        ++*count;
    }
    freeifaddrs(all);
    return interfaces;
}

bool ferry_system_has_carrier(const char *interface)
{
    struct ifreq request = {0};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return true;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    bool is_known = !ioctl(fd, SIOCGIFFLAGS, &request);
    close(fd);
    return !is_known || request.ifr_flags & IFF_RUNNING;
}

/* Or -1. */
static int64_t number_in(const char *path)
{
    char line[32];
    int64_t number;
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    bool is_read = fgets(line, sizeof line, file) && ferry_text_number(ferry_text_of(line), &number);
    fclose(file);
    return is_read ? number : -1;
}

int ferry_system_numa_node(const struct ibv_device *device)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/device/numa_node", device->ibdev_path);
    return (int)number_in(path);
}

static unsigned distance_to(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, hwloc_obj_t node)
{
    struct hwloc_distances_s *matrix;
    unsigned matrices = 1;
    hwloc_uint64_t least = UINT_MAX, there, back;
    if (hwloc_bitmap_intersects(cpus, node->cpuset))
        return LOCAL_DISTANCE;
    if (hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &matrices, &matrix,
                                    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) ||
        !matrices)
        return REMOTE_DISTANCE;
    for (unsigned i = 0; i < matrix->nbobjs; i++)
        if (hwloc_bitmap_intersects(cpus, matrix->objs[i]->cpuset) &&
            !hwloc_distances_obj_pair_values(matrix, matrix->objs[i], node, &there, &back))
            least = FERRY_MIN(least, there);
    hwloc_distances_release(topology, matrix);
    return least == UINT_MAX ? REMOTE_DISTANCE : (unsigned)least;
}

void ferry_system_distances(const cpu_set_t *cpus, struct ferry_verbs_port *ports, size_t count)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology))
        return;
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    /* A device may hang on a node that this job was not given. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (set && !hwloc_topology_load(topology)) {
        hwloc_cpuset_from_glibc_sched_affinity(topology, set, cpus, sizeof *cpus);
        for (size_t i = 0; i < count; i++) {
            hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, (unsigned)ports[i].numa_node);
            ports[i].distance = node ? distance_to(topology, set, node) : 0;
        }
    }
    hwloc_bitmap_free(set);
    hwloc_topology_destroy(topology);
}

uint64_t ferry_system_lock_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
}

/* It slows every registration, so only a host with such pages reserved gets it. */
void ferry_system_announce_huge_pages(void)
{
    if (number_in("/proc/sys/vm/nr_hugepages") > 0)
        setenv("RDMAV_HUGEPAGES_SAFE", "1", 0);
}
