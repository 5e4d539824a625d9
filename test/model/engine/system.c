/* SPDX-License-Identifier: BSD-3-Clause */
/* Linked in place of btl/verbs/system.c, so that nothing about the real machine affects a trial. */
#include "btl/verbs/system.h"

#include "test/model/engine/cluster.h"

enum { MOST_PORTS = 8 };

static const struct rank *current;

void rank_enter(const struct rank *rank)
{
    current = rank;
    fabric_enter(rank->process);
}

struct ferry_interface *ferry_system_interfaces(size_t *count)
{
    struct ferry_interface *interfaces = calloc(1 + MOST_PORTS, sizeof *interfaces);
    const struct fabric_port *port;

    require(interfaces);
    interfaces[0] = (struct ferry_interface){"lo", {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}}, 104};
    *count = 1;
    for (unsigned at = 0; at < MOST_PORTS && (port = fabric_host_port(current->host, at)); at++) {
        struct in_addr ip = fabric_port_ip(port);

        if (!fabric_port_has_ip(port))
            continue;
        interfaces[*count] =
            (struct ferry_interface){{'p', (char)('0' + at)}, {.s6_addr = {[10] = 0xff, 0xff}}, 112};
        memcpy(&interfaces[(*count)++].ip.s6_addr[12], &ip, sizeof ip);
    }
    return interfaces;
}

bool ferry_system_has_carrier(const char *interface)
{
    return interface[0] != 'p' ||
           fabric_port_is_up(fabric_host_port(current->host, (unsigned)(interface[1] - '0')));
}

/* The nth adapter and the nth processor are on node n. */
int ferry_system_numa_node(const struct ibv_device *device)
{
    return strrchr(device->name, '_')[1] - '0';
}

void ferry_system_distances(const cpu_set_t *cpus, struct ferry_verbs_port *ports, size_t count)
{
    for (size_t at = 0; at < count; at++)
        ports[at].distance = CPU_ISSET(ports[at].numa_node, cpus) ? 10 : 20;
}

uint64_t ferry_system_lock_limit(void)
{
    return current->memlock_limit;
}

void ferry_system_announce_huge_pages(void)
{
}
