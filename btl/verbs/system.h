/* SPDX-License-Identifier: BSD-3-Clause */
/* What the verbs device asks of the operating system rather than of libibverbs. */
#ifndef FERRY_BTL_VERBS_SYSTEM_H
#define FERRY_BTL_VERBS_SYSTEM_H

#include "btl/verbs/verbs.h"

struct ferry_interface {
    char name[IF_NAMESIZE];
    struct in6_addr ip;
    uint8_t prefix; /* in bits, of the 128 */
};

/* One entry for each address of each interface that is up. The caller frees the array. */
struct ferry_interface *ferry_system_interfaces(size_t *count);
/* True unless the interface is known to have lost its link. */
bool ferry_system_has_carrier(const char *interface);

/* Or -1. */
int ferry_system_numa_node(const struct ibv_device *device);
/* Sets each port's distance from the nearest of the processors. */
void ferry_system_distances(const cpu_set_t *cpus, struct ferry_verbs_port *ports, size_t count);

/* The bytes that this process may pin. */
uint64_t ferry_system_lock_limit(void);
/* ibv_fork_init must be told beforehand if memory may come in huge pages. */
void ferry_system_announce_huge_pages(void);

#endif
